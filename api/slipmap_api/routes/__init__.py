"""One module per collection. Routes parse, call and answer; their docstrings are the API's text."""
