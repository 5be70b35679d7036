"""How well reviewers agree, from pairs of votes on one question."""

import re

import numpy as np
import pandas as pd

from pdeval.arrays.groups import Floats
from pdeval.sampling.intervals import exact_limits
from pdeval.sampling.results import Level

EVERYONE = "all"
_COLUMNS = ["n", "agreement"]
_COLUMNS += [name + end for name in ("kappa", "error_rate") for end in ("", "_low", "_high")]
_REPLICATES = 20_000
# What a page signs with if it was written for nobody. One person gets another on every page.
_NAMELESS = re.compile("page-[0-9a-f]{6}")


def agreement(repeats: pd.DataFrame, level: Level) -> pd.DataFrame:
    """Tabulate rows of a question, and of a reviewer and an answer with _x and with _y."""
    names, answers = (repeats[[f"{n}_x", f"{n}_y"]].to_numpy() for n in ("reviewer", "answer"))
    question = repeats["question"].to_numpy()

    def row(keep: np.ndarray, swap: np.ndarray) -> list[float]:
        sides = np.where(swap[:, None], answers[:, ::-1], answers)[keep].astype(np.int64)
        table = np.bincount(sides @ [2, 1], minlength=4)
        return _figures(table, len(np.unique(question[keep])), level)

    # Each of two reviewers keeps to one side of the table, whoever answered first.
    rows = [row(np.ones(len(names), dtype=bool), names[:, 0] > names[:, 1])]
    reviewers = [name for name in np.unique(names).tolist() if not _NAMELESS.fullmatch(name)]
    rows += [row((names == name).any(axis=1), names[:, 0] != name) for name in reviewers]
    index = pd.Index([EVERYONE, *reviewers], name="reviewer")
    return pd.DataFrame(rows, index, _COLUMNS).astype({"n": np.int64})


def _figures(table: np.ndarray, n: int, level: Level) -> list[float]:
    """Describe the counts of (no, no), (no, yes), (yes, no) and (yes, yes), from `n` pairs."""
    if not n:
        return [0, *[np.nan] * (len(_COLUMNS) - 1)]
    share = table / table.sum()
    differ = share[1] + share[2]
    # Three votes on a pair make three comparisons, which are not worth three pairs.
    limits = exact_limits(round(n * differ), round(n * differ), n, None, level.tail)
    # Two reviewers who each err at the rate e differ on 2e(1 - e) of the pairs.
    errors = (1 - np.sqrt((1 - 2 * np.array([differ, *limits])).clip(min=0))) / 2
    return [n, 1 - differ, *_kappa_with_limits(n * share, level), *errors]


def _kappa_with_limits(table: Floats, level: Level) -> list[float]:
    """Take the limits from Dirichlet draws, each with one imagined pair that tells against it."""
    if np.isnan(value := float(_kappa(table))):
        return [np.nan] * 3
    rng, limits = np.random.default_rng(0), []
    for imagined, tail in (([0, 0.5, 0.5, 0], level.tail), ([0.5, 0, 0, 0.5], 1 - level.tail)):
        drawn = rng.standard_gamma(table + imagined, (_REPLICATES, 4))
        limits.append(float(np.nanquantile(_kappa(drawn.T), tail)))
    return [value, min(limits[0], value), max(limits[1], value)]


def _kappa(table: Floats) -> Floats:
    """Return Cohen's kappa, which is NaN if every answer is the same."""
    no, no_yes, yes_no, yes = table
    by_chance = (no + no_yes) * (no_yes + yes) + (no + yes_no) * (yes_no + yes)
    with np.errstate(invalid="ignore"):
        return np.asarray(2 * (no * yes - no_yes * yes_no) / by_chance)
