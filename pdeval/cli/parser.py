"""The subcommands, and the flags of each. The flags that several share are in flags.py.

This file must import nothing that is slow to load, such as pandas, so that --help is quick. Flags
appear in --help in the order in which they are added.
"""

from argparse import ArgumentParser, BooleanOptionalAction, RawDescriptionHelpFormatter

from pdeval.cli import flags
from pdeval.cli.strict_parser import StrictParser
from pdeval.version import __version__

_RESULT_HELP = "the long format, cluster labels, scored pairs or posterior draws, as a file"
_PREDICTIONS_HELP = "scored pairs; CSV, JSON, xlsx or Parquet"


def build_parser() -> ArgumentParser:
    """Build the parser. What it returns has the subcommand's name in `command`."""
    parser = StrictParser(
        "pdeval",
        description="Find out how good duplicate detection or record linkage is.",
        epilog="with a gold standard:\n"
        "  pdeval report data/predictions.csv --gold data/gold.csv --threshold 0.8\n"
        "with a budget for review:\n"
        "  pdeval study linkage --add data/predictions.csv --records data/records.csv",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def subcommand(name: str, summary: str) -> ArgumentParser:
        return subparsers.add_parser(name, help=summary, description=f"{summary.capitalize()}.")

    _study_flags(
        subcommand("study", "take a linkage from review to published figures and final clusters")
    )
    _evaluate_flags(subcommand("evaluate", "score a result against a gold standard"))
    _sweep_flags(
        subcommand("sweep", "score a matcher's pairs against a gold standard at every threshold")
    )
    _report_flags(subcommand("report", "write a web page on a result's quality, for any reader"))
    _audit_flags(
        subcommand("audit", "choose and judge a threshold from a few hundred reviewed pairs")
    )
    _sample_flags(subcommand("sample", "draw a sheet for the review of one clustering"))
    _estimate_flags(subcommand("estimate", "estimate scores from such a sheet"))
    return parser


def _study_flags(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Without a flag, it takes in the files in FOLDER/answers, and says what to do next. The "
        "study remembers every flag, for this run and for later ones."
    )
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="the study's folder, which the first --add creates")
    add("--add", metavar="PREDICTIONS", help=f"add a run of the matcher: its {_PREDICTIONS_HELP}")
    flags.add_records(parser)
    flags.add_reviewers(parser)
    flags.add_format(parser)

    add = parser.add_argument_group("how much to review").add_argument
    add("-n", type=int, help="pairs to draw for precision and recall (default: 300)")
    add("--count", type=int, metavar="N", help="records to draw to count the entities, such as 400")
    add("--worklist", type=int, metavar="N", help="further pairs, to correct the clusters the most")

    add = parser.add_argument_group("the threshold (default: the best by F1)").add_argument
    add("--threshold", type=_number_or_text, help="a fixed one, or best to choose it again")
    add(
        "--min-precision",
        type=float,
        metavar="P",
        help="the one with the best recall whose lower limit of precision reaches P",
    )

    add = parser.add_argument_group("the report").add_argument
    add(
        "--by",
        action="append",
        metavar="COLUMN",
        help="subgroups, from --records; may be repeated, or be none. The sample is spread over "
        "those of the first",
    )
    add("--title", help="its heading")
    add(
        "--hide-records",
        action=BooleanOptionalAction,
        help="leave out the example records, and the reviewers' names",
    )

    reading = parser.add_argument_group("how to read the input")
    reading.add_argument(
        "--floor", type=float, help="review no pair that scores below this (default: 0.01)"
    )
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
    add("--dask", action="store_true", help="work through Parquet or CSV in parts")
    add("--scheduler", metavar="ADDRESS", help="do that on this Dask cluster")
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
        help="default: every score",
    )
    flags.add_shared_id(parser)
    add("--unassigned", action="append", metavar="LABEL", help="a gold label that means 'alone'")
    flags.add_pair_columns(parser)
    flags.add_format(parser)
    flags.add_records(parser)


def _report_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("result", metavar="RESULT", help=_RESULT_HELP)
    flags.add_gold(parser)
    flags.add_scoring(parser)
    add("-o", "--output", default="report.html", help="default: report.html")
    add("--pairs", metavar="FILE", help="the scored pairs, if RESULT is clusters")
    flags.add_report_layout(parser)
    flags.add_records(parser)
    flags.add_result_reading(parser)


def _audit_flags(parser: ArgumentParser) -> None:
    parser.add_argument("result", metavar="PREDICTIONS", help=_PREDICTIONS_HELP)

    add = parser.add_argument_group("to draw a sheet").add_argument
    add("-n", type=int, help="how many to draw (default: 300, and 400 for entities)")
    add(
        "-o",
        "--output",
        help="a page, as .html, or a workbook (default: review.xlsx); with --answers, a report",
    )
    add(
        "--unit",
        choices=["pairs", "records", "entities"],
        help="records measure recall, and entities their number; both need --records",
    )
    add("--known", metavar="SHEET", help="earlier answers to reuse", **flags.ANSWER_FILES)
    add(
        "--lookalikes",
        type=float,
        metavar="DEPTH",
        help="how deep to search --records for pairs that blocking lost (default: 1; 0 for none)",
    )
    add(
        "--focus",
        type=_number_or_text,
        metavar="RESULT",
        help="give half of the pairs to the links of this threshold, or of this file's clusters",
    )
    add("--from-source", metavar="NAME", help="with --unit records, draw from this table alone")
    add("--seed", type=int, help="default: 0; keep it, so that later sheets reuse the answers")

    add = parser.add_argument_group("to read filled sheets").add_argument
    add(
        "--answers",
        metavar="SHEET",
        help="filled sheets and rechecks, or a folder of them; NAME=FILE names a file's reviewer",
        **flags.ANSWER_FILES,
    )
    add(
        "--recheck",
        action="store_true",
        help="write the pairs to ask again, to --output (default: recheck-1.html, or .xlsx)",
    )
    add(
        "--at",
        type=float,
        metavar="THRESHOLD",
        help="judge or correct this threshold, and not the best; with --recheck, also ask again "
        "the single answers that would change its clusters",
    )

    parser.add_argument_group("to mend a result").add_argument(
        "--worklist",
        type=int,
        metavar="N",
        help="write the N pairs whose answers would mend the most, to --output (default: "
        "worklist.xlsx); for the threshold --at, else the best by --answers, else --threshold",
    )

    common = parser.add_argument_group("for all; filled sheets know the options of their draw")
    add = common.add_argument
    add(
        "--threshold",
        type=float,
        help="the lowest threshold of interest (default: the lowest at which clusters stay small)",
    )
    add("--floor", type=float, help="review no pair that scores below this (default: 0.01)")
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
    add("-n", type=int, default=200, help="how many to draw (default: 200)")
    add("-o", "--output", default="review.xlsx", help=".html or .xlsx (default: review.xlsx)")
    add(
        "--unit",
        choices=["pairs", "records"],
        default="pairs",
        help="pairs estimate precision (default); records estimate recall too",
    )
    add(
        "--stratify",
        choices=["proportional", "equal", "neyman"],
        help="stratify pairs by probability, with this allocation",
    )
    add("--candidates", action="store_true", help="list each drawn record's candidates to tick")
    add("--seed", type=int, help="draw the same sample each time")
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
        help="filled sheets, a folder of them, or whole true clusters",
    )
    add("--result", help="the result; needed unless SHEET holds pairs")
    add("--design", choices=["size", "uniform"], help="how clusters were drawn")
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
