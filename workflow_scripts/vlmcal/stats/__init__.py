"""Metrics, the bootstrap and significance tests."""
