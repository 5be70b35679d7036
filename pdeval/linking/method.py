"""How a job's pairs become a result: as one clustering, or as a distribution over clusterings.

Pairs that are cut at a threshold, or that are all sure, give their transitive *closure*. Pairs with
probabilities give *worlds*: the possible clusterings, each with its probability. `Method.choose`
decides which of the two it is, and `build_result` does the work. They are separate because Dask
chooses once for the whole table, and then builds each partition on its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logit

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Array, Floats
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, DataWarning, Option, warn
from pdeval.inputs.job import Job
from pdeval.inputs.naming import Naming
from pdeval.inputs.pair_table import Links, PairTable
from pdeval.io import names
from pdeval.io.tables import Table
from pdeval.linking import constraints
from pdeval.linking.closure import closure
from pdeval.linking.worlds.group_graph import SUREST, GroupGraph
from pdeval.linking.worlds.link_model import worlds_of
from pdeval.model.result import Result
from pdeval.model.scope import Scope
from pdeval.progress import track
from pdeval.sheets.conflicts import refuse_conflicts
from pdeval.sheets.reading import SET_ASIDE, read_decisions

BAND, UNSCORED, MAX_WORLDS = (0.01, 0.99), 0.4, 1000


@dataclass(frozen=True)
class Method:
    """The options of `from_pairs`, checked against the pairs, and what follows from them.

    `cutoff` is the threshold in force: the user's, or 1 for a classifier's column of 0 and 1.
    """

    score_column: Any
    threshold: float | None
    cutoff: float | None
    builds_worlds: bool
    one_to_one: bool
    band: Sequence[float]
    unscored: float
    max_worlds: int

    @classmethod
    def choose(
        cls,
        pairs: PairTable,
        naming: Naming,
        threshold: float | None = None,
        one_to_one: bool = False,
        band: Sequence[float] = BAND,
        unscored: float = UNSCORED,
        max_worlds: int = MAX_WORLDS,
    ) -> "Method":
        """Check the options. The pairs may be an excerpt that shows the range of the scores."""
        _check_world_options(band, unscored, max_worlds)
        is_found_by_name = naming.prob is None
        cutoff = threshold
        if threshold is None and pairs.column == names.PREDICTED and is_found_by_name:
            cutoff = 1
        if cutoff is not None:
            _require_scores(pairs, is_found_by_name)
            pairs.check_threshold(cutoff)
        is_sure = pairs.score is None or (pairs.labelled and _are_zero_or_one(pairs.score))
        builds_worlds = cutoff is None and not is_sure
        return cls(
            pairs.column, threshold, cutoff, builds_worlds, one_to_one, band, unscored, max_worlds
        )

    def warn_of_link_job(self, all_cross: bool) -> None:
        """Suggest `one_to_one` for worlds, if every scored pair crosses sources."""
        if self.builds_worlds and all_cross and not self.one_to_one:
            fix = (
                "If no source has duplicates of its own, pass {}, so that no cluster gets two "
                "records of one source."
            )
            options = [Option("one_to_one", True)]
            warn(DataWarning("Every scored pair crosses sources", fix, options))

    def notes(self, **outcomes: object) -> dict[str, str]:
        """Describe how a result was made, for its attrs. Entries that are None are left out."""
        notes = {
            "score": self.score_column,
            "threshold": self.threshold,
            "one_to_one": self.one_to_one or None,
            **outcomes,
        }
        if self.builds_worlds:
            band = tuple(map(float, self.band))
            notes |= {"band": band, "unscored": self.unscored, "max_worlds": self.max_worlds}
        return {name: str(value) for name, value in notes.items() if value is not None}


def link(
    job: Job,
    threshold: float | None = None,
    one_to_one: bool = False,
    decisions: Table | None = None,
    band: Sequence[float] = BAND,
    unscored: float = UNSCORED,
    max_worlds: int = MAX_WORLDS,
) -> tuple[Result, dict[str, str]]:
    """Build the result of a job's pairs, and describe how it was made."""
    options = threshold, one_to_one, band, unscored, max_worlds
    method = Method.choose(job.scored, job.naming, *options)
    reviewed = set_aside = None
    if decisions is not None:
        job, reviewed, set_aside = read_reviewed(job, decisions, one_to_one)
    if not len(job.tuple_ids):
        raise DataError("There are no pairs and no records", "Pass the records' ids as tuples=.")
    result, n_added = build_result(job, method, reviewed)
    method.warn_of_link_job(job.scored.all_cross)
    notes = method.notes(
        decisions=None if reviewed is None else len(reviewed.a),
        set_aside=set_aside,
        closure_added=n_added or None,
    )
    return result, notes


def breaks_ties(threshold: float | None, one_to_one: bool | None, decisions: object) -> bool:
    """Tell whether `link` may have to break ties, for which a job's ids must be in order."""
    return threshold is None or bool(one_to_one) or decisions is not None


