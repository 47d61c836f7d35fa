"""One folder for each analysis, and beside them the modules that several share."""
