"""What happens to one partition between the shuffles.

The in-memory kernels can count any set of whole factors, if each row knows its gold cluster and
that cluster's size. Three shuffles bring that about. Follow tuple 7, which is in factor 3 and in
the gold cluster "x":

1. By tuple, `join`: its rows meet its row of the gold standard, and take the label "x".
2. By gold label, `size_gold`: they meet the other tuples of "x", and learn how many there are.
3. By factor, `count_factors`: they meet the rest of factor 3, which is validated and tallied. A
   deterministic result is one huge factor, so it goes by cluster instead, to `count_clusters`.

The tallies are small, and are added up in one place. Certain clusters take one more shuffle, to
`count_certain`, since they are scored against the gold clusters cut down to their tuples.

No stage raises a `DataError`. It returns it among its `Findings`, so that the offenders of all
partitions can be counted.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.arrays.ids import Ids
from pdeval.distributed.packing import column, spread, to_frame
from pdeval.errors import DataError
from pdeval.model import identical, marginals, rules
from pdeval.model.columns import read_columns
from pdeval.model.encode import encode, encode_labels
from pdeval.model.result import Result
from pdeval.model.rows import Rows
from pdeval.model.unmatched import IdJoin, Missing
from pdeval.scoring.statistics import (
    PartialStatistics,
    ScoreRequest,
    Statistics,
    summarize_one_world,
)
from pdeval.scoring.tally import COLUMNS, Contingency, GoldTotals

# A row's `side`: which inputs have its tuple. A row of RESULT_ONLY is a gold cluster of its own,
# a row of GOLD_ONLY a cluster of its own, and a DROPPED row is validated but not scored.
BOTH, RESULT_ONLY, GOLD_ONLY, DROPPED = range(4)
# Codes that must differ between partitions carry the partition's number above this bit.
_PARTITION_BIT = 40


@dataclass
class Findings:
    """What a stage found in one partition. Each stage fills in its own fields."""

    error: DataError | None = None
    gold_error: DataError | None = None
    unmatched: DataError | None = None
    rows: int = 0
    shared: int = 0
    tuples: int = 0
    text_columns: set[str] = field(default_factory=set)
    lowest_ids: tuple[Any, Any] = (None, None)
    truth: GoldTotals | None = None
    part: PartialStatistics | None = None
    uncertain_factors: Ids | None = None
    certain_tuples: list[int] = field(default_factory=list)
    described: pd.Series | None = None


def survey(frame: pd.DataFrame) -> Findings:
    """Check the rules on single rows, and learn which id columns hold text."""
    try:
        found = read_columns(frame).ids if len(frame) else {}
    except DataError as error:
        return Findings(error, rows=len(frame))
    return Findings(rows=len(frame), text_columns={n for n in found if ids.is_text(found[n])})


def standardize(frame: pd.DataFrame, text_columns: set[str]) -> pd.DataFrame:
    """Give each column the type that it has in every partition."""
    columns = read_columns(frame)
    table: dict[str, Any] = {
        name: values.cast(ids.TEXT if name in text_columns else pa.int64())
        for name, values in columns.ids.items()
    }
    if columns.prob is not None:
        table.setdefault("factor_id", np.zeros(len(frame), dtype=np.int64))
        table["prob"] = columns.prob
        if columns.sampled is not None:
            table["sampled"] = columns.sampled
    return to_frame(table)


def check_tuples(rows: pd.DataFrame) -> Findings:
    """Check the rules on a tuple's rows."""
    return Findings(_encode_tuples(rows)[2])


