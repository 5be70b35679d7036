"""The stages that count a partition once its rows know their gold cluster: see `stages`.

One pass counts several *views* of the same rows, such as one for each subgroup.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.arrays.ids import Ids
from pdeval.distributed.packing import column
from pdeval.distributed.stages import DROPPED, GOLD_ONLY, RESULT_ONLY, Findings
from pdeval.errors import DataError
from pdeval.model import identical, marginals
from pdeval.model.encode import encode
from pdeval.model.result import Result
from pdeval.model.scope import Scope
from pdeval.scoring.statistics import (
    PartialStatistics,
    ScoreRequest,
    summarize_one_world,
)
from pdeval.scoring.tally import COLUMNS, SCOPED_COLUMNS, Contingency, GoldTotals

# Codes that must differ between partitions carry the partition's number above this bit.
_PARTITION_BIT = 40
_FACTS = ("gold", "gold_size", "own_size", "side", "source", "group")
# The certain clusters' overlaps and tuples travel as two tables. A `slot` is one view's tolerance.
OVERLAPS = {"slot": np.int64, **dict.fromkeys(COLUMNS, np.int64), "leads": np.bool_}
SCOPED_OVERLAPS = OVERLAPS | dict.fromkeys(SCOPED_COLUMNS, np.float64)
COVERED: dict[str, type] = dict.fromkeys(["slot", "gold", "source", "group"], np.int64)


@dataclass(frozen=True)
class View:
    """What to count, and on which pairs. A subgroup is in focus, or with `alone` all there is."""

    request: ScoreRequest
    link_only: bool = False
    group: int | None = None
    alone: bool = False

    @property
    def is_scoped(self) -> bool:
        """Whether not all pairs of its tuples count."""
        return self.link_only or (self.group is not None and not self.alone)

    def keeps(self, rows: pd.DataFrame) -> Bools:
        """Mark the rows that it scores."""
        scored = rows["side"].to_numpy() != DROPPED
        return scored & (rows["group"].to_numpy() == self.group) if self.alone else scored

    def scope(self, rows: pd.DataFrame) -> Scope:
        """Return its scope, given one row for each tuple."""
        in_focus = self.group is not None and not self.alone
        return Scope(
            rows["source"].to_numpy() if self.link_only else None,
            rows["group"].to_numpy() == self.group if in_focus else None,
        )

    def source_sizes(self, census: Ints) -> Ints:
        """Count its tuples in each source, over all partitions."""
        return census[:, self.group] if self.alone else census.sum(axis=1)


class Counted(NamedTuple):
    """One view's share of a partition. `covered` counts certain tuples by tolerance and source."""

    part: PartialStatistics | None
    uncertain_factors: Ids | None
    covered: Ints


def size_gold(
    rows: pd.DataFrame, number: int, census: Ints, views: list[View]
) -> tuple[pd.DataFrame, Findings]:
    """Replace gold labels by codes that hold in all partitions, and add the clusters' sizes."""
    side, counted = rows["side"].to_numpy(), rows["counted"].to_numpy()
    gold = _codes(column(rows, "gold"), (side == RESULT_ONLY) | (side == DROPPED))

    def sizes(codes: Ints, keep: Bools) -> Ints:
        return np.bincount(codes[keep], minlength=codes.max(initial=-1) + 1)

    totals = []
    for view in views:
        keep, sources = counted & view.keeps(rows), view.source_sizes(census)
        truth = GoldTotals.of(sizes(gold, keep), int(sources.sum()))
        totals.append(truth.within(view.scope(rows).take(keep), gold[keep], sources))
    added = {"gold": gold + (number << _PARTITION_BIT), "gold_size": sizes(gold, counted)[gold]}
    if any(view.alone for view in views):
        own = groups.joint_codes([gold, rows["group"].to_numpy()])
        added["own_size"] = sizes(own, counted)[own]
    return rows.drop(columns="counted").assign(**added), Findings(views=totals)


def count_clusters(rows: pd.DataFrame, number: int, census: Ints, views: list[View]) -> Findings:
    """Count whole clusters of a deterministic result."""
    side = rows["side"].to_numpy()
    clusters = _codes(column(rows, "cluster_id"), side == GOLD_ONLY)
    findings = Findings()
    if (own := side != GOLD_ONLY).any():
        findings.described = marginals.describe(_nameless(clusters, own))
    for view in views:
        part = None
        if (keep := view.keeps(rows)).any():
            facts, plain = rows if keep.all() else rows[keep], replace(view.request, eps=())
            part = _count(
                _nameless(clusters, keep), facts, number, census, replace(view, request=plain)
            )
        findings.views.append(Counted(part, None, np.zeros(0, dtype=np.int64)))
    return findings


