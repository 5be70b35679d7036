"""The flags that several subcommands share. Each function adds one set of them to a parser.

Like parser.py, this file must import nothing that is slow to load, so that --help is quick.
"""

from argparse import ArgumentParser, _ActionsContainer
from typing import Any


def reviewer_file(text: str) -> str:
    """Parse the path of a file of answers, which may name its reviewer: ``ann=review.json``."""
    # This imports pandas, so it waits until a command has such a path.
    from pdeval.sheets.files import SignedPath

    return SignedPath.parse(text)


# The arguments of `add_argument` for a flag that takes any number of files of answers.
ANSWER_FILES: dict[str, Any] = {"nargs": "+", "action": "extend", "type": reviewer_file}


def add_gold(parser: ArgumentParser) -> None:
    """Add the gold standard's file, and the flags that say how to read it."""
    add = parser.add_argument
    add(
        "--gold",
        required=True,
        action="append",
        type=reviewer_file,
        help="the gold standard: a file of true cluster labels, of pairs labelled as match or "
        "non-match, or of every true pair. If several reviewers labelled pairs, repeat the flag "
        "or give a folder, and the majority decides",
    )
    add(
        "--missing",
        choices=["raise", "singleton", "drop"],
        default="raise",
        help="what to do with a record that only the result or only the gold standard has. "
        "'raise' (default) stops with an error, 'singleton' counts it as having no duplicate "
        "where it is missing, and 'drop' leaves it out",
    )
    add_link_only(parser)
    add(
        "--gold-id",
        metavar="COLUMN",
        help="the column of record ids in GOLD, if pdeval does not recognize its name",
    )
    add(
        "--gold-cluster",
        metavar="COLUMN",
        help="the column of cluster labels in GOLD, if pdeval does not recognize its name",
    )
    add(
        "--gold-source",
        metavar="COLUMN",
        help="the column in GOLD that names each record's source table, if pdeval does not "
        "recognize its name",
    )
    add(
        "--gold-unassigned",
        action="append",
        metavar="LABEL",
        help="a cluster label in GOLD that marks records with no duplicate; may be repeated "
        "(default: the labels of --unassigned)",
    )
    add(
        "--gold-left",
        metavar="COLUMN",
        help="if GOLD holds pairs, the column with the first id of each pair",
    )
    add(
        "--gold-right",
        metavar="COLUMN",
        help="if GOLD holds pairs, the column with the second id of each pair",
    )
    add(
        "--gold-prob",
        type=_column_or_none,
        metavar="COLUMN",
        help="if GOLD holds pairs, the column that says whether each pair is a match. It takes "
        "the same forms as --prob, such as 'none' if every pair is a match",
    )


def add_scoring(parser: ArgumentParser) -> None:
    """Add the choice of measures, and the tolerance of the certain score."""
    add = parser.add_argument
    add(
        "--measures",
        type=lambda text: text.replace(",", " ").split(),
        action="extend",
        metavar="A,B",
        help="the measures to compute, such as precision,recall,bcubed_f1, or 'all'",
    )
    add(
        "--eps",
        type=float,
        default=0,
        help="for the score 'certain' of an uncertain result: treat a decision as certain if the "
        "probability against it is at most EPS, which must be below 0.5 (default: 0)",
    )


def add_records(parser: ArgumentParser) -> None:
    """Add the files of records, and the column that names each record's source table."""
    add = parser.add_argument
    add(
        "--records",
        action="append",
        metavar="FILE",
        help="a file of all records, with their ids and fields. To link several tables, repeat "
        "the flag for each table, or give one file with a column source_dataset",
    )
    add(
        "--source",
        metavar="COLUMN",
        help="the column that names each record's source table, if pdeval does not recognize its "
        "name. In a file of pairs, the columns are COLUMN_l and COLUMN_r",
    )


