"""The whole protocol of a paper, one to a file."""
