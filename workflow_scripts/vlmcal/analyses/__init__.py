"""One module for each research question: frames in, a frame out."""
