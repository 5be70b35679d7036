"""Columns that are taken for cluster labels, but do not mean "these records are one entity".

There are four kinds. The first three are refused, and the last is read as it was meant.

- Categories, such as regions: a few labels cover many records.
- A label for "has no duplicate": one cluster is far larger than all others, and nobody is alone.
- Lists of duplicates: record 1 has the label "2, 3", and record 2 has "1, 3".
- Pointers: a duplicate's label is the id of the record that was kept, whose own label is blank.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option
from pdeval.inputs.checks.id_lists import SEPARATORS, split_cells
from pdeval.io.numbers import parse_numbers
from pdeval.model import rules

# A label for "alone" has at least this many records, and this many times as many as any other.
_FEWEST_ALONE = 8
_TIMES_LARGER = 4
# In real clusterings, more than this share of the clusters have a single record.
_LEAST_SHARE_ALONE = 0.02
# Categories cover at least this many records, and this many times their own number squared.
_FEWEST_CATEGORISED = 40
_RECORDS_PER_SQUARE = 4
# More distinct numbers than this are taken for clusters, however large those are.
_MOST_NUMBERED_CATEGORIES = 10
# Labels are in doubt if more than this share of them are the ids of records that were kept.
_SHARE_OF_POINTERS = 0.8


class LabelCounts(NamedTuple):
    """A summary of a clustering, which can be `merged` with those of other partitions.

    `n_alone` counts the clusters of one record. `largest` and `second_largest` are sizes, and
    `label` is that of the largest cluster. `ends` are the lowest and the highest label if the
    labels are numbers, and else empty.
    """

    n_records: int
    n_labels: int
    n_alone: int
    largest: int
    second_largest: int
    label: Any = None
    ends: tuple[int, ...] = ()

    @classmethod
    def of(cls, sizes: Ints, labels: Ids | None = None) -> "LabelCounts":
        """Summarize clusters of these `sizes`. `labels` has the label of each."""
        top = int(sizes.argmax())
        second = max(sizes[:top].max(initial=0), sizes[top + 1 :].max(initial=0))
        n_alone = np.count_nonzero(sizes == 1)
        counts = cls(int(sizes.sum()), len(sizes), int(n_alone), int(sizes[top]), int(second))
        if labels is None:
            return counts
        ends = () if ids.is_text(labels) else tuple(pc.min_max(labels).as_py().values())
        return counts._replace(label=labels[top].as_py(), ends=ends)

    @classmethod
    def merged(cls, parts: Sequence["LabelCounts"]) -> "LabelCounts":
        """Add up the counts of clusterings that share no label."""
        top = max(parts, key=lambda part: part.largest)
        sizes = sorted(size for part in parts for size in (part.largest, part.second_largest))
        ends = [end for part in parts for end in part.ends]
        return top._replace(
            n_records=sum(part.n_records for part in parts),
            n_labels=sum(part.n_labels for part in parts),
            n_alone=sum(part.n_alone for part in parts),
            second_largest=sizes[-2],
            ends=(min(ends), max(ends)) if ends else (),
        )

    @property
    def is_suspect(self) -> bool:
        """Whether the sizes alone give any cause for doubt."""
        hardly_any_alone = self.n_alone <= _LEAST_SHARE_ALONE * self.n_labels
        return self.n_labels > 1 and hardly_any_alone and (self.has_a_giant or self.are_few)

    @property
    def has_a_giant(self) -> bool:
        """Whether one label is far larger than every other."""
        return self.largest >= max(_FEWEST_ALONE, _TIMES_LARGER * self.second_largest)

    @property
    def are_few(self) -> bool:
        """Whether there are only a few labels for many records."""
        return self.n_records >= max(_FEWEST_CATEGORISED, _RECORDS_PER_SQUARE * self.n_labels**2)


def refuse_implausible(counts: LabelCounts, is_own_format: bool) -> None:
    """Refuse labels that seem to be categories, or one that seems to mean "alone".

    In pdeval's own format, a numbered clustering is more likely to be a result with a runaway
    cluster than a table that somebody typed, and so needs stronger evidence.
    """
    if not counts.is_suspect:
        return
    is_numbered = bool(counts.ends)
    most_categories = 0 if is_own_format else _MOST_NUMBERED_CATEGORIES
    if counts.are_few and (not is_numbered or counts.n_labels <= most_categories):
        raise DataError(
            f"There are only {counts.n_labels} labels for {counts.n_records:,} records, such as "
            f"{counts.label!r}, so they seem to be categories, and not entities",
            "Use the column in which two records share a label only if they are the same entity. "
            "If there really are so few clusters, pass {}.",
            [Option("unassigned", [], rules.FROM_LABELS)],
        )
    # A number for "alone" is usually the lowest or the highest, such as 0 or 9999.
    stands_apart = not is_numbered or counts.label in counts.ends
    if counts.has_a_giant and (stands_apart or not is_own_format):
        raise DataError(
            f"The label {counts.label!r} seems to mean that a record has no duplicate: it has "
            f"{counts.largest:,} records, no other label has more than {counts.second_largest:,}, "
            "and hardly any record has a label of its own",
            rules.ALONE_OR_CLUSTER,
            rules.unassigned(counts.label),
        )


def refuse_lists_of_members(tuple_ids: Ids, labels: Ids) -> None:
    """Refuse labels that list each record's duplicates, so that duplicates do not share a label."""
    if not ids.is_text(labels) or not ids.holds_any(labels, SEPARATORS):
        return
    parts = split_cells(labels)
    member = _find_records(ids.as_ids(parts["part"], "label"), tuple_ids)
    listing_label = labels.take(parts["row"].to_numpy())
    members_label = labels.take(member.clip(min=0))
    differs = pc.not_equal(listing_label, members_label).fill_null(True)
    parts = parts.assign(is_an_id=member >= 0, differs=differs.to_numpy(zero_copy_only=False))
    by_cell = parts.groupby("row")
    is_a_list = by_cell["is_an_id"].all() & by_cell["differs"].any()

    # A label such as "3 7" may be made of other numbers, which are ids only by chance. But real
    # lists are the rule in their column, and nearly all differ from each other.
    if is_a_list.empty or is_a_list.mean() <= 0.5:
        return
    n_distinct = len(labels.take(is_a_list.index.to_numpy()).unique())
    if n_distinct > 0.9 * len(is_a_list):
        raise DataError(
            "A label lists several ids, and the records with those ids have different labels",
            "If the cell lists the record's duplicates, convert the table to pairs, with one pair "
            "in each row. If the cell is a single label, join its parts with an underscore (_).",
            noun="label",
            offenders=labels.take(is_a_list.index[is_a_list].to_numpy()),
        )


