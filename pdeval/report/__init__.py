"""A result and its scores in plain words, and as one web page."""
