"""The majority vote that settles answers which disagree.

A *question* is a pair or another item that was reviewed, and its *verdict* is the outcome of the
vote: 1 for yes, 0 for no, or UNSURE (0.5). If Ann says yes, Bo says no and Cy says "?", the verdict
is UNSURE, because a "?" is no vote and a tie is unsure. A further yes would make it 1.

These rules say which answers are separate votes:

- A reviewer has one vote on each sheet. A *recheck*, which asks again, is another sheet.
- All files without a reviewer's name belong to one unnamed reviewer. The exception is plain
  labelled pairs that have no seal, of which each file has a vote.
- An answer that ``known=`` copied from earlier sheets is no new vote. The row's seal *carries* the
  earlier votes, and they count once, whether or not their own files are passed too.
- Older seals carry no votes, so the same answer on several sampled sheets also counts only once.

The functions take *ballots*: a table with the columns `answer`, those of `ORIGIN` and, unless it
is passed separately, `question`, a code from 0 up.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays.groups import Floats, Ints
from pdeval.errors import DataError
from pdeval.inputs.columns import UNSURE
from pdeval.sheets.seal import RECHECK, fingerprint

# The columns that say where an answer comes from:
# table     The number of the table among those that the user passed.
# reviewer  The reviewer's name, or "".
# round     A name for the draw that made the sheet, or "" if the row has no seal.
# turn      A sheet of records may ask about one pair in several places. This tells them apart.
ORIGIN = ["table", "reviewer", "round", "turn"]
# The name under which a seal's note lists its carried votes, and the ballots' column for them.
CARRIED = "votes"
# Ballots that agree in these columns are the same vote. `sheet` and `signature` are the `token`s
# of the sheet and of the reviewer.
_VOTE_KEY = ["question", "sheet", "signature", "turn"]
# A carried vote is written as its answer, d (drawn) or r (recheck), its turn and its two tokens.
_CARRIED_VOTE = r"(?P<answer>[ynu])(?P<round>[dr])(?P<turn>\d)(?P<sheet>\w{6})(?P<signature>\w{6})"
_LETTER_OF_ANSWER = {1.0: "y", 0.0: "n", UNSURE: "u"}
_ANSWER_OF_LETTER = {letter: answer for answer, letter in _LETTER_OF_ANSWER.items()}


def token(name: str) -> str:
    """Return six characters that stand for a name in a seal, where no colon or space may be."""
    return fingerprint(name.casefold())[:6]


def vote(
    question: Ints, ballots: pd.DataFrame, name_questions: Callable[[Ints], dict[str, Any]]
) -> Floats:
    """Return the verdict on each question, or NaN if all its answers are blank.

    A reviewer who says both yes and no in one vote raises a DataError, which lists the questions
    by the arguments that `name_questions` returns.
    """
    answer = ballots["answer"].to_numpy()
    is_sure = (answer == 0) | (answer == 1)
    verdict = np.full(question.max(initial=-1) + 1, np.nan)
    verdict[question[answer == UNSURE]] = UNSURE
    verdict[question[is_sure]] = answer[is_sure]

    # Votes need counting only for the questions that have both a yes and a no.
    disputed = question[is_sure & (verdict[question] != answer)]
    if not len(disputed):
        return verdict
    ballots = ballots.assign(question=question)[np.isin(question, disputed)]
    sure_votes = _with_tokens(ballots[ballots["answer"].isin([0, 1])])
    sure_votes = sure_votes.drop_duplicates([*_VOTE_KEY, "answer"])
    contradicts_itself = sure_votes.duplicated(_VOTE_KEY)
    if contradicts_itself.any():
        raise DataError(
            "Rows that repeat a question must agree. A reviewer has only one answer to a "
            "question, and must give the same answer each time",
            "Decide which answer is right. If the answers are from several reviewers, name those "
            "in a column reviewed_by: the majority then decides.",
            **name_questions(sure_votes["question"][contradicts_itself].unique()),
        )
    verdict[disputed] = majority(counted_votes(ballots), len(verdict))[disputed]
    return verdict


def majority(votes: pd.DataFrame, n_questions: int) -> Floats:
    """Return the verdict on each question, where every row of `votes` is one vote."""
    # A yes adds 0.5, a no subtracts 0.5, and a "?" adds nothing.
    lead = np.bincount(votes["question"], weights=votes["answer"] - UNSURE, minlength=n_questions)
    return np.select([lead > 0, lead < 0], [1, 0], UNSURE)


def is_recheck(ballots: pd.DataFrame) -> pd.Series:
    """Mark the answers that come from rechecks."""
    return ballots["round"].str.startswith(RECHECK)


def counted_votes(ballots: pd.DataFrame) -> pd.DataFrame:
    """Return the votes that count towards the majority.

    If several sampled sheets give a question the same answer, it may have been copied. Then only
    the sheet with the most votes for that answer counts.
    """
    votes = all_votes(ballots)
    sampled = votes[(votes["round"] != "") & ~is_recheck(votes)]
    if sampled["sheet"].nunique() < 2:
        return votes
    n_votes = sampled.groupby(["question", "answer", "sheet"])["turn"].transform("size")
    sampled = sampled.iloc[np.argsort(-n_votes.to_numpy(), kind="stable")]
    counting_sheet = sampled.groupby(["question", "answer"])["sheet"].transform("first")
    return votes.drop(index=sampled.index[sampled["sheet"] != counting_sheet])


def all_votes(ballots: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each question, sheet, reviewer and turn that has an answer.

    An answer that ``known=`` filled in is replaced by the votes that its seal carries. The column
    `is_carried` marks these.
    """
    ballots = ballots.dropna(subset="answer").reset_index(drop=True)
    carried = _carried_votes(ballots)
    direct = _with_tokens(ballots.drop(index=carried.index.unique()))
    # The first copy of a vote is kept, so a reviewer's yes or no must come before their "?".
    direct = direct.iloc[np.argsort((direct["answer"] == UNSURE).to_numpy(), kind="stable")]
    direct = direct[[*_VOTE_KEY, "round", "reviewer", "answer"]].assign(is_carried=False)
    votes = pd.concat([direct, carried[direct.columns]]) if len(carried) else direct
    votes = votes.drop_duplicates(_VOTE_KEY).sort_index(kind="stable").reset_index(drop=True)

    # "Ann" and "ann" share a token, and carried votes have only the token. All get the first name.
    reviewer = votes.groupby("signature")["reviewer"].transform("first")
    return votes.assign(reviewer=reviewer.fillna(""))


