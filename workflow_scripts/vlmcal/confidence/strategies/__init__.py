"""One module for each family of strategies. Its `asks` says what to request of a model."""
