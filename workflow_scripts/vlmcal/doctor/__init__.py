"""Find in minutes what would stop a study hours in."""
