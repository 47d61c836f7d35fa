"""The built-in formats of data sets. Each registers itself, as a plug-in does."""
