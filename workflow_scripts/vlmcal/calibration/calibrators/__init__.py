"""The built-in calibrators. Each registers itself, as a plug-in does."""