def read_reviewed(job: Job, decisions: Table, one_to_one: bool) -> tuple[Job, Links, Any]:
    """Read the reviewed pairs that a result must obey.

    Returns the job with the records that they name, their sure answers as links with a score of 1
    or 0, and a note on any files that a later save replaced.
    """
    answers = read_decisions(decisions, job)
    job = job.adding(answers.tuple_ids, "decisions", in_order=True)
    source_bits = constraints.source_bits(job.scored, one_to_one)
    refuse_conflicts(answers, source_bits[ids.find(answers.tuple_ids, job.tuple_ids)])
    reviewed = answers.sure_pairs().among(job.tuple_ids).links
    decided_ids = job.tuple_ids.take(np.append(reviewed.a, reviewed.b))
    job = replace(job, marks=job.marks.deciding(decided_ids))
    return job, reviewed, answers.roles.get(SET_ASIDE)


def build_result(job: Job, method: Method, reviewed: Links | None) -> tuple[Result, int]:
    """Return the result, and how many pairs a closure adds to the links that it was given."""
    pairs, scope = job.scored, Scope(job.source)
    has_constraints = method.one_to_one or reviewed is not None
    if method.cutoff is None:
        require_probabilities(pairs.links, job.tuple_ids)
        links = replace(pairs.links, score=_log_odds(pairs.links.score, pairs))
    else:
        # Without constraints, the order of the links does not matter, and they need no sorting.
        links = (pairs.links if has_constraints else pairs.bare_links).finite()
    if reviewed is not None:
        links = constraints.overrule(links, replace(reviewed, score=logit(reviewed.score)))
    source_bits = constraints.source_bits(pairs, method.one_to_one)
    forced_group = constraints.forced_groups(links, source_bits, job.tuple_ids)

    if method.builds_worlds:
        bottom, top, unscored = logit([*method.band, method.unscored])
        graph = GroupGraph.of(links, source_bits, unscored, bottom, job.marks.link_only)
        result = worlds_of(job.tuple_ids, graph, forced_group, top, int(method.max_worlds))
        return replace(result, marks=job.marks), 0

    # Without a cutoff, the scores are log odds, and a sure match has those of infinity.
    cutoff = np.inf if method.cutoff is None else method.cutoff
    if has_constraints:
        links = constraints.accepted(links, cutoff, source_bits)
    result, n_added = _closure_at(cutoff, links, job.tuple_ids, scope)
    return replace(result, marks=job.marks), n_added


def require_probabilities(links: Links, tuple_ids: Ids) -> None:
    """Refuse scores outside the range from 0 to 1, from which no worlds can be built."""
    outside = np.flatnonzero((links.score < 0) | (links.score > 1))
    if len(outside):
        raise DataError(
            "A pair's probability must be between 0 and 1",
            "If the scores are not probabilities, pass {} with a value on their scale.",
            [Option("threshold")],
            noun="pair",
            offenders=links.ids_of(tuple_ids, outside),
            check="pair_probability",
        )


def _closure_at(cutoff: float, links: Links, tuple_ids: Ids, scope: Scope) -> tuple[Result, int]:
    """Close the links from a score up. Also count the pairs within `scope` that this adds."""
    # A score of -inf is a sure non-match, which not even a cutoff of -inf accepts.
    cutoff = max(cutoff, np.finfo(float).min)
    n_accepted = 0

    def accepted_batches() -> Iterator[tuple[Array, Array]]:
        nonlocal n_accepted
        for rows in track(groups.slices(len(links.a)), "Joining the links"):
            is_accepted = links.score[rows] >= cutoff
            a, b = links.a[rows].compress(is_accepted), links.b[rows].compress(is_accepted)
            n_accepted += scope.weight(a, b).sum()
            yield a, b

    result = Result.deterministic(tuple_ids, closure(accepted_batches(), len(tuple_ids)))
    n_closed = scope.pairs_within(result.row_cluster, result.n_clusters).sum()
    return result, int(n_closed - n_accepted)


def _require_scores(pairs: PairTable, is_found_by_name: bool) -> None:
    """Refuse a threshold for pairs that have no scores, or only answers."""
    rule = "threshold needs a score for each pair"
    if pairs.score is not None:
        is_named_as_answers = is_found_by_name and names.usual(pairs.column) in names.VERDICT
        if not (is_named_as_answers and _are_zero_or_one(pairs.score)):
            return
        rule += f", and {pairs.column!r} holds answers"
    options = [Option("prob"), Option("threshold")]
    raise DataError(rule, "Name the column of scores with {}, or leave out {}.", options)


def _are_zero_or_one(score: Floats) -> bool:
    return bool(np.isin(score, [0, 1]).all())


def _log_odds(prob: Floats, pairs: PairTable) -> Floats:
    """Return log odds. They are infinite for sure answers and plain pairs, but not for scores."""
    if pairs.labelled or pairs.score is None:
        return logit(prob)
    return logit(prob).clip(-SUREST, SUREST)


def _check_world_options(band: Sequence[float], unscored: float, max_worlds: int) -> None:
    if np.shape(band) != (2,) or not 0 <= band[0] <= band[1] <= 1:
        raise ValueError(f"band must be (bottom, top) with 0 <= bottom <= top <= 1, not {band}.")
    if not 0 < unscored < 1:
        raise ValueError(f"unscored must lie strictly between 0 and 1, not {unscored}.")
    if max_worlds < 1 or max_worlds % 1 != 0:
        fix = "Set {} to a whole number from 1 up."
        raise DataError(f"A factor cannot keep {max_worlds} worlds", fix, [Option("max_worlds")])
