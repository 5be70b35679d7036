"""The subcommands that score against a gold standard."""

from argparse import Namespace

from pdeval import limits
from pdeval.analysis.sweep import Sweep
from pdeval.cli.inputs import files_of, load, note, say_how_read
from pdeval.cli.large import needs_dask, score_on_dask
from pdeval.cli.output import print_figures, print_sweep, print_table
from pdeval.gold import join
from pdeval.io import origin
from pdeval.io.files import reading
from pdeval.model import marginals
from pdeval.model.result import Roles
from pdeval.report import against_gold, wording
from pdeval.report.page import TITLE, check_path
from pdeval.report.sections import Layout
from pdeval.scoring import tables
from pdeval.scoring.measures import WITHOUT_RECORDS, choice_for


def evaluate(options: Namespace) -> None:
    """Print the table of scores."""
    if needs_dask(options):
        scores, described, choice, closed, roles = score_on_dask(options)
    else:
        job, made, truth, _ = loaded = load(options, fields=False)
        roles = loaded.roles
        assert truth is not None
        joined = join(job, truth, options.missing)
        rows = len(joined.given.row_cluster)
        note(f"Scoring {rows:,} rows", rows // 10)
        scores, choice = tables.evaluate(joined, options.measures, options.eps), choice_for(joined)
        described, closed = (
            marginals.describe(joined.given),
            wording.closures(made, truth.made(job)),
        )
    has_legend = options.format == "table" and described["uncertain_factors"]
    notes = [wording.legend(scores)] if has_legend else []
    notes += wording.caveats(described, scores, options.missing, choice is WITHOUT_RECORDS)
    print_table(scores, options, wording.size_line(described), notes + closed)
    say_how_read(options, roles)


def sweep(options: Namespace) -> None:
    """Print the scores at each threshold."""
    ready, roles, notes = _load_sweep(options)
    with reading(options.result):
        found = ready.table(options.thresholds, limits.SWEEP_THRESHOLDS)
    print_sweep(found, options, notes)
    say_how_read(options, roles)


def _load_sweep(options: Namespace) -> tuple[Sweep, dict[str, Roles], list[str]]:
    """Read the files, and let go of their ids."""
    job, _, truth, _ = loaded = load(options, as_pairs=True, fields=False)
    assert truth is not None
    with reading(options.result):
        ready = Sweep.of_job(job, truth, options.missing, bool(options.one_to_one))
    return ready, loaded.roles, wording.closures({}, truth.made(job))


def report(options: Namespace) -> None:
    """Write the report, and print its answer."""
    check_path(options.output)
    job, made, truth, _ = loaded = load(options)
    assert truth is not None
    joined, both = join(job, truth, options.missing), (made, truth.made(job))
    note("Scoring and drawing", len(joined.given.row_cluster))
    inputs = origin.describe_inputs(files_of(options, loaded.roles))
    inputs = wording.with_readings(inputs, loaded.roles, options.hide_records)
    layout = Layout(options.title or TITLE, options.by, options.hide_records)
    page = against_gold.report(job, joined, both, inputs, layout, options.measures, options.eps)
    page.save(options.output)
    # The page's own words say that a link is any pair in a cluster.
    print_figures(str(page), [*wording.closures({}, both[1]), f"Wrote {options.output}"])
    say_how_read(options, loaded.roles)
