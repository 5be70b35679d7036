"""The section of a report on the user's own figures, such as a count of people or a mean income.

Each figure is shown as the linked data give it. Beside it stands its true value from a gold
standard, or else the value that an audit's sample corrects it to, with an interval.
"""

import math
from collections.abc import Hashable, Sequence

import pandas as pd

from pdeval.report.blocks import Grid, Section, Text
from pdeval.report.wording import shortened

# Figures have four significant digits, or up to ten where that keeps unequal ones apart.
_USUAL_DIGITS = 4
_MOST_DIGITS = 10


def figures_section(table: pd.DataFrame, per: Hashable = None, level: float = 0.95) -> Section:
    """Lay out a table with the columns ``linked, true``, or ``linked, value, low, high``.

    `per` names the figure that all were divided by, and `level` is the intervals' confidence level.
    """
    text = "False and missed links can bias the figures that are computed from the linked data."
    if per is not None:
        text += (
            " Each figure is a sum over the entities, divided by the sum of "
            f'"{shortened(str(per))}".'
        )
        text += " An entity whose value is missing is left out of both sums."
        if len(table) > 1:
            # The divisor's own row is always 1.
            table = table[[name != per for name in table.index]]
    if "true" in table:
        text += " The true figure is computed from the entities of the gold standard."
        columns = ["As linked", "True", "Linked less true"]
        cells = list(map(_cells_with_truth, table["linked"], table["true"]))
    else:
        text += " The corrected figure allows for the errors that were found in the sample."
        columns = ["As linked", "Corrected", f"{100 * level:g}% interval"]
        estimates = table[["linked", "value", "low", "high"]].to_numpy().tolist()
        cells = list(map(_cells_with_interval, estimates))
    rows = [[shortened(str(name)), *row] for name, row in zip(table.index, cells, strict=True)]
    return Section("Figures from the linked data", [Text(text), Grid(["Figure", *columns], rows)])


def _cells_with_truth(linked: float, true: float) -> list[str]:
    """Write the two values and their difference, as in ``110``, ``100`` and ``+10 (+10%)``."""
    linked_text, true_text = format_figures([linked, true])
    difference = linked - true
    if math.isnan(difference):
        difference_text = "n/a"
    elif linked_text == true_text:
        difference_text = "0"
    else:
        sign = "+" if difference > 0 else "-"
        difference_text = sign + format_figure(abs(difference), digits=3)
        if true > 0:
            difference_text += f" ({sign}{format_figure(100 * abs(difference) / true, digits=2)}%)"
    return [linked_text, true_text, difference_text]


def _cells_with_interval(estimate: Sequence[float]) -> list[str]:
    linked, corrected, low, high = format_figures(estimate)
    return [linked, corrected, f"{low} to {high}"]


def format_figure(value: float, digits: int = _USUAL_DIGITS) -> str:
    """Write a figure of any size, with its whole part in full and `digits` significant digits.

    Examples
    --------
    >>> [format_figure(value) for value in [12482.0, 7.0, 31250.4, 0.51234, -0.00042, 3e-9]]
    ['12,482', '7', '31,250', '0.5123', '-0.00042', '3e-09']
    """
    if math.isnan(value):
        return "n/a"
    if math.isinf(value):
        return "no limit"
    if not 1e-6 <= abs(value) < 1e15:
        # Adding 0.0 turns -0.0 into 0.0.
        return f"{value + 0.0:.{digits}g}"
    magnitude = math.floor(math.log10(abs(value)))
    decimals = max(digits - 1 - magnitude, 0)
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def format_figures(values: Sequence[float]) -> list[str]:
    """Write figures that stand side by side, with enough digits to keep unequal ones apart."""
    most_precise = [format_figure(value, _MOST_DIGITS) for value in values]
    for digits in range(_USUAL_DIGITS, _MOST_DIGITS):
        texts = [format_figure(value, digits) for value in values]
        if len(set(texts)) >= len(set(most_precise)):
            return texts
    return most_precise
