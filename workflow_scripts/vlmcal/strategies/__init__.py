"""The ways to get a confidence from a model. Each has its prompt, its requests and its parser."""