def add_result_reading(parser: ArgumentParser) -> None:
    """Add the flags that say how a file of labels, posterior draws or pairs becomes a result."""
    add = parser.add_argument_group(
        "if the result holds cluster labels or posterior draws"
    ).add_argument
    add(
        "--id",
        metavar="COLUMN",
        help="the column of record ids, if pdeval does not recognize its name",
    )
    add(
        "--cluster",
        metavar="COLUMN",
        help="the column of cluster labels, if pdeval does not recognize its name",
    )
    add(
        "--unassigned",
        action="append",
        metavar="LABEL",
        help="a cluster label that marks records with no duplicate, such as -1. It applies to the "
        "gold standard too, and may be repeated",
    )
    add(
        "--burn-in",
        type=int,
        metavar="N",
        help="leave out the first N posterior draws of each chain",
    )

    pairs_group = parser.add_argument_group("if the result holds pairs")
    add_pair_columns(pairs_group)
    add = pairs_group.add_argument
    add(
        "--threshold",
        type=float,
        help="link the pairs that score at least this, and take their transitive closure as the "
        "clusters. Without a threshold, probabilities give an uncertain result of many possible "
        "clusterings",
    )
    add(
        "--decisions",
        metavar="FILE",
        help="reviewers' answers that overrule the scores: a filled worklist, other filled "
        "sheets, or labelled pairs",
        **ANSWER_FILES,
    )
    add(
        "--band",
        type=float,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="without --threshold, the range of probabilities that stay uncertain. Links below "
        "LOW are cut, and links above HIGH are accepted unless they have a close rival (default: "
        "0.01 0.99)",
    )
    add(
        "--unscored",
        type=float,
        help="without --threshold, the probability to assume for two records of a cluster that "
        "the matcher did not score (default: 0.4)",
    )
    add(
        "--max-worlds",
        type=int,
        metavar="N",
        help="without --threshold, the most clusterings (worlds) to keep for each independent "
        "group of records (default: 1000)",
    )


def add_shared_id(parser: _ActionsContainer) -> None:
    """Add --id for a subcommand that reads only scored pairs, and no labels."""
    parser.add_argument(
        "--id",
        metavar="COLUMN",
        help="the column of record ids in every table, if pdeval does not recognize its name. In "
        "a file of pairs, the columns are COLUMN_l and COLUMN_r",
    )


def add_pair_columns(parser: _ActionsContainer) -> None:
    """Add the flags that describe a table of scored pairs, to a parser or one of its groups."""
    add = parser.add_argument
    add(
        "--left",
        metavar="COLUMN",
        help="the column with the first id of each pair, if pdeval does not recognize its name",
    )
    add(
        "--right",
        metavar="COLUMN",
        help="the column with the second id of each pair, if pdeval does not recognize its name",
    )
    add(
        "--prob",
        type=_column_or_none,
        metavar="COLUMN",
        help="the column of scores. If a lower score means a likelier match, put a minus sign "
        "first, as in --prob=-distance. Give 'none' if every pair is a match. For answers in your "
        "own words, give COLUMN=YES,NO[,UNSURE], as in judgement=ja,nein",
    )
    add(
        "--sources",
        nargs=2,
        metavar=("LEFT", "RIGHT"),
        help="the first and second id of each pair are from two different tables, which get these "
        "names. This applies to a gold standard of pairs too",
    )
    add(
        "--one-to-one",
        action="store_const",
        const=True,
        help="no source table has duplicates, so a cluster may hold at most one record from each "
        "table",
    )
    add(
        "--one-table",
        dest="sources",
        action="store_const",
        const=False,
        help="both ids of each pair are from the same table, even if they look like the ids of "
        "two tables",
    )


def add_link_only(parser: _ActionsContainer) -> None:
    """Add the two flags that say whether pairs within a source count."""
    add = parser.add_argument
    add(
        "--link-only",
        action="store_const",
        const=True,
        help="count only the pairs whose records are from different source tables (the default if "
        "that is so for all scored pairs)",
    )
    add(
        "--no-link-only",
        dest="link_only",
        action="store_const",
        const=False,
        help="also count the pairs whose records are from the same source table",
    )


def add_report_layout(parser: ArgumentParser) -> None:
    """Add the flags that shape a report."""
    add = parser.add_argument_group("the report").add_argument
    add(
        "--by",
        action="append",
        metavar="COLUMN",
        help="report on each subgroup in this column of --records; may be repeated. When 'pdeval "
        "audit' draws a sheet, it spreads the sample over the subgroups",
    )
    add("--title", help="the heading of the report")
    add(
        "--hide-records",
        action="store_true",
        help="leave the example records and the reviewers' names out of the report",
    )


def add_reviewers(parser: ArgumentParser) -> None:
    """Add the names of the reviewers among whom a new sheet is shared."""
    parser.add_argument(
        "--reviewers",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="divide the questions evenly among these reviewers, and write a file for each",
    )


def add_confidence_level(parser: ArgumentParser) -> None:
    """Add the confidence level of the intervals."""
    parser.add_argument(
        "--confidence-level",
        metavar="LEVEL",
        type=float,
        default=0.95,
        help="the confidence level of the intervals (default: 0.95)",
    )


def add_format(parser: ArgumentParser) -> None:
    """Add the choice between a table and JSON."""
    parser.add_argument(
        "--format",
        choices=["table", "json"],
        default="table",
        help="print text for people (default), or JSON for scripts",
    )


def _column_or_none(text: str) -> str | bool:
    """Parse the name of a score column. "none" gives False, as ``prob=False`` does in Python."""
    return False if text == "none" else text
