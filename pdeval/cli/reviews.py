"""The subcommands that draw a sheet for review, and that read a filled sheet.

``pdeval audit`` wraps `Audit`, in the four modes that `audit_flags` describes. ``pdeval sample``
and ``pdeval estimate`` wrap the review of one given result. Each ends by printing the next step.
"""

import shlex
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import pandas as pd

from pdeval.cli.audit_flags import check_audit_flags, is_web_page
from pdeval.cli.inputs import files_of, load, naming_of, print_how_read, records_of, typed_flags
from pdeval.cli.output import as_dict, as_flag, print_table
from pdeval.errors import DataError, Option, within
from pdeval.inputs.pairs.forms import is_pairs
from pdeval.io.files import reading
from pdeval.io.origin import describe_inputs
from pdeval.model.result import Roles
from pdeval.model.scope import ALL_PAIRS
from pdeval.report import caveats, wording
from pdeval.report.page import TITLE
from pdeval.review import result_sheets
from pdeval.review.audit import Audit
from pdeval.review.design.audit_design import noted_options
from pdeval.review.design.threshold_range import EVEN_ODDS
from pdeval.sampling import difference, estimates
from pdeval.sampling.results import Level
from pdeval.sheets.reading import Sheets, read_any_sheets, read_sheets
from pdeval.sheets.record_answers import OPTIONAL_SEARCH
from pdeval.sheets.seal import is_of_entities
from pdeval.sheets.writing import write_shares

_DEFAULT_SHEET_SIZE, _DEFAULT_ENTITY_DRAWS = 300, 400
_ONLY_IDS = "The sheet shows only ids. With --records, it also shows the records' fields"
_THRESHOLD_RANGE = "The audit considers the thresholds from {} up."


def audit(options: Namespace) -> None:
    """Run ``pdeval audit``: draw a sheet, a recheck or a worklist, or print figures."""
    check_audit_flags(options)
    naming = naming_of(options)
    # Figures cannot come from a worklist, but its answers can be rechecked.
    read_answers = read_any_sheets if options.recheck else read_sheets
    filled = read_answers(options.answers or [], naming)
    known = read_any_sheets(options.known or [], naming)

    flags = ("threshold", "floor", "one_to_one", "link_only", "left", "right", "prob", "sources")
    arguments = noted_options(filled) | typed_flags(options, *flags)
    if options.worklist is not None and options.at is not None:
        arguments.setdefault("threshold", options.at)
    with reading(options.result):
        records = records_of(options)
        id_columns = (naming.source, naming.id)
        audit = Audit(Path(options.result), records=records, id=id_columns, **arguments)

    if options.worklist is not None:
        _draw_worklist(audit, filled, known, options)
    elif options.recheck:
        _draw_recheck(audit, filled, options)
    elif filled.of_entities and not (filled.of_pairs or filled.of_records):
        _print_count(audit, filled, options)
    elif options.answers:
        _print_figures(audit, filled, options)
    else:
        _draw_sheet(audit, known, options)


def sample(options: Namespace) -> None:
    """Run ``pdeval sample``: draw a sheet for the review of one result."""
    loaded = load(options)
    sheet = result_sheets.review_sheet(
        loaded.job,
        options.n,
        unit=options.unit,
        strata="prob" if options.stratify else None,
        allocation=options.stratify or "proportional",
        rng=options.seed,
        candidates=options.candidates,
    )
    _write_sheet(sheet, options, next_command="pdeval estimate")
    print_how_read(options, loaded.roles)


def estimate(options: Namespace) -> None:
    """Run ``pdeval estimate``: print the estimates from a filled sheet of ``pdeval sample``."""
    sheets = read_sheets(options.sheet, naming_of(options))
    level = options.confidence_level
    if options.decisions and options.result is None:
        fix = "Pass the scored pairs with {}, or leave out {}."
        raise DataError("--decisions needs a result", fix, [Option("result"), Option("decisions")])
    loaded = None if options.result is None else load(options)
    with within(", ".join(options.sheet)):
        if loaded is None:
            table = _estimate_without_result(sheets, level)
        else:
            table = result_sheets.estimate_result(loaded.job, sheets, options.design, Level(level))

    notes = [*_meanings(table), *table.attrs.get("caveats", [])]
    counted_pairs = table.attrs.get("pairs", ALL_PAIRS)
    if counted_pairs != ALL_PAIRS:
        notes.append(f"Counted: {counted_pairs}.")
    if sheets.seals.empty and "stratum" in sheets.table:
        notes.append("The sheet has no column pdeval_design, so deleted rows would go unnoticed.")
    print_table(table, options, f"Estimates, with {100 * level:g}% intervals:", notes)

    # A table of true clusters has no column of answers to name.
    has_answers = loaded is None or sheets.of_records or is_pairs(sheets.table)
    sheet_roles = sheets.roles if has_answers else {"rows": len(sheets.table)}
    result_roles = {} if loaded is None else loaded.roles
    print_how_read(options, {**result_roles, "Reviewed sheets": sheet_roles})


