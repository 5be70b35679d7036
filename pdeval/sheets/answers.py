"""The one table of answers, and the one rule for when they disagree.

The majority decides, and a tie is unsure. A "?" is no vote. Nor is anything that may be a copy:

- a table whose answers all stand in another of the same round, unless two names gave just those;
- a second file under one name. Where the two differ, that reviewer counts as unsure;
- the same answer on another draw, or in an unfinished file, since `known=` may have passed it on.

One table that contradicts itself is a mistake, and is refused.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Floats, Ints
from pdeval.arrays.ids import Ids
from pdeval.convert.columns import UNSURE
from pdeval.convert.pair_table import PairTable
from pdeval.errors import DataError
from pdeval.model.result import Roles

# In the place of `b`: every record that the search for `a` did not name.
OTHERS = -1
RECHECK = "recheck"
# Where an answer comes from. `table` counts the tables that the user passed, `reviewer` is a name
# or "", and `round` names one draw of a sheet: it starts with RECHECK for those, and is "" if
# there is no seal. A sheet of records may ask about a pair in several places, which `turn` counts.
ORIGIN = ["table", "reviewer", "round", "turn"]
_VOTER = ["round", "reviewer", "table"]
Voter = tuple[str, str, int]
Namer = Callable[[Ints], dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Answers:
    """`rows` has the columns a, b and answer, and those of ORIGIN.

    `a` and `b` are places among the ids `named`. An answer is 1, 0, UNSURE, or NaN for a blank.
    """

    named: Ids
    rows: pd.DataFrame
    roles: Roles = field(default_factory=dict)

    @classmethod
    def none(cls) -> "Answers":
        """Return a table with no row."""
        empty = pd.DataFrame(dict.fromkeys(["a", "b", "answer", *ORIGIN], np.zeros(0, np.int64)))
        return cls(ids.as_ids([], ""), empty.astype({"reviewer": str, "round": str}))

    def verdicts(self, ordered: bool = False) -> pd.DataFrame:
        """Return a, b and the verdict for each question. Unless `ordered`, (b, a) is (a, b)."""
        question, a, b = self.questions(ordered)
        verdict = vote(question, self.rows, lambda torn: self.name(a[torn], b[torn]))
        return pd.DataFrame({"a": a, "b": b, "answer": verdict})

    def questions(self, ordered: bool = False) -> tuple[Ints, Ints, Ints]:
        """Return each row's question, and each question's a and b."""
        a, b = self.rows["a"].to_numpy(), self.rows["b"].to_numpy()
        if not ordered:
            a, b = np.where((b < a) & (b != OTHERS), (b, a), (a, b))
        question, a, b = groups.nested_codes(a, b - OTHERS)
        return question, a, b + OTHERS

    def pairs(self) -> PairTable:
        """Return the answered pairs, each with its verdict."""
        found = self.verdicts()
        found = found[(found["b"] != OTHERS) & found["answer"].notna()]
        a, b, answer = (found[name].to_numpy() for name in found)
        return PairTable(
            self.named, a, b, answer, labelled=True, origin="sources", roles=self.roles
        )

    def sure_pairs(self) -> PairTable:
        """Return the pairs whose verdict is yes or no. An unsure one says nothing."""
        pairs = self.pairs()
        return pairs.take(np.asarray(pairs.score != UNSURE))

    def name(self, a: Ints, b: Ints) -> dict[str, Any]:
        """Name some questions as the offenders of an error."""
        if (b == OTHERS).any():
            return {"noun": "record", "offenders": self.named.take(a[b == OTHERS])}
        return {"noun": "pair", "offenders": ids.name_pairs(self.named, a, b)}


def vote(question: Ints, ballots: pd.DataFrame, name: Namer) -> Floats:
    """Return each question's verdict, from rows with an answer and its ORIGIN."""
    answer = ballots["answer"].to_numpy()
    is_vote = (answer == 0) | (answer == 1)
    verdict = np.full(question.max(initial=-1) + 1, np.nan)
    verdict[question[answer == UNSURE]] = UNSURE
    verdict[question[is_vote]] = answer[is_vote]
    if not len(disputed := question[is_vote & (verdict[question] != answer)]):
        return verdict
    said = ballots.assign(question=question)
    votes = said[is_vote & np.isin(question, disputed)].drop_duplicates(
        ["question", "answer", *ORIGIN]
    )
    if (twice := votes.duplicated(["question", *ORIGIN])).any():
        raise DataError(
            "Rows that repeat a question must agree, as a table has only one answer to it, the "
            "same answer each time",
            "Decide these. If they are several reviewers' copies, pass those as a list: the "
            "majority then decides.",
            **name(votes["question"][twice].unique()),
        )
    verdict[disputed] = majority(counted(said), len(verdict))[disputed]
    return verdict


