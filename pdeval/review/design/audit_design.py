"""The design of an audit: everything that is settled before a sheet is drawn.

A design is a matcher's scored pairs under four options: `threshold`, the lowest threshold of
interest; `floor`, the lowest score that is reviewed; `one_to_one`; and `link_only`. From these
follow the *candidates*, which are the pairs that a sheet may draw (see `candidates`), and the
*look-alikes*, which are other pairs whose records resemble each other.

Every sheet notes the options that it was drawn with, so that its design can be built again.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from pdeval import limits
from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.errors import DataError, DataWarning, Option, refuse_above, warn
from pdeval.inputs.job import Job
from pdeval.inputs.pair_table import Links, PairTable
from pdeval.linking import constraints
from pdeval.linking.merge_tree import MergeTree
from pdeval.model.result import Result
from pdeval.review.design import lookalike_setup
from pdeval.review.design.candidates import Candidates
from pdeval.review.design.lookalike_sample import LookalikePairs
from pdeval.review.design.pair_sample import PairSample
from pdeval.review.design.results import (
    JudgedResult,
    add_records_of,
    counted_sources,
    record_sources,
)
from pdeval.review.design.strata import PairStrata
from pdeval.review.design.subgroups import SubgroupSplits
from pdeval.review.design.threshold_range import EVEN_ODDS, lowest_sensible, merging_links
from pdeval.review.lookalikes.search import Search
from pdeval.sheets import seal
from pdeval.sheets.reading import Sheets

Floor = float | Literal["auto"] | None
_DEFAULT_FLOOR = 0.01
_OPTIONS = ("threshold", "floor", "one_to_one", "link_only")


class AuditDesign:
    """A job's scored pairs under one set of options, and the candidates that follow from them.

    Attributes
    ----------
    job : Job
        The pairs and the records, including the records that only `results` name.
    results : list
        The other clusterings, or thresholds, whose links are candidates too.
    threshold, floor : float
        The options of these names, with their defaults settled.
    options : dict
        All four options, as a sheet notes them.
    note : str
        The options and the number of results, as text for a sheet's seal.
    source : array or None
        Each record's source, if only the pairs across sources count.
    source_bits : array
        A bit for each record's source in a one-to-one job, and else all 0.
    bare_links : Links
        The distinct scored pairs, in no order. Unlike `links`, they take no memory of their own.
    tree : MergeTree
        The closure of the scored pairs at every threshold from `threshold` up.
    candidates : Candidates
    subgroups : SubgroupSplits
        The candidates split by subgroup, for the sheets that are spread over subgroups.
    hashes : array
        A hash of each record's id, from which all random numbers are made.
    fingerprint : str
        Names the candidates, so that a sheet from other candidates is noticed.
    """

    def __init__(
        self,
        job: Job,
        results: Sequence[Result | float],
        threshold: float | None = None,
        floor: Floor = "auto",
        one_to_one: bool = False,
        link_only: bool | None = None,
    ) -> None:
        # The ids stay in the order of their text, so that passing the records changes no draw.
        job = add_records_of(results, job, in_order=True)
        if link_only is not None:
            job = replace(job, marks=job.marks._replace(link_only=link_only))
        pairs = job.scored
        _require_usable_scores(job, threshold)
        if threshold is not None:
            pairs.check_threshold(threshold)

        # Arrow keeps the memory that coding the ids took, and the steps below need it for NumPy.
        pa.default_memory_pool().release_unused()

        self.job = job
        self.results = results
        self.n_records = len(job.tuple_ids)
        self.floor = _settle_floor(floor, pairs)
        self.has_probabilities = pairs.has_probabilities
        self.score_column = pairs.column
        self.bare_links = pairs.bare_links.finite()
        self.source_bits = constraints.source_bits(pairs, one_to_one)
        self.source = counted_sources(job)
        self.threshold, self.tree = self._settle_threshold(threshold)
        self.options: dict[str, Any] = {
            "threshold": self.threshold,
            "floor": self.floor,
            "one_to_one": bool(one_to_one),
            "link_only": bool(job.marks.link_only),
        }
        self.note = f"{self} results={len(results)}"

        self.candidates = Candidates.of(
            self.bare_links,
            self.floor,
            self.tree,
            [judged.labels for judged in self.label(results)],
            self.source,
            midpoint=None if self.has_probabilities else self.threshold,
        )
        self.subgroups = SubgroupSplits(self.candidates, job)
        self.hashes = ids.stable_hashes(job.tuple_ids)
        self.fingerprint = self.candidates.fingerprint(self.hashes)
        self._lookalikes_by_depth: dict[float, LookalikePairs] = {}
        self._latest_sample: dict[tuple, PairSample] = {}

    def __str__(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.options.items())

    @cached_property
    def links(self) -> Links:
        """The scored pairs, sorted so that they can be looked up. They take 24 bytes a pair."""
        pairs = self.job.scored
        return pairs.links.finite()

    @property
    def likely_threshold(self) -> float:
        """The lowest of the audit's thresholds at which a link is more likely true than false."""
        return max(self.threshold, EVEN_ODDS) if self.has_probabilities else self.threshold

    def scores_of(self, a: Ints, b: Ints) -> Floats:
        """Return the matcher's score for each of some pairs, or NaN if it gave none."""
        row = self.links.find(a, b)
        is_scored = row >= 0
        score = np.full(len(a), np.nan)
        score[is_scored] = self.links.score[row[is_scored]]
        return score

    def label(
        self, results: Sequence[Result | float], job: Job | None = None
    ) -> list[JudgedResult]:
        """Turn thresholds and clusterings into cluster labels for the records of one job.

        That job is the design's, or a `job` that extends it. Records that only the results name are
        added at its end.
        """
        job = add_records_of(results, job or self.job, in_order=False)
        n_records = len(job.tuple_ids)
        judged = []
        for result in results:
            # A record that the result leaves out keeps a label that no other record has.
            labels = n_records + np.arange(n_records)
            if isinstance(result, Result):
                labels[ids.find(result.tuple_ids, job.tuple_ids)] = result.row_cluster
            else:
                job.scored.check_threshold(result)
                labels[: self.n_records] = self._closure(result)
            judged.append(JudgedResult(result, job, groups.dense_codes(labels)[0]))
        return judged

    def label_focus(self, focus: Result | float) -> Ints:
        """Return the cluster labels of the result on which a sheet is to concentrate."""
        if isinstance(focus, float) and focus < self.threshold:
            rule = (
                f"The focus is {focus}, but the audit only considers the thresholds from "
                f"{self.threshold} up"
            )
            raise DataError(rule, "Make an audit with a lower {}.", [Option("threshold")])
        return self.label([focus])[0].labels

    def labels_among(self, judged: JudgedResult, is_kept: Bools) -> Ints:
        """Return a result's clusters among some of the records, with every other record alone."""
        n_records = len(is_kept)
        if judged.threshold is None:
            alone = n_records + np.arange(n_records)
            return groups.dense_codes(np.where(is_kept, judged.labels, alone))[0]
        # The closure is formed again, because a record that is left out must neither join two
        # others, nor take a record's only partner in a one-to-one job.
        links = self.links.take(is_kept[self.links.a] & is_kept[self.links.b])
        links = constraints.accepted(links, judged.threshold, self.source_bits)
        return groups.components(links.a, links.b, n_records)

    def draw_pairs(self, candidates: Candidates, strata: PairStrata, seed: int) -> PairSample:
        """Draw a sample of the design's candidates, which may be split by subgroup.

        A draw is a pass over all candidates, and each estimate from a sheet repeats the sheet's
        draw in order to check it. So the latest sample is kept.
        """
        key = (candidates, strata.bounds.tobytes(), strata.n_drawn.tobytes(), seed)
        if key not in self._latest_sample:
            self._latest_sample = {key: PairSample.draw(candidates, strata, self.hashes, seed)}
        return self._latest_sample[key]

    def lookalikes(self, depth: float) -> LookalikePairs:
        """Search for `depth` times as many look-alikes as the matcher has likely pairs."""
        if depth not in self._lookalikes_by_depth:
            self._lookalikes_by_depth[depth] = self._find_lookalikes(depth)
        return self._lookalikes_by_depth[depth]

    def lookalike_search(self, n_pairs: int = 0) -> Search | None:
        """Set up a search for up to `n_pairs` look-alikes; None if the records allow no search."""
        fields = lookalike_setup.searchable_fields(self.job)
        if fields is None:
            return None
        # More pairs than the limit on rows are refused by the caller, with a message of its own.
        lookalike_setup.require_memory(self.n_records, min(n_pairs, limits.OUTPUT_ROWS))
        # In a one-to-one job, a pair within one source cannot be true.
        source = record_sources(self.job) if self.source_bits.any() else self.source
        accepted = constraints.accepted(self.links, self.likely_threshold, self.source_bits)
        clusterings = self.candidates.clusterings
        return lookalike_setup.set_up_search(
            self.job, fields, self.links, self.floor, clusterings, accepted, source
        )

    def _find_lookalikes(self, depth: float) -> LookalikePairs:
        n_likely = lookalike_setup.count_likely_pairs(self.job.scored, self.bare_links, self.floor)
        n_wanted = int(np.ceil(depth * n_likely))
        search = self.lookalike_search(n_wanted) if depth else None
        a = b = np.zeros(0, dtype=np.int64)
        if search is not None and n_wanted:
            message = "The search would take {} look-alikes"
            refuse_above(
                limits.OUTPUT_ROWS, n_wanted, message, "Choose a lower value for lookalikes."
            )
            a, b = search.best_pairs(n_wanted)
        elif search is not None:
            rule = f"No pair scores {self.floor} or more, so no look-alike is searched for"
            warn(DataWarning(rule, "Lower {}.", [Option("floor")]))
        is_exhausted = 0 < len(a) < n_wanted
        fingerprint = seal.fingerprint(self.hashes[a], self.hashes[b])
        return LookalikePairs(a, b, np.inf if is_exhausted else depth, fingerprint)

    def _settle_threshold(self, threshold: float | None) -> tuple[float, MergeTree]:
        """Return the audit's lowest threshold, and the merges from there up."""
        if threshold is not None:
            return float(threshold), MergeTree.of(self._merging_links(threshold), self.n_records)
        tree = MergeTree.of(self._merging_links(min(self.floor, EVEN_ODDS)), self.n_records)
        n_scored = int(np.count_nonzero(self.bare_links.score >= self.floor))
        lowest = lowest_sensible(tree, self.floor, n_scored, self.source)
        return lowest, tree.down_to(lowest)

    def _closure(self, threshold: float) -> Ints:
        if threshold >= self.threshold:
            return self.tree.clusters(threshold)
        links = self._merging_links(threshold)
        return groups.components(links.a, links.b, self.n_records)

    def _merging_links(self, threshold: float) -> Links:
        return merging_links(self.bare_links, threshold, self.job.tuple_ids, self.source_bits)


