"""From a frame in the long format to a `Result`, enforcing the rules between rows.

All rules but one hold within a factor. So the rows are sorted by factor and encoded in chunks,
which fit the processor's cache. Only if a rule is broken is the whole frame searched for offenders.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from pdeval import progress
from pdeval.arrays import groups, ids, threads
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError
from pdeval.model import identical, rules
from pdeval.model.columns import read_columns, require_rows
from pdeval.model.marks import Marks
from pdeval.model.result import Result, factor_runs, product
from pdeval.model.rows import Rows


@progress.shown("Checking the clusters")
def encode(frame: pd.DataFrame) -> Result:
    """Validate a result."""
    if not isinstance(frame, pd.DataFrame):
        raise DataError(
            f"A result must be a pandas DataFrame, not {type(frame).__name__}",
            "Build one with pdeval.from_labels, pdeval.from_pairs or pdeval.read_parquet.",
        )
    require_rows(len(frame))
    rows, marks = read_columns(frame), Marks.of(frame)
    if rows.prob is None:
        result = encode_labels(rows.ids["tuple_id"], rows.ids["cluster_id"])
        rules.MINUS_ONE.enforce(rows)
        return replace(result, marks=marks)
    result = replace(_encode_factors(rows, rules.SUM), marks=marks)
    return identical.merge_worlds(result.with_prob(result.world_prob))


def normalize(frame: pd.DataFrame) -> pd.DataFrame:
    """Rescale weights, and drop the rows of worlds that have none or repeat another."""
    require_rows(len(frame))
    rows = read_columns(frame, weights=True)
    if rows.prob is None:
        encode(frame)
        return frame.copy()
    result, row_world = _encode_factors(rows), rows.worlds[0]
    heaviest = groups.max_by(result.world_factor, result.world_prob, result.n_factors)
    if not heaviest.all():
        raise rules.NO_WEIGHT.broken_by(result.factor_ids.filter(heaviest == 0))
    # Huge weights would overflow when summed; a power of two scales them exactly.
    prob = np.ldexp(result.world_prob, -np.frexp(heaviest)[1][result.world_factor])
    prob /= np.bincount(result.world_factor, prob)[result.world_factor]
    prob[prob > 0] = identical.merged_prob(result.with_prob(prob)).clip(max=1)
    return frame.assign(prob=prob[row_world]).loc[prob[row_world] > 0]


def encode_labels(tuples: Ids, labels: Ids) -> Result:
    """Encode one clustering, whose ids and labels hold no null."""
    clusters, arranged = threads.side_by_side(
        len(tuples), lambda: ids.encode(labels)[0], lambda: ids.arrange(tuples)
    )
    if arranged is not None:
        return Result.deterministic(arranged[0], groups.take(clusters, arranged[1]))
    rows = Rows({"tuple_id": tuples})
    rules.TWICE.enforce(rows)
    codes, tuple_ids = rows.tuples
    tuple_cluster = np.empty_like(clusters)
    tuple_cluster[codes] = clusters
    return Result.deterministic(tuple_ids, tuple_cluster)


def _encode_factors(rows: Rows, *further: rules.RowRule) -> Result:
    """Return the worlds as they are written."""
    factor_ids = rows.column("factor_id")
    keys = rows.factors[0] if ids.is_text(factor_ids) else factor_ids.to_numpy()
    factors, order = groups.sort_with_order(keys)
    bounds = np.append(np.flatnonzero(groups.run_starts(factors)), len(rows))

    def encode_rows(part: Rows) -> Result:
        result = _encode_worlds(part)
        for rule in further:
            rule.enforce(part)
        return result

    def encode_run(run: slice) -> Result:
        own = slice(bounds[run.start], bounds[run.stop])
        return encode_rows(rows.take(own if factors is keys else order[own], factors[own]))

    if len(runs := list(factor_runs(np.diff(bounds)))) > 1:
        with suppress(DataError):
            result = product(*threads.each(encode_run, runs))
            if groups.run_starts(np.sort(ids.sort_keys(result.tuple_ids))).all():
                return replace(result, factor_ids=factor_ids.take(order[bounds[:-1]]))
    return encode_rows(rows)


def _encode_worlds(rows: Rows) -> Result:
    rules.TWO_FACTORS.enforce(rows)
    (tuples, tuple_ids), (factors, factor_ids) = rows.tuples, rows.factors
    worlds, world_factor, world_ids = rows.worlds
    tuple_factor = rows.tuple_factor.astype(np.int64)
    _, by_factor = groups.sort_with_order(tuple_factor)
    factor_sampled = np.zeros(len(factor_ids), dtype=bool)
    if rows.sampled is not None:
        factor_sampled[factors[rows.sampled]] = True
    result = Result(
        tuple_ids=tuple_ids.take(by_factor),
        factor_ids=factor_ids,
        factor_tuples=np.bincount(tuple_factor),
        factor_worlds=np.bincount(world_factor),
        factor_sampled=factor_sampled,
        world_ids=world_ids,
        world_prob=rows.world_prob,
        world_clusters=np.zeros(0, dtype=np.int64),
        row_cluster=np.zeros(0, dtype=np.int64),
    )

    # Valid rows fill each factor's matrix of worlds by tuples, one to a cell. That must be done
    # anyway, so the two rules that need a sort run only if it fails.
    labels, distinct = ids.encode(rows.ids["cluster_id"])
    row_label = np.full(len(rows), -1, dtype=np.min_scalar_type(-len(distinct)))
    if result.world_rows.sum() == len(rows):
        place = np.empty_like(by_factor)
        place[by_factor] = np.arange(len(by_factor))
        cells = place.take(tuples)
        cells += result.world_shift.take(worlds)
        row_label[cells] = labels.astype(row_label.dtype)
    if row_label.min() < 0:
        rules.TWICE.enforce(rows)
        rules.ABSENT.enforce(rows)
    rules.VARYING.enforce(rows)
    row_cluster, cluster_world, _ = groups.nested_codes(result.row_world, row_label)
    return replace(result, world_clusters=np.bincount(cluster_world), row_cluster=row_cluster)
