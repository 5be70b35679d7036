"""Scores in plain words, and the web page that holds them."""
