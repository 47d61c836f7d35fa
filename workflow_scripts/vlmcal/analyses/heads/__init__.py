"""The plug-in heads of the yes/no paper: Sections 6 and 7."""
