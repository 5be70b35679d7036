"""The job: the records, pairs or result that one call is about.

Every entry point reads its tables through `read_job`, so that all agree on the records' ids and on
which pairs count. A record's *code* is its position in the job's `tuple_ids`. In a *link job*, only
pairs whose records are from different sources count.
"""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option, within
from pdeval.inputs.checks.placeholders import refuse_no_partner
from pdeval.inputs.checks.sides import refuse_two_tables, with_sources
from pdeval.inputs.naming import UNNAMED, Naming
from pdeval.inputs.pair_table import PairTable
from pdeval.inputs.pairs.details import PairDetails
from pdeval.inputs.pairs.files import pair_rows
from pdeval.inputs.pairs.forms import as_table, sided_stems
from pdeval.inputs.pairs.read import find_sides, read_pairs, read_uncoded_pairs
from pdeval.inputs.records import Records, require_records, require_same_sources
from pdeval.inputs.source_tables import read_records, refuse_swapped
from pdeval.io.table_file import TableFile
from pdeval.io.tables import Table, head_of, opened
from pdeval.model.id_join import IdJoin
from pdeval.model.marks import Marks
from pdeval.model.most_probable import most_probable_world
from pdeval.model.result import Result, Roles
from pdeval.model.scope import require_sources
from pdeval.progress import step

_NAME_SOURCES = (
    "If the pairs do link two tables, the result must name its sources: give it a column "
    "source_dataset, or in Python build it with from_pairs(pairs, sources=('a', 'b')). If both "
    "columns are ids of one table, rename them to id_l and id_r, and drop the rows that pair an id "
    "with itself."
)


@dataclass(frozen=True, eq=False)
class Job:
    """The ids of a call's records, and the tables that the call gave.

    `marks` say whether `tuple_ids` are all the records, and whether this is a link job.

    A job is either about scored `pairs`, which are then coded by `tuple_ids`, or about a `result`.
    Beside a result, any `pairs` are coded by their own ids. Without them, a result may carry a few
    `noted_pairs`, on which a gold standard can check that higher scores mean likelier matches.
    `details` gives further columns of the `pairs`, row for row.
    """

    tuple_ids: Ids
    marks: Marks
    naming: Naming = UNNAMED
    records: Records | None = None
    pairs: PairTable | None = None
    result: Result | None = None
    noted_pairs: PairTable | None = None
    details: PairDetails | None = None

    @property
    def scored(self) -> PairTable:
        """The pairs, for code that runs only on jobs that have pairs."""
        assert self.pairs is not None
        return self.pairs

    @cached_property
    def sources(self) -> tuple[Ints, list[str]] | None:
        """Each record's source as a code, and the sources' names, if the ids have sources."""
        return self.scored.sources if self.result is None else ids.sources(self.tuple_ids)

    @property
    def source(self) -> Ints | None:
        """Each record's source as a code in a link job, and None in any other job."""
        return require_sources(self.sources) if self.marks.link_only else None

    @cached_property
    def clusters(self) -> Result:
        """The result, or if there is none, a clustering with every record alone."""
        if self.result is not None:
            return self.result
        singletons = Result.deterministic(self.tuple_ids, np.arange(len(self.tuple_ids)))
        return replace(singletons, marks=self.marks)

    @property
    def roles(self) -> dict[str, Roles]:
        """For each of its tables, which columns were read."""
        tables = {"Result": self.result, "Scored pairs": self.pairs, "Records": self.records}
        return {name: table.roles for name, table in tables.items() if table and table.roles}

    def with_result(self, result: Result) -> "Job":
        """Return the job about a result that was built from this job's pairs."""
        return replace(self, tuple_ids=result.tuple_ids, result=result)

    def qualify(self, other_pairs: PairTable) -> PairTable:
        """Give the ids of other pairs, such as reviewed ones, the sources that the job's have."""
        other_pairs = other_pairs.beside(self.tuple_ids)
        if not other_pairs.n_rows or ids.has_sources(other_pairs.tuple_ids):
            return other_pairs
        if self.sources is not None:
            return with_sources(other_pairs, self.tuple_ids, self.sources[1], self._are_linked)
        if self.result is None or other_pairs.origin == "two tables" or other_pairs.labelled:
            refuse_two_tables(other_pairs, _NAME_SOURCES if self.result else None, by_shape=False)
        return other_pairs

    def beside(self, other_ids: Ids) -> "Job":
        """Put the pairs' only source back before their ids, if the other ids have sources."""
        if self.result or self.records:
            return self
        pairs = self.scored.beside(other_ids)
        return (
            self if pairs is self.pairs else replace(self, tuple_ids=pairs.tuple_ids, pairs=pairs)
        )

    def adding(self, other_ids: Ids, other_input: str, in_order: bool = False) -> "Job":
        """Add the ids that only another input has. If all records were given, refuse them.

        The new ids come last, unless all ids are to be `in_order` of their text.
        """
        new_ids = other_ids.filter(ids.find(other_ids, self.tuple_ids) < 0)
        if not len(new_ids):
            return self
        require_same_sources(self.tuple_ids, other_ids, other_input)
        if self.marks.all_records:
            with within(f"In the {other_input}"):
                require_records(new_ids, self.tuple_ids)
        all_ids = ids.concat(self.tuple_ids, ids.like(new_ids, self.tuple_ids))
        if in_order:
            all_ids = ids.distinct(all_ids)
            all_ids = all_ids.take(ids.text_order(all_ids))
        return replace(self, tuple_ids=all_ids, pairs=self.scored.among(all_ids))

    def require_all_records(self, purpose: str) -> None:
        """Refuse work that needs the records that are in no pair, if those are not known."""
        if self.marks.lacks_unpaired:
            raise lacks_unpaired(purpose)

    def _are_linked(self, a: Ints, b: Ints) -> Bools:
        if self.result is None:
            return self.scored.links.find(a, b) >= 0
        cluster = most_probable_world(self.result).row_cluster
        return cluster[a] == cluster[b]


