"""The section of a report that says why links go wrong: the strongest few patterns of errors."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pdeval.analysis.patterns.shares import FALSE, KINDS, MISSED, ComparedField, Patterns
from pdeval.inputs.job import Job
from pdeval.inputs.pairs.details import MATCH_KEY
from pdeval.report.blocks import Block, Example, Section, Text
from pdeval.report.examples import examples
from pdeval.report.sections import Layout
from pdeval.report.wording import percent, shortened

# From a pattern's kind, field and state to the limits of its share.
LimitsOf = Callable[[int, int, int], tuple[float, float]]

HEADING = "Why links go wrong"
_SHOWN_FIELDS = 3
_STATE_PHRASES = {
    "equal": "is the same in both records",
    "similar": "is similar, but not the same",
    "different": "differs",
    "blank": "is blank in one record or both",
}
_INTRODUCTION = (
    "This compares the fields of the two records in wrong pairs with those in right links. Case, "
    "spacing and punctuation are no difference. A pattern shows where to look, and is no proof of "
    "a cause. Only the strongest pattern of each field is given, for at most three fields, and "
    "patterns that may be chance are left out."
)


def has_fields(job: Job) -> bool:
    """Tell whether there are fields in which to look for patterns."""
    return job.records is not None and not job.records.fields.columns.empty


def patterns_section(
    patterns: Patterns, job: Job, layout: Layout, limits_of: LimitsOf | None = None
) -> Section:
    """Say the strongest clear patterns of each kind of error, each with an example."""
    if not patterns.fields or patterns.table.empty:
        return Section(HEADING, [])
    text = _INTRODUCTION
    if patterns.pairs.sampled_kinds:
        text += " There are too many pairs to list, so the shares are from a large random sample."
    if limits_of is not None:
        text += (
            " The shares are estimated from the review, so the missed links are those among the "
            "candidates."
        )
    if patterns.details_error is not None:
        text += f" The matcher's own columns are left out: {patterns.details_error.rule}."
    blocks: list[Block] = [Text(text)]
    clear = _worth_saying(patterns).drop_duplicates(["kind", "field"])
    for kind in (FALSE, MISSED):
        name = KINDS[kind]
        if name not in set(patterns.table["kind"]):
            continue
        heading = f"Patterns in {name} links"
        strongest = clear[clear["kind"] == name].head(_SHOWN_FIELDS)
        if kind == MISSED and job.pairs is not None and patterns.unscored_share(kind):
            blocks.append(Text(_of_unscored(patterns.unscored_share(kind)), heading))
            heading = ""
        if strongest.empty:
            blocks.append(Text(f"No field clearly sets the {name} links apart.", heading))
        for pattern, row in strongest.iterrows():
            share = percent(row["share"])
            if limits_of is not None:
                share += " ({} to {})".format(*map(percent, limits_of(*pattern)))
            _, field, _ = pattern
            text = _sentence(patterns.fields[field], row["state"], name, share, row["baseline"])
            blocks.append(Text(text, heading if pattern == strongest.index[0] else ""))
            if not layout.hide_records:
                [example] = examples(patterns.example(*pattern), name, job.records, False)
                marked = shortened(patterns.fields[field].name)
                cells = [cell._replace(differs=cell.name == marked) for cell in example.fields]
                blocks.append(Example(f"An example of such a {name} link", cells))
    return Section(HEADING, blocks)


def _worth_saying(patterns: Patterns) -> pd.DataFrame:
    """Return the clear patterns. The matcher's columns must be known for most of their errors."""
    clear = patterns.clear()
    is_typical = [
        not patterns.fields[field].is_the_matchers or patterns.unscored_share(kind) < 0.5
        for kind, field, _ in clear.index
    ]
    return clear[np.array(is_typical, dtype=bool)]


def _sentence(field: ComparedField, state: str, kind: str, share: str, baseline: float) -> str:
    name = shortened(field.name)
    if not field.is_the_matchers:
        finding = f"“{name}” {_STATE_PHRASES[state]}"
    elif field.name == MATCH_KEY:
        finding = f"the pair came from the matcher's blocking rule number {shortened(state)}"
    else:
        finding = f"the matcher's comparison “{name}” has the level {shortened(state)}"
    scope = " that have a score" if field.is_the_matchers else ""
    return (
        f"In {share} of the {kind} links{scope}, {finding}. "
        f"That is so in {percent(baseline)} of the right links{scope}."
    )


def _of_unscored(share: float) -> str:
    return (
        f"Of the missed links, {percent(share)} have no score. The matcher may never have compared "
        "them, or it may have scored them too low to keep. Its output does not show which."
    )
