"""Calibrators, and their evaluation out of fold."""
