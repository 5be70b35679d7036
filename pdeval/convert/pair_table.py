"""Tables of pairs, in the forms that matchers and reviewers write."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Floats, Ints
from pdeval.arrays.ids import Ids
from pdeval.convert import columns, zingg
from pdeval.convert.columns import UNSURE, known_columns, optional_column, present_ids
from pdeval.errors import DataError, Option, renaming_columns
from pdeval.io import cells, names
from pdeval.io.tables import as_frame
from pdeval.model.gold import index_ids

Sources = tuple[str, str] | Literal[False] | None
NAME_ANSWERS = "Name its columns tuple_a, tuple_b and match."


@dataclass(frozen=True, eq=False)
class PairTable:
    """Pairs as written, with scores from `column`. If `labelled`, those are answers.

    `origin` is what the table says of its two sides: that they have "sources", be it only one; that
    they are "two tables", by their names; or nothing.
    """

    left: Ids
    right: Ids
    score: Floats | None
    labelled: bool = False
    column: Hashable = None
    origin: str = ""


@dataclass(frozen=True, eq=False)
class Links:
    """Distinct pairs of different tuples, as codes with ``a < b``, in order."""

    a: Ints
    b: Ints
    score: Floats

    def take(self, which: groups.Bools | Ints) -> "Links":
        """Keep some pairs."""
        return Links(self.a[which], self.b[which], self.score[which])

    def find(self, a: Ints, b: Ints) -> Ints:
        """Return the position of each of these pairs, whichever way round, or -1."""
        low, high = np.minimum(a, b), np.maximum(a, b)
        width = np.max([self.b.max(initial=0), high.max(initial=0)]) + 1
        return ids.find(pa.array(low * width + high), pa.array(self.a * width + self.b))

    def spell(self, tuple_ids: Ids, which: Ints) -> pd.MultiIndex:
        """Name some pairs for a message."""
        return ids.name_pairs(tuple_ids.take(self.a), tuple_ids.take(self.b), which)


def read_pairs(
    pairs: Any,
    left: Hashable = None,
    right: Hashable = None,
    prob: Hashable = None,
    sources: Sources = None,
    qualified: bool = False,
) -> PairTable:
    """Read scored, labelled or plain pairs. With `qualified`, even a single source is kept."""
    table = as_table(pairs, left)
    plain, used = _read_ids(table, left, right, sources, qualified)
    if prob is False:
        return plain
    column = optional_column(table, (*names.PROBABILITY, *names.VERDICT), "prob", prob)
    if column is None and names.PREDICTED in table and table[names.PREDICTED].isin([0, 1]).all():
        return replace(plain, score=cells.numbers(table[names.PREDICTED]), column=names.PREDICTED)
    if column is None:
        _refuse_unknown_scores(table.drop(columns=used))
        return plain
    a, b = plain.left, plain.right
    values = table[column]
    in_words = len(values) > 0 and bool(columns.is_verdict_word(values.head(1))[0])
    labelled = names.usual(column) in names.VERDICT or in_words
    if labelled and np.isnan(cells.parse_numbers(values)).any():
        answers = columns.verdicts(values)
        if len(unsure := np.flatnonzero(answers == UNSURE)):
            rule, fix = "Labelled pairs must be sure", "Decide them, or drop these rows."
            raise DataError(rule, fix, noun="pair", offenders=ids.name_pairs(a, b, unsure))
        return replace(plain, score=answers, labelled=True, column=column)
    score = cells.numbers(values)
    if len(blank := np.flatnonzero(np.isnan(score))):
        rule, fix = f"Every pair needs a score in {column!r}", "Fill them in, or drop these rows."
        raise DataError(rule, fix, noun="pair", offenders=ids.name_pairs(a, b, blank))
    return replace(plain, score=score, labelled=labelled, column=column)


def read_answers(
    labels: Any,
    left: Hashable = None,
    right: Hashable = None,
    sources: Sources = None,
    qualified: bool = False,
    *,
    answer: Hashable = None,
    blank_ok: bool = True,
) -> PairTable:
    """Read the answered ones of some labelled pairs. A graded answer is a match from 0.5 up."""
    table = as_table(labels, left, third="match")
    values = table[columns.required_column(table, names.ANSWER, "prob" if answer else None, answer)]
    grade = cells.parse_numbers(values)
    graded = (grade > 0) & (grade < 1)
    answers = columns.verdicts(values.astype(object).mask(graded, 0), blank_ok)
    answers[graded] = grade[graded] >= 0.5
    plain, _ = _read_ids(table[~np.isnan(answers)], left, right, sources, qualified)
    return replace(plain, score=answers[~np.isnan(answers)], labelled=True)


def read_decisions(decisions: Any, sources: Sources = None, qualified: bool = False) -> PairTable:
    """Read reviewed pairs. An unsure answer says nothing, and is left out."""
    table = as_table(decisions, None, third="match")
    if {"tuple_b", "duplicates"} <= set(table.columns):
        # Among a record's candidates, the row for the search is no pair.
        table = table[table["tuple_b"].notna()]
    with renaming_columns("In the decisions", NAME_ANSWERS):
        plain, _ = _read_ids(table, None, None, sources, qualified)
        answers = columns.verdicts(table[columns.required_column(table, names.VERDICT, None)])
    sure = answers != UNSURE
    return PairTable(
        plain.left.filter(sure), plain.right.filter(sure), answers[sure], labelled=True
    )


def read_tuples(tuples: Any, qualified: bool = False) -> Ids:
    """Read the ids of all records from a table, an index or a sequence."""
    if isinstance(tuples := as_frame(tuples), pd.DataFrame):
        with renaming_columns("In the records", "Keep one id column, and name it unique_id."):
            return columns.record_ids(tuples, qualified=qualified)
    if isinstance(tuples, pd.Series) and _may_be_labels(tuples):
        raise DataError(
            "tuples looks like a Series from id to label",
            "Pass its .index, or .to_numpy() if its values are the ids.",
        )
    if not hasattr(tuples, "__iter__") or (
        isinstance(tuples, Mapping)
        and any(isinstance(one, list | set | range) for one in tuples.values())
    ):
        raise DataError("tuples must be the records' ids, a table, or a list or dict of tables")
    if isinstance(tuples, pd.Index):
        tuples = ids.to_series(index_ids(tuples))
    return present_ids(tuples if hasattr(tuples, "dtype") else list(tuples), "An id in tuples")


def to_links(table: PairTable, tuple_ids: Ids) -> Links:
    """Code the pairs, and drop self-pairs and repeats, which say nothing new."""
    a, b = ids.find(table.left, tuple_ids), ids.find(table.right, tuple_ids)
    score = np.ones(len(a)) if table.score is None else table.score
    links = Links(np.minimum(a, b), np.maximum(a, b), score).take(a != b)
    pair, a, b = groups.nested_codes(links.a, links.b)
    high, low = np.full(len(a), -np.inf), np.full(len(a), np.inf)
    np.maximum.at(high, pair, links.score)
    np.minimum.at(low, pair, links.score)
    # Scoring a pair from either end may differ in the last digits.
    if len(torn := np.flatnonzero(~np.isclose(high, low, rtol=1e-12, atol=0))):
        raise DataError(
            f"A pair may have only one {'answer' if table.labelled else 'probability'}",
            "Keep one row for each. If the two columns hold ids of different sources, add "
            "source_dataset_l and source_dataset_r, or pass {}.",
            [Option("sources", ("a", "b"))],
            noun="pair",
            offenders=ids.name_pairs(tuple_ids.take(a), tuple_ids.take(b), torn),
        )
    return Links(a, b, high)


def _may_be_labels(series: pd.Series) -> bool:
    if names.usual(series.name) in names.IDENTIFIERS:
        return False
    keyed = any(series.index.names) or not pd.api.types.is_integer_dtype(series.index)
    return bool(len(series)) and (
        keyed or names.usual(series.name) in names.CLUSTER or not series.is_unique
    )


def as_table(pairs: Any, left: Hashable, third: str = "prob") -> pd.DataFrame:
    """Turn pairs in any of their forms into a table, whose unnamed scores are called `third`."""
    sides, pairs = list(names.PAIRS[0]), as_frame(pairs)
    if zingg.is_training_data(pairs):
        return zingg.labelled_pairs(pairs)
    if isinstance(pairs, pd.MultiIndex):
        pairs = pd.DataFrame(index=pairs)
    elif isinstance(pairs, pd.Series):
        predicted = third == "prob" and pairs.dtype.kind in "biu" and pairs.isin([0, 1]).all()
        pairs = pairs.to_frame(names.PREDICTED if predicted else third)
    elif not hasattr(pairs, "__iter__"):
        raise DataError(
            f"Pairs must be a table, a MultiIndex or a list, not {type(pairs).__name__}"
        )
    elif not isinstance(pairs, pd.DataFrame):
        entries = pairs.items() if isinstance(pairs, Mapping) else pairs
        rows = [row for entry in entries for row in _rows_of(entry)]
        widths = {len(row) for row in rows} or {3}
        if widths not in ({2}, {3}):
            raise DataError("A list of pairs must hold only (a, b), or only (a, b, score)")
        return pd.DataFrame(rows, columns=[*sides, third][: widths.pop()], dtype=object)
    if pairs.index.nlevels == 2 and left is None and not known_columns(pairs, names.LEFT):
        return pairs.rename_axis(sides).reset_index()
    return pairs


def _rows_of(entry: Any) -> list[tuple[Any, ...]]:
    """Flatten dedupe's ((a, b), score), and its gazetteer's (a, ((b, score), ...))."""
    entry = tuple(entry) if hasattr(entry, "__iter__") else (entry,)
    if len(entry) == 2 and pd.api.types.is_list_like(entry[0]):
        return [(*entry[0], entry[1])]
    nested = len(entry) == 2 and pd.api.types.is_list_like(entry[1])
    if nested and all(map(pd.api.types.is_list_like, entry[1])):
        return [(entry[0], *found) for found in entry[1]]
    return [entry]


def _read_ids(
    table: pd.DataFrame, left: Hashable, right: Hashable, sources: Sources, qualified: bool
) -> tuple[PairTable, list[Hashable]]:
    """Return the pairs without scores, and the columns that they came from."""
    if sources is not None and sources is not False and np.shape(sources) != (2,):
        raise DataError(f"sources must be two names or False, not {sources!r}")
    used = [
        columns.required_column(table, names.LEFT, "left", left),
        columns.required_column(table, names.RIGHT, "right", right),
    ]
    a, b = (present_ids(table[column], column) for column in used)
    found = [
        *known_columns(table, [names.SOURCE_LEFT]),
        *known_columns(table, [names.SOURCE_RIGHT]),
    ]
    if names.usual(used[0]) in names.RIGHT:
        found.reverse()
    if len(found) not in (0, 2) and not sources:
        raise DataError(f"Pairs need a source column for both sides or none, and have {found}")
    origins = [present_ids(table[column], column) for column in found if len(found) == 2]
    if sources and not ids.has_sources(a) and not _are_named(origins, sources):
        origins = [pa.repeat(pa.scalar(str(source), ids.TEXT), len(table)) for source in sources]
    if origins and (qualified or len(ids.concat(*origins).unique()) > 1):
        a, b = ids.qualify(origins[0], a), ids.qualify(origins[1], b)
    a, b = ids.unify(a, b)
    origin = "sources" if origins or sources is False else ""
    if not origin and {*map(names.usual, used)} == set(names.TWO_TABLES):
        origin = "two tables"
    return PairTable(a, b, None, origin=origin), used + found


def _are_named(origins: list[Ids], sources: Any) -> bool:
    """Tell whether source columns name several sources. Those win, as their sides may differ."""
    named = sorted(ids.concat(*origins).unique().cast(ids.TEXT).to_pylist()) if origins else []
    if len(named) > 1 and not set(map(str, sources)) <= set(named):
        raise DataError(
            f"These pairs name their sources {named}, not {list(sources)}",
            "Leave out {}, or give it those names: first that of the left side of the pairs that "
            "have no source columns.",
            [Option("sources")],
        )
    return len(named) > 1


def _refuse_unknown_scores(others: pd.DataFrame) -> None:
    """Refuse to link every pair when some column may say which of them are matches."""
    suspects = []
    for name, values in others.items():
        given = values.dropna().head(1000)
        numeric = ~np.isnan(cells.parse_numbers(given))
        if len(given) and (numeric | columns.is_verdict_word(given)).mean() >= 0.5:
            suspects.append(name)
    if suspects:
        raise DataError(
            f"The pairs have columns of numbers or answers that are not known by name: {suspects}",
            "If one is the probability or label, name it with {}. If every pair is a match, pass "
            "{}.",
            [Option("prob"), Option("prob", False)],
        )


def check_threshold(threshold: Any, table: PairTable, name: str = "threshold") -> None:
    """Refuse a threshold that is not on the scale of the scores."""
    cuts = np.ravel(threshold)
    if np.isnan(cuts).any():
        raise DataError(f"A {name} must be a number, not NaN")
    beyond = cuts[np.isfinite(cuts) & ((cuts < 0) | (cuts > 1))]
    if len(beyond) and has_probabilities(table):
        raise DataError(
            f"The scores are probabilities, so a {name} of {beyond[0]:g} is on another scale",
            "Use one from 0 to 1. If it is a match weight, and the pairs have those, pass {}.",
            [Option("prob", "match_weight")],
        )


def has_probabilities(table: PairTable) -> bool:
    """Tell whether the scores lie between 0 and 1, and are not named as weights."""
    if table.score is None or not len(table.score) or names.usual(table.column) == "match_weight":
        return False
    return bool(((table.score >= 0) & (table.score <= 1)).all())
