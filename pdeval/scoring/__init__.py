"""Codes to a tally, and the tally to scores under each semantics."""
