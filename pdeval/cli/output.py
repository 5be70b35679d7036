"""What the subcommands print and write."""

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
    """Print a table of measures. In JSON, `facts` take the place of the heading."""
    if options.format == "json":
        _print_json(table, notes, facts)
        return
    text = wording.spell_scores(table).rename_axis(index=None, columns="measure").to_string()
    print_figures(f"{heading}\n\n{text}", notes)


def print_figures(figures: str, notes: list[str]) -> None:
    """Print some figures, and under them each note on a line of its own."""
    print("\n".join([figures, *[""] * bool(notes), *notes]))


def print_sweep(table: pd.DataFrame, options: Namespace, more: list[str]) -> None:
    """Print a sweep: every row as JSON, or else some that are spread evenly, and the best."""
    notes = [f"Counted: {table.attrs['pairs']}.", *more]
    if table["reduction_ratio"].hasnans:
        notes.append("n/a: the reduction ratio needs all records, from --records.")
    if options.format == "json":
        _print_json(table, notes, {})
        return
    if table.empty:
        raise DataError("There are no pairs, and so no thresholds", "Name some with --thresholds.")
    best, cuts = int(table["f1"].argmax()), table.index.to_numpy()
    if options.thresholds is None:
        # A shorter number is the same threshold only if no score lies between two rows.
        if "thinned" not in table.attrs:
            cuts = shortest_thresholds(cuts, np.append(cuts[0] - 0.01, cuts[:-1]))
        shown = np.linspace(0, len(table) - 1, _SHOWN_THRESHOLDS).round().astype(int)
        shown = np.union1d(shown, best)
    else:
        shown = np.arange(len(table))
    if len(shown) < len(table):
        notes.append(f"Shown are {len(shown)} of {len(table):,} thresholds; --format json has all.")
    text = wording.spell_scores(table.iloc[shown]).assign(
        links=table["links"].iloc[shown].map("{:,}".format)
    )
    text = text.set_axis([*map(str, cuts[shown])]).rename_axis(columns="threshold").to_string()
    heading = f"The best F1 is {table['f1'].iloc[best]:.4f}, at threshold {cuts[best]}."
    notes.insert(0, "The link_ columns score the pairs as given, and the others their clusters.")
    print_figures(f"{heading}\n\n{text}", notes)


def as_dict(table: pd.DataFrame) -> dict[Any, Any]:
    """Spell a table for JSON, which has no NaN."""
    return dict(table.astype(object).where(table.notna(), None).to_dict("index"))


def as_flag(option: Option) -> str:
    """Spell an option as it is typed."""
    flag, value = ("--" if option.name[1:] else "-") + option.name.replace("_", "-"), option.value
    if option.name in ("estimate", "audit", "sample"):
        return f"pdeval {option.name}"
    if option == Option("sources", False):
        return "--one-table"
    if value is None or value is True:
        return flag
    if isinstance(value, tuple):
        return shlex.join([flag, *map(str, value)])
    text = "none" if value is False else str(value)
    # A value that starts with a dash would be taken for another flag.
    return f"{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"


def _print_json(table: pd.DataFrame, notes: list[str], facts: dict[str, object]) -> None:
    print(json.dumps({**facts, **as_dict(table)}, indent=2))
    for line in notes:
        print(line, file=sys.stderr)
