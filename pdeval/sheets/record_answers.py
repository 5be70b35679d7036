"""Reading a sheet of records as answers about pairs.

Such a sheet asks for all duplicates of each drawn record. The record has a row for each of its
*candidates*, which the reviewer answers with yes or no in the column ``correct``. It has one more
row for the *search*: the reviewer looks through the data, and types the ids of any further
duplicates, or "none", in the column ``duplicates``. For the drawn record 1::

    tuple_a  tuple_b  correct  duplicates        a  b       answer  typed
    1        2        yes                        1  2       1       False
    1        3        no                    ->   1  3       0       False
    1                          7                 1  OTHERS  0       False
                                                 1  7       1       True

OTHERS stands for every record that is neither listed nor typed. Its answer is no after a finished
search, UNSURE if the reviewer typed a "?", and blank if nobody searched.

The answers also have these columns, which parts.py takes from the seals:

drawn      The number of rows that the drawn record has on the sheet.
size       If the candidate was sampled from a list that was too long, the length of that list.
optional   Whether the search may be left blank.
lookalike  1 if the candidate was listed for resembling the drawn record, 0 if not, NaN if unknown.
"""

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Floats
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError
from pdeval.inputs.columns import UNSURE, cell_text, known_columns, required_column, verdicts
from pdeval.inputs.job import Job
from pdeval.inputs.naming import record_ids
from pdeval.sheets.answers import OTHERS, Answers

SEPARATE_IDS = "In 'duplicates', put ; between ids, or write none."
# On a sheet, the question of a search that may be left blank starts with this text.
OPTIONAL_SEARCH = "optional: "
# The name under which a seal's note says whether the row's candidate is a look-alike.
LOOKALIKE = "alike"
# Answers that agree in these columns belong to one reviewer's search for one drawn record.
SEARCH_KEY = ["a", "table", "reviewer", "round"]
# A sheet can answer about one pair in several places, and each is a vote with its own `turn`. The
# turn is 0 for a listed candidate and TYPED for a typed id, plus 1 if the drawn record has the
# higher id. It is PASSED_OVER for the no that a search implies by not naming a record.
TYPED, PASSED_OVER = 2, 4
_WORDS_FOR_NONE = {"none", "no", "-"}
_WORDS_FOR_UNSURE = {"?", "unsure"}
# An id that was typed for this many unrelated records is taken for a placeholder, such as 0.
_PLACEHOLDER_USES = 4


def read_candidate_answers(sheet: pd.DataFrame) -> Floats:
    """Return the answer in each row that lists a candidate, and NaN in the rows for searches."""
    has_candidate = _id_texts(sheet, "tuple_b") != ""
    if not has_candidate.any():
        return np.full(len(sheet), np.nan)
    column = sheet[required_column(sheet, ["correct"], None)]
    return verdicts(column.astype(object).where(has_candidate, None), blank_ok=True)


def read_answers(sheet: pd.DataFrame, ballots: pd.DataFrame, job: Job) -> Answers:
    """Return an answer for each row of the sheet, and then a yes for each typed id.

    `ballots` has a row for each row of the sheet, with the answers on the candidates.
    """
    # Until the end, `a` and `b` are ids as text, and `b` is "" in the row of a search.
    drawn_ids = _drawn_ids(sheet, job)
    rows = ballots.assign(a=drawn_ids, b=_id_texts(sheet, "tuple_b"), typed=False)
    cells = cell_text(sheet[required_column(sheet, ["duplicates"], None)]).to_numpy(object)
    rows["words"] = [
        typed_words(cell) - {drawn_id} for cell, drawn_id in zip(cells, drawn_ids, strict=True)
    ]
    searches = rows[(rows["b"] == "") & (cells != "")]
    _refuse_disagreeing_copies(searches)
    rows.loc[searches.index, "answer"] = [
        UNSURE if "?" in words else 0.0 for words in searches["words"]
    ]

    rows = pd.concat([rows, _typed_matches(rows, job)], ignore_index=True).drop(columns="words")
    rows["turn"] = (rows["a"] > rows["b"]) + TYPED * rows["typed"]
    # factorize gives a missing value the code -1, which is OTHERS.
    codes, distinct = pd.factorize(pd.concat([rows["a"], rows["b"].mask(rows["b"] == "")]))
    a, b = codes.reshape(2, -1).astype(np.int64)
    answers = Answers(pa.array(distinct.tolist(), ids.TEXT), rows.assign(a=a, b=b))
    _refuse_placeholder_ids(answers)
    return answers


