"""Ontology alignments: read them, and score them against a reference."""

from pdeval.alignments.files import read
from pdeval.alignments.scores import score

__all__ = ["read", "score"]
