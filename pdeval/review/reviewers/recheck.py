"""Which answers to ask again, so that a reviewer's errors do not bias the figures.

Errors do their harm where nearly all right answers are alike. Among 100 sure links of which one is
false, five wrong answers make the false links seem six. But such an error goes against the majority
of its stratum, so it can be singled out and put to a vote. An error that agrees with the majority
stays, but takes from the minority only the small share that reviewers get wrong.

A *question* is a pair of records, however many sheets ask about it. It is *due* for a recheck if:

- its verdict is unsure;
- it has one vote, and that goes against its stratum, or cannot be true along with other verdicts;
- it is among a random twentieth, by which the reviewers' agreement is measured;
- on a sheet of entities, it was skipped after a yes that no longer holds, or it has one vote and
  its record's yes came after a no. Such late yeses widen the interval, so they must be real;
- if the clusters at a threshold are to be corrected, it has one vote and would change them.

No question is asked more than three times.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.inputs.columns import UNSURE
from pdeval.inputs.job import Job
from pdeval.inputs.pair_table import Links
from pdeval.inputs.records import Records, with_fields
from pdeval.report.caveats import RecheckSummary
from pdeval.review.answers.entities import ReviewedEntities
from pdeval.review.answers.pairs import add_records_of_sheet
from pdeval.review.answers.records import ReviewedRecords
from pdeval.review.design.audit_design import AuditDesign
from pdeval.review.reviewers.corrections import Corrections, correct
from pdeval.sampling import permanent
from pdeval.sheets import rechecks, seal
from pdeval.sheets.answers import ANSWER_WORDS
from pdeval.sheets.conflicts import in_conflict, without_conflicts
from pdeval.sheets.reading import Sheets
from pdeval.sheets.rechecks import PairVotes
from pdeval.sheets.record_answers import PASSED_OVER, TYPED
from pdeval.sheets.votes import all_votes, is_recheck, majority, token

_MAX_ASKS = 3
_ONE_RANDOM_REPEAT_IN = 20
# The pairs on a sheet of records have no strata, so they are cut by score into runs of this size.
_PAIRS_PER_RUN = 40
# The random repeats must not follow from the numbers by which the pairs were drawn.
_REPEAT_SEED = 2**40


class RecheckPlan:
    """The votes on all questions of an audit's sheets, and the questions that are due.

    `job` is the design's, or extends it. `records` and `entities` are the answers on the sheets
    of those kinds, if there are any.
    """

    def __init__(
        self,
        design: AuditDesign,
        poll: PairVotes,
        job: Job,
        records: ReviewedRecords | None,
        entities: ReviewedEntities | None,
    ) -> None:
        self._design = design
        self._sheets = poll.sheets
        self._records = records
        self._entities = entities
        self._sheet_ids = poll.answers.tuple_ids
        job, self._record_of_id = add_records_of_sheet(job, self._sheet_ids)
        self._tuple_ids = job.tuple_ids

        # The poll numbers its questions by the sheets' ids. They are numbered again by the job's
        # records, so that `Links.find` can look them up.
        question_of_row, a, b = poll.questions
        low, high = np.sort([self._record_of_id[a], self._record_of_id[b]], axis=0)
        new_number, a, b = groups.nested_codes(low, high)
        self._n_questions = len(a)
        self._rows = poll.answers.rows.assign(question=new_number[question_of_row])
        self._counted_votes = poll.counted.assign(question=new_number[poll.counted["question"]])
        self._verdict = majority(self._counted_votes, self._n_questions)
        self._questions = Links(a, b, self._verdict)
        self._n_asks = np.bincount(self._counted_votes["question"], minlength=self._n_questions)
        sure_votes = self._counted_votes["question"][self._counted_votes["answer"] != UNSURE]
        self._n_sure_votes = np.bincount(sure_votes, minlength=self._n_questions)
        n_added = len(job.tuple_ids) - design.n_records
        self._source_bits = np.pad(design.source_bits, (0, n_added))

        # Only the reviewed records are hashed, as there may be millions of others.
        self._hashes = np.zeros(len(job.tuple_ids), dtype=np.uint64)
        self._hashes[self._record_of_id] = ids.stable_hashes(job.tuple_ids.take(self._record_of_id))

    @cached_property
    def due(self) -> pd.DataFrame:
        """The pairs to ask again, with the columns a, b, question and at_random.

        The question is -1 for a pair that no sheet has listed so far.
        """
        has_one_vote = self._n_sure_votes == 1
        may_ask_again = self._n_asks < _MAX_ASKS
        at_random = self._random_repeats() & (self._n_asks == 1)
        is_doubted = self._against_majority() | self._in_conflict()
        was_asked = self._was_answered_first.copy()
        is_needed = np.zeros(self._n_questions, dtype=bool)
        at_random &= was_asked
        if self._entities is not None:
            question = self._question_of_entity_row
            is_doubted[question[self._entities.is_of_a_late_yes]] = True
            is_needed[question[self._entities.is_needed]] = True
            # A skipped row gets its first answer on a recheck.
            was_asked[question[~np.isnan(self._entities.verdict)]] = True
        is_due = (self._verdict == UNSURE) | (is_doubted & has_one_vote) | at_random
        is_due = (is_due & may_ask_again & was_asked) | is_needed
        a, b = self._questions.a[is_due], self._questions.b[is_due]

        if self._records is not None:
            suspects = self._records.suspect_pairs(is_due[self._question_of_record_verdict])
            low, high = np.sort(suspects, axis=0)
            # The appended entry is for the pairs that are no question yet.
            is_open = np.append(has_one_vote & may_ask_again, True)[self._questions.find(low, high)]
            _, a, b = groups.nested_codes(np.append(a, low[is_open]), np.append(b, high[is_open]))
        question = self._questions.find(a, b)
        at_random = np.append(at_random, False)[question]
        return pd.DataFrame({"a": a, "b": b, "question": question, "at_random": at_random})

    def corrections(self, threshold: float) -> Corrections:
        """Correct the clusters at a threshold with the verdicts."""
        is_confirmed = self._n_sure_votes > 1
        may_ask_again = self._n_asks < _MAX_ASKS
        return correct(
            self._design, threshold, self._questions, is_confirmed, may_ask_again, self._source_bits
        )

    def verdicts(self) -> pd.DataFrame:
        """Return the answered pairs with their verdicts. Those that cannot all be true get a ?."""
        verdicts = without_conflicts(self._questions.take(self._n_asks > 0), self._source_bits)
        pairs = ids.name_pairs(self._tuple_ids, verdicts.a, verdicts.b)
        table = pairs.to_frame(index=False, name=["tuple_a", "tuple_b"])
        return table.assign(correct=pd.Series(verdicts.score).map(ANSWER_WORDS))

    def sheet(self, records: Records | None, threshold: float | None = None) -> pd.DataFrame:
        """Lay out the pairs that are due, shuffled, and without their earlier answers.

        With a `threshold`, those also include the single votes that would change its clusters.
        """
        due = self.due if threshold is None else self._due_before_correcting(threshold)
        a, b, question = (due[name].to_numpy() for name in ("a", "b", "question"))
        # With the number of asks mixed in, the same pairs make a new round each time.
        n_asks = np.append(self._n_asks, 0)[question].astype(np.uint64)
        numbers = groups.scramble(permanent.pair_numbers(self._hashes, a, b) + n_asks)
        due = due.iloc[np.argsort(numbers)]

        # The seal names each pair's earlier reviewers, so that another one can be given the pair.
        votes = self._all_votes
        votes = votes[votes["question"].isin(question) & (votes["signature"] != token(""))]
        votes = votes.drop_duplicates(["question", "signature", "sheet"])
        earlier_reviewers = votes.groupby("question")["signature"].agg(sorted).to_dict()

        is_of_a_sample = np.append(self._asked_on(self._is_row_of_a_sample), True)
        stratum = np.where(due["at_random"], rechecks.AT_RANDOM, 0)
        stratum[~is_of_a_sample[due["question"]]] = rechecks.OF_A_WORKLIST
        pairs = ids.name_pairs(self._tuple_ids, due["a"].to_numpy(), due["b"].to_numpy())
        sheet = rechecks.as_recheck(
            pairs.to_frame(index=False, name=["tuple_a", "tuple_b"]),
            stratum,
            [earlier_reviewers.get(number, []) for number in due["question"]],
            seal.fingerprint(np.sort(numbers)),
        )
        return seal.in_order(with_fields(sheet, records))

    def comparisons(self) -> pd.DataFrame:
        """Set two votes on one question side by side, wherever chance alone had it asked twice.

        Those are all pairs of a sheet that several reviewers filled in whole, and a recheck's
        random pairs. The columns are question, reviewer_x, reviewer_y, answer_x and answer_y.
        """
        # A search's implied no to a pair that it passed over is no answer to that question.
        votes = self._all_votes[self._all_votes["turn"] < PASSED_OVER]
        first_votes = votes[~is_recheck(votes)]

        is_fresh = (first_votes["turn"] < TYPED) & ~first_votes["is_carried"]
        fresh = first_votes[is_fresh & ~first_votes["round"].str.startswith(seal.WORKLIST)]
        n_answered = fresh.groupby(["round", "reviewer"])["turn"].transform("size")
        n_rows = fresh.drop_duplicates(["round", "question", "turn"])["round"].value_counts()
        whole_copies = fresh[n_answered == fresh["round"].map(n_rows)]
        compared = whole_copies.merge(whole_copies, on=["question", "round", "turn"])
        parts = [compared[compared["reviewer_x"] < compared["reviewer_y"]]]

        if sheets := self._sheets.rechecks:
            rows = sheets.ballots[["round"]].assign(question=self._questions_on(sheets))
            random_rows = rows[sheets.seals["stratum"] == rechecks.AT_RANDOM].drop_duplicates()
            repeats = votes.merge(random_rows)
            parts.append(first_votes.drop_duplicates("question").merge(repeats, on="question"))
        table = pd.concat(parts)[["question", "reviewer_x", "reviewer_y", "answer_x", "answer_y"]]
        return table[(table["answer_x"] != UNSURE) & (table["answer_y"] != UNSURE)]

    def summary(self) -> RecheckSummary:
        """Count what the rechecks so far have changed."""
        votes = self._counted_votes
        rechecked = votes["question"][is_recheck(votes)]
        before = np.where(self._was_answered_first, self._first_verdict, np.nan)[rechecked.unique()]
        after = self._verdict[rechecked.unique()]
        return RecheckSummary(
            n_due=len(self.due),
            n_pairs=len(after),
            n_answers=len(rechecked),
            n_overturned=int(np.count_nonzero(abs(after - before) == 1)),
            n_settled=int(np.count_nonzero((before == UNSURE) & (after != UNSURE))),
            n_unsure=int(np.count_nonzero(after == UNSURE)),
        )

    def _due_before_correcting(self, threshold: float) -> pd.DataFrame:
        question = np.flatnonzero(self.corrections(threshold).is_unconfirmed)
        pairs = self._questions.take(question)
        columns = {"a": pairs.a, "b": pairs.b, "question": question, "at_random": False}
        return pd.concat([self.due, pd.DataFrame(columns)]).drop_duplicates(["a", "b"])

    @cached_property
    def _was_answered_first(self) -> Bools:
        """Marks the questions that have an answer on a sheet that is no recheck."""
        return self._answered_on(~is_recheck(self._rows))

    @cached_property
    def _first_verdict(self) -> Floats:
        """The verdict on each question without the rechecks."""
        votes = self._counted_votes
        return majority(votes[~is_recheck(votes)], self._n_questions)

    @cached_property
    def _all_votes(self) -> pd.DataFrame:
        """Each reviewer's votes, including the same answer on several sheets, which counts once."""
        return all_votes(self._rows)

    @cached_property
    def _is_row_of_a_sample(self) -> pd.Series:
        """Marks the rows that are neither of a recheck nor of a worklist."""
        return ~is_recheck(self._rows) & ~self._rows["round"].str.startswith(seal.WORKLIST)

    @cached_property
    def _question_of_record_verdict(self) -> Ints:
        """The question of each verdict on the sheets of records."""
        records = self._records
        assert records is not None
        return self._questions.find(records.drawn[records.draw], records.member)

    @cached_property
    def _question_of_entity_row(self) -> Ints:
        """The question of each row of the sheet of entities."""
        assert self._entities is not None
        return self._questions.find(*self._entities.rows[["a", "b"]].to_numpy().T)

    def _questions_on(self, sheets: Sheets) -> Ints:
        """Return the question of each row of some sheets of pairs."""
        answers = sheets.answers(self._design.job)
        record_of_id = self._record_of_id[ids.find(answers.tuple_ids, self._sheet_ids)]
        a, b = record_of_id[answers.rows[["a", "b"]].to_numpy().T]
        return self._questions.find(a, b)

    def _asked_on(self, is_row: pd.Series) -> Bools:
        """Mark the questions of some rows."""
        return np.bincount(self._rows["question"][is_row], minlength=self._n_questions) > 0

    def _answered_on(self, is_row: pd.Series) -> Bools:
        """Mark the questions that have an answer on one of some rows."""
        return self._asked_on(is_row & self._rows["answer"].notna())

    def _random_repeats(self) -> Bools:
        """Mark a twentieth of each sheet's questions, whatever their answers."""
        rows = self._rows[self._is_row_of_a_sample & (self._rows["turn"] < PASSED_OVER)]
        rows = rows[["question", "round"]].drop_duplicates()
        ends = np.append(self._questions.a, self._questions.b)
        end_numbers = permanent.record_numbers(self._hashes[ends], _REPEAT_SEED)
        first_end, second_end = np.arange(len(ends)).reshape(2, -1)
        numbers = permanent.pair_numbers(end_numbers, first_end, second_end)
        rows = rows.iloc[np.argsort(numbers[rows["question"]])]
        by_sheet = rows.groupby("round")["question"]
        is_chosen = by_sheet.cumcount() * _ONE_RANDOM_REPEAT_IN < by_sheet.transform("size")
        is_repeat = np.isin(np.arange(self._n_questions), rows["question"][is_chosen])

        # If ``known=`` brought answers from a review with rechecks, it had its own repeats.
        carried = self._all_votes[self._all_votes["is_carried"]]
        if is_recheck(carried).any():
            is_repeat[carried["question"]] = False
        return is_repeat

    def _in_conflict(self) -> Bools:
        """Mark the questions whose verdicts cannot all be true."""
        verdict = self._verdict.copy()
        if self._records is not None:
            # On a sheet of records, one wrong yes conflicts with hundreds of noes. So the noes are
            # left to `suspect_pairs`, which asks about far fewer.
            record_sheets = self._sheets.of_records
            is_record_row = self._rows["round"].isin(record_sheets.ballots["round"])
            verdict[self._answered_on(is_record_row) & (verdict == 0)] = UNSURE
        return in_conflict(replace(self._questions, score=verdict), self._source_bits)

    def _against_majority(self) -> Bools:
        """Mark the questions whose verdict differs from most first verdicts in their stratum."""
        stratified = []
        if sheets := self._sheets.of_pairs:
            by_stratum = sheets.seals.groupby(["frame", "round", "rows", "stratum"])
            stratum = by_stratum.ngroup().to_numpy()
            question, stratum, _ = groups.count_pairs(self._questions_on(sheets), stratum)
            stratified.append((question, stratum))
        if self._records is not None:
            question = np.unique(self._question_of_record_verdict)
            a, b = self._questions.a[question], self._questions.b[question]
            stratified.append((question, _strata_by_score(self._design, a, b)))
        if self._entities is not None:
            # A list's later rows are asked only after a no, and so have majorities of their own.
            cell = self._entities.rows.groupby(["stratum", "place"]).ngroup().to_numpy()
            stratified.append((self._question_of_entity_row, cell))

        is_against = np.zeros(self._n_questions, dtype=bool)
        for question, stratum in stratified:
            # Less UNSURE, a yes is positive and a no is negative.
            majority_sign = np.bincount(stratum, self._first_verdict[question] - UNSURE)[stratum]
            is_against[question[majority_sign * (self._verdict[question] - UNSURE) < 0]] = True
        return is_against


def _strata_by_score(design: AuditDesign, a: Ints, b: Ints) -> Ints:
    """Group some pairs into runs of similar score, in which most answers should be alike.

    Scored and unscored pairs are kept apart, and so are linked and unlinked ones. An unscored pair
    is ranked by the score of the merge that links it.
    """
    score = design.scores_of(a, b)
    # Any audit may read a sheet of records, so its lowest threshold must not matter here.
    tree = design.tree.down_to(design.likely_threshold)
    merge_score = np.append(tree.level, np.nan)[tree.merge_of(a, b)]
    kind = 2 * np.isnan(score) + np.isnan(merge_score)
    sort_key = np.nan_to_num(np.where(np.isnan(score), merge_score, score))
    by_kind = pd.Series(sort_key).groupby(kind)
    n_pairs = by_kind.transform("size")
    n_runs = np.round(n_pairs / _PAIRS_PER_RUN).clip(lower=1)
    run = (by_kind.rank(method="min") - 1) * n_runs // n_pairs
    return groups.nested_codes(kind, run.to_numpy(np.int64))[0]