def _draw_sheet(audit: Audit, known: Sheets, options: Namespace) -> None:
    default_size = _DEFAULT_ENTITY_DRAWS if options.unit == "entities" else _DEFAULT_SHEET_SIZE
    sheet = audit.sheet(
        default_size if options.n is None else options.n,
        rng=options.seed or 0,
        known=known,
        by=options.by[0] if options.by else None,
        source=options.from_source,
        **typed_flags(options, "unit", "lookalikes", "focus"),
    )
    _write_sheet(
        sheet, options, next_command="pdeval audit again, with the same files and --answers"
    )
    # The known answers may have given the sheet another lowest threshold than the audit's own.
    lowest = noted_options(read_any_sheets(sheet)).get("threshold", audit.threshold)
    if options.unit != "entities":
        print(_THRESHOLD_RANGE.format(lowest))
    if known:
        print(f"{sheet['correct'].notna().sum():,} answers were known, and are filled in.")
    if options.records is None:
        print(
            f"{_ONLY_IDS}, and includes look-alikes: similar records that the matcher did not "
            "propose as a pair."
        )
    print_how_read(options, {**audit.roles, "Reviewed sheets": known.roles})


def _draw_worklist(audit: Audit, filled: Sheets, known: Sheets, options: Namespace) -> None:
    threshold, remark = _worklist_threshold(audit, filled, options)
    sheet = audit.worklist(options.worklist, threshold, known=known)
    inputs = {"Reviewed sheets": filled, "Known answers": known}
    sheet_roles = {name: sheets.roles for name, sheets in inputs.items() if sheets}
    print_how_read(options, audit.roles | sheet_roles)
    print(f"The worklist is for threshold {threshold}{remark}.")
    if sheet.empty:
        print(
            "No answer is left that could change the clusters at that threshold, so nothing was "
            "written."
        )
        return
    print(
        "The most useful pairs come first, and you may stop at any row. A worklist is not a "
        "random sample, so it gives no estimates."
    )

    # The answers must be applied to the same result that the worklist was made for.
    flags = [as_flag(Option("threshold", threshold))]
    if options.one_to_one or noted_options(filled).get("one_to_one"):
        flags.append("--one-to-one")
    flags.append(shlex.join(["--decisions", *(options.known or []), "ANSWERS"]))
    next_command = f"pdeval evaluate, report or sample, with the same files and {' '.join(flags)}"
    _write_sheet(sheet, options, next_command)
    print(
        "To get the corrected clusters, pass the same threshold and decisions to "
        "pdeval.from_pairs in Python. Or use pdeval study --worklist, which draws its own "
        "worklist and writes the corrected clusters to a file.\nFor the next worklist, run this "
        "command again with the answers added to --known, and another --output."
    )
    if options.records is None:
        print(f"{_ONLY_IDS}.")


def _worklist_threshold(audit: Audit, filled: Sheets, options: Namespace) -> tuple[float, str]:
    """Return the threshold that a worklist is to correct, and a remark on how it was chosen."""
    if options.answers:
        with within(", ".join(options.answers)):
            sweep = audit.sweep(filled)
        remark = ", the best by candidate_f1"
        if sweep.attrs["provisional"]:
            remark += " (provisional)"
        return float(sweep["candidate_f1"].idxmax()), remark
    if options.at is not None:
        return options.at, ""
    threshold = EVEN_ODDS if options.threshold is None else options.threshold
    return threshold, ". For another threshold, pass --at"


