"""The optimizers, one to a file, and what they share."""
