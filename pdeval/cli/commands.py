"""The subcommands that score against a gold standard: evaluate, sweep and report."""

from argparse import Namespace

from pdeval import limits
from pdeval.analysis.sweep import Sweep
from pdeval.cli.inputs import announce, files_of, load, print_how_read
from pdeval.cli.large import needs_dask, score_on_dask
from pdeval.cli.output import print_figures, print_sweep, print_table
from pdeval.gold import join
from pdeval.inputs.job import Job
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
    """Print the table of a result's scores."""
    if needs_dask(options):
        scores, description, measure_choice, closure_notes, roles = score_on_dask(options)
    else:
        loaded = load(options, fields=False)
        assert loaded.truth is not None
        joined = join(loaded.job, loaded.truth, options.missing)
        n_rows = len(joined.original.row_cluster)
        # Scoring a row takes about a tenth of the time of the other steps that are announced.
        announce(f"Scoring {n_rows:,} rows", n_rows // 10)
        scores = tables.evaluate(joined, options.measures, options.eps)
        description = marginals.describe(joined.original)
        measure_choice = choice_for(joined)
        closure_notes = wording.closure_notes(loaded.made, loaded.truth.closure_note(loaded.job))
        closure_notes += _note_on_sources(loaded.job, options)
        roles = loaded.roles

    notes = []
    if options.format == "table" and description["uncertain_factors"]:
        notes.append(wording.legend(scores, options.eps))
    lacks_records = measure_choice is WITHOUT_RECORDS
    notes += wording.score_notes(description, scores, options.missing, lacks_records)
    print_table(scores, options, wording.size_line(description), notes + closure_notes)
    print_how_read(options, roles)


def sweep(options: Namespace) -> None:
    """Print the scores of a matcher's pairs at each threshold."""
    prepared_sweep, roles, notes = _load_sweep(options)
    with reading(options.result):
        table = prepared_sweep.table(options.thresholds, limits.SWEEP_THRESHOLDS)
    print_sweep(table, options, notes)
    print_how_read(options, roles)


def _load_sweep(options: Namespace) -> tuple[Sweep, dict[str, Roles], list[str]]:
    """Return the sweep, how each file was read, and the notes on the gold standard.

    This is a function of its own so that the ids, which take much memory, are freed on return.
    """
    loaded = load(options, as_pairs=True, fields=False)
    job, truth = loaded.job, loaded.truth
    assert truth is not None
    with reading(options.result):
        prepared_sweep = Sweep.of_job(job, truth, options.missing, bool(options.one_to_one))
    return prepared_sweep, loaded.roles, wording.closure_notes({}, truth.closure_note(job))


def report(options: Namespace) -> None:
    """Write the report as a web page, and print its main figures."""
    check_path(options.output)
    loaded = load(options)
    job, truth = loaded.job, loaded.truth
    assert truth is not None
    joined = join(job, truth, options.missing)
    gold_origin = truth.closure_note(job)

    announce("Scoring and drawing", len(joined.original.row_cluster))
    inputs = origin.describe_inputs(files_of(options, loaded.roles))
    page = against_gold.report(
        job,
        joined,
        result_origin=loaded.made,
        gold_origin=gold_origin,
        inputs=wording.with_readings(inputs, loaded.roles, options.hide_records),
        layout=Layout(options.title or TITLE, options.by, options.hide_records),
        measures=options.measures,
        eps=options.eps,
    )
    page.save(options.output)
    # The result's closure needs no note, as the printed text defines a link by the clusters.
    notes = [*wording.closure_notes({}, gold_origin), *_note_on_sources(job, options)]
    print_figures(str(page), [*notes, f"Wrote {options.output}"])
    print_how_read(options, loaded.roles)


def _note_on_sources(job: Job, options: Namespace) -> list[str]:
    """Say which pairs count for clusters of several tables, as those do not show their job."""
    is_unsaid = options.link_only is None and job.pairs is None and not job.marks.link_only
    if not is_unsaid or job.sources is None or len(job.sources[1]) < 2:
        return []
    return [
        "Counted: all pairs, including those within one table. If the matcher only linked across "
        "the tables, pass --link-only."
    ]
