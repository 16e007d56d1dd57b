"""The models, one to a file, and what they share."""
