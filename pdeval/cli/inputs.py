"""Reads the files that the flags name, and turns the flags into the arguments of Python's calls.

The main file may hold scored pairs, cluster labels, posterior draws or the long format. `load`
tells which from its columns, and returns a `Job`: the pairs, records and result of one call, with
their ids coded alike. A `Naming` holds what the user said about a table's columns, and `Roles`
records which columns were then used, so that the command can print how each file was read.
"""

import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from pdeval.errors import COLUMN_OPTIONS, DataError, Option, within
from pdeval.gold import Truth, as_one_table, as_two_tables, read_gold
from pdeval.inputs.draws import from_draws, is_draws
from pdeval.inputs.job import Job, read_job
from pdeval.inputs.naming import Naming
from pdeval.inputs.pairs.forms import is_pairs
from pdeval.inputs.results import read_result
from pdeval.io import origin
from pdeval.io.files import reading
from pdeval.io.table_file import TableFile
from pdeval.io.tables import as_frame, head_of
from pdeval.linking.method import breaks_ties, link
from pdeval.model import identical
from pdeval.model.encode import encode
from pdeval.model.result import Result, Roles
from pdeval.report import wording
from pdeval.sheets.files import AnswerFiles, are_several, open_files
from pdeval.sheets.reading import Sheets, read_any_sheets

# The flags that say how scored pairs become a result. They are arguments of `from_pairs` too.
LINKING_FLAGS = ("threshold", "one_to_one", "decisions", "band", "unscored", "max_worlds")
# A step on fewer rows than this is over before anyone would wonder what is happening.
_FEWEST_ROWS_ANNOUNCED = 50_000
_COLUMNS_IN_MESSAGE = 20


class Loaded(NamedTuple):
    """Everything that a subcommand has read."""

    job: Job
    made: dict[str, str]  # How the result was built from pairs, such as its threshold.
    truth: Truth | None  # The gold standard, if the subcommand takes one.
    decisions: Sheets | None = None  # The answers that the result had to obey.

    @property
    def roles(self) -> dict[str, Roles]:
        """How each file was read, under the titles that `files_of` uses."""
        roles = dict(self.job.roles)
        if self.truth:
            roles["Gold standard"] = self.truth.gold.roles
        if self.decisions:
            roles["Decisions"] = self.decisions.roles
        return roles


def load(options: Namespace, as_pairs: bool = False, fields: bool = True) -> Loaded:
    """Read the main file, and any records, gold standard and decisions.

    Scored pairs are linked into a result, unless the subcommand wants them `as_pairs`. `fields`
    says whether the subcommand needs more of the records than their ids.
    """
    file = TableFile(options.result)
    naming = naming_of(options)
    gold_files = open_gold_files(options) if "gold" in options else None
    # A head is the first rows of a table, which show what kind of table it is.
    head = file.head
    gold_head = head_of(as_one_table(gold_files))

    if not as_pairs and not is_pairs(head, naming):
        if gold_files is not None and options.unassigned and options.gold_unassigned is None:
            # --unassigned then holds for gold labels too, and need occur in only one of the files.
            gold_has_labels = not is_pairs(gold_head, gold_naming(options))
            naming = replace(naming, shares_unassigned=gold_has_labels)
        table = file.read()
        job = _job_of_clusters(table, options, naming)
        return Loaded(job, origin.recall(table), load_gold(as_frame(gold_files), options, job))

    with reading(options.result):
        refuse_unused(options, "holds pairs", "cluster", "burn_in", "pairs")
        records = records_of(options)
        job = read_job(
            file,
            records,
            as_two_tables(naming, head, gold_head, records),
            link_only=vars(options).get("link_only"),
            fields=fields,
            in_order=_needs_sorted_ids(options, as_pairs, fields),
        )
    truth = load_gold(as_frame(gold_files), options, job)
    if truth is not None:
        # If the gold standard's ids name their source, the pairs' ids must name theirs too.
        job = job.beside(truth.tuple_ids)
    return Loaded(job, {}, truth) if as_pairs else _link_pairs(job, truth, options)


def _link_pairs(job: Job, truth: Truth | None, options: Namespace) -> Loaded:
    """Build a result from the job's scored pairs, as `from_pairs` does."""
    n_pairs = job.scored.n_rows
    announce(f"Building clusterings from {n_pairs:,} pairs", n_pairs)
    decisions = read_any_sheets(options.decisions, job.naming) if options.decisions else None
    arguments: dict[str, Any] = typed_flags(options, *LINKING_FLAGS) | {"decisions": decisions}
    with within(", ".join([options.result, *(options.decisions or [])])):
        result, made = link(job, **arguments)
    return Loaded(job.with_result(identical.merge_worlds(result)), made, truth, decisions)


def _job_of_clusters(table: pd.DataFrame, options: Namespace, naming: Naming) -> Job:
    """Read the job of a main file that holds clusters, with the scored pairs of any --pairs."""
    pairs_path = vars(options).get("pairs")
    with reading(options.result):
        unused_flags = LINKING_FLAGS if pairs_path else (*LINKING_FLAGS, "left", "right", "prob")
        columns = list(table)[:_COLUMNS_IN_MESSAGE]
        refuse_unused(options, f"has the columns {columns}", *unused_flags, what="a file of pairs")
        result = _read_clusters(table, options, naming)

    pairs = None
    if pairs_path is not None:
        pairs = TableFile(pairs_path)
        if not options.prob:
            # A result that pdeval saved may know which column of the pairs it was built from.
            score_column = origin.recall(table).get("score")
            naming = replace(naming, prob=score_column if score_column in pairs.head else None)
    link_only = vars(options).get("link_only")
    return read_job(pairs, records_of(options), naming, result=result, link_only=link_only)