def follow_pointers(tuple_ids: Ids, labels: Ids, is_blank: Bools) -> Ints | None:
    """Return each record's cluster if the labels are pointers, and None if they are not.

    A table often names a duplicate's original, and leaves the original's own cell blank. Read as
    labels, that would separate each original from its duplicates.
    """
    labelled_rows = np.flatnonzero(~is_blank)
    if not len(labelled_rows) or not is_blank.any():
        return None
    target = _find_records(labels.take(labelled_rows), tuple_ids)
    if (target < 0).any() or not is_blank[target].any():
        return None

    # Pointers lead every record to a kept one: one that is blank, or that points at itself.
    cluster = groups.components(labelled_rows, target, len(tuple_ids))
    points_at_itself = labelled_rows == target
    is_kept = is_blank.copy()
    is_kept[labelled_rows[points_at_itself]] = True
    if not np.isin(cluster, cluster[is_kept]).all():
        return None
    numbers = parse_numbers(ids.to_series(labels.take(labelled_rows)))
    if np.isnan(numbers).any():
        return cluster

    # Numbers of clusters can be ids by chance. Two things tell them from pointers. They run no
    # higher than the number of clusters. And if a blank means "alone", no number is used just once.
    _, n_uses = np.unique(target, return_counts=True)
    is_used_once = n_uses == 1
    may_be_cluster_numbers = numbers.max() <= len(n_uses) + is_blank.sum()
    points_at_kept = is_kept[target]
    if points_at_kept.all() and (is_used_once.any() or not may_be_cluster_numbers):
        return cluster
    may_be_chains = is_used_once.mean() > 0.5 and not points_at_itself.any()
    are_mostly_pointers = is_used_once.any() and points_at_kept.mean() > _SHARE_OF_POINTERS
    if points_at_kept.all() or may_be_chains or are_mostly_pointers:
        raise DataError(
            "The labels are ambiguous: they could be numbers of clusters, or each could be the id "
            "of the record that was kept in place of this duplicate",
            "If they are ids, pass the rows that have a label as a table of pairs. If they are "
            "numbers of clusters, put a letter before each label.",
        )
    return None


def _find_records(cells: Ids, tuple_ids: Ids) -> Ints:
    """Return the row whose id is in each cell, or -1. A cell may leave out the id's source."""
    if ids.has_sources(tuple_ids) and not ids.has_sources(cells):
        tuple_ids = ids.without_sources(tuple_ids)
    if ids.has_repeats(tuple_ids):
        return np.full(len(cells), -1)
    return ids.find(cells, tuple_ids)