def count_factors(
    rows: pd.DataFrame, number: int, census: Ints, views: list[View]
) -> tuple[pd.DataFrame, pd.DataFrame, Findings]:
    """Validate and count whole factors; also return their certain clusters' overlaps and tuples."""
    findings, overlaps, covered = Findings(), [], []
    try:
        results = _results(rows, findings)
    except DataError as error:
        results, findings.error = [], error
    for at, view in enumerate(views):
        parts, kept, uncertain = [], [], []
        for half, (result, facts) in enumerate(results):
            if (keep := view.keeps(facts)).any():
                own = result if keep.all() else identical.merge_worlds(result.select(keep))
                kept.append(facts if keep.all() else facts[keep])
                parts.append(_count(own, kept[-1], 2 * number + half, census, view))
                uncertain.append(own.factor_ids.filter(own.factor_worlds > 1))
        sizes = np.zeros((len(view.request.eps), len(census)), dtype=np.int64)
        part = PartialStatistics.combine(parts) if parts else None
        for step, certain in enumerate(part.certain if part else []):
            slot = {"slot": at * len(sizes) + step}
            overlaps.append(pd.DataFrame(certain.columns).assign(**slot))
            sizes[step, 0] = certain.n.sum()
            if part and view.is_scoped:
                covered.append(pd.concat(kept)[part.covered[step]].assign(**slot))
                sizes[step] = np.bincount(covered[-1]["source"], minlength=len(census))
        light = part and replace(part, certain=[], covered=[])
        findings.views.append(Counted(light, uncertain[0] if uncertain else None, sizes))
    return as_table(overlaps, overlap_columns(views)), as_table(covered, COVERED), findings


def count_certain(
    overlaps: pd.DataFrame, covered: pd.DataFrame | None, sizes: Ints, views: list[View]
) -> Findings:
    """Count the certain clusters' overlaps with whole gold clusters, by view and tolerance."""
    findings = Findings()
    for at, view in enumerate(views):
        findings.views.append([])
        for step, sources in enumerate(sizes[at] if view.request.needs_clusters else []):
            slot, tuples = at * sizes.shape[1] + step, int(sources.sum())
            own = overlaps[overlaps["slot"].to_numpy() == slot]
            columns = {name: own[name].to_numpy() for name in (own if view.is_scoped else COLUMNS)}
            found = summarize_one_world(
                view.request, Contingency.from_columns(columns, tuples), tuples
            )
            if covered is not None and view.is_scoped:
                members = covered[covered["slot"].to_numpy() == slot]
                gold = groups.dense_codes(members["gold"].to_numpy())[0]
                found = replace(found, truth=found.truth.within(view.scope(members), gold, sources))
            findings.views[-1].append(found)
    return findings


def overlap_columns(views: list[View]) -> dict[str, type]:
    """Return the columns in which overlaps travel."""
    return SCOPED_OVERLAPS if any(view.is_scoped for view in views) else OVERLAPS


def as_table(parts: list[pd.DataFrame], columns: dict[str, type]) -> pd.DataFrame:
    """Stack tables under the columns and types that every partition has."""
    table: dict[str, groups.Array] = {}
    for name, kind in columns.items():
        arrays = (part[name].to_numpy() if name in part else np.zeros(len(part)) for part in parts)
        table[name] = np.concatenate([np.zeros(0, kind), *arrays]).astype(kind, copy=False)
    return pd.DataFrame(table)


def _results(rows: pd.DataFrame, findings: Findings) -> list[tuple[Result, pd.DataFrame]]:
    """Return the result's factors, and the tuples added to it, each with a row for each tuple."""
    is_added = rows["side"].to_numpy() == GOLD_ONLY
    own, facts, results = rows[~is_added], [name for name in _FACTS if name in rows], []
    if len(own):
        result = encode(own)
        findings.described = marginals.describe(result)
        codes, distinct = ids.encode(column(own, "tuple_id"))
        first = groups.first_by(codes, len(distinct))[ids.find(result.tuple_ids, distinct)]
        results.append((result, own[facts].iloc[first]))
    if count := int(is_added.sum()):
        results.append(
            (Result.deterministic(pa.nulls(count), np.arange(count)), rows.loc[is_added, facts])
        )
    return results


def _count(
    result: Result, facts: pd.DataFrame, number: int, census: Ints, view: View
) -> PartialStatistics:
    """Count a result, given each of its tuples' gold code and gold size."""
    tuple_gold, gold_code = groups.dense_codes(facts["gold"].to_numpy())
    gold_size = np.empty(len(gold_code), dtype=np.int64)
    gold_size[tuple_gold] = facts["own_size" if view.alone else "gold_size"].to_numpy()
    tuples = int(view.source_sizes(census).sum())
    part = PartialStatistics.of(
        view.request, result, tuple_gold, gold_size, tuples, view.scope(facts)
    )
    return part.recode(number << _PARTITION_BIT, gold_code)


def _nameless(clusters: Ints, keep: Bools) -> Result:
    """Make a clustering of some rows. Their ids were left behind after the join."""
    clusters = clusters if keep.all() else groups.dense_codes(clusters[keep])[0]
    return Result.deterministic(pa.nulls(len(clusters)), clusters)


def _codes(labels: Ids, alone: Bools) -> Ints:
    """Code labels densely, with a code of its own for each row that is alone."""
    codes, distinct = ids.encode(labels)
    if not alone.any():
        return codes
    return groups.dense_codes(np.where(alone, len(distinct) + np.arange(len(codes)), codes))[0]
