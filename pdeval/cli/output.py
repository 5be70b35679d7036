"""What the subcommands print and write."""

import json
import sys
from argparse import Namespace
from pathlib import Path

import pandas as pd

from pdeval.errors import DataError
from pdeval.report import wording


def refuse_overwriting_input(options: Namespace) -> None:
    """Refuse an output that is one of the files to be read."""
    inputs = [getattr(options, name, None) for name in ("result", "gold", "records")]
    inputs += getattr(options, "known", None) or []
    if Path(options.output).resolve() in [Path(path).resolve() for path in inputs if path]:
        raise DataError(f"{options.output} is one of the inputs", "Choose another --output.")


def print_table(
    table: pd.DataFrame, options: Namespace, heading: str, notes: list[str], **facts: object
) -> None:
    """Print a table of measures. In JSON, `facts` take the place of the heading."""
    if options.format == "json":
        rows = table.astype(object).where(table.notna(), None).to_dict("index")
        print(json.dumps({**facts, **rows}, indent=2))
        for line in notes:
            print(line, file=sys.stderr)
        return
    text = wording.spell_scores(table).rename_axis(index=None, columns="measure").to_string()
    print("\n\n".join([heading, text, *notes]))
