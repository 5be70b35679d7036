"""Working out every figure that an audit's report shows. `report.audit` then lays them out."""

from functools import partial

import numpy as np
import pandas as pd

from pdeval.analysis.matcher_scores import MatcherScores
from pdeval.arrays.groups import Floats
from pdeval.model.result import Result
from pdeval.model.scope import Scope
from pdeval.report.audit_findings import AnsweredPairs, AuditFindings, PairFindings, RecordFindings
from pdeval.report.patterns import has_fields
from pdeval.review.answers.pairs import ReviewedPairs
from pdeval.review.design.results import JudgedResult
from pdeval.review.estimators.intervals import swap_limits
from pdeval.review.estimators.patterns import SampledPatterns
from pdeval.review.reviewed_sample import ReviewedSample
from pdeval.sampling.results import Level


def gather_findings(
    reviewed: ReviewedSample, result: Result | float, level: Level
) -> AuditFindings:
    """Judge a threshold or a clustering, for the report."""
    design = reviewed.design
    [judged] = reviewed.label(result)
    world = Result.deterministic(judged.job.tuple_ids, judged.labels)
    table = reviewed.estimate(result, None, level)
    n_links = int(Scope(judged.source).pairs_within(judged.labels, world.n_clusters).sum())
    # A sheet of entities alone measures neither of these.
    precision, recall = table.reindex(["precision", "recall"]).to_numpy()
    precision = precision if n_links else np.ones(3)

    of_pairs = _pair_findings(reviewed, judged, world, level) if reviewed.has_pairs else None
    of_records = _record_findings(reviewed) if reviewed.has_records else None
    if of_pairs is not None and of_records is None:
        missed_links = of_pairs.missed_links
    else:
        missed_links = _missed_links(n_links * precision, recall)
    return AuditFindings(
        job=judged.job,
        world=world,
        source=judged.source,
        threshold=judged.threshold,
        options=design.options,
        n_candidates=design.candidates.count,
        confidence=level.confidence,
        table=table,
        estimate_by=partial(reviewed.estimate, result, level=level),
        n_links=n_links,
        false_links=n_links * (1 - swap_limits(precision)),
        missed_links=missed_links,
        rechecks=reviewed.rechecks.summary(),
        agreement=reviewed.agreement(level),
        pairs=of_pairs,
        records=of_records,
        entities=reviewed.entity_summary if reviewed.has_entities else None,
    )


def _missed_links(true_links: Floats, recall: Floats) -> Floats:
    """Return the value and the limits of the missed links, from those of two other figures.

    As for F1, each limit is taken where both figures are at one of their limits.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        value, low, high = true_links * (1 / swap_limits(recall) - 1)
    return np.array([value, 0 if np.isnan(low) else low, np.inf if np.isnan(high) else high])


def _pair_findings(
    reviewed: ReviewedSample, judged: JudgedResult, world: Result, level: Level
) -> PairFindings:
    design, pairs = reviewed.design, reviewed.pairs
    sample, lookalikes = pairs.sample, pairs.lookalikes
    links = reviewed.links_of(judged)
    unlinked_candidates = sample.all_candidates() - links
    score = design.bare_links.score
    pair_sheets = reviewed.sheets.of_pairs
    sampled = SampledPatterns(pairs, judged.labels) if has_fields(design.job) else None
    return PairFindings(
        candidates=AnsweredPairs(sample.a, sample.b, pairs.answer),
        lookalikes=AnsweredPairs(lookalikes.a, lookalikes.b, pairs.lookalike_answer),
        is_in_tail=lookalikes.is_in_tail,
        n_lookalikes=pairs.n_lookalikes,
        depth=pairs.depth,
        ran_dry=pairs.ran_dry,
        n_strata=len(sample.strata.size) + len(lookalikes.size),
        seeds=sorted(set(pair_sheets.seals["round"])),
        lowest_score=float(score[score >= design.floor].min(initial=np.inf)),
        n_unlinked=unlinked_candidates.size.sum() + pairs.n_lookalikes,
        n_unsampled_links=links.outside.item(),
        missed_links=reviewed.pair_estimator(level).count_missed(judged.labels, links),
        sweep=_sweep(reviewed, judged.threshold, level),
        fields=reviewed.fields,
        scores=_matcher_scores(pairs, judged, world),
        patterns=None if sampled is None else sampled.patterns,
        pattern_limits=None if sampled is None else partial(sampled.limits, tail=level.tail),
    )


def _sweep(reviewed: ReviewedSample, chosen: float | None, level: Level) -> pd.DataFrame:
    """Sweep the default thresholds, and the `chosen` one if it is in the audit's range."""
    thresholds = reviewed.default_thresholds()
    # An infinite score has become the largest float, which cannot be shown in a chart.
    thresholds = thresholds[thresholds < np.finfo(float).max]
    if chosen is not None and reviewed.design.threshold <= chosen < np.inf:
        thresholds = np.union1d(thresholds, chosen)
    return reviewed.sweep(thresholds, level)


def _matcher_scores(pairs: ReviewedPairs, judged: JudgedResult, world: Result) -> MatcherScores:
    """Return the matcher's scores, by which the report explains the reviewed errors."""
    scored = judged.job.scored
    # For a clustering, the threshold is inferred from all scores. Else a few of them will do.
    if judged.threshold is not None:
        is_reviewed = np.zeros(world.n_tuples, dtype=bool)
        is_reviewed[pairs.sample.a] = is_reviewed[pairs.lookalikes.a] = True
        scored = scored.take(is_reviewed[scored.left] | is_reviewed[scored.right])
    return MatcherScores.of(world, scored, judged.threshold)


def _record_findings(reviewed: ReviewedSample) -> RecordFindings:
    records = reviewed.records
    return RecordFindings(
        summary=reviewed.record_summary,
        n_unsure=records.n_unsure,
        n_population=len(records.population),
        n_strata=len(records.strata.size),
        drawn_from=records.drawn_from,
    )
