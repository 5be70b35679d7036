"""Filled sheets of pairs, read back as a sample with its answers.

A sheet holds its pairs and a seal, but not what each pair stands for. So its draw is repeated from
the audit's design, and the sheet is refused unless it has exactly the pairs of that draw. The
search for look-alikes is not repeated, since its sums of floats differ between machines. For the
look-alikes, the seals are trusted. `review.design.pair_sheets` describes what the seals hold.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdeval import progress
from pdeval.arrays import ids
from pdeval.arrays.groups import Floats, Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option
from pdeval.inputs.job import Job
from pdeval.inputs.pair_table import PairTable
from pdeval.inputs.pairs.direction import refuse_distances
from pdeval.review.answers.pooling import pool_candidates, pool_lookalikes
from pdeval.review.design.allocation import Emphasis
from pdeval.review.design.audit_design import AuditDesign
from pdeval.review.design.lookalike_sample import LookalikeSample
from pdeval.review.design.pair_sample import PairSample
from pdeval.review.design.pair_sheets import SPLIT
from pdeval.review.design.strata import PairStrata
from pdeval.review.design.subgroups import REUSE_ANSWERS
from pdeval.sheets import seal
from pdeval.sheets.reading import Sheets, require_filled
from pdeval.sheets.rechecks import PairVotes


@dataclass(frozen=True, eq=False)
class ReviewedPairs:
    """All sheets of pairs of one audit, pooled. An answer is 1, 0, or 0.5 for unsure.

    Attributes
    ----------
    sample, answer
        The drawn candidates, and the answer to each.
    lookalikes, lookalike_answer
        The drawn look-alikes of the deepest search, and the answer to each.
    true_lookalikes
        The two records of every look-alike that was answered yes, whichever search found it.
    depth
        The depth of the deepest search.
    split_thresholds
        The thresholds at which some sheet's strata were split.
    job
        The audit's job, with any records that only a sheet names.
    """

    sample: PairSample
    answer: Floats
    lookalikes: LookalikeSample
    lookalike_answer: Floats
    true_lookalikes: tuple[Ints, Ints]
    depth: float
    split_thresholds: list[float]
    job: Job

    @property
    def n_lookalikes(self) -> int:
        """The number of look-alikes that the sample stands for."""
        return self.lookalikes.population

    @property
    def ran_dry(self) -> bool:
        """Whether the search found all that it could, or its last quarter showed no true pair."""
        tail_answers = self.lookalike_answer[self.lookalikes.is_in_tail]
        return self.depth == np.inf or not (tail_answers == 1).any()


@progress.shown("Checking the sheets")
def read_pair_sheets(design: AuditDesign, poll: PairVotes) -> ReviewedPairs:
    """Check the sheets of pairs in a poll, and pool their samples. Rechecks overrule answers."""
    sheets = _audit_sheets(design, poll.sheets.of_pairs)
    answers = require_filled(sheets.answers(design.job))
    job, record_of_id = add_records_of_sheet(design.job, answers.tuple_ids)
    rows = sheets.seals.assign(a=record_of_id[answers.rows["a"]], b=record_of_id[answers.rows["b"]])

    samples = []
    lookalike_rows = []
    for _, rows_of_draw in rows.groupby(["frame", "round", "rows"]):
        # Several reviewers may each have filled in a copy of the same row.
        distinct = rows_of_draw.drop_duplicates(["stratum", "item"])
        sample = _repeat_draw(design, distinct)
        is_candidate = distinct["stratum"] < len(sample.strata.size)
        if not _has_same_pairs(distinct[is_candidate], sample):
            raise _other_design_error(design, distinct["note"].iloc[0])
        samples.append(sample)
        lookalike_rows.append(distinct[~is_candidate])
    sample = pool_candidates(samples, may_have_focus=rows["version"].max() > 2)
    lookalikes, depth = pool_lookalikes(lookalike_rows)

    poll.require_finished()
    verdicts = poll.overrule(answers.tuple_ids, answers.verdicts())
    table = PairTable(
        answers.tuple_ids, *(verdicts[name].to_numpy() for name in ("a", "b", "answer"))
    )
    answered = table.among(job.tuple_ids, record_of_id).links

    def answer_to(a: Ints, b: Ints) -> Floats:
        return answered.score[answered.find(a, b)]

    answer = answer_to(sample.a, sample.b)
    refuse_distances(sample.score, answer, design.score_column)
    a, b = pd.concat(lookalike_rows)[["a", "b"]].drop_duplicates().to_numpy().T
    is_true = answer_to(a, b) == 1
    notes = [seal.read_note(note) for note in rows["note"].unique()]
    return ReviewedPairs(
        sample=sample,
        answer=answer,
        lookalikes=lookalikes,
        lookalike_answer=answer_to(lookalikes.a, lookalikes.b),
        true_lookalikes=(a[is_true], b[is_true]),
        depth=depth,
        split_thresholds=[float(note[SPLIT]) for note in notes if SPLIT in note],
        job=job,
    )


def add_records_of_sheet(job: Job, sheet_ids: Ids) -> tuple[Job, Ints]:
    """Add to a job any records that only a sheet names. Also return the record of each id."""
    record_of_id = ids.find(sheet_ids, job.tuple_ids)
    if (record_of_id >= 0).all():
        return job, record_of_id
    job = job.adding(sheet_ids, "sheet")
    return job, ids.find(sheet_ids, job.tuple_ids)


def _audit_sheets(design: AuditDesign, sheets: Sheets) -> Sheets:
    """Refuse anything but whole sheets that were drawn from the design's candidates."""
    # Rows that were added to a sheet are refused by `require_whole`, which names them.
    if any(part.kind != "audit" and not part.was_added for part in sheets.parts):
        raise DataError(
            "These pairs are not a whole sheet of an audit with its column pdeval_design, so it "
            "is not known how they were sampled",
            REUSE_ANSWERS,
            [Option("known")],
        )
    drawn = Sheets([part for part in sheets.parts if part.kind == "audit"])
    is_foreign = ~drawn.seals["frame"].str.startswith(design.fingerprint)
    if is_foreign.any():
        raise _other_design_error(design, drawn.seals["note"][is_foreign].iloc[0])
    sheets.require_whole(name_missing=partial(_name_missing_pairs, design))
    return drawn


