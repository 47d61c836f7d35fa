"""Outputs that were made elsewhere: finding their files, checking their rows, and scoring them."""
