"""Evaluation from a labelled sample."""
