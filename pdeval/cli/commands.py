"""The subcommands that score against a gold standard."""

from argparse import Namespace
from contextlib import nullcontext

from pdeval.analysis import sweep as thresholds
from pdeval.arrays import ids
from pdeval.cli.inputs import link_only, load_gold, load_joined, load_records, note, read_result
from pdeval.cli.large import needs_dask, summarize_on_dask
from pdeval.cli.output import print_sweep, print_table, refuse_overwriting_input
from pdeval.convert.pair_table import read_pairs
from pdeval.convert.sides import all_cross_sources, refuse_two_tables
from pdeval.errors import require
from pdeval.io.files import reading
from pdeval.model import marginals
from pdeval.report import wording
from pdeval.report.page import write_report
from pdeval.scoring import tables


def evaluate(options: Namespace) -> None:
    """Print the table of scores."""
    if needs_dask(options):
        distributed = require("distributed", "dask")
        with distributed.Client(options.scheduler) if options.scheduler else nullcontext():
            statistics, request, described, complete = summarize_on_dask(options)
        scores = tables.evaluation_table(statistics, request)
    else:
        table = read_result(options)
        joined = load_joined(options, table, load_records(options, table))
        rows = len(joined.given.row_cluster)
        note(f"Scoring {rows:,} rows", rows // 10)
        scores = tables.evaluate(joined, options.measures, options.eps)
        described, complete = marginals.describe(joined.given), joined.has_all_records
    notes = wording.caveats(described, scores, options.missing, complete)
    print_table(scores, options, wording.size_line(described), notes)


def sweep(options: Namespace) -> None:
    """Print the scores at each threshold."""
    table = read_result(options)
    records = load_records(options, table)
    truth = load_gold(options, records, table)
    with reading(options.result):
        qualified = truth.tuples is not None and ids.has_sources(truth.tuples)
        columns = options.left, options.right, options.prob
        pairs = read_pairs(table, *columns, options.sources, qualified)
        refuse_two_tables(pairs)
        found = thresholds.sweep(
            pairs,
            truth.matches or truth.gold,
            options.thresholds,
            options.missing,
            bool(options.one_to_one),
            link_only(options, all_cross_sources(pairs)),
            records,
        )
    print_sweep(found, options)


def report(options: Namespace) -> None:
    """Write the HTML report."""
    refuse_overwriting_input(options)
    require("matplotlib", "plot")
    table = read_result(options)
    records = load_records(options, table)
    joined = load_joined(options, table, records)
    note("Scoring and drawing", len(joined.given.row_cluster))
    write_report(
        joined,
        options.output,
        records=records,
        measures=options.measures,
        eps=options.eps,
    )
    print(f"Wrote {options.output}")
