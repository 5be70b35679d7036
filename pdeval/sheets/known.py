"""Filling the answers from earlier reviews into a new sheet, for the option ``known=``.

An answer is a fact about two records, whichever sample it came from. So the earlier sheets may be
of any design, and unfinished. Each pair on the new sheet gets the majority of the earlier votes,
and its seal lists those votes, so that they are not counted twice (see votes.py).

An earlier search for a record's duplicates also answers pairs that were never listed. The rules for
that are in known_searches.py.
"""

from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.groups import Bools
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, renaming_columns
from pdeval.inputs.job import Job
from pdeval.inputs.pair_table import pair_keys
from pdeval.io import names
from pdeval.sheets import votes
from pdeval.sheets.answers import ANSWER_WORDS, OTHERS, Answers, in_both_directions
from pdeval.sheets.known_searches import KnownSearches
from pdeval.sheets.reading import NAME_ANSWERS, Sheets, read_any_sheets
from pdeval.sheets.rechecks import PairVotes
from pdeval.sheets.record_answers import SEPARATE_IDS
from pdeval.sheets.seal import extend_notes


def read_known(known: Any, job: Job) -> Sheets:
    """Read earlier sheets. Any error says that it is about the known answers."""
    with renaming_columns("In the known answers", NAME_ANSWERS):
        sheets = read_any_sheets(known, job.naming)
        # The ids are read, and cached, here so that their errors get the same context.
        sheets.answers(job)
    return sheets


def known_answers(known: Any, job: Job) -> Answers:
    """Read earlier answers, and check that their ids fit the job."""
    answers = read_known(known, job).answers(job)
    _check_foreign_ids(answers, job)
    return answers


def fill_in(sheet: pd.DataFrame, known: Any, job: Job) -> pd.DataFrame:
    """Fill in what is known on a sheet of pairs, or of records with their candidates."""
    earlier_sheets = read_known(known, job)
    earlier = earlier_sheets.answers(job)
    all_ids, questions = _code_questions(sheet, earlier.tuple_ids)
    is_foreign = _check_foreign_ids(earlier, job)
    poll = PairVotes(earlier_sheets, job)

    pairs = in_both_directions(questions[questions["b"] != OTHERS]).drop_duplicates()
    if earlier_sheets.of_records:
        searches = KnownSearches(earlier, is_foreign, poll, job)
        ballots = searches.ballots_on(pairs)
    else:
        searches = None
        ballots = earlier.rows.merge(pairs)
    verdicts = poll.overrule(all_ids, Answers(all_ids, ballots).verdicts())

    # The verdicts have the lower code of each pair first.
    sorted_questions = pd.DataFrame(np.sort(questions.to_numpy(), axis=1), columns=["a", "b"])
    verdict = sorted_questions.merge(verdicts, how="left")["answer"]
    columns = {"correct": [ANSWER_WORDS.get(value) for value in verdict.tolist()]}
    if "duplicates" in sheet:
        blank: list[str | None] = [None] * len(sheet)
        columns["duplicates"] = searches.duplicates_cells(questions, all_ids) if searches else blank
    sheet = sheet.assign(
        **{name: pd.Series(cells, sheet.index, dtype=object) for name, cells in columns.items()}
    )
    if names.SEAL not in sheet:
        return sheet
    return extend_notes(sheet, _carried_votes(questions, poll).where(verdict.notna(), "").tolist())


def _code_questions(sheet: pd.DataFrame, known_ids: Ids) -> tuple[Ids, pd.DataFrame]:
    """Return the known ids followed by the sheet's other ids, and each row's `a` and `b` in them.

    The row of a search has no tuple_b, and so gets -1, which is OTHERS.
    """
    a, b = (ids.as_ids(sheet[side], side).cast(ids.TEXT) for side in ("tuple_a", "tuple_b"))
    all_ids = ids.concat(known_ids, a, b).drop_null().unique()
    codes = {"a": ids.find(a.fill_null(""), all_ids), "b": ids.find(b.fill_null(""), all_ids)}
    return all_ids, pd.DataFrame(codes)


def _carried_votes(questions: pd.DataFrame, poll: PairVotes) -> pd.Series:
    """Return, for each question, the word for its seal's note that lists its votes, or ""."""
    keys = pair_keys(questions["a"].to_numpy(), questions["b"].to_numpy())
    ballots = poll.answers.rows
    ballots = ballots.assign(question=pair_keys(ballots["a"].to_numpy(), ballots["b"].to_numpy()))
    ballots = ballots[ballots["question"].isin(keys) & ballots["answer"].notna()]
    if ballots.empty:
        return pd.Series("", questions.index)
    word_of_key = f"{votes.CARRIED}=" + votes.as_carried_text(votes.counted_votes(ballots))
    return pd.Series(keys, questions.index).map(word_of_key).fillna("")


def _check_foreign_ids(answers: Answers, job: Job) -> Bools:
    """Mark the answers' ids that the job lacks.

    It is an error if the job lacks them all, or if it lacks any although it has all records.
    """
    is_foreign = ids.find(answers.tuple_ids, job.tuple_ids) < 0
    if len(is_foreign) and is_foreign.all():
        raise DataError(
            "The known answers share no id with the pairs. For example, the answers have the id "
            f"{answers.tuple_ids[0].as_py()!r}, and the pairs have {job.tuple_ids[0].as_py()!r}",
            "Write the ids the same way in both. If there are several source tables, give each "
            "id's source too.",
        )
    if job.marks.all_records and is_foreign.any():
        raise DataError(
            "Every id of the known answers must be among the records",
            f"Write the ids exactly as the records have them. {SEPARATE_IDS} Leave out the rows "
            "about records that are gone.",
            noun="id",
            offenders=answers.tuple_ids.filter(is_foreign),
        )
    return is_foreign
