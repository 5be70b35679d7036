"""Prints the subcommands' tables, as text or as JSON, and writes Python's arguments as flags.

With ``--format json``, standard output holds only the JSON, and the notes go to standard error.
"""

import json
import shlex
import sys
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from pdeval.errors import DataError, Option
from pdeval.linking.merge_tree import shortest_thresholds
from pdeval.report import wording

_SHOWN_THRESHOLDS = 12


def print_table(
    table: pd.DataFrame, options: Namespace, heading: str, notes: list[str], **facts: object
) -> None:
    """Print a table of measures. JSON has no heading, and gets `facts` as further keys instead."""
    if options.format == "json":
        _print_json(table, notes, facts)
        return
    cells = wording.format_scores(table).rename_axis(index=None, columns="measure")
    print_figures(f"{heading}\n\n{cells.to_string()}", notes)


def print_figures(figures: str, notes: list[str]) -> None:
    """Print some figures, and after a blank line each note on a line of its own."""
    print(figures)
    if notes:
        print("", *notes, sep="\n")


def print_sweep(table: pd.DataFrame, options: Namespace, more_notes: list[str]) -> None:
    """Print the scores at each threshold. Text shows only some rows, unless they were named."""
    notes = [f"Counted: {table.attrs['pairs']}.", *more_notes]
    if table["reduction_ratio"].hasnans:
        notes.append("n/a: the reduction ratio needs all records, from --records.")
    if options.format == "json":
        _print_json(table, notes, {})
        return
    if table.empty:
        raise DataError(
            "There are no pairs, so there are no scores to use as thresholds",
            "Name the thresholds with --thresholds.",
        )

    best_row = int(table["f1"].argmax())
    thresholds = table.index.to_numpy()
    shown_rows = np.arange(len(table))
    if options.thresholds is None:
        evenly_spread = np.linspace(0, len(table) - 1, _SHOWN_THRESHOLDS).round().astype(int)
        shown_rows = np.union1d(evenly_spread, best_row)
        # Any number down to the next lower score accepts the same pairs, so the shortest is shown.
        # A thinned table lacks some scores, and does not tell which one is the next lower.
        if "thinned" not in table.attrs:
            next_lower = np.append(thresholds[0] - 0.01, thresholds[:-1])
            thresholds = shortest_thresholds(thresholds, next_lower)
    if len(shown_rows) < len(table):
        notes.append(
            f"The table shows {len(shown_rows)} of {len(table):,} thresholds. For all of them, "
            "pass --format json."
        )

    shown = table.iloc[shown_rows]
    cells = wording.format_scores(shown).assign(links=shown["links"].map("{:,}".format))
    cells = cells.set_axis([str(threshold) for threshold in thresholds[shown_rows]])
    text = cells.rename_axis(columns="threshold").to_string()
    best_f1 = table["f1"].iloc[best_row]
    heading = f"The best F1 is {best_f1:.4f}, at threshold {thresholds[best_row]}."
    legend = (
        "The link_ columns score the accepted pairs themselves. The columns precision, recall and "
        "f1 score the clusters that those pairs form."
    )
    if best_row == 0 and len(table) > 1:
        notes.append("The best threshold is the lowest in the table, so a lower one may be better.")
    if options.one_to_one:
        legend += " Only the clusters obey --one-to-one."
    print_figures(f"{heading}\n\n{text}", [legend, *notes])


def _print_json(table: pd.DataFrame, notes: list[str], facts: dict[str, object]) -> None:
    print(json.dumps({**facts, **as_dict(table)}, indent=2))
    for note in notes:
        print(note, file=sys.stderr)


def as_dict(table: pd.DataFrame) -> dict[Any, Any]:
    """Turn a table into a dict of its rows, with None for NaN, which JSON does not allow."""
    return dict(table.astype(object).where(table.notna(), None).to_dict("index"))


def as_flag(option: Option) -> str:
    """Write an argument that a message advises as it is typed on the command line.

    Examples
    --------
    >>> as_flag(Option("max_worlds", 10)), as_flag(Option("prob", "-distance"))
    ('--max-worlds 10', '--prob=-distance')
    """
    if option.name in ("estimate", "audit", "sample", "study"):
        return f"pdeval {option.name}"
    if option == Option("sources", False):
        return "--one-table"
    dashes = "--" if len(option.name) > 1 else "-"
    flag = dashes + option.name.replace("_", "-")
    if option.value is None or option.value is True:
        return flag
    if isinstance(option.value, tuple):
        return shlex.join([flag, *map(str, option.value)])
    value = "none" if option.value is False else str(option.value)
    # After a space, a value that starts with a dash would be taken for another flag.
    separator = "=" if value.startswith("-") else " "
    return f"{flag}{separator}{shlex.quote(value)}"
