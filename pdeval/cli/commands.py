"""The four subcommands."""

import json
import sys
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path

import pandas as pd

from pdeval.cli.inputs import load_joined, load_result, needs_dask, note, scan_inputs
from pdeval.convert.columns import known_columns
from pdeval.distributed import jobs
from pdeval.errors import DataError, require
from pdeval.io import names
from pdeval.io.files import reading
from pdeval.io.sheets import write_sheet
from pdeval.io.tables import read_table
from pdeval.model import marginals
from pdeval.model.result import Result
from pdeval.report import wording
from pdeval.report.page import write_report
from pdeval.review import sheets
from pdeval.sampling import difference, estimates
from pdeval.scoring import tables
from pdeval.scoring.statistics import summarize


def evaluate(options: Namespace) -> None:
    """Print the table of scores."""
    request = tables.evaluation_request(options.measures, options.eps)
    if needs_dask(options):
        distributed = require("distributed", "dask")
        with distributed.Client(options.scheduler) if options.scheduler else nullcontext():
            result, gold = scan_inputs(options)
            print("Scoring in parts, with Dask ...", file=sys.stderr, flush=True)
            statistics, described = jobs.summarize(result, gold, options.missing, request)
    else:
        joined = load_joined(options)
        rows = len(joined.given.row_cluster)
        note(f"Scoring {rows:,} rows", rows // 10)
        statistics, described = summarize(joined, request), marginals.describe(joined.given)
    scores = tables.evaluation_table(statistics, request)
    notes = wording.caveats(described, scores, options.missing)
    _print(scores, options, wording.size_line(described), notes)


def report(options: Namespace) -> None:
    """Write the HTML report."""
    _refuse_overwriting_input(options)
    require("matplotlib", "plot")
    joined = load_joined(options)
    note("Scoring and drawing", len(joined.given.row_cluster))
    write_report(
        joined,
        options.output,
        records=_records(options),
        measures=options.measures,
        eps=options.eps,
    )
    print(f"Wrote {options.output}")


def sample(options: Namespace) -> None:
    """Write a sheet for review."""
    _refuse_overwriting_input(options)
    records = _records(options)
    sheet = sheets.review_sheet(
        _reviewed_result(options, records, options.unit == "records"),
        options.n,
        records=records,
        unit=options.unit,
        strata="prob" if options.stratify else None,
        allocation=options.stratify or "proportional",
        rng=options.seed,
        candidates=options.candidates,
    )
    write_sheet(sheet, options.output)
    task = {
        "pairs": "'correct' with yes, no or ?",
        "records": "'duplicates' with the ids of each record's duplicates (; between them) or none",
    }[options.unit]
    print(f"Wrote {len(sheet):,} {options.unit} to {options.output}.")
    print(f"Fill the column {task}, then run pdeval estimate.")


def estimate(options: Namespace) -> None:
    """Print estimates from a filled sheet."""
    sheet, level = read_table(options.sheet), options.confidence_level
    if options.result is None and difference.compares_systems(sheet):
        with reading(options.sheet):
            gap = difference.estimate_difference(sheet, confidence_level=level)
        row = {"value": gap.difference, "low": gap.low, "high": gap.high, "pvalue": gap.pvalue}
        table = pd.DataFrame(row, ["precision_a_minus_b"])
    elif options.result is None:
        if "correct" not in sheet:
            raise DataError(
                f"{options.sheet} has no column 'correct'", "For true clusters, pass --result."
            )
        with reading(options.sheet):
            found = estimates.estimate(sheet, confidence_level=level)
        name = "precision" if known_columns(sheet, names.LEFT) else "correct"
        index = pd.Index([name], name="measure")
        table = pd.DataFrame({"value": found.value, "low": found.low, "high": found.high}, index)
    else:
        result = _reviewed_result(options, _records(options), "correct" not in sheet)
        with reading(options.sheet):
            table = sheets.estimate_result(result, sheet, options.design, level)
    _print(table, options, f"{100 * level:g}% intervals from {len(sheet):,} labelled rows.", [])


def _records(options: Namespace) -> pd.DataFrame | None:
    if options.records is None:
        return None
    records = read_table(options.records)
    if options.id in records:
        records = records.drop(columns=set(known_columns(records, names.ID)) - {options.id})
        return records.rename(columns={options.id: "tuple_id"})
    if not known_columns(records, names.ID):
        raise DataError(f"{options.records} needs an id column such as unique_id, or --id")
    return records


def _reviewed_result(options: Namespace, records: pd.DataFrame | None, whole: bool) -> Result:
    """Load the result; with `whole`, it must hold every record, not just the paired ones."""
    if whole and records is None and known_columns(read_table(options.result), names.LEFT):
        raise DataError(
            f"{options.result} lists pairs, so it lacks the records that are in none, and recall "
            "would read too high",
            "Pass all records with --records.",
        )
    return load_result(options, records)


def _refuse_overwriting_input(options: Namespace) -> None:
    inputs = [getattr(options, name, None) for name in ("result", "gold", "records")]
    if Path(options.output).resolve() in [Path(path).resolve() for path in inputs if path]:
        raise DataError(f"{options.output} is one of the inputs", "Choose another --output.")


def _print(table: pd.DataFrame, options: Namespace, heading: str, notes: list[str]) -> None:
    if options.format == "json":
        rows = table.astype(object).where(table.notna(), None).to_dict("index")
        print(json.dumps(rows, indent=2))
        for line in notes:
            print(line, file=sys.stderr)
        return
    text = wording.spell_scores(table).rename_axis(index=None, columns="measure").to_string()
    print("\n\n".join([heading, text, *notes]))
