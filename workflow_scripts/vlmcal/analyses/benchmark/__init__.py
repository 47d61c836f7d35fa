"""The benchmark of the yes/no paper: Sections 3 to 5."""
