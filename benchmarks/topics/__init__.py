"""One module per topic. Each has `rows()`, which yields its `Row`s."""
