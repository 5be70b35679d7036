"""Whether pairs are true as often as the result says."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Array, Floats, Ints
from pdeval.model import identical
from pdeval.model.gold import Joined
from pdeval.model.pair_probabilities import ANYWHERE, Atoms, PairMasses
from pdeval.model.result import Result
from pdeval.sampling.intervals import weighted_limits
from pdeval.sampling.results import Level
from pdeval.scoring.certain import true_masses
from pdeval.scoring.labelled import LabelledCounts
from pdeval.scoring.tables import mark

_COLUMNS = ["pairs", "stated", "observed", "low", "high", "brier"]
# Sets of pairs, each with "_true" if they are true ones or "" if any, and the sign of their term.
_Masses = Iterator[tuple[str, float, PairMasses]]


def calibration(
    joined: Joined, bins: int | Sequence[float], confidence_level: float
) -> pd.DataFrame:
    """Compare stated and observed match rates among the pairs that some world joins."""
    edges = (
        np.linspace(0, 1, bins + 1)
        if isinstance(bins, int | np.integer)
        else np.array(bins, dtype=float)
    )
    if len(edges) < 2 or edges[0] != 0 or edges[-1] != 1 or (np.diff(edges) <= 0).any():
        raise ValueError(f"bins must be a count, or edges that rise from 0 to 1, not {bins}.")
    edges, level = edges.round(12), Level(confidence_level)

    def cells_of(chunk: Result, own: slice, _: int) -> pd.DataFrame:
        gold, scope = joined.tuple_gold[own], joined.scope.take(own)
        part = replace(joined, result=chunk, tuple_gold=gold, scope=scope)
        return _cells(part, _masses(part), edges)

    if joined.scope.labelled is None:
        cells = pd.concat(joined.result.each_chunk(cells_of))
    else:
        cells = _cells(joined, _labelled_masses(joined), edges)

    rows = {}
    for at, part in cells.groupby("bin"):
        weight, total = part["pairs"].to_numpy(), part.sum()
        share = part["pairs_true"].to_numpy() / weight
        low, high = weighted_limits(weight, share, share, weight.max(), level.tail)
        # The sum of (prob - true)^2, multiplied out.
        squared_error = total["squares"] - 2 * total["prob_true"] + total["pairs_true"]
        stated, observed, brier = (
            np.array([total["prob"], total["pairs_true"], squared_error]) / total["pairs"]
        )
        rows[at] = [total["pairs"], stated, observed, low, high, max(brier, 0)]
    index = pd.IntervalIndex.from_breaks(edges, name="prob")[list(rows)]
    table = pd.DataFrame(list(rows.values()), index, _COLUMNS, float).astype({"pairs": np.int64})
    table.attrs["brier"] = (
        float(np.average(table["brier"], weights=table["pairs"])) if rows else np.nan
    )
    return mark(table, joined.scope.describe())


def _masses(joined: Joined) -> _Masses:
    for sign, result in joined.scope.as_plain_results(joined.result):
        leader = identical.first_inseparable_tuple(result)
        names = np.flatnonzero(np.bincount(leader))
        for masses in Atoms.of(result, leader).all_masses():
            yield "", sign, masses.named(names)
        for masses in true_masses(result, leader, joined.tuple_gold):
            yield "_true", sign, masses


def _labelled_masses(joined: Joined) -> _Masses:
    assert joined.scope.labelled is not None
    (a, b, true), counts = joined.scope.labelled, LabelledCounts(joined.result, joined.scope)
    pairs = joined.scope.weight(a, b) * (counts.match > 0)
    yield "", 1, PairMasses(a, b, pairs, counts.match, counts.non_match)
    yield "_true", 1, PairMasses(a, b, pairs * true, counts.match, counts.non_match)


def _cells(joined: Joined, all_masses: _Masses, edges: Floats) -> pd.DataFrame:
    """Sum all pairs, and the true ones, by bin and trial.

    Pairs around one cluster of the most probable world stand or fall together, so they are one
    trial. So are all of a factor whose pairs are only counted.
    """
    result, cluster = joined.result, joined.most_probable.row_cluster
    by_id = ids.order(result.tuple_ids)
    trial = groups.max_by(cluster, ids.inverse(by_id), result.n_tuples)[cluster]
    is_counted, parts = np.zeros(result.n_factors, dtype=bool), []
    for suffix, sign, masses in all_masses:
        columns: list[Array] = [column[masses.pairs > 0] for column in masses]
        a, b, pairs, prob, _ = PairMasses(*columns)
        is_counted[result.tuple_factor[a[b == ANYWHERE]]] = True
        other: Ints = np.where(b == ANYWHERE, a, b)
        own: Ints = np.minimum(trial[a], trial[other])
        in_bin: Ints = np.searchsorted(edges[1:-1], prob.round(12))
        key = own * len(edges) + in_bin
        terms = {"pairs": sign * pairs, "prob": sign * pairs * prob}
        terms["squares"] = terms["prob"] * prob
        parts.append(_summed(key, {name + suffix: one for name, one in terms.items()}))
    cells = pd.concat(parts).fillna(0)
    own, in_bin = np.divmod(cells.index.to_numpy(), len(edges))
    factor: Ints = result.tuple_factor[by_id[own]]
    own = np.where(is_counted[factor], result.n_tuples + factor, own)
    cells = _summed(own * len(edges) + in_bin, cells)
    # Pairs that do not count have cancelled out.
    return cells.assign(bin=cells.index % len(edges))[cells["pairs"] > 0]


def _summed(key: Ints, columns: Mapping[str, Floats]) -> pd.DataFrame:
    codes, keys = groups.dense_codes(key)
    sums = {name: np.bincount(codes, columns[name], len(keys)) for name in columns}
    return pd.DataFrame(sums, keys, dtype=float, copy=False)
