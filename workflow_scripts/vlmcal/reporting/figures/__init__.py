"""One module for each figure: `describe` it, `select` its table, and `draw` that table."""
