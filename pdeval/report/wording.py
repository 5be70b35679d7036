"""Numbers, scores and inputs as text, for the command line and the report alike.

The first half writes single values, and takes care that rounding never misleads: 99.99% does not
become 100%. The second half writes the sentences that go with a table of scores. There,
`description` is the Series of ``df.dedup.describe()``, and `scores` the table of `evaluate`.
"""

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
_INPUTS_FROM_REVIEWERS = ("Reviewed sheets", "Known answers", "Decisions", "Gold standard")
# What each value of the option `missing` means for the scores. The default needs no note.
MISSING = {
    "drop": "Only the records that both the result and the gold standard have are scored.",
    "singleton": (
        "A record that only the result or only the gold standard has counts as having no "
        "duplicate in the other."
    ),
}
# What each column of a table of scores means.
SEMANTICS = {
    "most_probable": "the score of the likeliest clustering; the mean, if several tie",
    "certain": "the score of just the decisions that the result is sure of",
    "min": "the score of the worst possible clustering, however unlikely",
    "expected": "the mean score, with each clustering weighted by its probability",
    "max": "the score of the best possible clustering, however unlikely",
    "error": "the most by which the computed scores in that row can be off; 0 means exact",
}


def percent(share: float) -> str:
    """Write a share with one decimal, or with as many as keep it apart from 0% and 100%.

    Examples
    --------
    >>> percent(0.5), percent(0.99997), percent(1)
    ('50.0%', '99.997%', '100%')
    """
    if math.isnan(share):
        return "n/a"
    points_from_end = 100 * min(share, 1 - share)
    if points_from_end < 1e-13:
        decimals = 0
    elif points_from_end >= 0.1:
        decimals = 1
    else:
        # The 1e-3 keeps 0.01 from getting a third decimal when it is computed as 0.00999...
        decimals = -math.floor(math.log10(points_from_end) + 1e-3)
    return f"{share:.{decimals}%}"


def count(number: float, noun: str = "") -> str:
    """Write a count, with its noun in the singular or plural. An estimate need not be whole.

    Examples
    --------
    >>> count(1, "pair"), count(1234.4, "pair"), count(0.3)
    ('1 pair', '1,234 pairs', 'under 1')
    """
    if math.isnan(number):
        text = "n/a"
    elif math.isinf(number):
        text = "any number"
    elif 1e-9 < number <= 0.5:
        text = "under 1"
    else:
        text = f"{number:,.0f}"
    if not noun:
        return text
    return f"{text} {noun}" if text == "1" else f"{text} {noun}s"


def score(value: float) -> str:
    """Round a matcher's score down, so that it never seems to reach 1 or a missed threshold.

    Examples
    --------
    >>> score(0.7999), score(0.9999876)
    ('0.799', '0.999987')
    """
    if not 1e-6 < abs(value) < 1e6:
        return f"{value:.3g}"
    # Just below 1, two digits follow the leading nines.
    digits = 2 - int(math.log10(1 - value)) if 0.99 < value < 1 else 3
    whole_digits = len(f"{value:.0f}")
    rounding = decimal.Context(max(digits, whole_digits), decimal.ROUND_FLOOR)
    return f"{rounding.create_decimal(str(value)).normalize():f}"


def shortened(text: str) -> str:
    """Cut a user's text that is too long for a page."""
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."


def source_name(name: str) -> str:
    """Name a source table. Splink's names for unnamed tables become "table 0" and so on."""
    return shortened(name.replace("__splink__input_table_", "table "))


