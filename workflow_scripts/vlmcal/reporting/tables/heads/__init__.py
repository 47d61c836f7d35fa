"""The tables of the heads study."""
