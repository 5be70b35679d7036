"""The characters in which two texts differ, as the page and the workbook mark them."""

from rapidfuzz.distance import Indel

# The start and the end of each marked run of characters, in order.
Spans = list[tuple[int, int]]


def differing(a: str, b: str) -> tuple[Spans, Spans]:
    """Return what to mark in each text."""
    steps = [step for step in Indel.opcodes(a, b) if step.tag != "equal"]
    return (
        [(step.src_start, step.src_end) for step in steps if step.src_end > step.src_start],
        [(step.dest_start, step.dest_end) for step in steps if step.dest_end > step.dest_start],
    )