def as_carried_text(votes: pd.DataFrame) -> pd.Series:
    """Return, for each question, the text by which a seal carries its votes."""
    text = votes["answer"].map(_LETTER_OF_ANSWER) + np.where(is_recheck(votes), "r", "d")
    text += votes["turn"].astype(int).astype(str) + votes["sheet"] + votes["signature"]
    return text.sort_values().groupby(votes["question"]).agg(",".join)


def _with_tokens(ballots: pd.DataFrame) -> pd.DataFrame:
    """Add the columns `sheet` and `signature`."""
    # Each table that has neither a seal nor a reviewer's name is a sheet by itself.
    is_anonymous = (ballots["round"] == "") & (ballots["reviewer"] == "")
    sheet = ballots["round"].astype(object).mask(is_anonymous, ballots["table"].astype(str))
    return ballots.assign(sheet=_tokens(sheet), signature=_tokens(ballots["reviewer"]))


def _tokens(names: pd.Series) -> pd.Series:
    return names.map({name: token(name) for name in names.unique()}).astype(object)


def _carried_votes(ballots: pd.DataFrame) -> pd.DataFrame:
    """Return the votes that the seals carry, each under the index of its ballot."""
    texts = ballots[CARRIED].dropna() if CARRIED in ballots else pd.Series(dtype=object)
    texts = texts[texts != ""].astype(object)
    if texts.empty:
        return pd.DataFrame(index=texts.index)
    votes = texts.str.extractall(_CARRIED_VOTE).droplevel("match")
    votes = votes.assign(
        question=ballots["question"],
        answer=votes["answer"].map(_ANSWER_OF_LETTER),
        round=votes["round"].map({"d": "known", "r": RECHECK}),
        turn=votes["turn"].astype(np.int64),
        reviewer=None,
        is_carried=True,
    )
    # A reviewer who changed a filled-in answer has cast a new vote in place of the carried ones.
    filled_in = majority(votes.assign(question=votes.index), len(ballots))
    is_unchanged = filled_in == ballots["answer"].to_numpy()
    return votes[is_unchanged[votes.index]]
