"""Ontology alignments: read them, and score them against a reference."""

from pdeval.io.alignments import read
from pdeval.scoring.correspondences import score

__all__ = ["read", "score"]