def typed_words(cell: str) -> frozenset[str]:
    """Return the ids in a cell of ``duplicates``, and "?" if the reviewer was unsure."""
    if cell.lower() in _WORDS_FOR_NONE:
        return frozenset()
    words = (word.strip() for word in cell.split(";"))
    return frozenset("?" if word.lower() in _WORDS_FOR_UNSURE else word for word in words if word)


def record_verdicts(all_ids: Ids, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the verdicts on each drawn record's candidates, typed ids and OTHERS.

    If one reviewer typed an id, and another finished the search without it, that is a yes and a no.
    """
    noes = passed_over(rows, rows[rows["b"] != OTHERS])
    return Answers(all_ids, pd.concat([rows, noes])).verdicts(ordered=True)


def implied_noes(rows: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """Return a no on each of the pairs (a, b), from each finished search for a that lacks b."""
    is_finished_search = (rows["b"] == OTHERS) & (rows["answer"] == 0)
    searches = rows.loc[is_finished_search, SEARCH_KEY].drop_duplicates()
    searched_pairs = searches.merge(pairs[["a", "b"]].drop_duplicates())
    unmentioned = _anti_join(searched_pairs, rows[[*SEARCH_KEY, "b"]])
    return unmentioned.assign(answer=0.0, turn=PASSED_OVER)


def passed_over(rows: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """Return the `implied_noes`, except on the pairs that the search's sheet lists as candidates.

    A sheet may be split over files, so a candidate's row need not be in the file of the search.
    """
    listed = rows.loc[~rows["typed"], ["a", "b", "round"]]
    return _anti_join(implied_noes(rows, pairs), listed)


def _anti_join(rows: pd.DataFrame, excluded: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows that equal no row of `excluded` in the columns that the two tables share."""
    if rows.empty:
        return rows
    merged = rows.merge(excluded.drop_duplicates(), how="left", indicator=True)
    is_kept = merged.pop("_merge") == "left_only"
    return merged[is_kept]


def _id_texts(sheet: pd.DataFrame, name: str) -> np.ndarray:
    """Return a column of ids as text, with "" for a blank. A missing column is all blank."""
    columns = known_columns(sheet, [name])
    if not columns:
        return np.full(len(sheet), "", dtype=object)
    texts = ids.as_ids(sheet[columns[0]], name).cast(ids.TEXT).fill_null("")
    return texts.to_numpy(zero_copy_only=False)


def _drawn_ids(sheet: pd.DataFrame, job: Job) -> np.ndarray:
    """Return the id of each row's drawn record, as text."""
    if known_columns(sheet, ["tuple_id", "tuple_a"]):
        # Sheets with candidates use tuple_a, and the others tuple_id. One table may mix the two.
        tuple_id = _id_texts(sheet, "tuple_id")
        return np.where(tuple_id == "", _id_texts(sheet, "tuple_a"), tuple_id)
    drawn_ids = record_ids(sheet, job.naming.shared_with(sheet), job.tuple_ids)
    return drawn_ids.cast(ids.TEXT).to_numpy(zero_copy_only=False)


def _refuse_disagreeing_copies(searches: pd.DataFrame) -> None:
    """Raise an error if one search is repeated with different ids. A lone "?" agrees with any."""
    sure_searches = searches[searches["words"] != frozenset({"?"})]
    distinct = sure_searches.drop_duplicates([*SEARCH_KEY, "words"])
    disagrees = distinct.duplicated(SEARCH_KEY)
    if disagrees.any():
        raise DataError(
            "A drawn record has several rows with different answers in 'duplicates', and they "
            "must agree",
            "Decide what its duplicates are, and give the same answer in each row.",
            noun="record",
            offenders=distinct["a"][disagrees].unique(),
        )


def _typed_matches(rows: pd.DataFrame, job: Job) -> pd.DataFrame:
    """Return a yes for each id among the rows' `words`, and check that the job has that record."""
    matches = rows.assign(
        b=[sorted(words - {"?"}) for words in rows["words"]], answer=1.0, typed=True, lookalike=0.0
    )
    matches = matches.explode("b").dropna(subset="b")
    typed_ids = pa.array(matches["b"].tolist(), ids.TEXT)
    # A job that knows only its paired records cannot tell whether a typed id exists.
    if len(typed_ids) and not job.marks.lacks_unpaired:
        if job.sources is not None:
            typed_ids = _add_sources(pa.array(matches["a"].tolist(), ids.TEXT), typed_ids, job)
        is_unknown = ids.find(typed_ids, job.tuple_ids) < 0
        if is_unknown.any():
            raise _typed_ids_error(
                "Every id that was typed in 'duplicates' must be among the records",
                f"Correct the id. {SEPARATE_IDS}",
                matches["a"][is_unknown].tolist(),
                matches["b"][is_unknown].tolist(),
            )
    matches["b"] = typed_ids.to_pylist()
    return matches[matches["a"] != matches["b"]]


def _add_sources(drawn_ids: Ids, typed_ids: Ids, job: Job) -> Ids:
    """Turn a typed id into ``source-__-id``, if just one source has a record with that id."""
    assert job.sources is not None
    source_of_record, source_names = job.sources
    n_sources, n_typed = len(source_names), len(typed_ids)
    in_source = [ids.qualify(pa.repeat(name, n_typed), typed_ids) for name in source_names]
    exists = (ids.find(ids.concat(*in_source), job.tuple_ids) >= 0).reshape(n_sources, n_typed)
    if job.marks.link_only:
        # A link job is about pairs across sources, so the drawn record's source is the last resort.
        drawn_source = np.append(source_of_record, -1)[ids.find(drawn_ids, job.tuple_ids)]
        exists_elsewhere = exists & (np.arange(n_sources)[:, None] != drawn_source)
        exists = np.where(exists_elsewhere.any(axis=0), exists_elsewhere, exists)

    ambiguous = np.flatnonzero(exists.sum(axis=0) > 1)
    if len(ambiguous):
        first = ambiguous[0]
        choices = [in_source[source][first].as_py() for source in np.flatnonzero(exists[:, first])]
        raise _typed_ids_error(
            "Several sources have a record with an id that was typed in 'duplicates'",
            f"Write it with its source, as in {' or '.join(choices)}.",
            drawn_ids.take(ambiguous).to_pylist(),
            typed_ids.take(ambiguous).to_pylist(),
        )
    # An id that no source has stays as it was typed, since it may include its source already.
    all_forms = ids.concat(*in_source, typed_ids)
    form = np.where(exists.any(axis=0), exists.argmax(axis=0), n_sources)
    return all_forms.take(form * n_typed + np.arange(n_typed))


def _refuse_placeholder_ids(answers: Answers) -> None:
    """Raise an error if one id was typed for many records that no other answer connects.

    The reviewer then meant "none", and wrote something like 0, which happens to be an id too.
    """
    rows, all_ids = answers.rows, answers.tuple_ids
    matches = rows[(rows["answer"] == 1) & (rows["b"] != OTHERS)].drop_duplicates(["a", "b"])
    a, b, is_typed = (matches[name].to_numpy() for name in ("a", "b", "typed"))
    for suspect in np.flatnonzero(np.bincount(b[is_typed]) >= _PLACEHOLDER_USES):
        avoids_suspect = (a != suspect) & (b != suspect)
        cluster = groups.components(a[avoids_suspect], b[avoids_suspect], len(all_ids))
        drawn = a[is_typed & (b == suspect)]
        if len(np.unique(cluster[drawn])) >= _PLACEHOLDER_USES:
            raise _typed_ids_error(
                "One id was typed in 'duplicates' for records that are not each other's duplicates",
                "If the id was meant to say 'no duplicate', write none in its place. If these "
                "records are one entity, also list them as duplicates of each other.",
                all_ids.take(drawn).to_pylist(),
                [all_ids[suspect].as_py()] * len(drawn),
            )


def _typed_ids_error(rule: str, fix: str, drawn_ids: list[str], typed_ids: list[str]) -> DataError:
    offenders = [
        f"{typed} for record {drawn}" for drawn, typed in zip(drawn_ids, typed_ids, strict=True)
    ]
    return DataError(rule, fix, noun="typed id", offenders=list(dict.fromkeys(offenders)))
