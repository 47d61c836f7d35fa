"""Find a model's files, and settle its revision and precision, without loading it."""
