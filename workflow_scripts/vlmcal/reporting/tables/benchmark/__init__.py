"""The tables of the yes/no benchmark."""
