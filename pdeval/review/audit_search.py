"""The search for an audit's look-alikes, set up from its records and its scores."""

import numpy as np

from pdeval.arrays import ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.convert.columns import known_columns
from pdeval.convert.job import Job
from pdeval.convert.pair_table import Links
from pdeval.errors import DataWarning, Option, warn
from pdeval.io import names
from pdeval.review.listing import patterns
from pdeval.review.lookalikes import Search

# A record also resembles whatever its mates of this probability resemble.
_SURE = 0.9


def search_of(
    job: Job,
    links: Links,
    floor: float,
    clusterings: list[Ints],
    accepted: Links,
    source: Ints | None,
) -> Search | None:
    """Return the search among the pairs that are below `floor` and in no cluster, if it can be."""
    if (records := job.records) is None:
        return None
    sources = known_columns(records.fields, [*names.SOURCE, str(job.naming.source)])
    fields = records.fields.drop(columns=sources if job.sources else [])
    if fields.columns.empty:
        return None
    is_on_scale = job.scored.has_probabilities or not len(accepted.a)
    sure = accepted.take(accepted.score >= (_SURE if is_on_scale else np.median(accepted.score)))
    above = np.append(links.score >= floor, False)

    def is_candidate(a: Ints, b: Ints) -> Bools:
        return np.logical_or(above[links.find(a, b)], patterns(clusterings, a, b))

    fields = fields.take(ids.find(job.tuple_ids, records.tuple_ids)).reset_index(drop=True)
    if (search := Search(fields, (sure.a, sure.b), source, is_candidate)).has_fields:
        return search
    rule = "No field of the records can show that two are alike, so there is no look-alike"
    fix = "Pass {} with fields such as names, or {} to search for none."
    warn(DataWarning(rule, fix, [Option("records"), Option("lookalikes", 0)]))
    return None
