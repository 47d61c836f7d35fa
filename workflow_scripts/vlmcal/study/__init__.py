"""The study file: its schema, its defaults and the names it may use."""
