"""Reviewed pairs, which are few, read beside a job in partitions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.arrays import ids
from pdeval.arrays.groups import Ints
from pdeval.arrays.ids import Ids
from pdeval.convert.columns import cell_text
from pdeval.convert.job import Job
from pdeval.convert.pair_table import Links, PairTable
from pdeval.distributed.job_parts import JobParts
from pdeval.distributed.packing import column
from pdeval.errors import renaming_columns
from pdeval.sheets.reading import NAME_ANSWERS, read_any_sheets, read_decisions

_WHAT = "Looking up the reviewed records"


@dataclass(frozen=True, eq=False)
class Decided:
    """Sure answers between the records `named`, which have these `codes` in the job.

    The records that only the answers name are `added`, and take the codes after all others.
    """

    named: Ids
    codes: Ints
    links: Links
    added: Ids

    @classmethod
    def of(cls, decisions: Any, parts: JobParts) -> "Decided":
        """Read them for a job of just the records that any of their cells could name."""
        coded, excerpt = parts.coded, parts.excerpt
        with renaming_columns("In the decisions", NAME_ANSWERS):
            sheets = read_any_sheets(decisions, excerpt.naming)
        cells = (cell_text(one.table.iloc[:, at]) for one in sheets.parts for at in range(one.table.shape[1]))
        raw = (one.table.astype(str).to_numpy(object).ravel() for one in sheets.parts)
        text = pd.concat([*cells, *map(pd.Series, raw)]).dropna().drop_duplicates().astype(str)
        words = pd.concat([text, text.str.split(";").explode().str.strip()])
        words = pd.concat([words, words.str.removesuffix(".0")])
        wanted = ids.without_sources(pa.array(words.tolist(), ids.TEXT)).unique()

        found = coded.engine.each(_WHAT, _namesakes, coded.buckets, coded.starts[:-1], wanted=wanted)
        codes, named = np.concatenate([c for c, _ in found]), pa.concat_arrays([n for _, n in found])
        ends = np.hstack(coded.engine.each(_WHAT, _pairs_among, coded.pairs, codes=codes))
        pairs = PairTable(named, *np.searchsorted(codes, ends))
        job = Job(named, excerpt.marks, excerpt.naming, excerpt.records, pairs)

        answers = read_decisions(sheets, job).sure_pairs()
        everyone = job.adding(answers.named, "decisions").tuple_ids
        added = everyone[len(named) :]
        codes = np.append(codes, coded.starts[-1] + np.arange(len(added)))
        return cls(everyone, codes, answers.among(everyone).links, added)

    @property
    def ends(self) -> tuple[Ints, Ints]:
        """The codes of each pair."""
        return self.codes[self.links.a], self.codes[self.links.b]

    @property
    def tuple_ids(self) -> Ids:
        """The records of all pairs."""
        return self.named.take(np.append(self.links.a, self.links.b))

    def table_among(self, codes: Ints) -> pd.DataFrame | None:
        """Return the pairs of some records as a table of answers, if they have any."""
        own = self.links.take(np.isin(self.ends[0], codes))
        a, b = (ids.to_series(self.named.take(side)) for side in (own.a, own.b))
        return pd.DataFrame({"tuple_a": a, "tuple_b": b, "match": own.score}) if len(a) else None


def _namesakes(bucket: pd.DataFrame, start: int, wanted: Ids) -> tuple[Ints, Ids]:
    """Return the records whose plain id is wanted, and one of each source."""
    named = column(bucket, "tuple_id")
    source = (ids.sources(named) or (np.zeros(len(named)), None))[0]
    is_wanted = ids.find(ids.without_sources(named), wanted) >= 0
    rows = np.union1d(np.flatnonzero(is_wanted), np.unique(source, return_index=True)[1])
    return start + rows, named.take(rows)


def _pairs_among(pairs: pd.DataFrame, codes: Ints) -> Ints:
    ends = np.stack([pairs[side].to_numpy() for side in "ab"])
    return ends[:, np.isin(ends, codes).all(axis=0)]
