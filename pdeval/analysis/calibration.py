"""Whether pairs are true as often as the result says."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from pdeval.model import ids, twins
from pdeval.model.factorize import marginal_blocks
from pdeval.model.gold import Matched
from pdeval.model.groups import Floats
from pdeval.model.together import Atoms, Masses
from pdeval.sampling.intervals import weighted_limits
from pdeval.sampling.results import Level
from pdeval.scoring.certain import true_masses

_COLUMNS = ["pairs", "stated", "observed", "low", "high", "brier"]


def calibration(
    matched: Matched, bins: int | Sequence[float], confidence_level: float
) -> pd.DataFrame:
    """Compare stated and observed match rates among the pairs that some world joins."""
    edges = np.linspace(0, 1, bins + 1) if isinstance(bins, int) else np.array(bins, dtype=float)
    if len(edges) < 2 or edges[0] != 0 or edges[-1] != 1 or (np.diff(edges) <= 0).any():
        raise ValueError(f"bins must be a count, or edges that rise from 0 to 1, not {bins}.")
    edges, level = edges.round(12), Level(confidence_level)
    # Pairs in one block of records stand or fall together, so a block is one trial.
    blocks = marginal_blocks(matched.result)
    tuple_gold = matched.tuple_gold[ids.find(blocks.tuple_ids, matched.result.tuple_ids)]
    leader = twins.first_inseparable_tuple(blocks)
    proposed = _by_bin_and_block(Atoms.of(blocks, leader).all_masses(), edges)
    true = _by_bin_and_block(true_masses(blocks, leader, tuple_gold), edges)
    cells = proposed.join(true.add_suffix("_true")).fillna(0)

    rows = {}
    for at, part in cells.groupby("bin"):
        weight, total = part["pairs"].to_numpy(), part.sum()
        share = part["pairs_true"].to_numpy() / weight
        low, high = weighted_limits(weight, share, share, weight.max(), level.tail)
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
    return table


def _by_bin_and_block(all_masses: Iterable[Masses], edges: Floats) -> pd.DataFrame:
    """Sum the pairs, their probabilities and the squares of those."""
    parts = []
    for block, pairs, prob, _ in all_masses:
        keys = {"bin": np.searchsorted(edges[1:-1], prob.round(12)), "block": block}
        sums = {"pairs": 1.0 * pairs, "prob": pairs * prob, "squares": pairs * prob * prob}
        parts.append(pd.DataFrame(keys | sums)[pairs > 0].groupby(list(keys)).sum())
    return pd.concat(parts).groupby(["bin", "block"]).sum()