def _draw_recheck(audit: Audit, filled: Sheets, options: Namespace) -> None:
    with within(", ".join(options.answers)):
        sheet = audit.recheck(filled, options.at)
    print_how_read(options, {**audit.roles, "Reviewed sheets": filled.roles})
    if sheet.empty:
        next_step = "To apply the answers, pass the same files as --decisions."
        if filled.of_pairs or filled.of_records or filled.of_entities:
            next_step = "For the figures, run this command again without --recheck."
        print(f"Nothing is left to recheck. {next_step}")
        return
    if options.output is None:
        # Answers in JSON were saved from a web page, so the recheck is a page too.
        were_pages = any(name.lower().endswith(".json") for name in filled.files)
        earlier_rounds = {part.seals["round"].iloc[0] for part in filled.rechecks.parts}
        options.output = f"recheck-{len(earlier_rounds) + 1}.{'html' if were_pages else 'xlsx'}"
    _write_sheet(
        sheet, options, next_command="this command again, with those answers added to --answers"
    )
    shows_fields = any(name.endswith("_a") for name in sheet if name != "tuple_a")
    if not shows_fields:
        print(f"{_ONLY_IDS}.")


def _print_figures(audit: Audit, filled: Sheets, options: Namespace) -> None:
    """Print the figures at --at, or else at the best threshold."""
    level = options.confidence_level
    threshold = options.at
    choice = "At threshold"
    notes_on_choice = []
    with within(", ".join(options.answers)):
        if threshold is None:
            f1 = audit.sweep(filled)["candidate_f1"]
            threshold = float(f1.idxmax())
            choice = "The best threshold, by candidate_f1, is"
            notes_on_choice.append(_THRESHOLD_RANGE.format(audit.threshold))
            if f1.argmax() == 0 and threshold > audit.floor:
                notes_on_choice.append(
                    "A lower threshold may be better still. To find out, draw a new sheet with a "
                    "lower --threshold, and reuse these answers with --known."
                )
        table = audit.estimate(filled, threshold, confidence_level=level)

    heading = f"{choice} {threshold}. Its figures, with {100 * level:g}% intervals:"
    notes = _notes_on_recall(table, audit.n_candidates)
    if audit.link_only:
        notes.append("Only pairs that cross sources count.")
    _print_estimate(audit, filled, threshold, table, heading, notes + notes_on_choice, options)


def _print_count(audit: Audit, filled: Sheets, options: Namespace) -> None:
    """Print the number of entities, which is all that a sheet of entities alone can give."""
    level = options.confidence_level
    if options.output and options.at is None:
        rule = (
            "A report is about the clusters at one threshold, and a sheet of entities cannot "
            "choose the threshold"
        )
        raise DataError(rule, "Name it with {}.", [Option("at")])
    with within(", ".join(options.answers)):
        table = audit.estimate(filled, options.at, confidence_level=level)
    heading = f"The number of entities, with a {100 * level:g}% interval:"
    _print_estimate(audit, filled, options.at, table, heading, [], options)


def _print_estimate(
    audit: Audit,
    filled: Sheets,
    threshold: float | None,
    table: pd.DataFrame,
    heading: str,
    notes: list[str],
    options: Namespace,
) -> None:
    """Print a table of `Audit.estimate` with its caveats. Write the report, if one is due."""
    with within(", ".join(options.answers)):
        agreement = audit.agreement(filled, confidence_level=options.confidence_level)
    facts: dict[str, object] = {}
    table_caveats = table.attrs["caveats"]
    if table.attrs["provisional"]:
        # The first caveat says so, and must be the first line of the output.
        heading = f"{table_caveats.pop(0)}\n{heading}"
        facts["provisional"] = True
    if agreement["n"].any():
        facts["agreement"] = as_dict(agreement)

    notes = [*_meanings(table), *notes, *table_caveats, _note_on_rechecks(agreement)]
    roles = {**audit.roles, "Reviewed sheets": filled.roles}
    if options.output:
        assert threshold is not None
        _write_report(audit, filled, threshold, roles, options)
        notes.append(f"Wrote {options.output}")
    print_table(table, options, heading, notes, **facts, threshold=threshold)
    print_how_read(options, roles)


def _write_report(
    audit: Audit, filled: Sheets, threshold: float, roles: dict[str, Roles], options: Namespace
) -> None:
    report = audit.report(
        filled,
        threshold,
        by=options.by,
        title=options.title or TITLE,
        hide_records=options.hide_records,
        confidence_level=options.confidence_level,
    )
    # The audit got some inputs as tables that were read already. The report should name the files.
    files = describe_inputs(files_of(options, roles))
    inputs = wording.with_readings(files, roles, options.hide_records)
    replace(report, inputs=inputs).save(options.output)


