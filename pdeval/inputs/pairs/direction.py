"""Scores that run the wrong way: for a distance, the lower values are the likelier matches.

Nothing in a column of numbers shows its direction. A gold standard or a review does, and so scores
are checked once one is at hand. A result no longer has its scores by then, so `from_pairs` notes a
sample of its scored pairs in the result's attrs.
"""

import json
from collections.abc import Hashable

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.groups import Floats
from pdeval.errors import DataError, Option
from pdeval.inputs.columns import optional_column
from pdeval.inputs.pair_table import PairTable
from pdeval.io import names
from pdeval.io.numbers import numbers

# This is the key under which a result notes the sample of its pairs.
SAMPLE = "scored_sample"
_CHECKED_PAIRS = 2000
_NOTED_PAIRS = 200
# Scores are refused if their rank correlation with the truth is below this value, and is also this
# many standard errors below 0.
_REFUSED_CORRELATION = -0.2
_STANDARD_ERRORS = 3.5


def with_sign(table: pd.DataFrame, prob: Hashable) -> pd.DataFrame:
    """Apply the sign with which the user named a column: -distance is negated, and +score is not.

    The column is replaced by one that is called `prob`, sign and all.
    """
    if not isinstance(prob, str) or not prob.startswith(("+", "-")) or prob in table:
        return table
    column = optional_column(table, (), "prob", prob[1:])
    scores = numbers(table[column])
    if prob.startswith("-"):
        # Subtracting keeps 0 from turning into -0.
        scores = 0 - scores
    return table.drop(columns=column).assign(**{prob: scores})


def sample_of(pairs: PairTable, n_pairs: int = _CHECKED_PAIRS) -> PairTable:
    """Take a random sample of scored pairs, coded by just its own ids."""
    rows = np.random.default_rng(0).choice(pairs.n_rows, min(n_pairs, pairs.n_rows), replace=False)
    old_codes = np.append(pairs.left[rows], pairs.right[rows])
    used_codes, new_codes = np.unique(old_codes, return_inverse=True)
    left, right = new_codes.reshape(2, -1)
    sampled_ids = pairs.tuple_ids.take(used_codes)
    return PairTable(sampled_ids, left, right, pairs.scores[rows], column=pairs.column)


def note_sample(pairs: PairTable) -> str | None:
    """Return a sample of the pairs as JSON, or None if their direction is not in doubt.

    It is not in doubt for answers, or for a column with a known name, such as match_probability.
    """
    if pairs.score is None or pairs.labelled or names.usual(pairs.column) is not None:
        return None
    sample = sample_of(pairs, _NOTED_PAIRS)
    left_ids, right_ids = (sample.tuple_ids.take(side).to_pylist() for side in (sample.a, sample.b))
    return json.dumps([left_ids, right_ids, sample.scores.tolist()])


def noted_sample(notes: dict[str, str]) -> PairTable | None:
    """Return the pairs from `note_sample`, if a result's notes have them."""
    if SAMPLE not in notes:
        return None
    left_ids, right_ids, scores = json.loads(notes[SAMPLE])
    codes, distinct_ids = ids.encode(ids.as_ids(left_ids + right_ids, "id"))
    left, right = codes.reshape(2, -1)
    return PairTable(distinct_ids, left, right, np.array(scores, float), column=notes["score"])


def refuse_distances(score: Floats, is_true: Floats, column: Hashable) -> None:
    """Refuse scores whose higher values are clearly less often true. NaN marks what is unknown."""
    # With a plus sign, the user has confirmed the direction.
    if str(column).startswith("+"):
        return
    is_known = ~np.isnan(score) & ~np.isnan(is_true)
    rank = pd.Series(score[is_known]).rank().to_numpy()
    is_true = is_true[is_known]
    if len(rank) < 2 or np.ptp(rank) == 0 or np.ptp(is_true) == 0:
        return
    correlation = np.corrcoef(rank, is_true)[0, 1]
    standard_error = 1 / np.sqrt(len(rank))
    if correlation >= min(_REFUSED_CORRELATION, -_STANDARD_ERRORS * standard_error):
        return

    name = str(column).removeprefix("-")
    reversed_name = f"-{name}" if name == column else name
    is_high = rank > rank.mean()
    raise DataError(
        f"The pairs with higher scores in {column!r} are less often true matches "
        f"({is_true[is_high].mean():.0%}) than those with lower scores "
        f"({is_true[~is_high].mean():.0%}), so the score seems to be a distance",
        "Negate the score with {}, and negate any threshold too. If a higher score really means a "
        "likelier match, pass {}.",
        [Option("prob", reversed_name), Option("prob", f"+{name}")],
    )
