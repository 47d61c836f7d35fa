"""One module for each rule: read files, call the library, write files."""
