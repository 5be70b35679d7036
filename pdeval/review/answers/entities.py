"""The answers on a sheet of entities: whether each drawn record has an earlier duplicate.

A *draw* is a drawn record with its list of up to three questions. Its *outcome* is 1 if any of them
has the verdict yes, and 0 if all have the verdict no. The rows after a yes may be blank. If a
recheck then overturns that yes, they are needed after all, and the outcome is unsure meanwhile.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.errors import DataError
from pdeval.inputs.columns import UNSURE
from pdeval.inputs.pair_table import pair_keys
from pdeval.review.design.audit_design import AuditDesign
from pdeval.review.design.entity_sheets import RECORDS, SEARCHED, STRATUM
from pdeval.sheets import seal
from pdeval.sheets.answers import Answers
from pdeval.sheets.rechecks import PairVotes


@dataclass(frozen=True, eq=False)
class ReviewedEntities:
    """One sheet of entities, with its verdicts.

    Attributes
    ----------
    rows
        A row for each question: its `draw`, its `place` on the list, the records `a` and `b`, the
        draw's `stratum`, and the `verdict`, which is 1, 0, UNSURE, or NaN if it was not asked.
    size, n_drawn
        Each stratum's number of records, and of drawn records. Some of those may have no row.
    n_records
        The number of all records.
    were_fields_searched
        If not, the lists hold only the matcher's candidates.
    n_other_sheets
        The number of smaller sheets of entities that were passed too.
    """

    rows: pd.DataFrame
    size: Ints
    n_drawn: Ints
    n_records: int
    were_fields_searched: bool
    n_other_sheets: int

    @cached_property
    def draws(self) -> pd.DataFrame:
        """A row for each draw: its `stratum`, its `outcome`, and whether its yes `is_late`."""
        rows = self.rows
        place_of_yes = rows["place"].where(rows["verdict"] == 1)
        answer = rows["verdict"].fillna(UNSURE)
        by_draw = rows.assign(answer=answer, yes=place_of_yes).groupby("draw")
        columns = {
            "stratum": by_draw["stratum"].first(),
            "outcome": by_draw["answer"].max(),
            "is_late": by_draw["yes"].min() > 0,
        }
        return pd.DataFrame(columns)

    @property
    def verdict(self) -> Floats:
        """Each row's verdict."""
        return self.rows["verdict"].to_numpy()

    @property
    def is_needed(self) -> Bools:
        """Marks the rows that were skipped after a yes that no longer holds."""
        has_no_yes = self.rows["draw"].map(self.draws["outcome"] < 1).to_numpy(bool)
        return has_no_yes & np.isnan(self.verdict)

    @property
    def is_of_a_late_yes(self) -> Bools:
        """Marks the answered rows of the draws whose duplicate was not their first candidate."""
        return self.rows["draw"].map(self.draws["is_late"]).to_numpy(bool) & ~np.isnan(self.verdict)


def read_entity_sheets(design: AuditDesign, poll: PairVotes) -> ReviewedEntities:
    """Check the sheets of entities in a poll, and read the largest. Rechecks overrule answers."""
    job, sheets = design.job, poll.sheets.of_entities
    job.require_all_records("A sheet of entities stands for")
    sheets.require_whole()
    answers = sheets.answers(job)
    rows = pd.concat([sheets.seals, answers.rows[["a", "b", "answer"]]], axis=1)
    rows = rows.rename(columns={"stratum": "draw", "item": "place"})
    for note in rows.drop_duplicates("round")["note"]:
        if seal.read_note(note)[RECORDS] != seal.records_fingerprint(design.hashes):
            raise DataError(
                "The sheet of entities was drawn from other records: it had "
                f"{rows['size'].iloc[0]:,}, and there are {design.n_records:,}",
                "Use the same records as when the sheet was drawn, including the records that "
                "have no duplicate.",
            )
    _require_answers(rows, answers)
    poll.require_finished()

    # Two sheets have different strata, and so cannot be pooled.
    n_draws = rows.groupby("round")["draw"].nunique()
    rows = rows[rows["round"] == n_draws.idxmax()].drop_duplicates(["draw", "place"])
    verdicts = poll.overrule(answers.tuple_ids, answers.verdicts())
    questions = pd.Index(pair_keys(verdicts["a"].to_numpy(), verdicts["b"].to_numpy()))
    a, b = rows["a"].to_numpy(), rows["b"].to_numpy()
    verdict = verdicts["answer"].to_numpy()[questions.get_indexer(pair_keys(a, b))]

    strata = rows["note"].str.extract(rf"\b{STRATUM}=(\d+)-(\d+)-(\d+)").to_numpy(np.int64)
    stratum, distinct_strata = groups.dense_codes(strata[:, 0])
    _, size, n_drawn = strata[groups.first_by(stratum, len(distinct_strata))].T
    record_of_id = ids.find(answers.tuple_ids, job.tuple_ids)
    rows = rows.assign(a=record_of_id[a], b=record_of_id[b], stratum=stratum, verdict=verdict)
    return ReviewedEntities(
        rows[["draw", "place", "a", "b", "stratum", "verdict"]],
        size,
        n_drawn,
        design.n_records,
        were_fields_searched=seal.read_note(rows["note"].iloc[0])[SEARCHED] == "True",
        n_other_sheets=len(n_draws) - 1,
    )


def _require_answers(rows: pd.DataFrame, answers: Answers) -> None:
    """Refuse a row that is blank in all its copies, unless a reviewer said yes within its draw."""
    is_blank = rows.groupby(["round", "draw", "place"])["answer"].transform("count") == 0
    has_yes = rows.groupby(["round", "draw"])["answer"].transform("max") == 1
    lacking = rows[is_blank & ~has_yes].drop_duplicates(["a", "b"])
    if len(lacking):
        raise DataError(
            "On a sheet of entities, a row may stay blank only if another row of the same drawn "
            "record has a yes",
            "Fill in yes, no or ?: leaving out the hard cases would bias the count.",
            **answers.name(lacking["a"].to_numpy(), lacking["b"].to_numpy()),
        )