def join(rows: pd.DataFrame, gold: pd.DataFrame, missing: Missing) -> tuple[pd.DataFrame, Findings]:
    """Give each row its tuple's gold label. `counted` marks one row of each scored tuple."""
    tuples, tuple_ids, error = _encode_tuples(rows)
    gold_tuples, gold_ids, gold_error = _encode_tuples(gold)
    id_join = IdJoin.of(tuple_ids, gold_ids, missing)
    shared, added = id_join.shared, id_join.added
    findings = Findings(error, gold_error, id_join.unmatched(), shared=int(shared.sum()))
    findings.tuples = int(id_join.scored.sum() + added.sum())
    if not findings.shared:
        findings.lowest_ids = id_join.lowest_ids

    labels = column(gold, "cluster_id").take(groups.first_by(gold_tuples, len(gold_ids)))
    position = id_join.look_up(np.arange(len(labels)), len(labels))
    if not shared.all():
        labels = pa.concat_arrays([labels, _stand_ins(tuple_ids.filter(~shared), labels)])
    side = np.where(shared, BOTH, np.where(id_join.scored, RESULT_ONLY, DROPPED)).astype(np.int8)
    counted = np.zeros(len(rows), dtype=bool)
    counted[groups.first_by(tuples, len(tuple_ids))] = id_join.scored
    table = {name: pa.array(rows[name]) for name in rows}
    table.update(gold=labels.take(position[tuples]), side=side[tuples], counted=counted)
    parts = [to_frame(table)]
    if added.any():
        alone = gold_ids.filter(added)
        extra = {name: _stand_ins(alone, column(rows, name)) for name in rows}
        extra.update(gold=labels[: len(gold_ids)].filter(added), counted=np.ones(len(alone), bool))
        parts.append(to_frame({**extra, "side": np.full(len(alone), GOLD_ONLY, dtype=np.int8)}))
    joined = pd.concat(parts, ignore_index=True) if len(parts) > 1 else parts[0]
    return joined if "prob" in joined else joined.drop(columns="tuple_id"), findings


def size_gold(rows: pd.DataFrame, number: int, tuples: int) -> tuple[pd.DataFrame, Findings]:
    """Replace gold labels by codes that hold in all partitions, and add the clusters' sizes."""
    side = rows["side"].to_numpy()
    gold = _codes(column(rows, "gold"), (side == RESULT_ONLY) | (side == DROPPED))
    sizes = np.bincount(gold[rows["counted"].to_numpy()], minlength=gold.max(initial=-1) + 1)
    rows = rows.drop(columns="counted").assign(
        gold=gold + (number << _PARTITION_BIT), gold_size=sizes[gold]
    )
    return rows, Findings(truth=GoldTotals.of(sizes, tuples))


def describe(rows: pd.DataFrame) -> Findings:
    """Check the rules on a factor's rows, and describe these factors."""
    try:
        return Findings(described=marginals.describe(_encode(rows)) if len(rows) else None)
    except DataError as error:
        return Findings(error)


def certain_pairs(rows: pd.DataFrame, eps: float) -> pd.DataFrame:
    """List the certain pairs of these factors."""
    if len(rows):
        return marginals.certain_pairs(_encode(rows), eps)
    none = ids.to_series(column(rows, "tuple_id"))
    return pd.DataFrame({"tuple_a": none, "tuple_b": none, "prob": np.zeros(0)})


def count_clusters(rows: pd.DataFrame, number: int, tuples: int, request: ScoreRequest) -> Findings:
    """Count whole clusters of a deterministic result."""
    if len(rows) == 0:
        return Findings()
    side = rows["side"].to_numpy()
    clusters = _codes(column(rows, "cluster_id"), side == GOLD_ONLY)
    findings = Findings()
    if (own := side != GOLD_ONLY).any():
        findings.described = marginals.describe(_nameless(clusters, own))
    if (scored := side != DROPPED).any():
        facts = rows if scored.all() else rows[scored]
        findings.part = _count(
            _nameless(clusters, scored), facts, number, tuples, replace(request, eps=())
        )
    return findings


def count_factors(
    rows: pd.DataFrame, number: int, tuples: int, request: ScoreRequest
) -> tuple[pd.DataFrame, Findings]:
    """Validate and count whole factors; also return the overlaps of their certain clusters."""
    is_alone = rows["side"].to_numpy() == GOLD_ONLY
    own, alone = rows[~is_alone], rows[is_alone]
    parts, findings = [], Findings()
    try:
        if len(own):
            result = encode(own)
            findings.described = marginals.describe(result)
            codes, distinct = ids.encode(column(own, "tuple_id"))
            first = groups.first_by(codes, len(distinct))[ids.find(result.tuple_ids, distinct)]
            facts = own[["gold", "gold_size", "side"]].iloc[first]
            scored = facts["side"].to_numpy() != DROPPED
            if scored.any():
                result = result if scored.all() else identical.merge_worlds(result.select(scored))
                parts.append(_count(result, facts[scored], 2 * number, tuples, request))
                findings.uncertain_factors = result.factor_ids.filter(result.factor_worlds > 1)
    except DataError as error:
        return overlap_table([]), Findings(error)
    if len(alone):
        result = Result.deterministic(pa.nulls(len(alone)), np.arange(len(alone)))
        parts.append(_count(result, alone, 2 * number + 1, tuples, request))
    if not parts:
        return overlap_table([]), findings
    part = PartialStatistics.combine(parts)
    findings.part = replace(part, certain=[])
    findings.certain_tuples = [int(overlaps.n.sum()) for overlaps in part.certain]
    return overlap_table(part.certain), findings


