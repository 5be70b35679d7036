"""A random sample of records, and the sheet on which a reviewer finds their duplicates.

The sheet has one of two layouts. A *plain* sheet has one row for each drawn record, in which the
reviewer types the ids of all its duplicates. A sheet *of candidates* has a row for each likely
duplicate, which takes yes or no, and then a *search row* for the ids of any further duplicates.

In the seal (see `sheets.seal`), each drawn record is a stratum, and the `size` of its last row is
the number of all records. Later formats add to that:

- Format 3: the search may be optional. A row that was sampled from a list that was too long has
  that list's length as its `size`, and the other candidates have 0. On a sheet with look-alikes,
  each row's note says whether the row is a look-alike. The note of a draw from one source has that
  source's name, in hexadecimal.
- Format 4: the records were drawn by risk. Each row's note has a fingerprint of the strata, the
  number of its record's stratum, and the size of that stratum.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Floats, Hashes, Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option
from pdeval.inputs.job import Job
from pdeval.inputs.records import Records, with_fields
from pdeval.review.design.record_lists import (
    MAX_CANDIDATES,
    CandidateList,
    RankedCandidates,
    first_candidates,
    sampled_candidates,
)
from pdeval.review.design.record_strata import RecordStrata, strata_by_risk
from pdeval.sampling import permanent
from pdeval.sampling.designs import apportion
from pdeval.sheets import seal
from pdeval.sheets.record_answers import LOOKALIKE, OPTIONAL_SEARCH

# The word in a seal's note that describes a record's stratum.
RISK = "risk"
# On the command line, --source is already taken for the name of a column.
_SOURCE_OPTION = Option("from_source", call="source=")
_SEARCH = "any further duplicates?"
_SEARCH_OF_CUT_LIST = f"only {MAX_CANDIDATES} candidates are listed; {_SEARCH}"


class RecordSample:
    """A random sample of `n` of the records with these `tuple_ids`, or of one `source`'s records.

    The sample is stratified if each record's `risk` is given. `note` goes into the sheet's seal.
    `hashes` are the hashes of the ids, if the caller has them already.

    Attributes
    ----------
    drawn : array
        The drawn records, in random order. A *draw* is a position in this array.
    strata : RecordStrata
    """

    def __init__(
        self,
        tuple_ids: Ids,
        n: int,
        seed: int,
        note: str = "",
        source: str | None = None,
        risk: Floats | None = None,
        hashes: Hashes | None = None,
    ) -> None:
        if hashes is None:
            hashes = ids.stable_hashes(tuple_ids)
        self._tuple_ids = tuple_ids
        self._source = source
        self._note = note if source is None else f"{note} source={source.encode().hex()}".strip()
        self._records_fingerprint = seal.records_fingerprint(hashes)
        self._numbers = permanent.record_numbers(hashes, seed)
        self._strata_fingerprint: str | None = None

        population = records_of_source(tuple_ids, source)
        numbers = self._numbers[population]
        if risk is None or n >= len(population):
            self.drawn = population[permanent.smallest(numbers, n)]
            self.strata = RecordStrata.single(len(self.drawn), len(population))
            return
        stratum = strata_by_risk(risk[population], hashes[population], n)
        size = np.bincount(stratum)
        n_drawn = apportion(n, np.ones(len(size)), size)
        by_stratum_and_number = np.lexsort((numbers, stratum))
        taken = by_stratum_and_number[groups.ranges(groups.offsets(size)[:-1], n_drawn)]
        # The draws are shuffled, so that their order does not show their risk.
        taken = taken[np.argsort(groups.scramble(numbers[taken], 3))]
        self.drawn = population[taken]
        self.strata = RecordStrata(stratum[taken], size)
        self._strata_fingerprint = seal.fingerprint(stratum)

    def plain_sheet(self, records: Records | None) -> pd.DataFrame:
        """Give each drawn record one row, in which the reviewer lists all its duplicates."""
        draw = np.arange(len(self.drawn))
        sheet = pd.DataFrame({"draw": draw + 1, "tuple_id": self._ids_of(self.drawn)})
        sheet = self._seal(sheet.assign(duplicates=None), "records", draw, len(self._tuple_ids))
        return seal.in_order(with_fields(sheet, records))

    def candidate_sheet(
        self,
        lists: Sequence[CandidateList],
        lookalikes: RankedCandidates | None,
        records: Records | None,
    ) -> pd.DataFrame:
        """Give each drawn record a row for each candidate, and then a search row.

        The `lists` come likeliest first. With `lookalikes`, the search row may stay blank.
        """
        n_records = len(self._tuple_ids)
        if lookalikes is None:
            rows = first_candidates(self.drawn, lists, self._numbers).assign(size=n_records)
        else:
            rows = sampled_candidates(self.drawn, lists, lookalikes, self._numbers)
        is_cut = np.bincount(rows["draw"], rows["is_cut"], len(self.drawn)) > 0

        # A search row is added as a pair of the drawn record with itself, and sorted last. The
        # candidates are shuffled, so that their order does not give their scores away.
        draw = np.append(rows["draw"], np.arange(len(self.drawn)))
        other = np.append(rows["other"], self.drawn)
        size = np.append(rows["size"], np.full(len(self.drawn), n_records))
        order = np.lexsort((self._numbers[other], other == self.drawn[draw], draw))
        draw, other, size = draw[order], other[order], size[order]
        is_search = other == self.drawn[draw]

        pairs = {"tuple_a": self._ids_of(self.drawn[draw]), "tuple_b": self._ids_of(other)}
        sheet = with_fields(pd.DataFrame({"draw": draw + 1, **pairs}), records)
        for name in sheet.columns[sheet.columns.str.endswith("_b")]:
            sheet[name] = sheet[name].astype(object).mask(is_search, None)
        prefix = "" if lookalikes is None else OPTIONAL_SEARCH
        search_question = np.where(is_cut[draw], prefix + _SEARCH_OF_CUT_LIST, prefix + _SEARCH)
        question = np.where(is_search, search_question, "the same?")
        sheet = sheet.assign(question=question, correct=None, duplicates=None)
        sheet = self._seal(sheet, "candidates", draw, size, is_search_optional=bool(prefix))
        if lookalikes is not None:
            lookalike_keys = lookalikes.draw.astype(np.int64) * n_records + lookalikes.other
            is_lookalike = np.isin(draw * n_records + other, lookalike_keys) & ~is_search
            words = [f"{LOOKALIKE}={flag:d}" for flag in is_lookalike.tolist()]
            sheet = seal.extend_notes(sheet, words)
        return seal.in_order(sheet)

    def _ids_of(self, records: Ints) -> pd.Series:
        return ids.to_series(self._tuple_ids.take(records))

    def _seal(
        self,
        sheet: pd.DataFrame,
        kind: str,
        draw: Ints,
        size: Ints | int,
        is_search_optional: bool = False,
    ) -> pd.DataFrame:
        if self._strata_fingerprint is not None:
            version = 4
        elif is_search_optional or self._source is not None:
            version = 3
        else:
            version = 2
        note = self._note
        # From format 3 on, a search is optional unless the note says otherwise.
        if version > 2 and not is_search_optional:
            note += " search=required"
        notes = [note] * len(draw)
        if self._strata_fingerprint is not None:
            notes = [
                f"{note} {RISK}={self._strata_fingerprint}-{stratum}-{self.strata.size[stratum]}"
                for stratum in self.strata.of_draw[draw]
            ]
        # The same seed lists other candidates for another model, so the round is named by the rows.
        id_columns = sheet.filter(regex="^tuple_(id|a|b)$")
        return seal.seal(
            sheet,
            kind,
            self._records_fingerprint,
            stratum=draw,
            size=size,
            item=groups.ranges(0, np.bincount(draw)),
            round=seal.fingerprint(id_columns.to_csv(lineterminator="\n")),
            note=notes,
            version=version,
        )


def records_of_source(tuple_ids: Ids, source: str | None) -> Ints:
    """Return the records of the source with this name, or all records for None."""
    if source is None:
        return np.arange(len(tuple_ids))
    sources = ids.sources(tuple_ids)
    if sources is None:
        raise DataError(
            f"The records name no sources, so none is called {source!r}",
            "Leave out {}, or name the tables with {}.",
            [_SOURCE_OPTION, Option("sources")],
        )
    source_code, source_names = sources
    if source not in source_names:
        rule = f"No source is called {source!r}: there are {', '.join(map(repr, source_names))}"
        raise DataError(rule, "Give one of these names as {}.", [_SOURCE_OPTION])
    return np.flatnonzero(source_code == source_names.index(source))


def require_two_tables(job: Job, source: str) -> None:
    """Refuse a draw from one source, unless every pair that counts has one record in it."""
    records_of_source(job.tuple_ids, source)  # This refuses a name that no source has.
    if not job.marks.link_only or job.sources is None or len(job.sources[1]) != 2:
        raise DataError(
            f"A sample from {source!r} alone can only measure the pairs across two tables, and "
            "this audit counts other pairs too",
            "Draw from all records, without {}. If there are two tables, and only the pairs "
            "across them matter, pass {}.",
            [_SOURCE_OPTION, Option("link_only", True)],
        )