def noted_options(sheets: Sheets) -> dict[str, Any]:
    """Return the options that the first of some sheets to note any was drawn with."""
    for part in (*sheets.of_pairs.parts, *sheets.of_records.parts, *sheets.of_entities.parts):
        note = part.seals["note"].iloc[0] if len(part.seals) else ""
        if note:
            words = seal.read_note(note)
            return {name: _read_option(text) for name, text in words.items() if name in _OPTIONS}
    return {}


def _read_option(text: str) -> bool | float:
    return text == "True" if text in ("True", "False") else float(text)


def _require_usable_scores(job: Job, threshold: float | None) -> None:
    pairs = job.scored
    if pairs.score is None:
        raise DataError(
            "An audit needs a score for each pair",
            "Name the column of scores with {}. If the pairs have no scores, draw a sheet with {}.",
            [Option("prob"), Option("sample", call="review_sheet() of their result")],
        )
    if threshold is None and pairs.n_rows and not pairs.has_probabilities:
        raise DataError(
            f"The scores run from {pairs.score.min():g} to {pairs.score.max():g}, so they are not "
            "probabilities, and there is no default range of thresholds",
            "Set {} to the lowest threshold that you would consider. Also set {} to the lowest "
            "score worth reviewing, or most of the review may go to pairs that are plainly false. "
            "For match weights, a suitable floor is -6.6.",
            [Option("threshold"), Option("floor")],
        )
    if not len(job.tuple_ids):
        raise DataError("There are no pairs and no records", "Pass the matcher's scored pairs.")


def _settle_floor(floor: Floor, pairs: PairTable) -> float:
    if floor == "auto":
        floor = _DEFAULT_FLOOR if pairs.has_probabilities else None
    lowest_score = -np.inf if floor is None else float(floor)
    pairs.check_threshold(lowest_score, "floor")
    return lowest_score
