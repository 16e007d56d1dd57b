"""Questions about a spec or about finished maps, one to a file."""
