"""A result and its scores in plain words, for the command line and the report."""

import math

import pandas as pd

from pdeval.model.marginals import sample_note
from pdeval.model.scope import ALL_PAIRS
from pdeval.scoring.measures import COUNTS

_MISSING = {
    "drop": "Only the records that both the result and the gold standard have are scored.",
    "singleton": "A record that one side leaves out counts there as having no duplicate.",
}


def size_line(described: pd.Series) -> str:
    """Say how large and how uncertain a result is."""
    tuples = f"{described['tuples']:,.0f} records"
    if not described["uncertain_factors"]:
        return f"{tuples} in {described['max_clusters']:,.0f} clusters, with no uncertainty."
    digits = described["log10_worlds"]
    worlds = f"{10**digits:,.0f}" if digits < 9 else f"about 10^{digits:,.0f}"
    return (
        f"{tuples} in {described['factors']:,.0f} factors, {described['uncertain_factors']:,.0f} "
        f"of them uncertain: {worlds} possible clusterings."
    )


def caveats(
    described: pd.Series, scores: pd.DataFrame, missing: str, has_all_records: bool
) -> list[str]:
    """Say what a reader of the scores must know."""
    notes = [] if scores.attrs["pairs"] == ALL_PAIRS else [f"Counted: {scores.attrs['pairs']}."]
    notes += [_MISSING[missing]] if missing in _MISSING else []
    if not has_all_records:
        notes.append(
            "The records that are in no pair are not known, so measures that need them are left "
            "out."
        )
    if sampled := described["sampled_factors"]:
        notes.append(sample_note(sampled))
    if scores["error"].any():
        notes.append("Where error is above 0, the figures in that row can be off by that much.")
    if scores["certain"].hasnans:
        notes.append("n/a: too little is certain to give that score.")
    return notes


def spell_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Round a table of scores to text. Nothing short of 1 is rounded to 1, and no error to 0."""
    text = scores.map(_spell)
    counts = scores.index.isin(COUNTS)
    if "value" in scores:
        # An estimated count has no decimals to speak of.
        text.loc[counts] = scores.loc[counts].round().map(_spell)
    text.loc[counts] = text.loc[counts].map(lambda count: count.removesuffix(".0000"))
    if "error" in scores:
        text["error"] = scores["error"].map("{:.2g}".format)
    return text


def _spell(value: float) -> str:
    if pd.isna(value):
        return "n/a"
    # Two digits of the distance from 1, which is where specificity has all its information.
    digits = 1 - math.floor(math.log10(1 - value)) if 0.99995 <= value < 1 - 1e-9 else 4
    return f"{value:,.{digits}f}"
