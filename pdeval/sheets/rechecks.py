"""Sealing rechecks, and counting their answers together with those of the other sheets.

A *recheck* is a sheet that asks again about pairs that were reviewed before, so that a reviewer's
errors are outvoted. Which pairs it asks about is decided in review/. `as_recheck` seals them.

`PairVotes` gathers the votes on each pair from sheets of all kinds. An estimator first takes
verdicts from its own sheets alone, and then has `PairVotes.overrule` replace the verdicts that were
rechecked.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.groups import Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError
from pdeval.inputs.job import Job
from pdeval.sheets import seal
from pdeval.sheets.answers import OTHERS, Answers, in_both_directions
from pdeval.sheets.reading import Sheets, require_filled
from pdeval.sheets.record_answers import passed_over
from pdeval.sheets.votes import counted_votes, is_recheck, majority

# The stratum in a recheck's seal says why the pair is there: it was picked at random, or only a
# worklist had asked about it. All other pairs, whose answers were in doubt, have stratum 0.
AT_RANDOM, OF_A_WORKLIST = 1, 2


def as_recheck(
    pairs: pd.DataFrame, stratum: Ints, earlier: list[list[str]], round: str
) -> pd.DataFrame:
    """Seal pairs as a recheck, and add a blank column for the answers.

    `earlier` has, for each pair, the `votes.token` of each reviewer who has answered it before.
    """
    sheet = seal.seal(
        pairs,
        kind=seal.RECHECK,
        frame=seal.RECHECK,
        stratum=stratum,
        size=0,
        item=np.arange(len(pairs)),
        round=round,
        note=[f"after={','.join(tokens)}" for tokens in earlier],
        version=4,
    )
    return sheet.assign(correct=np.full(len(sheet), None))


def earlier_reviewers(sheet: pd.DataFrame) -> list[list[str]]:
    """Return, for each row, the tokens that `as_recheck` noted in its seal."""
    notes = seal.read_seals(sheet)["note"].reindex(range(len(sheet)), fill_value="")
    return [seal.read_note(note).get("after", "").split(",") for note in notes]


class PairVotes:
    """The votes about pairs on sheets of any kind. Each distinct pair is one *question*."""

    def __init__(self, sheets: Sheets, job: Job) -> None:
        self.sheets = sheets
        self._job = job

    @cached_property
    def answers(self) -> Answers:
        """All answers about pairs.

        A finished search for a record's duplicates adds a no on each reviewed pair that it missed.
        """
        answers = self.sheets.answers(self._job)
        rows = answers.rows[answers.rows["b"] != OTHERS]
        if self.sheets.of_records:
            # Only the rows from sheets of records have a value in the column `typed`.
            record_rows = answers.rows.dropna(subset="typed").astype({"typed": bool})
            noes = passed_over(record_rows, in_both_directions(rows[["a", "b"]]))
            rows = pd.concat([rows, noes])
        return Answers(answers.tuple_ids, rows.reset_index(drop=True))

    @cached_property
    def questions(self) -> tuple[Ints, Ints, Ints]:
        """The code of each answer's question, and then `a` and `b` of each question."""
        return self.answers.questions()

    @cached_property
    def counted(self) -> pd.DataFrame:
        """The votes that count towards the majority, with the codes of their questions."""
        question, _, _ = self.questions
        return counted_votes(self.answers.rows.assign(question=question))

    @cached_property
    def verdict_error_rate(self) -> float:
        """The estimated chance that a verdict is wrong: 0 unless rechecks reversed a vote."""
        first_votes = self.counted[~is_recheck(self.counted)]
        if len(first_votes) == len(self.counted):
            return 0.0
        verdict = self._verdicts[first_votes["question"]]
        n_reversed = np.count_nonzero(abs(first_votes["answer"] - verdict) == 1)
        if not n_reversed:
            return 0.0
        # If one vote is wrong with chance p, two of three are wrong with a chance of about 3 p^2.
        error_rate = (n_reversed + 1) / len(first_votes)
        return 3 * error_rate**2

    def require_finished(self) -> None:
        """Raise an error if a recheck has missing or blank rows, or belongs to other sheets."""
        rechecks = self.sheets.rechecks
        if not rechecks:
            return
        rechecks.require_whole()
        # Counting the votes raises an error if a reviewer has said both yes and no to one row.
        require_filled(rechecks.answers(self._job)).verdicts()

        question, a, b = self.questions
        from_recheck = is_recheck(self.answers.rows).to_numpy()
        was_asked = np.bincount(question, weights=~from_recheck) > 0
        # Estimates are made without the worklists, but a recheck may still hold their pairs.
        was_asked[question[from_recheck][rechecks.seals["stratum"] == OF_A_WORKLIST]] = True
        if not was_asked.all():
            raise DataError(
                "A recheck has pairs that none of these sheets asked about",
                "Pass all the sheets that the recheck was drawn from, and leave out any recheck "
                "of another audit.",
                **self.answers.name(a[~was_asked], b[~was_asked]),
            )

    def overrule(self, all_ids: Ids, verdicts: pd.DataFrame) -> pd.DataFrame:
        """Replace the verdict on each rechecked pair by the majority over all sheets.

        `verdicts` has the columns `a` and `b`, which are positions in `all_ids`, and `answer`. If a
        finished search missed a pair whose new verdict is yes or unsure, that pair gets a new row.
        """
        if not self.sheets.rechecks:
            return verdicts
        rechecked = self._rechecked_verdicts(all_ids)
        # b runs from OTHERS, which is -1, so it has one value more than there are ids.
        width = len(all_ids) + 1
        keys = pd.Index(verdicts["a"] * width + verdicts["b"])
        rechecked_keys = pd.Index(rechecked["a"] * width + rechecked["b"])

        searched = verdicts["a"][(verdicts["b"] == OTHERS) & (verdicts["answer"] == 0)]
        was_missed = rechecked["a"].isin(searched) & ~rechecked_keys.isin(keys)
        new_rows = rechecked[was_missed & (rechecked["answer"] != 0)]

        # A pair that was not rechecked has the position -1, which picks the NaN.
        new_answer = np.append(rechecked["answer"], np.nan)[rechecked_keys.get_indexer(keys)]
        answer = np.where(np.isnan(new_answer), verdicts["answer"], new_answer)
        return pd.concat([verdicts.assign(answer=answer), new_rows], ignore_index=True)

    @cached_property
    def _verdicts(self) -> np.ndarray:
        """The majority on each question."""
        _, a, _ = self.questions
        return majority(self.counted, len(a))

    def _rechecked_verdicts(self, all_ids: Ids) -> pd.DataFrame:
        """Return the verdicts on the rechecked pairs among `all_ids`, in both directions."""
        _, a, b = self.questions
        rechecked = self.counted["question"][is_recheck(self.counted)].unique()
        position = ids.find(self.answers.tuple_ids, all_ids)
        table = pd.DataFrame(
            {
                "a": position[a[rechecked]],
                "b": position[b[rechecked]],
                "answer": self._verdicts[rechecked],
            }
        )
        table = table[(table["a"] >= 0) & (table["b"] >= 0)]
        return in_both_directions(table).drop_duplicates(["a", "b"])
