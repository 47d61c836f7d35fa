"""Read answers and stated confidences out of a model's words."""
