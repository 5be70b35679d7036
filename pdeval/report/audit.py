"""The report on a result that is judged by an audit: its findings, put into words and sections.

Nothing is estimated here. `audit_findings` describes the input, and defines its terms. An estimate
is a *row* of three numbers: its value, its lower limit and its upper limit.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from pdeval.analysis.figures import COUNT
from pdeval.analysis.match_rates import match_rates
from pdeval.analysis.worst_errors import worst_labelled
from pdeval.arrays import groups
from pdeval.arrays.groups import Floats
from pdeval.inputs.columns import UNSURE
from pdeval.inputs.job import Job
from pdeval.model.scope import LabelledPairs, Scope
from pdeval.report import caveats, sections
from pdeval.report.acceptance import Acceptance
from pdeval.report.audit_findings import AuditFindings, PairFindings, RecordFindings
from pdeval.report.blocks import Block, Figure, Grid, Section, Terms, Text
from pdeval.report.examples import SHOWN_ERRORS, errors_section, examples
from pdeval.report.page import Report
from pdeval.report.patterns import patterns_section
from pdeval.report.sections import Layout
from pdeval.report.wording import count, percent, score, shortened, source_name
from pdeval.scoring.measures import MEASURES

_Formatter = Callable[[float], str]
_FURTHER_MEASURES = {
    "candidate_f1": "the harmonic mean of precision and candidate recall",
    "f1": "the harmonic mean of precision and recall",
    **{name: MEASURES[name].meaning for name in MEASURES if name.startswith("bcubed")},
}
_CHART_LABELS = {
    "precision": "precision",
    "candidate_recall": "candidate recall",
    "candidate_f1": "candidate F1",
}
_GAP_MAY_BE_LARGER = (
    " True pairs outside the candidates are not counted. They may be more common in one subgroup, "
    "so the real gap in recall may be larger."
)
# A subgroup's figure with a wider range than this would only mislead.
_MAX_SHOWN_WIDTH = 0.5


def audit_report(
    findings: AuditFindings,
    inputs: Mapping[str, str],
    layout: Layout,
    first_sections: Sequence[Section],
) -> Report:
    """Lay out an audit's findings, after some sections of the caller's."""
    job, pairs = findings.job, findings.pairs
    has_all_records = not job.marks.lacks_unpaired
    if layout.by is not None:
        job.require_all_records("The subgroups of a report count")

    body = list(first_sections)
    if pairs is not None and len(pairs.sweep) > 1:
        body.append(_thresholds_section(pairs, findings.threshold))
    if has_all_records:
        body.append(_rates_section(findings, layout))
    body.append(sections.sizes_section(findings.world, None, has_all_records))
    if pairs is not None and pairs.patterns is not None:
        body.append(patterns_section(pairs.patterns, job, layout, pairs.pattern_limits))
    if findings.judges_links:
        body.append(_errors_section(findings, layout))
    if pairs is not None and pairs.n_lookalikes:
        body.append(_lookalikes_section(findings, pairs, layout))
    body.append(_rechecks_section(findings, layout))
    if findings.judges_links:
        body.append(_further_measures_section(findings.table))

    n_due = findings.rechecks.n_due
    return Report(
        title=layout.title,
        subject=_subject(findings),
        figures=_headline_figures(findings),
        limits=_limitations(findings),
        sections=body,
        inputs=inputs,
        method=_method(findings),
        notice=caveats.provisional(n_due) if n_due else "",
    )


def _subject(findings: AuditFindings) -> str:
    """Say what was judged, and from what sample."""
    job, records = findings.job, findings.records
    samples = []
    if findings.pairs is not None:
        samples.append(count(len(findings.pairs.answers), "pair"))
    if records is not None:
        samples.append(count(records.summary.n_drawn, "record"))
    if findings.entities is not None:
        further = "" if records is None else "a further "
        samples.append(further + count(findings.entities.n_drawn, "record"))
    rule = Acceptance(findings.threshold, job.scored.column, findings.options["one_to_one"])
    paired_only = job.marks.lacks_unpaired and _are_all_paired(job)
    return (
        f"{sections.subject(findings.world, findings.source, rule, paired_only)} The figures are "
        f"estimated from the review of {' and '.join(samples)}, drawn at random. The brackets "
        f"give the range in which the true figure lies, with {100 * findings.confidence:g}% "
        "confidence."
    )


def _are_all_paired(job: Job) -> bool:
    is_paired = np.zeros(len(job.tuple_ids), dtype=bool)
    is_paired[job.scored.left] = is_paired[job.scored.right] = True
    return bool(is_paired.all())


def _headline_figures(findings: AuditFindings) -> list[Figure]:
    table = findings.table
    figures = _link_figures(findings) if findings.judges_links else []
    if not findings.job.marks.lacks_unpaired:
        n_clusters = count(findings.world.n_clusters)
        figures.append(Figure("Entities", n_clusters, "as linked: one for each cluster"))
    if COUNT in table.index and not np.isnan(table.loc[COUNT, "value"]):
        figures.append(
            _figure("True entities", table.loc[COUNT], count, "estimated from the review")
        )
    return figures


def _link_figures(findings: AuditFindings) -> list[Figure]:
    table = findings.table
    precision = Figure("Precision", "n/a", "there is no link")
    if findings.n_links:
        meaning = "the share of the links that are right"
        precision = _figure("Precision", table.loc["precision"], percent, meaning)
    if findings.records is None:
        recall, missed = _candidate_recall_figures(findings)
    else:
        recall, missed = _recall_figures(findings, findings.records)
    false = _figure("False links", findings.false_links, count, "links between different entities")
    return [precision, recall, false, missed]


def _recall_figures(findings: AuditFindings, records: RecordFindings) -> tuple[Figure, Figure]:
    """Return recall and the missed links, as a sheet of records measures them."""
    meaning = "the share of the true pairs that were linked"
    recall = _figure("Recall", findings.table.loc["recall"], percent, meaning)
    meaning = "pairs of the same entity that were not linked"
    missed = _figure("Missed links", findings.missed_links, count, meaning)
    if records.summary.are_upper_bounds:
        _, low, _ = findings.missed_links
        missed = Figure(missed.name, f"at least {count(low)}", missed.meaning)
    return recall, missed


def _candidate_recall_figures(findings: AuditFindings) -> tuple[Figure, Figure]:
    """Return recall and the missed links among the candidates, from a sheet of pairs."""
    assert findings.pairs is not None
    table = findings.table
    if findings.pairs.n_unlinked:
        meaning = (
            "the share of the true pairs that were linked, among the candidates: the pairs that "
            "could be drawn for review"
        )
        recall = _figure("Candidate recall", table.loc["candidate_recall"], percent, meaning)
        meaning = "true pairs among the candidates that were not linked"
        missed = _figure("Missed links among candidates", findings.missed_links, count, meaning)
    else:
        reason = (
            "every pair that could be reviewed is linked, so the review could not find a missed "
            "link"
        )
        recall = Figure("Candidate recall", "not measured", reason)
        reason = "measuring them needs pairs with lower scores, or a sample of records"
        missed = Figure("Missed links", "not measured", reason)
    if table.loc["candidate_recall"].hasnans and table.loc["tp", "value"] == 0:
        recall = Figure("Candidate recall", "not measured", "the review found no true pair")
    return recall, missed


def _limitations(findings: AuditFindings) -> list[str]:
    """List what the figures leave out."""
    job, pairs, records = findings.job, findings.pairs, findings.records
    limitations = [
        "Precision and recall were not measured. Measuring them needs a review of pairs."
    ]
    if findings.judges_links:
        limitations = _limitations_of_recall(findings)
    if findings.entities is not None:
        limitations.append(" ".join(caveats.of_entities(findings.entities)))
    limitations.append(caveats.of_mistakes(findings.rechecks.n_due))
    if n_left_out := findings.table.attrs.get("left_out"):
        limitations.append(caveats.counted_as_alone(n_left_out))
    n_unsure = 0 if pairs is None else int((pairs.answers == UNSURE).sum())
    if n_unsure:
        limitations.append(
            f"The review could not decide {count(n_unsure, 'pair')}. Each counts as half a true "
            "pair in the figures, and the ranges allow for either answer."
        )
    if records is not None and records.n_unsure:
        limitations.append(
            f"The search for duplicates left doubt on {count(records.n_unsure, 'record')}. That "
            "widens the ranges."
        )
    if pairs is not None and pairs.n_unsampled_links > 0:
        limitations.append(
            f"The sample could not reach {count(pairs.n_unsampled_links, 'link')}, because it was "
            "drawn for other clusters. Each counts as half right, and the ranges allow for either "
            "answer."
        )
    if findings.source is not None:
        limitations.append(sections.WITHIN_SOURCES)
    if job.marks.lacks_unpaired:
        limitations.append(sections.NO_RECORDS)
    return limitations


def _limitations_of_recall(findings: AuditFindings) -> list[str]:
    """Say which true pairs the review could not see."""
    pairs = findings.pairs
    n_lookalikes = 0 if pairs is None else pairs.n_lookalikes
    search_ended_early = pairs is not None and not pairs.ran_dry
    lookalikes = (
        f"{count(n_lookalikes, 'look-alike')}: pairs that the matcher did not propose, but whose "
        "records resemble each other."
    )
    if findings.records is not None:
        limitations = caveats.of_records(findings.records.summary)
        if search_ended_early:
            limitations.append(
                f"A search of the records found {lookalikes} {caveats.SEARCH_ENDED_EARLY}"
            )
        return limitations

    unseen = (
        "The review could not find true pairs that the matcher never compared, and there may be "
        "many."
    )
    if n_lookalikes:
        unseen = (
            f"A search of the records added {lookalikes} The review could not find true pairs "
            "whose records have little in common."
        )
    limitations = [
        "Recall, the share of all true pairs that were linked, may be lower than candidate "
        "recall. The matcher's pairs and clusters give "
        f"{count(findings.n_candidates, 'candidate')}. {unseen}"
    ]
    if search_ended_early:
        limitations.append(caveats.SEARCH_ENDED_EARLY)
    return limitations


def _thresholds_section(pairs: PairFindings, chosen: float | None) -> Section:
    f1 = pairs.sweep["candidate_f1"]
    best = f1.idxmax()
    remark = (
        "The shaded bands show the range of each estimate. Candidate recall and candidate F1 count "
        "only the true pairs that could be drawn for review. The estimate of candidate F1 is "
        f"highest at a threshold of {best}, where it is {percent(f1.max())}."
    )
    if best == f1.index[0] and best > pairs.lowest_score:
        remark += (
            " That is the lowest threshold that was audited, so a lower one may be better still."
        )
    if chosen not in f1.index:
        remark += (
            " No threshold is marked, because this report's clusters do not come from a threshold "
            "in the chart's range."
        )
        chosen = None
    elif f1[chosen] < f1.max():
        remark += f" At the chosen threshold it is {percent(f1[chosen])}."
    return sections.threshold_section(pairs.sweep, _CHART_LABELS, chosen, remark)


def _rates_section(findings: AuditFindings, layout: Layout) -> Section:
    rates = partial(match_rates, findings.world, Scope(findings.source), joined=None)
    quality = partial(_quality_by_subgroup, findings)
    caveat = _GAP_MAY_BE_LARGER if findings.records is None else ""
    return sections.rates_section(findings.job, findings.world, layout, rates, quality, caveat)


def _quality_by_subgroup(findings: AuditFindings, by: pd.Series) -> dict[str, list[str]]:
    """Return the columns for precision and recall, given each record's subgroup as a code."""
    table = findings.estimate_by(by)
    n_links = groups.count_mates([findings.world.row_cluster], findings.source)
    has_link = np.bincount(by, n_links) > 0
    precisions = table.xs("precision", level="measure").iterrows()
    recall_name = "candidate_recall" if findings.records is None else "recall"
    recalls = table.xs(recall_name, level="measure").iterrows()
    return {
        "Precision": [
            _subgroup_cell(row) if has_link[subgroup] else "no link" for subgroup, row in precisions
        ],
        recall_name.replace("_", " ").capitalize(): [_subgroup_cell(row) for _, row in recalls],
    }


