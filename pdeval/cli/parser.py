"""The subcommands, and the flags of each. The flags that several share are in flags.py.

This file must import nothing that is slow to load, such as pandas, so that --help is quick. Flags
appear in --help in the order in which they are added.
"""

import textwrap
from argparse import ArgumentParser, BooleanOptionalAction, RawDescriptionHelpFormatter

from pdeval.cli import flags, overviews
from pdeval.cli.strict_parser import StrictParser
from pdeval.version import __version__

_HELP_WIDTH = 78
_RESULT_HELP = (
    "the file to evaluate: a matcher's scored pairs, cluster labels, posterior draws, or a result "
    "in pdeval's long format"
)
_PREDICTIONS_HELP = (
    "a file of the matcher's scored pairs, with two ids and a score in each row (CSV, JSON, xlsx "
    "or Parquet)"
)
_FLOOR_HELP = (
    "the lowest score that a pair needs to be reviewed (default: 0.01 if the scores are "
    "probabilities)"
)


def build_parser() -> ArgumentParser:
    """Build the parser. What it returns has the subcommand's name in `command`."""
    parser = StrictParser(
        "pdeval",
        description=overviews.INTRODUCTION,
        epilog="For a command's options and examples, run: pdeval COMMAND --help",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def subcommand(name: str, main_arguments: str) -> ArgumentParser:
        overview = overviews.SUBCOMMANDS[name]
        return subparsers.add_parser(
            name,
            help=overview.summary,
            # argparse's own usage would list some forty flags before the description.
            usage=f"%(prog)s {main_arguments} [options]",
            description=_describe(overview),
            formatter_class=RawDescriptionHelpFormatter,
        )

    _study_flags(subcommand("study", "FOLDER [--add PREDICTIONS]"))
    _evaluate_flags(subcommand("evaluate", "RESULT --gold GOLD"))
    _sweep_flags(subcommand("sweep", "PREDICTIONS --gold GOLD"))
    _report_flags(subcommand("report", "RESULT --gold GOLD"))
    _audit_flags(subcommand("audit", "PREDICTIONS"))
    _sample_flags(subcommand("sample", "RESULT"))
    _estimate_flags(subcommand("estimate", "SHEET [SHEET ...]"))
    return parser


def _describe(overview: overviews.Overview) -> str:
    """Wrap a subcommand's description, and follow it with its examples, each on one line."""
    examples = [f"{purpose}:\n  pdeval {example}" for purpose, example in overview.examples.items()]
    return "\n\n".join([textwrap.fill(overview.description, _HELP_WIDTH), "\n".join(examples)])


def _study_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="the study's folder, which the first --add creates")
    add(
        "--add",
        metavar="PREDICTIONS",
        help=f"add a run of the matcher to the study: {_PREDICTIONS_HELP}",
    )
    flags.add_records(parser)
    flags.add_reviewers(parser)
    flags.add_format(parser)

    add = parser.add_argument_group("how much to review").add_argument
    add(
        "-n",
        type=int,
        help="the number of pairs to draw, for precision and candidate recall (default: 300)",
    )
    add(
        "--count",
        type=int,
        metavar="N",
        help="also draw N records, such as 400, to estimate the number of entities (default: 0)",
    )
    add(
        "--worklist",
        type=int,
        metavar="N",
        help="also ask about the N pairs whose answers would correct the clusters the most "
        "(default: 0)",
    )

    add = parser.add_argument_group("the threshold (default: the best by F1)").add_argument
    add(
        "--threshold",
        type=_number_or_text,
        help="use this fixed threshold; give 'best' to go back to the best threshold by F1",
    )
    add(
        "--min-precision",
        type=float,
        metavar="P",
        help="choose the threshold with the best recall among those whose lower confidence limit "
        "of precision is at least P, such as 0.95",
    )

    add = parser.add_argument_group("the report").add_argument
    add(
        "--by",
        action="append",
        metavar="COLUMN",
        help="report on each subgroup in this column of --records. May be repeated; the sample is "
        "spread over the subgroups of the first column. Give 'none' to remove all subgroups",
    )
    add("--title", help="the heading of the report")
    add(
        "--hide-records",
        action=BooleanOptionalAction,
        help="leave the example records and the reviewers' names out of the report",
    )

    reading = parser.add_argument_group("how to read the input")
    reading.add_argument("--floor", type=float, help=_FLOOR_HELP)
    flags.add_shared_id(reading)
    flags.add_pair_columns(reading)
    reading.add_argument(
        "--no-one-to-one",
        dest="one_to_one",
        action="store_const",
        const=False,
        help="undo an earlier --one-to-one",
    )
    flags.add_link_only(reading)


