"""The `vlmcal` command."""
