"""Estimates from a filled review sheet."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from pdeval.arrays import groups
from pdeval.arrays.groups import Ints
from pdeval.convert.columns import UNSURE, known_columns, verdicts
from pdeval.errors import DataError
from pdeval.io import cells
from pdeval.sampling.intervals import exact_limits, weighted_limits
from pdeval.sampling.results import Alternative, Estimate, Level, Limits


@dataclass(frozen=True, eq=False)
class Strata:
    """A filled sheet in counts. `perhaps` is the `sure` labels plus the unsure ones."""

    names: pd.Index
    size: Ints
    labels: Ints
    sure: Ints
    perhaps: Ints

    @property
    def rate(self) -> groups.Floats:
        """Each stratum's share of correct items; an unsure label counts half."""
        return (self.sure + self.perhaps) / (2 * self.labels)

    def limits_of(self, at: int) -> Limits:
        """Return one stratum's exact limits."""
        counts = (self.sure, self.perhaps, self.labels, self.size)
        return partial(exact_limits, *(int(values[at]) for values in counts))

    def limits(self, tail: float) -> tuple[float, float]:
        """Return the overall limits. A stratum that is fully labelled is a known count."""
        known = self.labels == self.size
        drawn = np.flatnonzero(~known)
        if len(drawn) > 1:
            stratum = np.repeat(drawn, self.labels[drawn])
            place = groups.ranges(0, self.labels[drawn])
            weight = (self.size / self.labels)[stratum]
            sure, perhaps = (
                1.0 * (place < self.sure[stratum]),
                1.0 * (place < self.perhaps[stratum]),
            )
            low, high = weighted_limits(weight, sure, perhaps, weight.max(), tail)
        else:
            low, high = self.limits_of(int(drawn[0]))(tail) if len(drawn) else (0, 0)
        unknown, total = self.size[drawn].sum(), self.size.sum()
        return (
            (self.sure[known].sum() + unknown * low) / total,
            (self.perhaps[known].sum() + unknown * high) / total,
        )


def estimate(
    sheet: pd.DataFrame, *, confidence_level: float = 0.95, alternative: Alternative = "two-sided"
) -> Estimate:
    """Estimate the share of correct items from a filled sheet.

    Parameters
    ----------
    sheet : pandas.DataFrame
        From `draw`, in any row order. ``correct`` holds 1/0, yes/no, y/n or true/false. An answer
        of "unsure" or "?" counts as wrong for the lower limit, right for the upper, and half for
        the value.
    confidence_level : float, default 0.95
    alternative : {"two-sided", "less", "greater"}, default "two-sided"

    Returns
    -------
    Estimate
        With hypergeometric limits for one sampled stratum, and weighted-beta limits for several.

    Examples
    --------
    >>> from pdeval import sampling
    >>> sheet = sampling.draw(range(200), 100, rng=0)
    >>> print(sampling.estimate(sheet.assign(correct=["no"] * 2 + ["yes"] * 98)))
    0.980 (95% interval 0.945 to 0.990; 100 labels; exact)
    """
    strata = read_strata(sheet)
    method = "weighted beta" if np.count_nonzero(strata.labels < strata.size) > 1 else "exact"
    value = np.average(strata.rate, weights=strata.size)
    level = Level(confidence_level, alternative)
    return level.estimate(value, strata.limits, len(sheet), method)


def estimate_by_stratum(
    sheet: pd.DataFrame, *, confidence_level: float = 0.95, alternative: Alternative = "two-sided"
) -> pd.DataFrame:
    """Estimate the share of correct items in each stratum of a filled sheet.

    Parameters
    ----------
    sheet : pandas.DataFrame
        As for `estimate`.
    confidence_level : float, default 0.95
        For each stratum on its own.
    alternative : {"two-sided", "less", "greater"}, default "two-sided"

    Returns
    -------
    pandas.DataFrame
        Index ``stratum``; columns ``value, low, high, n, stratum_size``.

    Examples
    --------
    >>> from pdeval import sampling
    >>> sheet = sampling.draw(range(100), 20, strata=["a"] * 50 + ["b"] * 50, rng=0)
    >>> sampling.estimate_by_stratum(sheet.assign(correct=sheet["stratum"] == "a"))
             value   low  high   n  stratum_size
    stratum
    a          1.0  0.74  1.00  10            50
    b          0.0  0.00  0.26  10            50
    """
    strata, level = read_strata(sheet, complete=False), Level(confidence_level, alternative)
    low, high = np.array([level.interval(strata.limits_of(at)) for at in range(len(strata.size))]).T
    return pd.DataFrame(
        {"value": strata.rate, "low": low, "high": high, "n": strata.labels},
        index=strata.names.rename("stratum"),
    ).assign(stratum_size=strata.size)


def read_strata(sheet: pd.DataFrame, complete: bool = True) -> Strata:
    """Read the design and the answers from a sheet's columns."""
    stratum, size, correct = (
        _column(sheet, name) for name in ("stratum", "stratum_size", "correct")
    )
    if sheet.empty:
        raise DataError("The sheet has no rows (n = 0)", "Draw a sample and label it first.")
    if stratum.hasnans:
        raise DataError(f"stratum is blank in {stratum.isna().sum():,} row(s)", "Restore it.")
    codes, names = pd.factorize(stratum, sort=True)
    answered = np.bincount(codes, correct.astype("string").fillna("").str.strip() != "")
    if answered.any() and not answered.all():
        raise DataError(
            f"Every stratum needs labels, and {len(sheet) - answered.sum():,.0f} rows are blank",
            "Fill in yes, no or ? in every row.",
            noun="unlabelled stratum",
            offenders=names[answered == 0],
        )
    answers, row_size = verdicts(correct), cells.numbers(size)
    labels, sizes = np.bincount(codes), row_size[groups.first_by(codes, len(names))]
    wrong = (np.bincount(codes, row_size != sizes[codes]) > 0) | (sizes % 1 != 0) | (sizes < labels)
    if wrong.any():
        raise DataError(
            "stratum_size must be one whole number for each stratum, no less than its rows",
            "Restore the column from the sheet as it was drawn, and remove repeated rows.",
            noun="stratum",
            offenders=names[wrong],
        )
    if complete and known_columns(sheet, ["population_size"]):
        population = cells.numbers(_column(sheet, "population_size"))
        if (population != sizes.sum()).any():
            raise DataError(
                f"The sheet's strata hold {sizes.sum():,.0f} items, but it was drawn from "
                f"{population.max():,.0f}: a stratum was deleted or renamed",
                "Every stratum needs labels; for some of them alone, use estimate_by_stratum.",
            )
    sure, unsure = (np.bincount(codes[answers == one], minlength=len(names)) for one in (1, UNSURE))
    return Strata(pd.Index(names), sizes.astype(np.int64), labels, sure, sure + unsure)


def _column(sheet: pd.DataFrame, name: str) -> pd.Series:
    found = known_columns(sheet, [name])
    if len(found) != 1:
        raise DataError(
            f"A review sheet needs one column named {name}, and has {list(sheet.columns[:30])}",
            "Keep the columns that sampling.draw or review_sheet wrote; for plain counts, use "
            "sampling.proportion(k, n).",
        )
    return sheet[found[0]]