def _evaluate_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("result", metavar="RESULT", help=_RESULT_HELP)
    flags.add_gold(parser)
    flags.add_scoring(parser)
    add(
        "--dask",
        action="store_true",
        help="read and score Parquet or CSV files in parts with Dask, for data too large for "
        "memory",
    )
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="score in parts on the Dask cluster that has this scheduler address",
    )
    flags.add_format(parser)
    flags.add_records(parser)
    flags.add_result_reading(parser)


def _sweep_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("result", metavar="PREDICTIONS", help=_PREDICTIONS_HELP)
    flags.add_gold(parser)
    add(
        "--thresholds",
        type=float,
        nargs="+",
        action="extend",
        metavar="T",
        help="the thresholds to score (default: every distinct score)",
    )
    flags.add_shared_id(parser)
    add(
        "--unassigned",
        action="append",
        metavar="LABEL",
        help="a cluster label in GOLD that marks records with no duplicate, such as -1; may be "
        "repeated",
    )
    flags.add_pair_columns(parser)
    flags.add_format(parser)
    flags.add_records(parser)


def _report_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("result", metavar="RESULT", help=_RESULT_HELP)
    flags.add_gold(parser)
    flags.add_scoring(parser)
    add(
        "-o", "--output", default="report.html", help="the web page to write (default: report.html)"
    )
    add(
        "--pairs",
        metavar="FILE",
        help="the matcher's scored pairs, if RESULT holds clusters. The report then shows other "
        "thresholds, and the scores of the errors",
    )
    flags.add_report_layout(parser)
    flags.add_records(parser)
    flags.add_result_reading(parser)


