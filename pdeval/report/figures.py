"""The section of a report on the user's own figures, such as a count of people or a mean."""

import math
from collections.abc import Hashable, Sequence

import pandas as pd

from pdeval.report.blocks import Grid, Section, Text
from pdeval.report.wording import shortened

_DIGITS, _MOST_DIGITS = 4, 10


def figures_section(table: pd.DataFrame, per: Hashable = None, level: float = 0.95) -> Section:
    """Lay out a table with the columns ``linked, true``, or ``linked, value, low, high``."""
    text = "Wrong and missed links bend the figures that are worked out from the linked data."
    if per is not None:
        text += f' Each is a sum over the entities, divided by the sum of "{shortened(str(per))}".'
        text += " An entity whose value is missing is left out of both sums."
        table = table[[name != per for name in table.index]] if len(table) > 1 else table
    if "true" in table:
        text += " The true figure is what the gold standard's entities give."
        columns = ["As linked", "True", "Linked less true"]
        cells = [*map(_beside_truth, table["linked"], table["true"])]
    else:
        text += " The corrected figure allows for the errors that were found in the sample."
        columns = ["As linked", "Corrected", f"{100 * level:g}% interval"]
        spelled = map(spell_figures, table[["linked", "value", "low", "high"]].to_numpy().tolist())
        cells = [[linked, value, f"{low} to {high}"] for linked, value, low, high in spelled]
    rows = [[shortened(str(name)), *row] for name, row in zip(table.index, cells, strict=True)]
    return Section("Figures from the linked data", [Text(text), Grid(["Figure", *columns], rows)])


def spell_figure(value: float, digits: int = _DIGITS) -> str:
    """Write a figure of any size, with its whole part in full and at least `digits` digits.

    Examples
    --------
    >>> [*map(spell_figure, [12482.0, 7.0, 31250.4, 0.51234, -0.00042, 3e-9])]
    ['12,482', '7', '31,250', '0.5123', '-0.00042', '3e-09']
    """
    if not math.isfinite(value):
        return "n/a" if math.isnan(value) else "no limit"
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value + 0.0:.{digits}g}"
    text = f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def spell_figures(values: Sequence[float]) -> list[str]:
    """Write figures that stand side by side, with as many digits as keep unequal ones apart."""
    distinct = len({spell_figure(value, _MOST_DIGITS) for value in values})
    ways = (
        [spell_figure(x, digits) for x in values] for digits in range(_DIGITS, _MOST_DIGITS + 1)
    )
    return next(texts for texts in ways if len(set(texts)) >= distinct)


def _beside_truth(linked: float, true: float) -> list[str]:
    texts, gap = spell_figures([linked, true]), linked - true
    if math.isnan(gap) or texts[0] == texts[1]:
        return [*texts, "n/a" if math.isnan(gap) else "0"]
    sign = "+" if gap > 0 else "-"
    share = f" ({sign}{spell_figure(100 * abs(gap) / true, 2)}%)" if true > 0 else ""
    return [*texts, f"{sign}{spell_figure(abs(gap), 3)}{share}"]