def lacks_unpaired(purpose: str) -> DataError:
    """Build the error for a figure that needs all records. `purpose` starts its sentence."""
    return DataError(
        f"{purpose} all records, but the records that are in no pair are not known",
        "Pass all records with {}.",
        [Option("records")],
    )


def read_job(
    pairs: Any = None,
    records: Table | None = None,
    naming: Naming = UNNAMED,
    *,
    result: Result | None = None,
    link_only: bool | None = None,
    fields: bool = True,
    in_order: bool = True,
) -> Job:
    """Read a call's pairs and records, and settle which pairs count.

    Unless `link_only` says, it is a link job if every scored pair crosses sources. Without
    `fields`, only the records' ids are kept.

    With `in_order`, the ids of a job about pairs are sorted as text, which gives 7 and "7" the same
    place. Ties between links are broken in that order, and stored sheets depend on it. Sorting is
    slow, so a caller that needs neither should turn it off.
    """
    if isinstance(pairs, str | os.PathLike):
        pairs = opened(pairs)
    if result is not None:
        return _job_about_result(result, pairs, records, naming, link_only)

    scored, first_rows = _read_scored(pairs, naming)
    if not isinstance(pairs, list | tuple | set):
        require_pairs(scored)
    # The pairs' own copies of fields show whether two tables of records were swapped.
    copied_fields = sided_stems(first_rows) if scored.origin == "sources" else []
    # Pairs of a single source leave it to the records whether the ids need their sources.
    pair_ids = None if scored.only_source else scored.tuple_ids
    all_records = read_records(records, naming, pair_ids, fields=None if fields else copied_fields)

    with step("Finding the pairs' records"):
        if all_records is None:
            scored = scored.in_text_order() if in_order else scored.coded()
            refuse_no_partner(scored, None)
            refuse_two_tables(scored)
        else:
            scored = _code_by_records(scored.beside(all_records.tuple_ids), all_records, in_order)
            refuse_swapped(first_rows, scored, all_records)
            if not fields:
                all_records = Records(scored.tuple_ids, pd.DataFrame(), all_records.roles)
    marks = Marks(all_records is not None, scored.all_cross if link_only is None else link_only)
    details = PairDetails.of(pairs, first_rows, scored.n_rows) if fields else None
    return Job(scored.tuple_ids, marks, naming, all_records, scored, details=details)


