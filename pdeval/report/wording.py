"""A result and its scores in plain words, for the command line and the report."""

import decimal
import math
from collections.abc import Mapping

import pandas as pd

from pdeval.io import origin
from pdeval.model.result import CLUSTERS, Roles
from pdeval.model.scope import ALL_PAIRS
from pdeval.scoring.measures import COUNTS
from pdeval.sheets.reading import SET_ASIDE

_SHOWN_CHARACTERS = 200
_OF_REVIEWERS = ("Reviewed sheets", "Known answers", "Decisions", "Gold standard")
MISSING = {
    "drop": "Only the records that both the result and the gold standard have are scored.",
    "singleton": "A record that one side leaves out counts there as having no duplicate.",
}
SEMANTICS = {
    "most_probable": "the score of the likeliest clustering; the mean, if several tie",
    "certain": "the score of just the decisions that the result is sure of",
    "min": "the score of the worst possible clustering, however unlikely",
    "expected": "the mean score, with each clustering weighted by its probability",
    "max": "the score of the best possible clustering, however unlikely",
    "error": "how far the arithmetic in that row can be off; 0 means exact",
}


def percent(share: float) -> str:
    """Write a share with one decimal, or with as many as keep it apart from 0% and 100%."""
    if math.isnan(share):
        return "n/a"
    gap = 100 * min(share, 1 - share)
    if gap < 1e-13:
        return f"{share:.0%}"
    if gap >= 0.1:
        return f"{share:.1%}"
    return f"{share:.{-math.floor(math.log10(gap) + 1e-3)}%}"


def count(number: float, noun: str = "") -> str:
    """Write a count, with its noun in the singular or plural. None but 0 is rounded to 0."""
    text = "n/a" if math.isnan(number) else f"{number:,.0f}"
    text = "under 1" if 1e-9 < number <= 0.5 else "any number" if math.isinf(number) else text
    return f"{text} {noun}{'' if text == '1' else 's'}" if noun else text


def size_line(described: pd.Series) -> str:
    """Say how large and how uncertain a result is."""
    records = count(described["tuples"], "record")
    if not described["uncertain_factors"]:
        return f"{records} in {count(described['max_clusters'], 'cluster')}, with no uncertainty."
    return (
        f"{records} in {count(described['factors'], 'independent part')}. "
        f"{described['uncertain_factors']:,.0f} of those can be clustered in several ways."
    )


def caveats(described: pd.Series, scores: pd.DataFrame, missing: str, is_cut: bool) -> list[str]:
    """Say what a reader of a table of scores must know. `is_cut` says that it lacks measures."""
    notes = [] if scores.attrs["pairs"] == ALL_PAIRS else [f"Counted: {scores.attrs['pairs']}."]
    notes += [MISSING[missing]] if missing in MISSING else []
    if is_cut:
        notes.append(
            "The records that are in no pair are not known, so measures that need them are left "
            "out."
        )
    return notes + exactness(described, scores)


def closures(of_result: Mapping[str, str], of_gold: Mapping[str, str]) -> list[str]:
    """Say which pairs were closed, from what was noted as the two sides were made."""
    added = [
        f"{count(int(made['closure_added']), 'pair')} to the {side}"
        for side, made in (("result", of_result), ("gold standard", of_gold))
        if "closure_added" in made
    ]
    text = (
        "Two records that are each paired with a third count as a pair too. That added "
        f"{' and '.join(added)}."
    )
    return [text] if added else []


def reading(roles: Roles) -> str:
    """Say how many rows a table has, and which column took each role."""
    columns = {role: one if isinstance(one, list) else [one] for role, one in roles.items()}
    said = [
        f"{role} {', '.join(map(str, names))}"
        for role, names in columns.items()
        if role not in ("rows", CLUSTERS) and names not in ([], [None])
    ]
    if isinstance(clusters := roles.get(CLUSTERS), tuple):
        said.append(
            f"{count(clusters[0], 'cluster')}, the largest of {count(clusters[1], 'record')}"
        )
    return "; ".join([count(int(str(roles["rows"])), "row"), *said])


def with_readings(
    inputs: Mapping[str, str], roles: Mapping[str, Roles], hide_records: bool
) -> dict[str, str]:
    """Add to the description of each input how it was read.

    Files of answers are often named after their reviewers, so `hide_records` keeps only their
    checksums.
    """
    found: dict[str, str] = {}
    for name, text in inputs.items():
        own = dict(roles.get(name, {}))
        if hide_records and name in _OF_REVIEWERS:
            text = origin.without_names(text)
            if isinstance(older := own.get(SET_ASIDE), list):
                own[SET_ASIDE] = count(len(older), "file")
        found[name] = text
        if own:
            found[f"{name}, as read"] = reading(own)
    return found


def legend(scores: pd.DataFrame) -> str:
    """Explain the columns of a table of scores."""
    return "\n".join(f"{name}: {SEMANTICS[name]}" for name in scores)


def exactness(described: pd.Series, scores: pd.DataFrame) -> list[str]:
    """Say where the scores of an uncertain result are less than exact."""
    notes = []
    if sampled := described["sampled_factors"]:
        notes.append(
            f"For {count(sampled, 'part')}, the result holds a sample: only some of the possible "
            "clusterings. min, max and certain hold for those, and error does not cover the rest."
        )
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
    if "low" in scores:
        text.loc[scores["low"].isna() & scores["high"].notna(), "low"] = "at most"
    if "error" in scores:
        text["error"] = scores["error"].map("{:.2g}".format)
    return text


def _spell(value: float) -> str:
    if pd.isna(value):
        return "n/a"
    # Two digits of the distance from 1, which is where specificity has all its information.
    digits = 1 - math.floor(math.log10(1 - value)) if 0.99995 <= value < 1 - 1e-9 else 4
    return f"{value:,.{digits}f}"


def shortened(text: str) -> str:
    """Cut a user's text that is too long for a page."""
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."


def source_name(name: str) -> str:
    """Name a source. Splink numbers those that the user did not name."""
    return shortened(name.replace("__splink__input_table_", "table "))


def score(value: float) -> str:
    """Round a score down, so that it never seems to reach 1, or a threshold that it missed."""
    if not 1e-6 < abs(value) < 1e6:
        return f"{value:.3g}"
    digits = 2 - int(math.log10(1 - value)) if 0.99 < value < 1 else 3
    rounding = decimal.Context(max(digits, len(f"{value:.0f}")), decimal.ROUND_FLOOR)
    return f"{rounding.create_decimal(str(value)).normalize():f}"
