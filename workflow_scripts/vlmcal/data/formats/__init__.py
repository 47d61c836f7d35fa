"""One module for each data set format, with `image_folder(path)` and `read(path, spec)`."""
