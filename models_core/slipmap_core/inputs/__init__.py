"""Read the files that people have, check them, and say what was found."""
