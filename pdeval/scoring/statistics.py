"""All that the semantics need of a result and its gold standard, in a form that adds up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Floats, Ints
from pdeval.model import pair_probabilities
from pdeval.model.gold import Matched
from pdeval.model.result import Result
from pdeval.scoring.ceaf.similarity import CERTAIN, SIMILARITY, Ceaf, Edges
from pdeval.scoring.certain import Certainty, Decisions
from pdeval.scoring.measures import totals_for
from pdeval.scoring.tally import TOTALS, Overlaps, Tally, Truth, world_totals

DECISION_MEASURES = ("precision", "recall", "f1", "false_decisions", "pair_coverage")


@dataclass(frozen=True)
class Request:
    """What is to be scored: measures, and the tolerances of the certain semantics, if any."""

    measures: Sequence[str]
    eps: Sequence[float] = ()
    basis: str = "pairs"
    counts: bool = False

    def __post_init__(self) -> None:
        if self.basis not in ("pairs", "clusters"):
            raise ValueError(f"basis must be 'pairs' or 'clusters', not {self.basis!r}.")
        for eps in self.eps:
            pair_probabilities.check_eps(eps)

    @property
    def slack(self) -> Floats:
        """The mass that may speak against a certain fact, for each tolerance."""
        return np.array([pair_probabilities.check_eps(eps) for eps in self.eps])

    @cached_property
    def needs_ceaf(self) -> bool:
        """Whether clusters must be matched."""
        return SIMILARITY in totals_for(self.measures)

    @cached_property
    def totals(self) -> list[str]:
        """The totals that add up over overlaps."""
        return sorted({"tp", "fp", "clusters", *totals_for(self.measures)} - {SIMILARITY})

    def on_decisions(self, measure: str) -> bool:
        """Tell whether a measure's certain score rests on decisions, not on clusters."""
        return self.basis == "pairs" and measure in DECISION_MEASURES

    @property
    def needs_decisions(self) -> bool:
        """Whether certain pairs must be counted."""
        wanted = any(map(self.on_decisions, self.measures)) or self.counts
        return bool(self.eps) and self.basis == "pairs" and wanted

    @property
    def needs_clusters(self) -> bool:
        """Whether certain clusters must be found."""
        return bool(self.eps) and not all(map(self.on_decisions, self.measures))


@dataclass(frozen=True, eq=False)
class Counts:
    """A tally, with the edges of CEAF if it was asked for."""

    tally: Tally
    edges: Edges | None

    @classmethod
    def of(cls, request: Request, result: Result, overlaps: Overlaps) -> "Counts":
        """Count every world of a result."""
        totals = world_totals(result, overlaps, request.totals)
        tally = Tally.fold(result.world_factor, result.world_prob, totals)
        if not request.needs_ceaf:
            return cls(tally, None)
        return cls._with_edges(
            tally, overlaps, tally_worlds(result)[result.cluster_world[overlaps.cluster]]
        )

    @classmethod
    def of_one_world(cls, request: Request, overlaps: Overlaps) -> "Counts":
        """Count overlaps, in any order, that belong to one clustering."""
        totals = {name: TOTALS[name](overlaps) for name in request.totals}
        tally = Tally(
            {name: values.sum().item() for name, values in totals.items()},
            totals={name: values[:0].copy() for name, values in totals.items()},
        )
        if not request.needs_ceaf:
            return cls(tally, None)
        return cls._with_edges(tally, overlaps, np.full(len(overlaps.n), CERTAIN))

    @classmethod
    def _with_edges(cls, tally: Tally, overlaps: Overlaps, world: Ints) -> "Counts":
        edges, exact = Edges.of(overlaps, world)
        return cls(replace(tally, constant={**tally.constant, SIMILARITY: exact}), edges)

    @classmethod
    def combine(cls, parts: Sequence["Counts"]) -> "Counts":
        """Put together parts whose edges agree on the codes of clusters and gold clusters."""
        first_world = groups.offsets(np.array([len(part.tally.prob) for part in parts]))
        edges = [
            replace(e, world=np.where(e.world == CERTAIN, CERTAIN, e.world + first))
            for part, first in zip(parts, first_world, strict=False)
            if (e := part.edges) is not None
        ]
        tally = Tally.combine([part.tally for part in parts])
        return cls(tally, Edges.combine(edges) if edges else None)

    def in_order(self, factors: Ints) -> "Counts":
        """Reorder the factors, so that seeded draws do not depend on how they were partitioned."""
        tally, edges = self.tally, self.edges
        worlds = groups.ranges(tally.starts[factors], tally.factor_worlds[factors])
        if edges is not None:
            edges = replace(edges, world=np.append(np.argsort(worlds), CERTAIN)[edges.world])
        totals = {name: values[worlds] for name, values in tally.totals.items()}
        return Counts(
            Tally(tally.constant, tally.factor_worlds[factors], tally.prob[worlds], totals), edges
        )

    @cached_property
    def ceaf(self) -> Ceaf:
        """The matching of clusters."""
        assert self.edges is not None
        return Ceaf(self.tally, self.edges)