def count_certain(rows: pd.DataFrame, tuples: list[int], request: ScoreRequest) -> list[Statistics]:
    """Count, for each tolerance, the certain clusters' overlaps with whole gold clusters."""
    found = []
    for at, total in enumerate(tuples):
        own = rows[rows["eps"].to_numpy() == at]
        overlaps = Contingency(**{name: own[name].to_numpy() for name in COLUMNS}, tuples=total)
        found.append(summarize_one_world(request, overlaps, total))
    return found


def overlap_table(certain: list[Contingency]) -> pd.DataFrame:
    """Write the overlaps of each tolerance as one table that Dask can shuffle."""
    table = {"eps": groups.owners(np.array([len(one.n) for one in certain], dtype=np.int64))}
    for name in COLUMNS:
        empty = np.zeros(0, dtype=bool if name == "leads" else np.int64)
        table[name] = np.concatenate([empty, *(vars(one)[name] for one in certain)])
    return pd.DataFrame(table)


def _count(
    result: Result, facts: pd.DataFrame, number: int, tuples: int, request: ScoreRequest
) -> PartialStatistics:
    """Count a result, given each of its tuples' gold code and gold size."""
    tuple_gold, gold_code = groups.dense_codes(facts["gold"].to_numpy())
    gold_size = np.empty(len(gold_code), dtype=np.int64)
    gold_size[tuple_gold] = facts["gold_size"].to_numpy()
    part = PartialStatistics.of(request, result, tuple_gold, gold_size, tuples)
    return part.recode(number << _PARTITION_BIT, gold_code)


def _nameless(clusters: Ints, keep: Bools) -> Result:
    """Make a clustering of some rows. Their ids were left behind after the join."""
    clusters = clusters if keep.all() else groups.dense_codes(clusters[keep])[0]
    return Result.deterministic(pa.nulls(len(clusters)), clusters)


def _encode(rows: pd.DataFrame) -> Result:
    if "prob" in rows:
        return encode(rows)
    return encode_labels(column(rows, "tuple_id"), column(rows, "cluster_id"))


def _encode_tuples(rows: pd.DataFrame) -> tuple[Ints, Ids, DataError | None]:
    """Code the tuples, and check the rules that need all of a tuple's rows."""
    coded = Rows({name: column(rows, name) for name in ("tuple_id", "factor_id") if name in rows})
    tuples, tuple_ids = coded.tuples
    try:
        if "prob" in rows:
            rules.TWO_FACTORS.enforce(coded)
        elif len(tuple_ids) < len(tuples):
            rules.TWICE.enforce(coded)
        elif (marked := ids.equal_to(column(rows, "cluster_id"), -1)).any():
            # Even one is reported, since another partition may hold a second.
            raise rules.MINUS_ONE.broken_by(coded.column("tuple_id").filter(marked))
    except DataError as error:
        return tuples, tuple_ids, error
    return tuples, tuple_ids, None


def _codes(labels: Ids, alone: Bools) -> Ints:
    """Code labels densely, with a code of its own for each row that is alone."""
    codes, distinct = ids.encode(labels)
    if not alone.any():
        return codes
    return groups.dense_codes(np.where(alone, len(distinct) + np.arange(len(codes)), codes))[0]


def _stand_ins(tuple_ids: Ids, like: pa.Array) -> pa.Array:
    """Fill a column for rows that have no value in it, so that they spread over the partitions."""
    return pa.array(spread(tuple_ids)).cast(like.type)
