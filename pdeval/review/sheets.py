"""Review sheets for the most probable world of a result."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from pdeval import limits
from pdeval.arrays import groups, ids
from pdeval.convert.columns import known_columns
from pdeval.convert.pair_table import read_pairs
from pdeval.convert.records import with_fields
from pdeval.errors import DataError, Option, refuse_above
from pdeval.io import names
from pdeval.model import marginals
from pdeval.model.most_probable import most_probable_world
from pdeval.model.result import Result
from pdeval.model.worlds import Seed, locate
from pdeval.review import true_clusters
from pdeval.sampling.designs import ONE_STRATUM, Allocation, as_sheet, draw
from pdeval.sampling.estimates import estimate, read_strata
from pdeval.sampling.intervals import check_labels
from pdeval.sampling.results import Estimate, Level, check_choice

_DEFAULT_EDGES = (0.5, 0.9, 0.99)
_SAME_RESULT = "Estimate with the result that the sheet was drawn from, before any conditioning."


def review_sheet(
    result: Result,
    n: int,
    records: pd.DataFrame | None,
    unit: str,
    strata: str | Sequence[float] | None,
    allocation: Allocation,
    rng: Seed,
) -> pd.DataFrame:
    """Draw pairs or records for review."""
    check_choice("unit", unit, ("pairs", "records"))
    n, generator = check_labels(n), np.random.default_rng(rng)
    refuse_above(limits.OUTPUT_ROWS, n, "The sheet would have {} rows", "Draw fewer.")
    world = most_probable_world(result)
    if unit == "records":
        if strata is not None:
            raise DataError("Only pairs are stratified", "Pass {}.", [Option("unit", "pairs")])
        by_id = ids.order(world.tuple_ids)
        drawn = by_id[generator.choice(len(by_id), min(n, len(by_id)), replace=False)]
        sheet = pd.DataFrame({"tuple_id": ids.to_series(world.tuple_ids.take(drawn))})
        sheet.insert(0, "draw", np.arange(1, len(sheet) + 1))
        sheet["duplicates"] = np.full(len(sheet), None)
        sheet = with_fields(sheet, records)
        return sheet.assign(duplicates=sheet.pop("duplicates"))

    total = int(groups.choose2(world.cluster_size).sum())
    if total == 0:
        raise DataError(
            "The most probable world proposes no pair",
            "Review with {} instead.",
            [Option("unit", "records")],
        )
    if strata is None:
        pairs = _uniform_pairs(world, generator.choice(total, min(n, total), replace=False))
        return as_sheet(with_fields(pairs, records), ONE_STRATUM, total, None)
    a, b, _ = marginals.list_pairs(world, lambda prob, against: prob > 0)
    pairs = marginals.pair_frame(world, a, b, prob=marginals.pair_prob(result, a, b))
    sheet = draw(
        pairs, n, strata=_bands(pairs["prob"], strata), allocation=allocation, rng=generator
    )
    sheet = sheet.drop(columns="prob").reset_index(drop=True)
    return with_fields(sheet.iloc[:, :2], records).join(sheet.iloc[:, 2:])


def estimate_result(
    result: Result, labelled: pd.DataFrame | pd.Series, design: str | None, confidence_level: float
) -> pd.DataFrame:
    """Estimate the most probable world's scores from reviewed pairs or whole true clusters."""
    world, level = most_probable_world(result), Level(confidence_level)
    if isinstance(labelled, pd.DataFrame) and known_columns(labelled, names.LEFT):
        if design is not None:
            raise ValueError("design is for true clusters; a sheet of pairs holds its own design.")
        found = {"precision": _precision(world, labelled, confidence_level)}
    else:
        found = true_clusters.estimate_scores(world, labelled, design, level)
    rows = {name: [one.value, one.low, one.high] for name, one in found.items()}
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["value", "low", "high"])
    return table.rename_axis("measure")


def _uniform_pairs(world: Result, numbers: groups.Ints) -> pd.DataFrame:
    """Return the pairs with these numbers, in an order of all pairs that depends on ids alone."""
    by_id = ids.order(world.tuple_ids)
    cluster, order = groups.sort_with_order(pd.factorize(world.row_cluster[by_id])[0])
    members = by_id[order]
    before = groups.offsets(groups.ranges(0, np.bincount(cluster)))
    # Each member is numbered with the members of its cluster that come before it.
    b = np.searchsorted(before, numbers, side="right") - 1
    a = b - (before[b + 1] - numbers)
    return pd.DataFrame(
        {
            "tuple_a": ids.to_series(world.tuple_ids.take(members[a])),
            "tuple_b": ids.to_series(world.tuple_ids.take(members[b])),
        }
    )


def _bands(prob: pd.Series, strata: str | Sequence[float]) -> pd.Series:
    if isinstance(strata, str):
        check_choice("strata", strata, ("prob",))
    edges = sorted({0, 1, *(_DEFAULT_EDGES if isinstance(strata, str) else strata)})
    if (edges[0], edges[-1]) != (0, 1):
        raise ValueError(f"The edges in strata must lie between 0 and 1, not {strata}.")
    labels = [f"prob {low:g} to {high:g}" for low, high in pairwise(edges)]
    return pd.cut(prob, edges, labels=labels, include_lowest=True).astype(str)


def _precision(world: Result, sheet: pd.DataFrame, confidence_level: float) -> Estimate:
    drawn_from = read_strata(sheet).size.sum()
    pairs = read_pairs(sheet, prob=False)
    a, b = locate(world, pairs.left), locate(world, pairs.right)
    repeated = pd.Series(np.minimum(a, b) * world.n_tuples + np.maximum(a, b)).duplicated()
    for rule, broken, fix in (
        ("A pair may be in the sheet only once", repeated.to_numpy(), "Keep one row for each."),
        (
            "The sheet's pairs must be those of the most probable world",
            (world.row_cluster[a] != world.row_cluster[b]) | (a == b),
            _SAME_RESULT,
        ),
    ):
        if len(rows := np.flatnonzero(broken)):
            raise DataError(
                rule,
                fix,
                noun="pair",
                offenders=ids.name_pairs(pairs.left, pairs.right, rows),
            )
    if drawn_from != (total := groups.choose2(world.cluster_size).sum()):
        raise DataError(
            f"The sheet was drawn from {drawn_from:,} pairs, but the most probable world has "
            f"{total:,}",
            f"{_SAME_RESULT}",
        )
    return estimate(sheet, confidence_level=confidence_level)