def _read_clusters(table: pd.DataFrame, options: Namespace, naming: Naming) -> Result:
    """Read posterior draws, cluster labels or the long format."""
    if is_draws(table):
        result = encode(from_draws(table, **typed_flags(options, "burn_in")))
        roles = {"rows": len(table), "draws of": f"{result.n_tuples:,} records"}
        return replace(result, roles=roles)
    refuse_unused(options, "holds clusters", "burn_in")
    if options.records:
        # --id and --source may be meant for the records alone, so this table need not have them.
        naming = replace(naming.shared_with(table), cluster=naming.cluster)
    return read_result(table, naming)


def open_gold_files(options: Namespace) -> TableFile | AnswerFiles:
    """Open the gold standard, which may be the files of several reviewers."""
    if len(options.gold) > 1 or are_several(options.gold[0]):
        return open_files(options.gold)
    return TableFile(options.gold[0])


def load_gold(
    table: pd.DataFrame | AnswerFiles | None, options: Namespace, job: Job | None
) -> Truth | None:
    """Read the gold standard's table, if the subcommand has one."""
    if table is None:
        return None
    with within(", ".join(options.gold)), _advising_gold_flags():
        return read_gold(table, job, gold_naming(options), options.missing == "singleton")


@contextmanager
def _advising_gold_flags() -> Iterator[None]:
    """Make an error about the gold standard's columns advise --gold-id for --id, and so on."""
    try:
        yield
    except DataError as error:
        renamed = [
            replace(option, name=f"gold_{option.name}") if option.name in COLUMN_OPTIONS else option
            for option in error.options
        ]
        raise replace(error, options=renamed) from None


def typed_flags(options: Namespace, *flags: str) -> dict[str, Any]:
    """Return the values of the `flags` that the user typed. The subcommand need not have all."""
    values = {flag: vars(options).get(flag) for flag in flags}
    return {flag: value for flag, value in values.items() if value is not None}


def refuse_unused(
    options: Namespace, content: str, *flags: str, what: str = "another kind of input"
) -> None:
    """Raise an error if any of `flags` was typed, as they would have no effect on the main file.

    The flags are meant for `what`. `content` says what the file is instead, as in "holds pairs".
    """
    for flag in typed_flags(options, *flags):
        rule = f"--{flag.replace('_', '-')} is for {what}, and this file {content}"
        fix = "Leave out {}."
        if flag in LINKING_FLAGS:
            fix = "Leave out {}, or give the matcher's scored pairs in place of this file."
        raise DataError(rule, fix, [Option(flag)])


def naming_of(options: Namespace) -> Naming:
    """Return what the flags say about the main file's columns."""
    columns = typed_flags(options, *COLUMN_OPTIONS, "sources")
    return Naming(**columns, unassigned=_unassigned_labels(vars(options).get("unassigned")))


def gold_naming(options: Namespace) -> Naming:
    """Return what the --gold-... flags say about the gold standard's columns."""
    columns = {name: vars(options)[f"gold_{name}"] for name in COLUMN_OPTIONS}
    return Naming(**columns, unassigned=_unassigned_labels(options.gold_unassigned))


def _unassigned_labels(labels: list[str] | None) -> list[str] | None:
    """Read "[]" as Python's ``unassigned=[]``, which says that no label means "alone"."""
    return None if labels is None else [label for label in labels if label != "[]"]


def records_of(options: Namespace) -> Path | list[Path] | None:
    """Return --records as Python's calls take it: one path, or a list with one for each source."""
    if not options.records:
        return None
    paths = [Path(path) for path in options.records]
    return paths if len(paths) > 1 else paths[0]


def files_of(options: Namespace, roles: Mapping[str, Roles]) -> dict[str, Any]:
    """Return the path or paths of each input, or None, under the title that a report gives it."""
    flags = vars(options)
    main_file_has_pairs = "Scored pairs" in roles and not flags.get("pairs")
    return {
        "Result": None if main_file_has_pairs else options.result,
        "Scored pairs": options.result if main_file_has_pairs else flags.get("pairs"),
        "Gold standard": flags.get("gold"),
        "Records": options.records,
        "Reviewed sheets": flags.get("answers") or flags.get("known") or flags.get("sheet"),
        "Known answers": flags.get("known") if "Known answers" in roles else None,
        "Decisions": flags.get("decisions"),
    }


def print_how_read(options: Namespace, roles: Mapping[str, Roles]) -> None:
    """Print a line for each input, with its number of rows and the column in each role."""
    # These lines must follow the figures, even where both streams go to one file.
    sys.stdout.flush()
    for title, paths in files_of(options, roles).items():
        if paths and roles.get(title):
            file_names = ", ".join(paths) if isinstance(paths, list) else paths
            print(f"Read {file_names}: {wording.how_read(roles[title])}", file=sys.stderr)


def announce(step: str, n_rows: int) -> None:
    """Print the step that begins, if it has so many rows that it will take a while."""
    if n_rows >= _FEWEST_ROWS_ANNOUNCED:
        print(f"{step} ...", file=sys.stderr, flush=True)


def _needs_sorted_ids(options: Namespace, as_pairs: bool, shows_records: bool) -> bool:
    """Scores alone need sorted ids only to break ties, which a sweep does only if one-to-one."""
    if as_pairs:
        return bool(options.one_to_one)
    return shows_records or breaks_ties(options.threshold, options.one_to_one, options.decisions)
