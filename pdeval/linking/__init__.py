"""Scored pairs to a distribution over clusterings."""