def _subgroup_cell(row: Floats) -> str:
    value, low, high = row
    width = 2 * (high - value) if np.isnan(low) else high - low
    return "too few\nanswers" if width > _MAX_SHOWN_WIDTH else with_limits(row, percent, "\n")


def _errors_section(findings: AuditFindings, layout: Layout) -> Section:
    pairs = findings.pairs
    if pairs is None:
        text = (
            "This report shows no examples. Examples come from a review of pairs, and this review "
            "was of whole records."
        )
        return Section("The worst errors", [Text(text)])
    a, b, answer = pairs.candidates
    is_sure = answer != UNSURE
    labelled = LabelledPairs(a[is_sure], b[is_sure], answer[is_sure] == 1)
    false_and_missed = worst_labelled(findings.world, labelled, pairs.scores, len(answer))
    worst = [errors.head(SHOWN_ERRORS) for errors in false_and_missed]
    totals = [len(errors) for errors in false_and_missed]
    among = " among the reviewed pairs"
    if pairs.n_lookalikes:
        among += " that the matcher proposed"
    has_threshold = findings.threshold is not None
    section = errors_section(worst, totals, among, pairs.fields, layout, has_threshold)
    if layout.hide_records:
        return section
    text = (
        "These are the errors that the review found. The estimates above also allow for the pairs "
        "that were not reviewed, or could not be decided."
    )
    return replace(section, blocks=[Text(text), *section.blocks])


