"""CEAF, the one measure that does not add up over factors."""
