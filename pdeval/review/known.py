"""Answers from earlier reviews, filled into a new sheet."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.ids import Ids
from pdeval.convert.columns import UNSURE
from pdeval.convert.pair_table import PairTable
from pdeval.errors import DataError
from pdeval.review.searches import is_record_sheet, parse_searches
from pdeval.sampling import seal

_WORDS = {1.0: "yes", 0.0: "no", UNSURE: "?"}


class Known:
    """What earlier sheets say about pairs, and the true clusters that their searches found.

    Those sheets may be unfinished, and from any design: an answer is a fact about two records.
    """

    def __init__(
        self, tables: Iterable[Any], tuple_ids: Ids, read_answers: Callable[[Any], PairTable]
    ) -> None:
        self._clusters: dict[str, set[frozenset[str]]] = {}
        parts = [pd.DataFrame(columns=["a", "b", "answer"])]
        for table in tables:
            if is_record_sheet(table):
                part, named = self._read_searches(table, ids.has_sources(tuple_ids))
            else:
                pairs = read_answers(table)
                a, b = (_text(side) for side in (pairs.left, pairs.right))
                part, named = pd.DataFrame({"a": a, "b": b, "answer": pairs.score}), [*a, *b]
            if named and (ids.find(ids.as_ids(named, "known"), tuple_ids) < 0).all():
                raise DataError(
                    f"The known answers share no id with the pairs: they have {named[0]!r}, the "
                    f"pairs {tuple_ids[0].as_py()!r}",
                    "Spell the ids alike, with their sources if there are several.",
                )
            parts.append(part)
        self._pairs = pd.concat([part.astype(object) for part in parts])

    def fill(self, sheet: pd.DataFrame) -> pd.DataFrame:
        """Fill in a sheet of pairs, or of records with their candidates."""
        a, b = (_text(ids.as_ids(sheet[side], side)) for side in ("tuple_a", "tuple_b"))
        asked = list(zip(a, b, strict=True))
        near = self._pairs[self._pairs["a"].isin([*a, *b]) & self._pairs["b"].isin([*a, *b])]
        stated: dict[frozenset[str], set[float]] = {}
        for first, second, answer in near.itertuples(index=False):
            stated.setdefault(frozenset([first, second]), set()).add(answer)
        answers = [
            stated.get(frozenset(pair), set()) | self._implied(*pair) if pair[1] else set()
            for pair in asked
        ]
        if torn := [pair for pair, found in zip(asked, answers, strict=True) if found >= {0, 1}]:
            rule, fix = "Known answers must agree", "Decide these pairs, and correct the others."
            raise DataError(rule, fix, noun="pair", offenders=torn)
        # A sure answer settles an earlier "?".
        words = [_WORDS[max(found - {UNSURE} or found)] if found else None for found in answers]
        sheet = sheet.assign(correct=pd.Series(words, sheet.index, dtype=object))
        if "duplicates" in sheet:
            listed = pd.Series(b).groupby(np.array(a)).agg(set)
            further = [None if other else self._further(own, listed[own]) for own, other in asked]
            sheet["duplicates"] = pd.Series(further, sheet.index, dtype=object)
        return sheet

    def _read_searches(
        self, sheet: pd.DataFrame, qualified: bool
    ) -> tuple[pd.DataFrame, list[str]]:
        rounds = seal.read_seals(sheet, blank_ok=True)["round"]
        searches = list(parse_searches(sheet, qualified, rounds, blank_ok=True))
        for search in searches:
            for member in search.cluster if search.is_complete else ():
                self._clusters.setdefault(member, set()).add(search.cluster)
        rows = [(one.record, *answer) for one in searches for answer in one.answers.items()]
        return pd.DataFrame(rows, columns=["a", "b", "answer"]), [one.record for one in searches]

    def _implied(self, a: str, b: str) -> set[float]:
        """Answer a pair from the whole true clusters that hold one of its records."""
        clusters = self._clusters.get(a, set()) | self._clusters.get(b, set())
        return {float(a in cluster and b in cluster) for cluster in clusters}

    def _further(self, record: str, listed: set[str]) -> str | None:
        if len(clusters := self._clusters.get(record, set())) != 1:
            return None
        return "; ".join(sorted(min(clusters) - listed - {record})) or "none"


def _text(values: Ids) -> list[str]:
    return values.cast(ids.TEXT).fill_null("").to_pylist()
