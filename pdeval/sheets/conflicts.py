"""Finding reviewed pairs whose verdicts cannot all be true.

The pairs with the verdict yes, the *matches*, join records into clusters. Two things must not lie
within one of these clusters: a pair whose verdict is no and, in a one-to-one job, two records of
the same source. A *conflict* consists of the two offending records, and of the shortest chain of
matches between them.

For example, take yes on 1-2, yes on 2-3, and no on 1-3. One of these three verdicts is wrong, and
nothing says which, so all three are in conflict.

`source_bits` has a number for each record. In a one-to-one job, records of the same source have
the same number. A record with 0 may share a cluster with any other record.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option
from pdeval.inputs.columns import UNSURE
from pdeval.inputs.pair_table import Links, pair_keys
from pdeval.sheets.answers import Answers

# Each chain takes a search of the graph, and an error lists only a few pairs.
_MOST_CONFLICTS_IN_AN_ERROR = 50


def in_conflict(verdicts: Links, source_bits: Ints, most: int | None = None) -> Bools:
    """Mark the verdicts that are part of a conflict, or of one of the first `most` conflicts."""
    matches = verdicts.take(verdicts.score == 1)
    cluster = groups.components(matches.a, matches.b, len(source_bits))
    is_within_cluster = cluster[verdicts.a] == cluster[verdicts.b]
    joined_non_matches = np.flatnonzero((verdicts.score == 0) & is_within_cluster)
    clashing_a, clashing_b = _pairs_of_same_source(matches, cluster, source_bits)

    starts = np.append(verdicts.a[joined_non_matches], clashing_a)[:most]
    ends = np.append(verdicts.b[joined_non_matches], clashing_b)[:most]
    is_in_conflict = np.isin(pair_keys(verdicts.a, verdicts.b), _chains(matches, starts, ends))
    is_in_conflict[joined_non_matches[:most]] = True
    return is_in_conflict


def without_conflicts(verdicts: Links, source_bits: Ints) -> Links:
    """Make the verdicts that are part of a conflict unsure, so that a clustering fits the rest."""
    # Two records may be joined by several chains, of which each pass finds the shortest.
    while (is_in_conflict := in_conflict(verdicts, source_bits)).any():
        verdicts = replace(verdicts, score=np.where(is_in_conflict, UNSURE, verdicts.score))
    return verdicts


def refuse_conflicts(answers: Answers, source_bits: Ints | None = None) -> None:
    """Raise an error if no clustering fits the answers. `source_bits` follow the answers' ids."""
    verdicts = answers.sure_pairs().links

    def refuse(bits: Ints, rule: str, fix: str, options: list[Option]) -> None:
        offenders = verdicts.take(in_conflict(verdicts, bits, _MOST_CONFLICTS_IN_AN_ERROR))
        if len(offenders.a):
            raise DataError(
                f"{rule} (a contradiction)",
                f"{answers.locate(offenders.a, offenders.b)} {fix}".lstrip(),
                options,
                noun="pair",
                offenders=_name_lower_id_first(answers.tuple_ids, offenders),
            )

    fix = "Correct one of the answers, or have {} ask about them again."
    recheck = Option("recheck", call="Audit.recheck()")
    no_sources = np.zeros(len(answers.tuple_ids), dtype=np.int64)
    refuse(
        no_sources,
        "The yes answers join two records, directly or through other records, that have the "
        "answer no",
        fix,
        [recheck],
    )
    if source_bits is not None and source_bits.any():
        refuse(
            source_bits,
            "In a one-to-one job, the yes answers may not join records of one source",
            fix + " If a source does have duplicates, leave out {}.",
            [recheck, Option("one_to_one", True)],
        )


def _name_lower_id_first(all_ids: Ids, pairs: Links) -> pd.MultiIndex:
    """Return the ids of pairs for a message. The order of their codes means nothing to a user."""
    rank = ids.rank(all_ids)
    is_reversed = rank[pairs.a] > rank[pairs.b]
    first = np.where(is_reversed, pairs.b, pairs.a)
    second = np.where(is_reversed, pairs.a, pairs.b)
    return ids.name_pairs(all_ids, first, second)


def _pairs_of_same_source(matches: Links, cluster: Ints, source_bits: Ints) -> tuple[Ints, Ints]:
    """Pair each matched record with the next record of the same cluster and source, if any."""
    records = np.union1d(matches.a, matches.b)
    records = records[source_bits[records] != 0]
    records = records[np.lexsort((source_bits[records], cluster[records]))]
    first, second = records[:-1], records[1:]
    clashes = (cluster[first] == cluster[second]) & (source_bits[first] == source_bits[second])
    return first[clashes], second[clashes]


def _chains(matches: Links, starts: Ints, ends: Ints) -> Ints:
    """Return the `pair_keys` of the matches on a shortest path from each start to its end."""
    keys = [np.zeros(0, dtype=np.int64)]
    if not len(starts):
        return keys[0]
    # The graph's nodes are only the records involved, since the job may have millions of others.
    records = np.unique(np.concatenate([matches.a, matches.b, starts]))
    a, b, starts, ends = (
        np.searchsorted(records, codes) for codes in (matches.a, matches.b, starts, ends)
    )
    graph = sparse.csr_matrix((np.ones(len(a)), (a, b)), shape=(len(records), len(records)))
    for start in np.unique(starts):
        _, predecessor = csgraph.breadth_first_order(graph, start, directed=False)
        # Walk back from all ends of this start at once.
        nodes = ends[(starts == start) & (ends != start)]
        while len(nodes):
            previous = predecessor[nodes]
            keys.append(pair_keys(records[nodes], records[previous]))
            nodes = previous[previous != start]
    return np.concatenate(keys)