def _repeat_draw(design: AuditDesign, seals: pd.DataFrame) -> PairSample:
    """Draw the candidates again that the seals of one sheet describe."""
    first_seal = seals.iloc[0]
    candidates = design.candidates
    if first_seal["version"] == 2:
        strata = PairStrata.of(candidates, first_seal["rows"], Emphasis(candidates.mass))
    else:
        note = seal.read_note(first_seal["note"])
        if "by" in note:
            candidates = design.subgroups.candidates(note["by"])
        size, n_drawn = seals.groupby("stratum")[["size", "drawn"]].first().to_numpy().T
        strata = PairStrata.from_sizes(candidates, size, n_drawn)
    return design.draw_pairs(candidates, strata, seed=int(first_seal["round"]))


def _has_same_pairs(rows: pd.DataFrame, sample: PairSample) -> bool:
    on_sheet = rows.sort_values("item")[["a", "b", "size"]].T
    return np.array_equal(on_sheet, [sample.a, sample.b, sample.strata.size[sample.stratum]])


def _name_missing_pairs(design: AuditDesign, seals: pd.DataFrame) -> dict[str, Any]:
    """Name the pairs that a sheet lacks, as arguments for a DataError, if they can all be told."""
    n_rows = seals["rows"].iloc[0]
    lacks_a_stratum = seals.groupby("stratum")["drawn"].first().sum() < n_rows
    # In format 3, the draw can only be repeated from the sizes of all its strata.
    if seals["version"].iloc[0] > 2 and lacks_a_stratum:
        return {}
    sample = _repeat_draw(design, seals)
    present = seals["item"][seals["stratum"] < len(sample.strata.size)]
    missing = np.setdiff1d(np.arange(len(sample.a)), present)
    lacks_lookalikes = len(seals) + len(missing) < n_rows
    if lacks_lookalikes:
        return {}
    pairs = ids.name_pairs(design.job.tuple_ids, sample.a[missing], sample.b[missing])
    return {"noun": "pair", "offenders": pairs}


def _other_design_error(design: AuditDesign, sheet_note: str) -> DataError:
    # A sheet's note starts with its design's note, and may go on with the options of the draw.
    n_words = len(design.note.split())
    sheet_options = " ".join(sheet_note.split()[:n_words])
    if sheet_options == design.note:
        rule = "The sheet was drawn from other predictions or results than this audit has"
    else:
        rule = f"The sheet was drawn with {sheet_options}, and this audit has {design.note}"
    fix = (
        "Use the same predictions, results and options as when the sheet was drawn, and the same "
        f"{{}} if there was one. {REUSE_ANSWERS}"
    )
    return DataError(rule, fix, [Option("prob"), Option("known")])
