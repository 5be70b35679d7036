"""The subcommands that score against a gold standard."""

import sys
from argparse import Namespace
from contextlib import nullcontext

from pdeval.cli.inputs import load_joined, load_records, needs_dask, note, scan_inputs
from pdeval.cli.output import print_table, refuse_overwriting_input
from pdeval.distributed import jobs
from pdeval.errors import require
from pdeval.model import marginals
from pdeval.report import wording
from pdeval.report.page import write_report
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
    print_table(scores, options, wording.size_line(described), notes)


def report(options: Namespace) -> None:
    """Write the HTML report."""
    refuse_overwriting_input(options)
    require("matplotlib", "plot")
    joined = load_joined(options)
    note("Scoring and drawing", len(joined.given.row_cluster))
    write_report(
        joined,
        options.output,
        records=load_records(options),
        measures=options.measures,
        eps=options.eps,
    )
    print(f"Wrote {options.output}")
