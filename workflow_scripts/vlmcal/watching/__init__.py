"""Show a run as it goes: its stages, the time that they have left, its warnings and its end."""
