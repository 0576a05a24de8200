"""Generated traces of a small shop."""
