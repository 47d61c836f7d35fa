"""Grading and clustering of answers."""
