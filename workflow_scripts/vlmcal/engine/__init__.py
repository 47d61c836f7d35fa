"""Runs requests through a vision-language model and keeps what it returned."""
