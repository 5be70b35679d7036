"""The report on a result that is judged by a gold standard, or by labelled pairs.

An uncertain result holds many possible clusterings, or *worlds*. The report describes the most
probable world, and only its last section scores the others. A *link* is a pair of records in the
same cluster; tp, fp and fn count the right, the false and the missed links.

`Joined` is a result together with its gold standard. An *origin* is a dict of notes on how a
table was built from pairs, such as the threshold (see io/origin.py).
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdeval import progress
from pdeval.analysis.aggregates import aggregate
from pdeval.analysis.figures import FigureFunction
from pdeval.analysis.match_rates import match_rates
from pdeval.analysis.matcher_scores import MatcherScores
from pdeval.analysis.patterns.gold_pairs import gold_pairs
from pdeval.analysis.patterns.shares import Patterns
from pdeval.analysis.subgroups import by_subgroup
from pdeval.analysis.sweep import sweep
from pdeval.analysis.worst_errors import worst_errors
from pdeval.arrays import threads
from pdeval.inputs.job import Job, lacks_unpaired
from pdeval.inputs.pair_table import PairTable
from pdeval.linking.merge_tree import shortest_thresholds
from pdeval.model.joined import Joined
from pdeval.model.result import Result
from pdeval.report import sections, wording
from pdeval.report.acceptance import Acceptance
from pdeval.report.blocks import Figure, Section
from pdeval.report.examples import SHOWN_ERRORS, errors_section
from pdeval.report.figures import figures_section
from pdeval.report.measures import measures_section
from pdeval.report.page import Report
from pdeval.report.patterns import has_fields, patterns_section
from pdeval.report.sections import Layout
from pdeval.report.wording import count, percent
from pdeval.scoring import tables
from pdeval.scoring.formula import Shape
from pdeval.scoring.measures import Measures, choice_for

_COUNT_MEASURES = ["tp", "fp", "fn"]
# A share of fewer labelled pairs than this says little about a subgroup.
_FEWEST_LABELS = 10


class _LinkCounts(NamedTuple):
    tp: float
    fp: float
    fn: float


@progress.shown("Making the report")
def report(
    job: Job,
    joined: Joined,
    *,
    result_origin: Mapping[str, str],
    gold_origin: Mapping[str, str],
    inputs: Mapping[str, str],
    layout: Layout,
    measures: Measures,
    eps: float,
    figures: FigureFunction = None,
    per: Hashable = None,
) -> Report:
    """Build the report. `inputs` describes each input file, under the name that the page shows.

    `job` has the records and the scored pairs, if they were given. The arguments from `measures`
    on are those of ``df.dedup.report``.
    """
    has_labelled_pairs = joined.scope.labelled is not None
    if layout.by is not None and not joined.has_all_records:
        raise lacks_unpaired("The subgroups of a report count")
    # Every figure and example is about this one clustering, even where others tie with it.
    likeliest = replace(joined, result=joined.most_probable)
    world = likeliest.result
    counts = _LinkCounts(*tables.evaluate(likeliest, _COUNT_MEASURES, 0)["expected"])
    scored_pairs = None if job.pairs is None or job.pairs.score is None else job.pairs
    acceptance = Acceptance.of(joined.original, result_origin, scored_pairs)

    body = []
    if figures is not None or per is not None:
        sums = aggregate(job, likeliest, figures, per, 0).rename(columns={"expected": "linked"})
        body.append(figures_section(sums[["linked", "true"]], per))

    slow_sections: list[Callable[[], Section]] = []
    matcher_scores = None
    if scored_pairs is not None:
        world_pairs = scored_pairs.among(world.tuple_ids)
        matcher_scores = MatcherScores.of(world, world_pairs, acceptance.threshold)
        scores = matcher_scores.links.score
        if (scores != scores[:1]).any():
            # `world_pairs` spares the sweep a lookup of ids. But it may lack some pairs, and it
            # numbers the records anew, which would change how one-to-one breaks ties.
            needs_original = acceptance.one_to_one or world_pairs.n_rows < scored_pairs.n_rows
            pairs = scored_pairs if needs_original else world_pairs
            slow_sections.append(partial(_threshold_section, joined, pairs, acceptance, counts))
    if joined.has_all_records:
        slow_sections.append(partial(_rates_section, job, likeliest, layout))
    # At most one of these may draw a chart, as matplotlib cannot be shared between threads.
    with progress.step("Scoring thresholds and match rates"):
        body += threads.each(lambda build_section: build_section(), slow_sections)

    worst = worst_errors(likeliest, matcher_scores, SHOWN_ERRORS)
    true_sizes = None if has_labelled_pairs else likeliest.gold_size
    among = " among the labelled pairs" if has_labelled_pairs else ""
    has_threshold = acceptance.threshold is not None
    body.append(sections.sizes_section(world, true_sizes, joined.has_all_records))
    if has_fields(job) and counts.fp + counts.fn:
        patterns = Patterns(gold_pairs(likeliest), world.tuple_ids, job)
        body.append(patterns_section(patterns, job, layout))
    body += [
        errors_section(worst, [counts.fp, counts.fn], among, job.records, layout, has_threshold),
        measures_section(joined, measures, eps, layout.hide_records),
    ]
    return Report(
        title=layout.title,
        subject=_subject(joined, world, acceptance),
        figures=_headline_figures(likeliest, counts),
        limits=_limitations(joined, counts, gold_origin),
        sections=body,
        inputs=inputs,
        method=_method(joined, acceptance, result_origin),
    )


def _subject(joined: Joined, world: Result, acceptance: Acceptance) -> str:
    """Write the first paragraph, which says what was scored, and against what."""
    scope = joined.scope
    text = sections.subject(world, scope.source, acceptance, not joined.has_all_records)
    n_dropped = joined.original.n_tuples - world.n_tuples
    if n_dropped > 0:
        text += f" This leaves out {count(n_dropped, 'record')} that the gold standard lacks."
    if not joined.result.is_certain:
        text += (
            " The matcher was unsure of some clusters, so this report describes its likeliest "
            "clustering."
        )
    if scope.labelled is None:
        truth = "a gold standard: a list of the true clusters"
    else:
        truth = scope.describe()
    return f"{text} The links were checked against {truth}."


def _headline_figures(likeliest: Joined, counts: _LinkCounts) -> list[Figure]:
    tp, fp, fn = counts
    has_labelled_pairs = likeliest.scope.labelled is not None
    labelled = "labelled " if has_labelled_pairs else ""
    precision_meaning = f"the share of the {labelled}links that are right"
    if tp + fp == 0:
        precision_meaning = f"there is no {labelled}link"
    recall_meaning = f"the share of the {labelled}true pairs that were linked"
    if tp + fn == 0:
        recall_meaning = f"there is no {labelled}true pair"
    missed_meaning = f"{labelled}pairs of the same entity that were not linked"
    figures = [
        Figure("Precision", _percent_right(tp, fp), precision_meaning),
        Figure("Recall", _percent_right(tp, fn), recall_meaning),
        Figure("False links", count(fp), f"{labelled}links between different entities"),
        Figure("Missed links", count(fn), missed_meaning),
    ]
    if likeliest.has_all_records and not has_labelled_pairs:
        n_clusters = likeliest.result.n_clusters
        figures += [
            Figure("Entities", count(n_clusters), "as linked: one for each cluster"),
            Figure("True entities", count(len(likeliest.gold_size)), "in the gold standard"),
        ]
    return figures


def _percent_right(n_right: float, n_wrong: float) -> str:
    total = n_right + n_wrong
    return percent(n_right / total if total else np.nan)


def _limitations(joined: Joined, counts: _LinkCounts, gold_origin: Mapping[str, str]) -> list[str]:
    """List what the headline figures leave out."""
    labelled_pairs = joined.scope.labelled
    if labelled_pairs is None:
        notes = [
            "The gold standard is taken to be right and complete. A true link that it lacks counts "
            "as false here.",
            "The figures hold for these records. Other data may be matched better or worse, "
            "especially if the matcher or its threshold was tuned on this gold standard.",
        ]
    else:
        notes = [
            "Only the labelled pairs count, and their labels are taken to be right. The figures "
            "describe those pairs, and are not an estimate for the other links. An estimate would "
            "need a random sample of the links."
        ]
        if labelled_pairs.is_match.all():
            notes.append("No pair is labelled as a non-match, so no false link could be found.")
    if joined.scope.source is not None:
        notes.append(sections.WITHIN_SOURCES)
    if joined.missing in wording.MISSING:
        notes.append(wording.MISSING[joined.missing])
    if not joined.result.is_certain:
        # Where several worlds are the most probable, `evaluate` gives their mean.
        scores = tables.evaluate(joined, ["precision", "recall", *_COUNT_MEASURES], 0)
        mean = scores["most_probable"]
        if not np.allclose(mean[_COUNT_MEASURES], counts, rtol=1e-9):
            notes.append(
                "Several clusterings are equally likely, and the figures are those of the one with "
                f"the fewest links. Averaged over them, precision is {percent(mean['precision'])} "
                f"and recall {percent(mean['recall'])}."
            )
    notes += wording.closure_notes({}, gold_origin)
    if not joined.has_all_records:
        notes.append(sections.NO_RECORDS)
    return notes


def _method(
    joined: Joined, acceptance: Acceptance, result_origin: Mapping[str, str]
) -> dict[str, str]:
    """Return the lines of the section on how the report was made."""
    lines = acceptance.method(result_origin)
    lines["Pairs counted"] = joined.scope.describe()
    if closure_notes := wording.closure_notes(result_origin, {}):
        lines["Closure"] = closure_notes[0]
    if joined.missing in wording.MISSING:
        lines["Records that one side lacks"] = f"missing={joined.missing}"
    return lines


@progress.shown("Scoring each threshold")
def _threshold_section(
    joined: Joined, pairs: PairTable, acceptance: Acceptance, counts: _LinkCounts
) -> Section:
    """Chart precision, recall and F1 at every threshold, and mark the result's own threshold."""
    assert pairs.score is not None
    chosen = acceptance.threshold
    thresholds = np.unique(np.append(pairs.score, [] if chosen is None else chosen))
    thresholds = thresholds[np.isfinite(thresholds)]
    if chosen not in thresholds:
        chosen = None
    table = sweep(joined, pairs, thresholds, acceptance.one_to_one)

    # Any number down to the next lower score accepts the same pairs, so the shortest is shown.
    best_row = int(table["f1"].argmax())
    next_lower = thresholds[best_row - 1] if best_row else thresholds[0] - 0.01
    [best] = shortest_thresholds(thresholds[[best_row]], np.array([next_lower]))
    caption = f"F1 is highest at a threshold of {best}, where it is {percent(table['f1'].max())}."
    if acceptance.has_decisions:
        caption += " The curves show the matcher's scores alone, without the reviewers' decisions."
    elif chosen is not None and not _agrees_with(table.loc[chosen], counts):
        # The result was not built from these scores, so its threshold means nothing here.
        chosen = None
    if chosen is None:
        caption += (
            " No threshold is marked, because none is known to give this report's clusters from "
            "these scores."
        )
    else:
        caption += f" At the chosen threshold it is {percent(table.loc[chosen, 'f1'])}."
    labels = {"precision": "precision", "recall": "recall", "f1": "F1"}
    return sections.threshold_section(table, labels, chosen, caption)