def format_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Write each cell of a table of scores or estimates as text, with four decimals as a rule."""
    text = scores.map(_format_score)
    is_count = scores.index.isin(COUNTS)
    if "value" in scores:
        # The table holds estimates, and an estimated count is too rough to have decimals.
        text.loc[is_count] = scores.loc[is_count].round().map(_format_score)
    text.loc[is_count] = text.loc[is_count].map(lambda cell: cell.removesuffix(".0000"))
    if "low" in scores:
        is_upper_bound = scores["low"].isna() & scores["high"].notna()
        text.loc[is_upper_bound, "low"] = "at most"
    if "error" in scores:
        # Significant digits keep a tiny error from looking like 0.
        text["error"] = scores["error"].map("{:.2g}".format)
    return text


def _format_score(value: float) -> str:
    if pd.isna(value):
        return "n/a"
    decimals = 4
    if 0.99995 <= value < 1 - 1e-9:
        # This would round to 1, as specificity often does. Show two digits of its distance from 1.
        decimals = 1 - math.floor(math.log10(1 - value))
    return f"{value:,.{decimals}f}"


def size_line(description: pd.Series) -> str:
    """Say how large and how uncertain a result is. A factor is called an independent part here."""
    records = count(description["tuples"], "record")
    if not description["uncertain_factors"]:
        return f"{records} in {count(description['max_clusters'], 'cluster')}, with no uncertainty."
    return (
        f"{records} in {count(description['factors'], 'independent part')}. "
        f"{description['uncertain_factors']:,.0f} of those parts can be clustered in several ways."
    )


def legend(scores: pd.DataFrame, eps: float) -> str:
    """Explain the columns of a table of scores, which `eps` was the tolerance for."""
    lines = [f"{column}: {SEMANTICS[column]}" for column in scores.columns]
    if eps:
        lines.append(f"Here, sure means a probability of at least {1 - eps:g}.")
    if "pair_coverage" not in scores.index:
        lines.append("To see how much the certain score covers, add the measure pair_coverage.")
    return "\n".join(lines)


def score_notes(
    description: pd.Series, scores: pd.DataFrame, missing: str, lacks_records: bool
) -> list[str]:
    """Say which pairs and records a table of scores counts, and where it is not exact."""
    notes = []
    if scores.attrs["pairs"] != ALL_PAIRS:
        notes.append(f"Counted: {scores.attrs['pairs']}.")
    if missing in MISSING:
        notes.append(MISSING[missing])
    if lacks_records:
        notes.append(
            "The records that are in no pair are not known, so measures that need them are left "
            "out."
        )
    return notes + exactness_notes(description, scores)


def exactness_notes(description: pd.Series, scores: pd.DataFrame) -> list[str]:
    """Say where the scores of an uncertain result are less than exact."""
    notes = []
    if n_sampled := description["sampled_factors"]:
        notes.append(
            f"For {count(n_sampled, 'part')}, the result holds a sample: only some of the "
            "possible clusterings. The columns min, max and certain describe only the clusterings "
            "in that sample, and error does not allow for the others."
        )
    if scores["error"].any():
        notes.append("Where error is above 0, the figures in that row can be off by that much.")
    if scores["certain"].hasnans:
        notes.append(
            "n/a: the result is certain of too few pairs, or of too few whole clusters, to give "
            "that score."
        )
    return notes


def closure_notes(result_origin: Mapping[str, str], gold_origin: Mapping[str, str]) -> list[str]:
    """Return a note on the pairs that the transitive closure added to either side, if it added any.

    An origin is the dict of notes on how a clustering was built from pairs (see io/origin.py).
    """
    additions = [
        f"{count(int(notes['closure_added']), 'pair')} to the {side}"
        for side, notes in (("result", result_origin), ("gold standard", gold_origin))
        if "closure_added" in notes
    ]
    if not additions:
        return []
    return [
        "Two records that are each paired with a third count as a pair too (the transitive "
        f"closure). That added {' and '.join(additions)}."
    ]


def how_read(roles: Roles) -> str:
    """Say how a table was read: its number of rows, and which columns took each role.

    Examples
    --------
    >>> how_read({"rows": 9, "id": "person", "source": None, CLUSTERS: (4, 3)})
    '9 rows; id person; 4 clusters, the largest of 3 records'
    """
    phrases = [count(int(str(roles["rows"])), "row")]
    for role, value in roles.items():
        columns = value if isinstance(value, list) else [value]
        if role not in ("rows", CLUSTERS) and columns not in ([], [None]):
            phrases.append(f"{role} {', '.join(map(str, columns))}")
    clusters = roles.get(CLUSTERS)
    if isinstance(clusters, tuple):
        n_clusters, largest = clusters
        phrases.append(f"{count(n_clusters, 'cluster')}, the largest of {count(largest, 'record')}")
    return "; ".join(phrases)


def with_readings(
    inputs: Mapping[str, str], roles: Mapping[str, Roles], hide_records: bool
) -> dict[str, str]:
    """Follow the line that names each of a report's inputs with a line on how it was read.

    Both mappings are keyed by the input's title, such as "Gold standard". Files of answers are
    often named after their reviewers, so `hide_records` keeps only their checksums.
    """
    lines = {}
    for title, description in inputs.items():
        input_roles = dict(roles.get(title, {}))
        if hide_records and title in _INPUTS_FROM_REVIEWERS:
            description = origin.without_names(description)
            superseded_files = input_roles.get(SET_ASIDE)
            if isinstance(superseded_files, list):
                input_roles[SET_ASIDE] = count(len(superseded_files), "file")
        lines[title] = description
        if input_roles:
            lines[f"{title}, as read"] = how_read(input_roles)
    return lines
