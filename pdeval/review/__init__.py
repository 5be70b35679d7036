"""Clerical review of a result: its sheets, and the estimates from them."""