def _lookalikes_section(findings: AuditFindings, pairs: PairFindings, layout: Layout) -> Section:
    a, b, answer = pairs.lookalikes
    is_true = answer == 1
    n_unsure = np.count_nonzero(answer == UNSURE)
    doubt = f", and {n_unsure:,} undecided, which count half" if n_unsure else ""
    n_lost = with_limits(findings.table.loc["lost"], count)
    text = (
        f"A search of the records' fields found {count(pairs.n_lookalikes, 'look-alike')}: pairs "
        "of records that resemble each other, but that the matcher never compared, or scored too "
        f"low to be reviewed. Of the {len(answer):,} that were reviewed, {is_true.sum():,} were "
        f"true{doubt}. When each answer is weighted by the number of pairs that it stands for, "
        f"the estimated number of true pairs among all look-alikes is {n_lost}."
    )
    if not is_true[pairs.is_in_tail].any():
        text += " No reviewed pair from the least similar quarter of the look-alikes was true."
    blocks: list[Block] = [Text(text)]
    true_pairs = LabelledPairs(a[is_true], b[is_true], is_true[is_true])
    _, missed = worst_labelled(findings.world, true_pairs, pairs.scores, SHOWN_ERRORS)
    if len(missed) and not layout.hide_records:
        text = (
            "Fields that differ are marked. The fields that still agree suggest a blocking rule "
            "that would find these pairs."
        )
        blocks.append(Text(text, "Some lost pairs"))
        blocks += examples(missed, "missed", pairs.fields, findings.threshold is not None)
    return Section("What the matcher never proposed", blocks)


