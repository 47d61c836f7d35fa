"""Pre-registration: the lock, the seal on the test split, and the review of labels."""
