"""Refusing flags of ``pdeval audit`` that do not go together.

The command has four modes, and most flags apply to only some of them:

    flags                   what it does
    (none of these)         draws a sheet
    --answers               prints the figures from filled sheets; with -o x.html, writes a report
    --answers --recheck     draws the pairs to ask again
    --worklist              lists the pairs whose answers would correct the result the most

A flag that does not apply is refused, since ignoring it would mislead the user.
"""

from argparse import Namespace
from pathlib import Path

from pdeval.cli.inputs import typed_flags
from pdeval.errors import DataError, Option
from pdeval.report.page import check_path

_SAMPLING_FLAGS = ("unit", "seed", "lookalikes", "focus", "from_source")


def check_audit_flags(options: Namespace) -> None:
    """Refuse the first flag that does not apply to the mode that the user chose."""
    if options.worklist is not None:
        _check_worklist_flags(options)
        return
    reads_figures = bool(options.answers) and not options.recheck
    writes_report = reads_figures and is_web_page(options.output)
    if options.answers:
        _refuse_drawing_flags(options, reads_figures, writes_report)
    elif unfit := _typed_flags(options, "at", "recheck"):
        fix = "Pass the filled sheet with {}."
        if not options.recheck:
            fix += " To list the pairs that would correct the clusters at that threshold, add {}."
        rule = f"--{unfit[0].name} needs a filled sheet"
        raise DataError(rule, fix, [Option("answers"), Option("worklist", 100)])

    if options.recheck and options.by:
        raise DataError("A recheck covers all subgroups at once", "Leave out {}.", [Option("by")])
    if len(options.by or []) > 1 and not options.answers:
        raise DataError(
            "A sheet can be spread over the subgroups of only one column", "Pass --by once."
        )

    if writes_report:
        check_path(options.output)
        return
    # When a sheet is drawn, --by spreads it over subgroups. With --answers it is for the report.
    report_flags = ("by", "title", "hide_records") if reads_figures else ("title", "hide_records")
    if unfit := _typed_flags(options, *report_flags):
        raise DataError(
            "This flag only applies to a report, and no report is being written",
            "Leave out {}, or write a report from filled sheets with {} and {}.",
            [unfit[0], Option("answers"), Option("o", "report.html")],
        )


def is_web_page(path: str | None) -> bool:
    """Tell whether an output file is to be a web page."""
    return Path(path or "").suffix.lower() in (".html", ".htm")


def _typed_flags(options: Namespace, *flags: str) -> list[Option]:
    """Return the flags, of these, that the user typed. A switch that is off was not typed."""
    return [
        Option(flag) for flag, value in typed_flags(options, *flags).items() if value is not False
    ]


def _refuse_drawing_flags(options: Namespace, reads_figures: bool, writes_report: bool) -> None:
    flags = ["n", "known", *_SAMPLING_FLAGS]
    if reads_figures:
        flags.append("reviewers")
    if reads_figures and not writes_report:
        flags.append("output")
    if unfit := _typed_flags(options, *flags):
        raise DataError(
            "--answers reads filled sheets, and draws no new sample",
            "Leave out {}. To write a report, give an output file that ends in .html. To write "
            "the pairs to ask again, add {}. To draw a new sheet that reuses the answers, pass "
            "them with {} in place of --answers.",
            [unfit[0], Option("recheck"), Option("known")],
        )


def _check_worklist_flags(options: Namespace) -> None:
    if options.worklist < 1:
        rule = f"A worklist cannot have {options.worklist} pairs"
        raise DataError(rule, "Set {} to a number from 1 up.", [Option("worklist")])
    unfit = _typed_flags(options, "n", *_SAMPLING_FLAGS, "recheck", "by", "title", "hide_records")
    if unfit:
        rule = (
            "--worklist lists the pairs that would correct the clusters the most, and does not "
            "write a sample, a recheck or a report"
        )
        raise DataError(rule, "Leave out {}.", unfit[:1])
    if options.answers and options.at is not None:
        raise DataError(
            "--at and --answers would both choose the worklist's threshold",
            "Leave out one of the two. To keep answered pairs off the worklist, pass their sheets "
            "with {}.",
            [Option("known")],
        )