def _rechecks_section(findings: AuditFindings, layout: Layout) -> Section:
    agreement = findings.agreement
    blocks: list[Block] = [Text(" ".join(caveats.of_rechecks(findings.rechecks, agreement)))]
    agreement = agreement[agreement["n"] > 0]
    if layout.hide_records:
        # The names of reviewers are personal data too. The first row is that of all reviewers.
        agreement = agreement[:1]
    rows = [
        [
            shortened(name) if position else "All reviewers",
            count(row["n"]),
            percent(row["agreement"]),
            with_limits(row.filter(like="kappa"), _format_kappa, "\n"),
            with_limits(row.filter(like="error_rate"), percent, "\n"),
        ]
        for position, (name, row) in enumerate(agreement.iterrows())
    ]
    if rows:
        text = (
            "Conger's kappa is 1 if reviewers always agree, and 0 if they agree no more often "
            "than by chance. The last column estimates the share of individual answers that are "
            "wrong, before any majority vote. It assumes that all reviewers make mistakes equally "
            "often, and independently."
        )
        columns = ["Reviewer", "Pairs asked twice", "Same answer", "Kappa", "Wrong answers"]
        blocks += [Grid(columns, rows), Text(text)]
    return Section("How the answers were checked", blocks)


def _further_measures_section(table: pd.DataFrame) -> Section:
    terms = [
        (name, f"{with_limits(table.loc[name], percent)}: {meaning}")
        for name, meaning in _FURTHER_MEASURES.items()
        if name in table.index and (name == "candidate_f1" or not np.isnan(table["value"][name]))
    ]
    return Section("Further measures, for specialists", [Terms(terms)])


