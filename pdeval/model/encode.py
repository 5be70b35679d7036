"""From a frame in the long format to a `Result`, enforcing the rules between rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Floats, Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError
from pdeval.model import identical
from pdeval.model.columns import SUM_TOLERANCE, Columns, read_columns, require_rows
from pdeval.model.result import Result
from pdeval.model.rules import Rule


def encode(frame: pd.DataFrame) -> Result:
    """Validate a result."""
    if not isinstance(frame, pd.DataFrame):
        raise DataError(
            f"A result must be a pandas DataFrame, not {type(frame).__name__}. Build one with "
            "pdeval.from_labels, pdeval.from_pairs or pdeval.read_parquet."
        )
    require_rows(len(frame))
    columns = read_columns(frame)
    if columns.prob is None:
        result = encode_labels(columns.ids["tuple_id"], columns.ids["cluster_id"])
        refuse_minus_one(columns.ids["tuple_id"], columns.ids["cluster_id"])
        return result
    result, _ = _encode_worlds(columns, columns.prob)
    sums = np.bincount(result.world_factor, result.world_prob)
    off = np.abs(sums - 1) > SUM_TOLERANCE * (1 + 1e-9)
    if off.any():
        raise Rule.SUM.broken_by(result.factor_ids.filter(off))
    return identical.merge_worlds(result.with_prob(result.world_prob))


def normalize(frame: pd.DataFrame) -> pd.DataFrame:
    """Rescale weights, and drop the rows of worlds that have none or repeat another."""
    require_rows(len(frame))
    columns = read_columns(frame, weights=True)
    if columns.prob is None:
        encode(frame)
        return frame.copy()
    result, row_world = _encode_worlds(columns, columns.prob)
    heaviest = groups.max_by(result.world_factor, result.world_prob, result.n_factors)
    if not heaviest.all():
        raise Rule.NO_WEIGHT.broken_by(result.factor_ids.filter(heaviest == 0))
    # Huge weights would overflow when summed; a power of two scales them exactly.
    prob = np.ldexp(result.world_prob, -np.frexp(heaviest)[1][result.world_factor])
    prob /= np.bincount(result.world_factor, prob)[result.world_factor]
    prob[prob > 0] = identical.merged_prob(result.with_prob(prob)).clip(max=1)
    return frame.assign(prob=prob[row_world]).loc[prob[row_world] > 0]


def encode_labels(tuples: Ids, labels: Ids) -> Result:
    """Encode one clustering, whose ids and labels hold no null."""
    clusters, _ = ids.encode(labels)
    if (arranged := ids.arrange(tuples)) is not None:
        return Result.deterministic(arranged[0], clusters.take(arranged[1]))
    codes, tuple_ids = ids.encode(tuples)
    if len(tuple_ids) < len(tuples):
        raise Rule.TWICE.broken_by(tuple_ids.filter(np.bincount(codes) > 1))
    tuple_cluster = np.empty_like(clusters)
    tuple_cluster[codes] = clusters
    return Result.deterministic(tuple_ids, tuple_cluster)


def refuse_minus_one(tuples: Ids, labels: Ids) -> None:
    """Refuse a repeated -1, which many clusterers write for "in no cluster"."""
    marked = ids.equal_to(labels, -1)
    if np.count_nonzero(marked) > 1:
        raise Rule.MINUS_ONE.broken_by(tuples.filter(marked))


def factor_of_tuples(tuples: Ints, tuple_ids: Ids, factors: Ints) -> Ints:
    """Return the one factor of each tuple, given both codes of each row."""
    # Random access is the cost here, and a narrow table stays in the cache.
    tuple_factor = np.empty(len(tuple_ids), dtype=np.min_scalar_type(factors.max(initial=0)))
    tuple_factor[tuples] = factors.astype(tuple_factor.dtype)
    straying = tuple_factor.take(tuples) != factors
    if straying.any():
        raise Rule.TWO_FACTORS.broken_by(tuple_ids.take(tuples[straying]))
    return tuple_factor.astype(np.int64)


def _encode_worlds(columns: Columns, prob: Floats) -> tuple[Result, Ints]:
    """Return the worlds as they are written, and the world of each row of the frame."""
    named = columns.ids.get("factor_id") or pa.array(np.zeros(len(prob), dtype=np.int64))
    factors, factor_ids = ids.encode_sorted(named)
    tuples, tuple_ids = ids.encode(columns.ids["tuple_id"])
    tuple_factor = factor_of_tuples(tuples, tuple_ids, factors)
    _, by_factor = groups.sort_with_order(tuple_factor)

    world_names, world_ids = ids.encode_sorted(columns.ids["world_id"])
    worlds, world_factor, world_name = groups.nested_codes(factors, world_names)

    world_prob = np.empty(len(world_factor))
    world_prob[worlds] = prob
    factor_sampled = np.zeros(len(factor_ids), dtype=bool)
    if columns.sampled is not None:
        factor_sampled[factors[columns.sampled]] = True
    result = Result(
        tuple_ids=tuple_ids.take(by_factor),
        factor_ids=factor_ids,
        factor_tuples=np.bincount(tuple_factor),
        factor_worlds=np.bincount(world_factor),
        factor_sampled=factor_sampled,
        world_ids=world_ids.take(world_name),
        world_prob=world_prob,
        world_clusters=np.zeros(0, dtype=np.int64),
        row_cluster=np.zeros(0, dtype=np.int64),
    )

    # The rows are valid exactly if they fill each factor's matrix, one to a cell.
    labels, distinct = ids.encode(columns.ids["cluster_id"])
    row_label = np.full(len(prob), -1, dtype=np.min_scalar_type(-len(distinct)))
    if result.world_rows.sum() == len(prob):
        place = np.empty_like(by_factor)
        place[by_factor] = np.arange(len(by_factor))
        rows = place.take(tuples)
        rows += result.world_shift.take(worlds)
        row_label[rows] = labels.astype(row_label.dtype)
    if row_label.min() < 0:
        raise _twice_or_absent(tuples, tuple_ids, worlds, result.factor_worlds[tuple_factor])
    varying = world_prob.take(worlds) != prob
    if varying.any():
        raise Rule.VARYING.broken_by(factor_ids.take(factors[varying]))
    row_cluster, cluster_world, _ = groups.nested_codes(result.row_world, row_label)
    return replace(
        result, world_clusters=np.bincount(cluster_world), row_cluster=row_cluster
    ), worlds


def _twice_or_absent(tuples: Ints, tuple_ids: Ids, worlds: Ints, wanted: Ints) -> DataError:
    listed, _, times = groups.count_pairs(tuples, worlds)
    if (times > 1).any():
        return Rule.TWICE.broken_by(tuple_ids.take(listed[times > 1]))
    return Rule.ABSENT.broken_by(tuple_ids.filter(np.bincount(listed) < wanted))