@dataclass(frozen=True, eq=False)
class Summary:
    """The counts of a result; for each tolerance, its decisions and its certain clusters' counts.

    A result with one world needs neither of the last two.
    """

    truth: Truth
    counts: Counts
    decisions: Decisions | None = None
    certain: Sequence["Summary"] = ()


def tally_worlds(result: Result) -> Ints:
    """Return each world's place in the tally, or CERTAIN if it is its factor's only one."""
    unsure = (result.factor_worlds > 1)[result.world_factor]
    return np.where(unsure, np.cumsum(unsure) - 1, CERTAIN)


@dataclass(frozen=True, eq=False)
class Part:
    """What some factors add to a summary.

    `certain` holds, for each tolerance, the overlaps of their certain clusters. Those can be
    counted only once all parts have told how much of each gold cluster is covered.
    """

    counts: Counts
    decisions: Decisions | None
    certain: list[Overlaps]

    @classmethod
    def of(
        cls, request: Request, result: Result, tuple_gold: Ints, gold_size: Ints, tuples: int
    ) -> "Part":
        """Count whole factors of a data set of `tuples` tuples."""
        parts = []
        for block, own, first in result.blocks():
            overlaps = Overlaps.of(block, tuple_gold[own], gold_size, tuples)
            decisions, clusters = None, []
            if request.eps:
                certainty = Certainty(block, tuple_gold[own], request.slack)
                if request.needs_decisions:
                    decisions = certainty.decisions(any_open=not request.counts)
                clusters = certainty.clusters() if request.needs_clusters else []
            certain = [overlaps.take(marked[overlaps.cluster]) for marked in clusters]
            parts.append(cls(Counts.of(request, block, overlaps), decisions, certain).recode(first))
        return cls.combine(parts)

    @classmethod
    def combine(cls, parts: Sequence["Part"]) -> "Part":
        """Put together parts whose codes of clusters and gold clusters mean the same."""
        decisions = [part.decisions for part in parts if part.decisions is not None]
        return cls(
            Counts.combine([part.counts for part in parts]),
            Decisions.combine(decisions) if decisions else None,
            [Overlaps.combine(same) for same in zip(*(p.certain for p in parts), strict=True)],
        )

    def recode(self, first_cluster: int, gold_code: Ints | None = None) -> "Part":
        """Translate this part's own codes into those that all parts share."""

        def recoded(table: Any) -> Any:
            gold = table.gold if gold_code is None else gold_code[table.gold]
            return replace(table, cluster=table.cluster + first_cluster, gold=gold)

        edges = self.counts.edges and recoded(self.counts.edges)
        return Part(Counts(self.counts.tally, edges), self.decisions, [*map(recoded, self.certain)])


def summarize(matched: Matched, request: Request) -> Summary:
    """Reduce a result in memory."""
    result, tuples = matched.result, matched.result.n_tuples
    needed = replace(request, eps=()) if result.is_certain else request
    part = Part.of(needed, result, matched.tuple_gold, matched.gold_size, tuples)
    certain = [summarize_one_world(request, one, int(one.n.sum())) for one in part.certain]
    return Summary(Truth.of(matched.gold_size, tuples), part.counts, part.decisions, certain)


def summarize_one_world(request: Request, overlaps: Overlaps, tuples: int) -> Summary:
    """Reduce a clustering of `tuples` tuples, with the gold clusters cut down to its overlaps."""
    gold, distinct = groups.dense_codes(overlaps.gold)
    sizes = groups.sum_by(gold, overlaps.n, len(distinct))
    overlaps = replace(overlaps, s=sizes[gold], tuples=tuples)
    return Summary(Truth.of(sizes, tuples), Counts.of_one_world(request, overlaps))
