"""One module per topic. Its `rows()` yields `Row`s, or dicts for a table of its own."""