def _audit_flags(parser: ArgumentParser) -> None:
    parser.add_argument("result", metavar="PREDICTIONS", help=_PREDICTIONS_HELP)

    add = parser.add_argument_group("to draw a sheet").add_argument
    add(
        "-n",
        type=int,
        help="the number of pairs or records to draw (default: 300, or 400 with --unit entities)",
    )
    add(
        "-o",
        "--output",
        help="the sheet to write: a web page (.html) or a workbook (default: review.xlsx). With "
        "--answers, the report to write (.html)",
    )
    add(
        "--unit",
        choices=["pairs", "records", "entities"],
        help="what to review. 'pairs' (default) gives precision and candidate recall, 'records' "
        "gives recall, and 'entities' gives the number of entities. The last two need --records",
    )
    add(
        "--known",
        metavar="SHEET",
        help="earlier sheets or labelled pairs, whose answers are reused so that nobody is asked "
        "again",
        **flags.ANSWER_FILES,
    )
    add(
        "--lookalikes",
        type=float,
        metavar="DEPTH",
        help="how deep to search --records for look-alikes, which are similar records that the "
        "matcher did not propose as a pair (default: 1; 2 takes twice as many; 0 turns the search "
        "off)",
    )
    add(
        "--focus",
        type=_number_or_text,
        metavar="RESULT",
        help="a threshold or a file of clusters. Half of the pairs are drawn from its links, "
        "which narrows the interval of its precision. Records are drawn by the risk that it links "
        "them wrongly",
    )
    add(
        "--from-source",
        metavar="NAME",
        help="with --unit records, draw only from the source table that has this name",
    )
    add(
        "--seed",
        type=int,
        help="the random seed (default: 0). Keep the same seed, so that later sheets mostly draw "
        "pairs that are answered already",
    )

    add = parser.add_argument_group("to read filled sheets").add_argument
    add(
        "--answers",
        metavar="SHEET",
        help="the filled sheets and rechecks, or a folder of them. Write NAME=FILE to say which "
        "reviewer filled a file",
        **flags.ANSWER_FILES,
    )
    add(
        "--recheck",
        action="store_true",
        help="write a recheck, which is a sheet that asks doubtful answers again, to --output "
        "(default: recheck-1.html or recheck-1.xlsx)",
    )
    add(
        "--at",
        type=float,
        metavar="THRESHOLD",
        help="use this threshold for the figures or the worklist, instead of the best one. With "
        "--recheck, also ask again each pair that has only one answer, if that answer would "
        "change the clusters at this threshold",
    )

    parser.add_argument_group("to correct a result").add_argument(
        "--worklist",
        type=int,
        metavar="N",
        help="write the N pairs whose answers would correct the clusters the most, to --output "
        "(default: worklist.xlsx). The clusters are those at --at, or at the best threshold "
        "according to --answers, or else at --threshold (default: 0.5)",
    )

    common = parser.add_argument_group(
        "for every step (filled sheets remember how they were drawn)"
    )
    add = common.add_argument
    add(
        "--threshold",
        type=float,
        help="the lowest threshold that the audit is to consider (default: as far down from 0.5 "
        "as the clusters stay small). To get the figures at one threshold, use --at",
    )
    add("--floor", type=float, help=_FLOOR_HELP)
    flags.add_shared_id(common)
    flags.add_pair_columns(common)
    flags.add_link_only(common)

    flags.add_reviewers(parser)
    flags.add_report_layout(parser)
    flags.add_confidence_level(parser)
    flags.add_format(parser)
    flags.add_records(parser)


def _sample_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("result", metavar="RESULT", help=_RESULT_HELP)
    add("-n", type=int, default=200, help="the number of pairs or records to draw (default: 200)")
    add(
        "-o",
        "--output",
        default="review.xlsx",
        help="the sheet to write: a web page (.html) or a workbook (default: review.xlsx)",
    )
    add(
        "--unit",
        choices=["pairs", "records"],
        default="pairs",
        help="what to review. 'pairs' (default) gives precision, and 'records' gives recall too",
    )
    add(
        "--stratify",
        choices=["proportional", "equal", "neyman"],
        help="group the pairs into strata by their probability, and divide the sample among the "
        "strata: in proportion to their sizes, equally, or by Neyman allocation, which favours "
        "doubtful pairs",
    )
    add(
        "--candidates",
        action="store_true",
        help="with --unit records, list each drawn record's candidates (its possible duplicates), "
        "for the reviewer to answer yes or no",
    )
    add("--seed", type=int, help="a random seed, to draw the same sample each time")
    flags.add_reviewers(parser)
    flags.add_records(parser)
    flags.add_result_reading(parser)
    flags.add_link_only(parser)


def _estimate_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sheet",
        nargs="+",
        type=flags.reviewer_file,
        metavar="SHEET",
        help="the filled sheets, a folder of them, or a table with a sample of whole true clusters",
    )
    add(
        "--result",
        help="the file of the result to evaluate; needed unless SHEET is a sheet of pairs",
    )
    add(
        "--design",
        choices=["size", "uniform"],
        help="how a sample of true clusters was drawn: 'size' if by picking records at random, or "
        "'uniform' if every cluster had the same chance",
    )
    flags.add_confidence_level(parser)
    flags.add_format(parser)
    flags.add_records(parser)
    flags.add_result_reading(parser)
    flags.add_link_only(parser)


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
