"""One module for each table. Its `build` turns a statistic into a `Table`."""
