"""What an audit found, as plain data for its report. `review.findings` fills it in.

An audit draws from its *candidates*, which are the pairs that the matcher proposed, and from its
*look-alikes*, which are other pairs whose records resemble each other. An estimate is a *row* of
three numbers: its value, its lower limit and its upper limit.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdeval.analysis.matcher_scores import MatcherScores
from pdeval.analysis.patterns.shares import Patterns
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.inputs.job import Job
from pdeval.inputs.records import Records
from pdeval.model.result import Result
from pdeval.report.caveats import EntitySummary, RecheckSummary, RecordSummary
from pdeval.report.patterns import LimitsOf


class AnsweredPairs(NamedTuple):
    """Pairs of records, each with its answer: 1, 0, or 0.5 for unsure."""

    a: Ints
    b: Ints
    answer: Floats


@dataclass(frozen=True, eq=False)
class PairFindings:
    """What the sheets of pairs showed."""

    candidates: AnsweredPairs  # The reviewed ones.
    lookalikes: AnsweredPairs  # The reviewed ones.
    is_in_tail: Bools  # Marks the reviewed look-alikes from the least alike quarter.
    n_lookalikes: int  # All that the search found.
    depth: float  # The option `lookalikes` of the search.
    ran_dry: bool  # False if a deeper search would probably find more true pairs.
    n_strata: int
    seeds: list[str]
    lowest_score: float  # The lowest that made a pair a candidate.
    n_unlinked: float  # The candidates and look-alikes that the result does not link.
    n_unsampled_links: float  # The result's links that are no candidates.
    missed_links: Floats  # The row for the true pairs among the unlinked.
    sweep: pd.DataFrame
    fields: Records  # For showing examples.
    scores: MatcherScores  # For explaining the examples.
    patterns: Patterns | None  # It is None if the records have no fields.
    pattern_limits: LimitsOf | None

    @property
    def answers(self) -> Floats:
        """The answers for all reviewed pairs."""
        return np.append(self.candidates.answer, self.lookalikes.answer)


@dataclass(frozen=True, eq=False)
class RecordFindings:
    """What the sheets of records showed."""

    summary: RecordSummary
    n_unsure: int  # The drawn records with any unsure answer.
    n_population: int  # The records that were drawn from.
    n_strata: int
    drawn_from: str | None  # The name of the one source that was drawn from.


@dataclass(frozen=True, eq=False)
class AuditFindings:
    """What an audit found about a clustering. A kind of sheet that it lacks is None."""

    job: Job
    world: Result  # The clustering.
    source: Ints | None  # Each record's source, if only the pairs across sources count.
    threshold: float | None  # The threshold that gave the clustering, if one did.
    options: Mapping[str, Any]  # The audit's threshold, floor, one_to_one and link_only.
    n_candidates: int
    confidence: float
    table: pd.DataFrame  # As from `Audit.estimate`.
    estimate_by: Callable[[pd.Series], pd.DataFrame]  # The same for some subgroups.
    n_links: int
    false_links: Floats  # A row.
    missed_links: Floats  # A row. Without a sheet of records, it counts only candidates.
    rechecks: RecheckSummary
    agreement: pd.DataFrame  # As from `Audit.agreement`.
    pairs: PairFindings | None
    records: RecordFindings | None
    entities: EntitySummary | None

    @property
    def judges_links(self) -> bool:
        """Whether there are figures on the links. A sheet of entities alone gives none."""
        return self.pairs is not None or self.records is not None
