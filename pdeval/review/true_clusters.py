"""Estimates from a sample of whole true clusters."""

from functools import partial

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Floats, Ints
from pdeval.arrays.ids import Ids
from pdeval.convert.columns import known_columns, present_ids, record_ids
from pdeval.convert.labels import from_labels
from pdeval.errors import DataError, Option
from pdeval.model.result import Result
from pdeval.model.worlds import locate
from pdeval.sampling.intervals import f1, weighted_limits
from pdeval.sampling.results import Estimate, Level, check_choice

_NO_DUPLICATE = ("none", "no", "-")


def estimate_scores(
    world: Result, labelled: pd.DataFrame | pd.Series, design: str | None, level: Level
) -> dict[str, Estimate]:
    """Estimate pairwise and B-cubed scores, each as a ratio of two sums over the draws."""
    draws, members, design = _read_draws(world, labelled, design)
    draw, tuples, _ = groups.count_pairs(ids.encode(draws)[0], locate(world, members))
    _refuse_overlap(world, draw, tuples)
    size = np.bincount(draw)
    draw, cluster, n = groups.count_pairs(draw, world.row_cluster[tuples])
    m = world.cluster_size[cluster]
    weight = 1 / size if design == "size" else np.ones(len(size))

    def ratio(part: Floats, whole: Floats, unseen: float = 0.0) -> Estimate:
        mass = weight * whole
        score = (part / np.where(whole > 0, whole, 1)).clip(max=1)
        value = np.average(score, weights=mass) if mass.any() else np.nan
        limits = partial(weighted_limits, mass, score, score, max(mass.max(), unseen))
        return level.estimate(value, limits, len(size), "weighted beta")

    true_pairs = np.bincount(draw, groups.choose2(n))
    # The sample may have missed the largest cluster of the result, which may be one giant merge.
    giant = (world.cluster_size.max() - 1) / 2 * (weight * size).max()
    precision = ratio(true_pairs, np.bincount(draw, n * (m - 1) / 2), giant)
    recall = ratio(true_pairs, 1.0 * groups.choose2(size))
    per_record_precision = ratio(np.bincount(draw, n * n / m), 1.0 * size)
    per_record_recall = ratio(np.bincount(draw, n * n) / size, 1.0 * size)
    return {
        "precision": precision,
        "recall": recall,
        "f1": f1(precision, recall),
        "bcubed_precision": per_record_precision,
        "bcubed_recall": per_record_recall,
        "bcubed_f1": f1(per_record_precision, per_record_recall),
    }


def _read_draws(
    world: Result, labelled: pd.DataFrame | pd.Series, design: str | None
) -> tuple[Ids, Ids, str]:
    """Return a draw and a member for each row of the listed clusters, and the design."""
    if design is not None:
        check_choice("design", design, ("size", "uniform"))
    if len(labelled) == 0:
        raise DataError("Nothing is labelled (n = 0)", "Draw a review_sheet and fill it in first.")
    qualified = ids.has_sources(world.tuple_ids)
    numbered = known_columns(labelled, ["draw"]) if isinstance(labelled, pd.DataFrame) else []
    if not numbered:
        if design is None:
            raise DataError(
                "It is not known how the true clusters were drawn",
                "Pass {} if by picking records at random, or {} if every cluster had the same "
                "chance.",
                [Option("design", "size"), Option("design", "uniform")],
            )
        labels = from_labels(labelled)
        table = labelled if isinstance(labelled, pd.DataFrame) else labels
        return ids.as_ids(labels["cluster_id"], ""), record_ids(table, qualified=qualified), design
    draws = present_ids(labelled[numbered[0]], "draw")
    # A sheet holds the records' own fields, some of which may look like ids or sources.
    listed = known_columns(labelled, ["duplicates"])
    own = known_columns(labelled, ["tuple_id"]) if listed else []
    members = record_ids(labelled[own] if own else labelled, qualified=qualified)
    if listed and (labelled[listed[0]].notna().any() or len(draws.unique()) == len(draws)):
        rows, others = _listed_duplicates(labelled[listed[0]])
        locate(world, others, "In 'duplicates', put ; between ids, or write none.")
        draws, members = ids.concat(draws, draws.take(rows)), ids.concat(members, others)
    return draws, members, design or "size"


def _listed_duplicates(cells: pd.Series) -> tuple[Ints, Ids]:
    text = cells.astype("string").fillna("").str.strip().reset_index(drop=True)
    if len(blank := np.flatnonzero(text == "")):
        raise DataError(
            f"Every row needs an answer in 'duplicates', and {len(blank):,} are blank",
            "Rows count from 1. List the ids of the record's duplicates with ; between them, or "
            "write none.",
            noun="row",
            offenders=blank + 1,
        )
    named = text[~text.str.lower().isin(_NO_DUPLICATE)].str.split(";").explode()
    named = named.astype("string").str.strip()
    named = named[named != ""]
    return named.index.to_numpy(dtype=np.int64), ids.as_ids(named, "duplicates")


def _refuse_overlap(world: Result, draw: Ints, tuples: Ints) -> None:
    """Refuse draws that share a record but list different clusters."""
    cluster = groups.sum_by(draw, groups.scramble(tuples), int(draw[-1]) + 1)
    listed, _, _ = groups.count_pairs(tuples, groups.hash_codes(cluster)[0][draw])
    if len(torn := np.unique(listed[~groups.run_starts(listed)])):
        raise DataError(
            "Draws that share a record must list the same true cluster",
            "List the whole cluster for each of them.",
            noun="id",
            offenders=world.tuple_ids.take(torn),
        )