def _agrees_with(sweep_row: pd.Series, counts: _LinkCounts) -> bool:
    """Tell whether a row of the sweep has the precision and recall that the counts give."""
    tp, fp, fn = counts
    precision_and_recall = Shape.RATIO.score(np.array([tp, tp]), np.array([tp + fp, tp + fn]))
    return np.allclose(sweep_row[["precision", "recall"]], precision_and_recall, rtol=1e-9)


def _rates_section(job: Job, likeliest: Joined, layout: Layout) -> Section:
    world, scope = likeliest.result, likeliest.scope
    # Labelled pairs cannot show which records are falsely linked or wrongly unlinked.
    with_true_clusters = likeliest if scope.labelled is None else None
    rates = partial(match_rates, world, scope, joined=with_true_clusters)
    quality = partial(_subgroup_quality, likeliest)
    return sections.rates_section(job, world, layout, rates, quality, entity=likeliest.tuple_gold)


def _subgroup_quality(likeliest: Joined, subgroup: pd.Series) -> dict[str, list[str]]:
    """Return the columns Precision and Recall as text, for subgroups that are numbered from 0."""
    request = tables.evaluation_request(_COUNT_MEASURES, 0, choice_for(likeliest))
    counts = by_subgroup(likeliest, subgroup, request)["expected"].unstack()
    counts = counts.reindex(range(subgroup.max() + 1), fill_value=0)
    has_labelled_pairs = likeliest.scope.labelled is not None

    def cell(n_right: float, n_wrong: float, if_no_pairs: str) -> str:
        if has_labelled_pairs and n_right + n_wrong < _FEWEST_LABELS:
            return "too few\nlabels"
        return _percent_right(n_right, n_wrong) if n_right + n_wrong else if_no_pairs

    return {
        "Precision": [cell(tp, fp, "no link") for tp, fp in counts[["tp", "fp"]].to_numpy()],
        "Recall": [cell(tp, fn, "no true pair") for tp, fn in counts[["tp", "fn"]].to_numpy()],
    }
