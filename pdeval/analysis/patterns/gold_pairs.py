"""The false, the missed and the right links of a clustering, by a gold standard.

Each kind is the pairs that are *together* in one clustering and *apart* in another. False links are
together in the result and apart in the truth, and missed links the reverse. A runaway cluster has
billions of pairs, so they are numbered without being listed, and any of them can be fetched by its
number. Sort the records by both clusterings. A record's partners are then one *run* of that order,
from the end of its own piece to the end of its cluster::

    records   a b | c | d e      one cluster in three pieces
    runs      a: c d e   b: c d e   c: d e      the pairs 0 to 2, 3 to 5, and 6 and 7

In a link job the two records must also be from different sources. With two sources, a record of the
first has two runs among the records of the second: before its own piece, and after it. More sources
are halved again and again, by the bits of their codes.
"""

from typing import NamedTuple

import numpy as np

from pdeval import limits
from pdeval.analysis.patterns.shares import FALSE, MISSED, RIGHT, JudgedPairs
from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Ints
from pdeval.model.joined import Joined

# With this many pairs, a share is within 0.002 of the truth 19 times in 20.
_SAMPLE_SIZE = 250_000


class _Runs(NamedTuple):
    """Each `record` pairs with `size` consecutive `partners`, from `start` on."""

    record: Ints
    start: Ints
    size: Ints
    partners: Ints

    def pairs(self, numbers: Ints) -> tuple[Ints, Ints]:
        """Return the pairs that have these numbers."""
        first_number = groups.offsets(self.size)
        run = np.searchsorted(first_number, numbers, side="right") - 1
        return self.record[run], self.partners[self.start[run] + numbers - first_number[run]]


def gold_pairs(joined: Joined) -> JudgedPairs:
    """List the pairs of each kind that count, or a seeded sample of a kind that has too many."""
    cluster, scope = joined.most_probable.row_cluster, joined.scope
    if scope.labelled is not None:
        a, b, is_match = scope.labelled
        is_counted = scope.weight(a, b) > 0
        a, b, is_match = a[is_counted], b[is_counted], is_match[is_counted]
        return JudgedPairs.of(a, b, cluster[a] == cluster[b], is_match, np.ones(len(a)))

    entity = joined.tuple_gold
    piece = groups.joint_codes([cluster, entity])
    n_right = scope.pairs_within(piece, piece.max() + 1)
    tables = []
    sampled = []
    labelings = {FALSE: (cluster, entity), MISSED: (entity, cluster), RIGHT: (piece, None)}
    for kind, (together, apart) in labelings.items():
        n_within = scope.pairs_within(together, together.max() + 1)
        if apart is not None:
            of_piece = together[groups.first_by(piece, len(n_right))]
            n_within = n_within - groups.sum_by(of_piece, n_right, len(n_within))
        n_pairs = int(n_within.sum())
        records = np.flatnonzero(n_within[together])
        if n_pairs <= limits.PATTERN_PAIRS:
            numbers = np.arange(n_pairs)
        else:
            # The pairs are numbered by their ids, so that the order of the rows changes no figure.
            records = records[np.argsort(ids.stable_hashes(joined.result.tuple_ids.take(records)))]
            n_drawn = min(_SAMPLE_SIZE, limits.PATTERN_PAIRS)
            numbers = np.sort(np.random.default_rng(0).choice(n_pairs, n_drawn, replace=False))
            sampled.append(kind)
        a = b = numbers
        if n_pairs:
            a, b = _runs_among(records, together, apart, scope.source).pairs(numbers)
        weight = np.full(len(a), n_pairs / max(len(a), 1))
        tables.append((records[a], records[b], np.full(len(a), kind), weight))
    a, b, kinds, weight = (np.concatenate(column) for column in zip(*tables, strict=True))
    return JudgedPairs(a, b, kinds, weight, sampled_kinds=tuple(sampled))


def _runs_among(records: Ints, together: Ints, apart: Ints | None, source: Ints | None) -> _Runs:
    """Return the runs among some records, in which each record is its position among those."""

    def by_first_record(labels: Ints) -> Ints:
        return groups.first_by(labels[records], labels.max() + 1)[labels[records]]

    together = by_first_record(together)
    if apart is None:
        return _runs_between_pieces(
            together, np.arange(len(records)) if source is None else source[records]
        )
    apart = by_first_record(apart)
    if source is None:
        return _runs_between_pieces(together, apart)
    n_bits = int(source.max()).bit_length()
    parts = [_runs_across(together, apart, source[records], bit) for bit in range(n_bits)]
    first_partner = groups.offsets(np.array([len(part.partners) for part in parts]))
    parts = [
        part._replace(start=part.start + first)
        for part, first in zip(parts, first_partner, strict=False)
    ]
    return _Runs(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _runs_between_pieces(together: Ints, apart: Ints) -> _Runs:
    piece, _, _ = groups.nested_codes(together, apart)
    piece, records = groups.sort_with_order(piece)
    piece_end = np.cumsum(np.bincount(piece))[piece]
    cluster_end = np.cumsum(np.bincount(together))[together[records]]
    return _Runs(records, piece_end, cluster_end - piece_end, records)


def _runs_across(together: Ints, apart: Ints, source: Ints, bit: int) -> _Runs:
    """Return the runs of the pairs whose sources differ in this bit, and in no higher one."""
    group = groups.joint_codes([together, source >> (bit + 1)])
    piece, _, _ = groups.nested_codes(group, apart)
    has_bit = (source >> bit & 1) == 1
    records, partners = np.flatnonzero(~has_bit), np.flatnonzero(has_bit)
    partners = partners[groups.sort_with_order(piece[partners])[1]]

    def bounds(label: Ints) -> tuple[Ints, Ints]:
        offsets = groups.offsets(np.bincount(label[partners], minlength=label.max() + 1))
        return offsets[label[records]], offsets[label[records] + 1]

    (group_start, group_end), (piece_start, piece_end) = bounds(group), bounds(piece)
    sizes = np.append(piece_start - group_start, group_end - piece_end)
    return _Runs(np.tile(records, 2), np.append(group_start, piece_end), sizes, partners)