def require_pairs(pairs: PairTable) -> None:
    """Refuse a table of pairs without rows, which is more often a mistake than a finding."""
    if not pairs.n_rows:
        raise DataError(
            "The table of pairs has no rows",
            "Check how the table was written or filtered. If the matcher really found no pairs, "
            "pass cluster labels that give each record a cluster of its own, or in Python pass [] "
            "as the pairs.",
        )


def _read_scored(pairs: Any, naming: Naming) -> tuple[PairTable, pd.DataFrame]:
    """Return the pairs, not yet coded, and at least their first rows with all columns."""
    table = pair_rows(pairs, naming)
    first_rows = as_table(pairs.head, naming) if isinstance(pairs, TableFile) else table
    with step("Reading the pairs' ids"):
        return read_uncoded_pairs(table, naming)[0], first_rows


def _code_by_records(pairs: PairTable, records: Records, in_order: bool) -> PairTable:
    """Check the pairs, and code them by the records, with one join for both sides."""
    record_ids, pair_ids = ids.unify(records.tuple_ids, pairs.tuple_ids)
    record_ids = ids.distinct(record_ids)
    positions = ids.find(pair_ids, record_ids)
    has_unknown_ids = (positions < 0).any()
    # The check of the sides needs every pair, and needs integer ids to be integers still.
    needs_own_codes = has_unknown_ids or record_ids.type != pairs.tuple_ids.type
    if needs_own_codes:
        refuse_two_tables(pairs.coded())
    if has_unknown_ids:
        refuse_no_partner(pairs.coded(), record_ids)
        require_records(pair_ids, record_ids)

    if in_order:
        order = ids.text_order(record_ids)
        record_ids = record_ids.take(order)
        positions = ids.inverse(order)[positions]
    pairs = pairs.among(record_ids, positions)
    if not needs_own_codes:
        refuse_two_tables(pairs)
    return pairs


def _job_about_result(
    result: Result, pairs: Any, records: Table, naming: Naming, link_only: bool | None
) -> Job:
    """Read the records and the scored pairs, if the call has any, that go with a result."""

    def naming_for(table: pd.DataFrame) -> Naming:
        return replace(naming.shared_with(table), prob=naming.prob)

    first_rows = None if pairs is None else as_table(head_of(pairs), naming)
    if first_rows is not None:
        naming = find_sides(first_rows, naming_for(first_rows), result.tuple_ids).over(naming)

    marks = result.marks
    all_records = read_records(records, naming, result.tuple_ids, of_result=True)
    if all_records is not None:
        record_ids = ids.distinct(all_records.tuple_ids)
        positions = require_records(result.tuple_ids, record_ids)
        if marks.lacks_unpaired:
            is_unpaired = np.bincount(positions, minlength=len(record_ids)) == 0
            result = result.with_singletons(record_ids.filter(is_unpaired))
            marks = marks._replace(all_records=True)
    job = Job(result.tuple_ids, marks, naming, all_records, result=result)

    if first_rows is not None:
        pair_naming = naming_for(first_rows)
        with within("In pairs"):
            table = pair_rows(pairs, pair_naming) if isinstance(pairs, TableFile) else first_rows
            scored = job.qualify(read_pairs(table, pair_naming))
            IdJoin.of(scored.tuple_ids, result.tuple_ids, "drop").enforce()
        job = replace(job, pairs=scored, details=PairDetails.of(pairs, first_rows, scored.n_rows))
        # Plain cluster labels do not say whether they are of a link job, but their pairs do.
        if result.marks.all_records is None:
            marks = marks._replace(link_only=marks.link_only or scored.all_cross)

    if link_only is None:
        # The result of a link job may have been filtered down to one source.
        link_only = marks.link_only and job.sources is not None and len(job.sources[1]) > 1
    marks = marks._replace(link_only=link_only)
    if marks == result.marks:
        return job
    return replace(job, marks=marks, result=replace(result, marks=marks))
