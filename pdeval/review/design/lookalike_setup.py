"""What the search for look-alikes needs from an audit: fields, known links, and a size.

A *look-alike* is a pair that the audit could not draw otherwise, but whose records resemble each
other. The search itself, in `review.lookalikes`, knows nothing of jobs and scores.
"""

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.errors import DataWarning, Option, TooLargeError, warn
from pdeval.inputs.columns import known_columns
from pdeval.inputs.job import Job
from pdeval.inputs.pair_table import Links, PairTable
from pdeval.io import names
from pdeval.io.memory import memory_bytes
from pdeval.review.design.listed_candidates import patterns
from pdeval.review.design.threshold_range import EVEN_ODDS
from pdeval.review.lookalikes.search import Search

# The search trusts links of this probability: a record also resembles whatever such mates resemble.
_TRUSTED_PROBABILITY = 0.9
# Even if the matcher has hardly any likely pair, this share of its scored pairs counts as likely.
_MIN_LIKELY_SHARE = 0.1
# What the search and the audit take together, as measured with short fields.
_BYTES_PER_RECORD = 1200
_BYTES_PER_PAIR = 250


def searchable_fields(job: Job) -> pd.DataFrame | None:
    """Return the records' fields other than their source, or None if there are none."""
    if job.records is None:
        return None
    fields = job.records.fields
    if job.sources:
        fields = fields.drop(columns=known_columns(fields, [*names.SOURCE, str(job.naming.source)]))
    return None if fields.columns.empty else fields


def count_likely_pairs(pairs: PairTable, distinct: Links, floor: float) -> float:
    """Count the `distinct` pairs with even odds or better. That is the size of a default search."""
    n_scored = np.count_nonzero(distinct.score >= floor)
    if pairs.has_probabilities:
        n_likely = np.count_nonzero(distinct.score >= EVEN_ODDS)
    elif names.usual(pairs.column) == "match_weight":
        n_likely = np.count_nonzero(distinct.score >= 0)
    else:
        # On an unknown scale, half of the pairs are taken to be likely.
        return float(n_scored / 2)
    return float(max(n_likely, _MIN_LIKELY_SHARE * n_scored))


def require_memory(n_records: int, n_pairs: int) -> None:
    """Refuse a search among so many records, for so many pairs, that cannot fit in memory."""
    needed = _BYTES_PER_RECORD * n_records + _BYTES_PER_PAIR * n_pairs
    available = memory_bytes()
    if needed > available:
        raise TooLargeError(
            f"The search for look-alikes among {n_records:,} records needs about "
            f"{needed / 1e9:,.1f} GB of memory, and there is {available / 1e9:,.1f} GB",
            "Pass {} to turn the search off, or audit one area or block of the records at a time. "
            "To try the search anyway, raise pdeval.limits.MEMORY_BYTES in Python.",
            [Option("lookalikes", 0)],
        )


def set_up_search(
    job: Job,
    fields: pd.DataFrame,
    scored: Links,
    floor: float,
    clusterings: list[Ints],
    accepted: Links,
    source: Ints | None,
) -> Search | None:
    """Return the search among the pairs that neither reach the `floor` nor lie in any cluster.

    `accepted` are the links that the matcher thinks likely. With `source`, only pairs across
    sources are searched. If no field can show a resemblance, warn and return None.
    """
    assert job.records is not None
    if job.scored.has_probabilities or not len(accepted.a):
        trusted = accepted.take(accepted.score >= _TRUSTED_PROBABILITY)
    else:
        trusted = accepted.take(accepted.score >= np.median(accepted.score))
    # The last entry is for the pairs without a score, which `find` places at -1.
    reaches_floor = np.append(scored.score >= floor, False)

    def is_candidate(a: Ints, b: Ints) -> Bools:
        return reaches_floor[scored.find(a, b)] | (patterns(clusterings, a, b) > 0)

    fields = fields.take(ids.find(job.tuple_ids, job.records.tuple_ids)).reset_index(drop=True)
    search = Search(fields, (trusted.a, trusted.b), source, is_candidate)
    if search.has_fields:
        return search
    rule = (
        "No field of the records can show that two records are alike, so the search finds no "
        "look-alike"
    )
    fix = "Pass {} with fields such as names, or {} to turn the search off."
    warn(DataWarning(rule, fix, [Option("records"), Option("lookalikes", 0)]))
    return None