def majority(said: pd.DataFrame, count: int) -> Floats:
    """Return the verdict on each of so many questions, from answers that all count."""
    lead = np.bincount(said["question"], said["answer"] - UNSURE, count)
    return np.select([lead > 0, lead < 0], [1, 0], UNSURE)


def is_recheck(said: pd.DataFrame) -> pd.Series:
    """Mark the answers that come from rechecks."""
    return said["round"].str.startswith(RECHECK)


def counted(said: pd.DataFrame) -> pd.DataFrame:
    """Keep the answers to some questions that are neither blank nor perhaps a copy."""
    said = own_answers(said)
    drawn = said[(said["round"] != "") & ~is_recheck(said)]
    if drawn["round"].nunique() < 2:
        return said
    support = drawn.groupby(["question", "answer", "round"])["turn"].transform("size")
    drawn = drawn.iloc[np.argsort(-support.to_numpy(), kind="stable")]
    best = drawn.groupby(["question", "answer"])["round"].transform("first")
    return said.drop(index=drawn.index[drawn["round"] != best])


def own_answers(said: pd.DataFrame) -> pd.DataFrame:
    """Return each reviewer's one answer for each question, round and turn. All get a name."""
    is_blank = said["answer"].isna() & (said.get("b", 0) != OTHERS)
    unfinished = said.loc[is_blank, _VOTER].drop_duplicates().itertuples(index=False, name=None)
    said = said.dropna(subset="answer")
    voters, spelled = said.groupby(_VOTER).indices, dict[str, str]()
    reviewer, is_own = said["reviewer"].to_numpy(object, copy=True), np.ones(len(said), bool)
    for (_, name, table), rows in voters.items():
        reviewer[rows] = spelled.setdefault(name.casefold(), name) or f"sheet {table + 1}"
    # Rows have one key if they give one answer to one question, in one place on the sheet.
    key = said.groupby(["question", "round", "turn", "answer"], sort=False).ngroup().to_numpy()
    for voter in _copies(key, voters):
        is_own[voters[voter]] = False
    for rows in (voters[voter] for voter in unfinished if voter in voters):
        is_own[rows] &= np.bincount(key, is_own)[key[rows]] < 2
    said = said.assign(
        reviewer=reviewer,
        yes=said["answer"] == 1,
        no=said["answer"] == 0,
    )[is_own]
    said = said.groupby(["question", "round", "reviewer", "turn"], as_index=False, sort=False)
    said = said[["yes", "no"]].any()
    return said.assign(answer=(1.0 + said.pop("yes") - said.pop("no")) / 2)


def _copies(key: Ints, voters: dict[Voter, Ints]) -> list[Voter]:
    """Return the voters whose answers, which have these keys in their rows, are all another's."""
    rounds = Counter(voter[0] for voter in voters)
    answers = {voter: set(key[rows]) for voter, rows in voters.items() if rounds[voter[0]] > 1}
    # Of equal tables, those with a name are kept, or else the first.
    return [
        voter
        for voter, own in answers.items()
        if any(
            own < theirs or (own == theirs and not voter[1] and (other[1] or other < voter))
            for other, theirs in answers.items()
        )
    ]