def _notes_on_recall(table: pd.DataFrame, n_candidates: int) -> list[str]:
    """Say which true pairs an estimate's candidate_recall counts."""
    notes = []
    if n_lookalikes := table.attrs.get("lookalikes"):
        notes += [
            f"candidate_recall counts the true pairs among the matcher's {n_candidates:,} "
            f"candidates, and among {n_lookalikes:,} look-alikes: similar records that the "
            "matcher did not propose.",
            "lost is the number of true pairs among the look-alikes. The review cannot see any "
            "other true pairs, so recall may be lower than candidate_recall.",
        ]
        if not table.attrs["ran_dry"]:
            depth = 2 * table.attrs["depth"]
            notes.append(caveats.SEARCH_ENDED_EARLY)
            notes.append(
                f"To search deeper, draw a new sheet with --lookalikes {depth:g}, and reuse these "
                "answers with --known."
            )
    elif "recall" not in table.index:
        notes += [
            f"candidate_recall counts only the true pairs among the matcher's {n_candidates:,} "
            "candidates, so recall may be lower.",
            "To look for true pairs that the matcher never compared, draw a sheet with --records "
            "that have fields, such as names.",
        ]
    if "candidate_recall" in table.index and table.loc["candidate_recall"].hasnans:
        notes.append(
            "n/a: either every candidate is linked, or the review found no true pair. So the "
            "review could not find any missed link."
        )
    return notes


def _note_on_rechecks(agreement: pd.DataFrame) -> str:
    if agreement.attrs["due"]:
        return (
            "Until the rechecks are done, the intervals may be too narrow. To draw the pairs to "
            "ask again, add --recheck."
        )
    everyone = agreement.iloc[0]
    if not everyone["n"]:
        return "No recheck is left."
    pairs = wording.count(everyone["n"], "pair")
    agreed = wording.percent(everyone["agreement"])
    return f"No recheck is left. Of {pairs} asked twice at random, {agreed} got the same answer."


def _meanings(table: pd.DataFrame) -> list[str]:
    """Explain the measures of a table whose names do not speak for themselves."""
    meanings = {
        "tp": "tp and fp count the true and the false pairs within the clusters.",
        "n_clusters": "n_clusters is the number of true entities among the records.",
    }
    return [meaning for name, meaning in meanings.items() if name in table.index]


def _estimate_without_result(sheets: Sheets, level: float) -> pd.DataFrame:
    """Estimate what a sheet can show by itself: a share of correct rows, or a difference of two."""
    if sheets.of_records or "correct" not in sheets.table:
        rule = "This is not a sheet of pairs with a column 'correct'"
        raise DataError(
            rule,
            "For a sheet of records or a sample of true clusters, also pass the result with {}.",
            [Option("result")],
        )
    if difference.compares_systems(sheets):
        gap = difference.estimate_difference(sheets, confidence_level=level)
        row = {"value": gap.difference, "low": gap.low, "high": gap.high, "pvalue": gap.pvalue}
        return pd.DataFrame(row, ["precision_a_minus_b"])
    share = estimates.estimate(sheets, confidence_level=level)
    index = pd.Index(["precision" if is_pairs(sheets.table) else "correct"], name="measure")
    return pd.DataFrame({"value": share.value, "low": share.low, "high": share.high}, index)


def _write_sheet(sheet: pd.DataFrame, options: Namespace, next_command: str) -> None:
    """Write a sheet, or each reviewer's share of it, and say what to do with it."""
    for path, share in write_shares(sheet, options.output, options.reviewers).items():
        size = wording.count(len(share), "pair")
        if "duplicates" in sheet or is_of_entities(sheet):
            size = f"{share['draw'].nunique():,} records in {len(share):,} rows"
        print(f"Wrote {size} to {path}.")
    print(f"{_reviewer_task(sheet, options.output)}.\nThen run {next_command}.")


def _reviewer_task(sheet: pd.DataFrame, path: str) -> str:
    fill_correct = "Fill the column 'correct' with yes, no or ?"
    duplicates = (
        "'duplicates' with the ids of each record's {} (separated by ;). Write none if it has "
        "none, or ? if you cannot tell"
    )
    if is_web_page(path):
        return 'Open it in a browser, answer, and press "Save answers" for a .json file'
    if is_of_entities(sheet):
        return f"{fill_correct}. After a yes, the other rows of that draw may stay blank"
    if "correct" not in sheet:
        return f"Fill the column {duplicates.format('duplicates')}"
    if "question" in sheet and sheet["question"].str.startswith(OPTIONAL_SEARCH).any():
        return f"{fill_correct}. The column 'duplicates' may stay blank"
    if "duplicates" in sheet:
        return f"{fill_correct}, and {duplicates.format('further duplicates')}"
    return fill_correct