def _method(findings: AuditFindings) -> dict[str, str]:
    """Describe the options and the samples, for someone who wants to repeat the audit."""
    scored = findings.job.scored
    options = {"score": scored.column, **findings.options}
    lowest_threshold = options.pop("threshold")
    method = {
        "Threshold": "none given" if findings.threshold is None else f"{findings.threshold}",
        "Audit options": " ".join(f"{name}={value}" for name, value in options.items()),
        "Pairs counted": Scope(findings.source).describe(),
    }
    if pairs := findings.pairs:
        method["Thresholds considered"] = f"from {lowest_threshold} up"
        method["Candidates"] = (
            f"the pairs that scored {score(pairs.lowest_score)} or more, those that share a "
            f"cluster at a threshold of {lowest_threshold}, and any look-alikes"
        )
        if not pairs.ran_dry:
            depth = f"lookalikes={2 * pairs.depth:g}"
            method["A deeper search"] = (
                f"draw a sheet with {depth}, and reuse these answers with known="
            )
        method["Sample of pairs"] = _describe_pair_sample(pairs, findings.n_candidates)
    if findings.records is not None:
        method["Sample of records"] = _describe_record_sample(findings.records)
    if entities := findings.entities:
        method["Sample for the count"] = (
            f"{entities.n_drawn:,} of {len(findings.job.tuple_ids):,} records, drawn in "
            f"{entities.n_strata} strata, took {count(entities.n_answers, 'answer')}. The "
            "records are put in a fixed order, and each entity is counted by its first record, "
            f"which is the one with no earlier duplicate. For {count(entities.n_late, 'record')}, "
            "the duplicate was second or third on the reviewer's list."
        )
    method["Intervals"] = (
        f"{100 * findings.confidence:g}% confidence intervals, each for one figure by itself. "
        "Their coverage was checked by simulation, and is not proven mathematically."
    )
    return method


def _describe_pair_sample(pairs: PairFindings, n_candidates: int) -> str:
    answers = pairs.answers
    criterion = "score or likeness" if pairs.n_lookalikes else "score"
    return (
        f"{len(answers):,} of {n_candidates + pairs.n_lookalikes:,} candidates, drawn at random "
        f"within {pairs.n_strata:,} strata by {criterion}, with seed {', '.join(pairs.seeds)}. "
        "Some strata were drawn from more often, and the estimates correct for that. The answers "
        f"were {(answers == 1).sum():,} yes, {(answers == 0).sum():,} no and "
        f"{(answers == UNSURE).sum():,} unsure."
    )


def _describe_record_sample(records: RecordFindings) -> str:
    of_source = "" if records.drawn_from is None else f" of {source_name(records.drawn_from)}"
    how = "with equal chances"
    if records.n_strata > 1:
        how = (
            f"in {records.n_strata} strata by their risk of being linked wrongly, which the "
            "estimates correct for"
        )
    return (
        f"{records.summary.n_drawn:,} of {records.n_population:,} records{of_source}, drawn {how}. "
        "The missed links are the true links times (1 / recall - 1)."
    )


def _figure(name: str, row: Floats, formatter: _Formatter, meaning: str) -> Figure:
    if _is_upper_bound(row):
        return Figure(name, with_limits(row, formatter), meaning)
    if np.isnan(row).any():
        return Figure(name, "not measured", "the review has too few answers that bear on it")
    value, low, high = (formatter(number) for number in row)
    return Figure(name, value, meaning, f"{low} to {high}")


def with_limits(row: Floats, formatter: _Formatter, separator: str = " ") -> str:
    """Write an estimate with its range in brackets."""
    value, low, high = (formatter(number) for number in row)
    if value == "n/a":
        return "not measured"
    return f"at most {high}" if _is_upper_bound(row) else f"{value}{separator}({low} to {high})"


def _is_upper_bound(row: Floats) -> bool:
    _, low, high = row
    return bool(np.isnan(low) and not np.isnan(high))


def _format_kappa(value: float) -> str:
    return "n/a" if np.isnan(value) else f"{value:.2f}"
