"""What a reader must know about figures that are estimated from a review, in sentences.

The tables of an audit, the command line and the report all use this one wording.
"""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from pdeval.report.wording import count, percent

SEARCH_ENDED_EARLY = (
    "The search for look-alikes ended too soon: even the least similar look-alikes included true "
    "pairs. So there are probably more missed links than are counted here."
)
AT_MOST = (
    "The answers show that the lists of likely duplicates, which the reviewer was given, lacked "
    "many true duplicates. So recall and the number of entities are given only as “at most”. To "
    "get a lower limit, the reviewer must also search the data for each drawn record's duplicates."
)


class RecordSummary(NamedTuple):
    """Counts of the records that were drawn for review, each with a list of likely duplicates."""

    n_drawn: int
    n_searched: int  # The reviewer also searched the data for further duplicates.
    n_cut: int  # The list was too long, and holds only a sample.
    n_unsure_searches: int
    n_contradicted: int  # The answers contradict those for another drawn record.
    are_upper_bounds: bool  # So many lists lacked duplicates that recall has no lower limit.


class EntitySummary(NamedTuple):
    """Counts of the records that were drawn to count the entities."""

    n_drawn: int
    n_answers: int  # The questions that were answered, however often.
    n_strata: int
    n_late: int  # A duplicate was found, but not as the record's first candidate.
    n_unsure: int  # No duplicate was found, but some answer is unsure.
    is_upper_bound: bool  # The lists held only the matcher's candidates.
    n_other_sheets: int  # Smaller sheets of this kind, which the count does not use.


class RecheckSummary(NamedTuple):
    """Counts of the pairs that reviewers were asked about again."""

    n_due: int  # These must still be asked again.
    n_pairs: int  # These were asked again, which took `n_answers` further answers.
    n_answers: int
    n_overturned: int  # The verdict went from yes to no, or from no to yes.
    n_settled: int  # The verdict went from unsure to yes or no.
    n_unsure: int  # The verdict ended as unsure.


def provisional(n_due: int) -> str:
    """Say that the rechecks are not done."""
    return f"These figures are provisional: {count(n_due, 'pair')} must still be rechecked."


def set_aside(files: Sequence[str]) -> str:
    """Name the files that a later save replaces."""
    return (
        "Set aside, because the same reviewer saved the same sheet again later: "
        f"{', '.join(files)}. All files without a reviewer's name count as one reviewer's."
    )


def counted_as_alone(n_records: int) -> str:
    """Say that a result lacks some of the audit's records."""
    return (
        f"The result leaves out {count(n_records, 'record')} of the audit. These records count as "
        "having no link, so their true pairs count as missed."
    )


def not_compared(n_records: int) -> str:
    """Say that a comparison is of fewer records than the audit has."""
    return (
        f"The comparison leaves out {count(n_records, 'record')} that one of the results lacks. "
        "It uses only the records that both results have."
    )


def unsampled_links(n_links: int) -> str:
    """Say that some of a result's links had no chance of being drawn."""
    return f"This leaves out {count(n_links, 'link')} that the sample could not reach."


def of_records(summary: RecordSummary) -> list[str]:
    """Say what the figures from a sheet of records rest on."""
    sentences = [AT_MOST] if summary.are_upper_bounds else []
    sentences.append(_of_searches(summary.n_searched, summary.n_drawn))
    if summary.n_cut:
        sentences.append(
            f"For {count(summary.n_cut, 'record')} there were too many likely duplicates to list. "
            "A random sample of them was listed, and represents the rest."
        )
    if summary.n_unsure_searches:
        sentences.append(
            f"For {count(summary.n_unsure_searches, 'record')}, the reviewer's search for "
            "duplicates ended in doubt. Each doubt counts as half a duplicate, and only another "
            "search can settle it."
        )
    if summary.n_contradicted:
        sentences.append(
            f"The answers for {count(summary.n_contradicted, 'drawn record')} contradict the "
            "answers for another drawn record, so some answers are mistakes. Each record was "
            "judged by its own answers."
        )
    return sentences


def of_entities(summary: EntitySummary) -> list[str]:
    """Say what the count from a sheet of entities rests on."""
    sentences = [
        f"To count the entities, each of {count(summary.n_drawn, 'drawn record')} was compared "
        "with up to three likely duplicates. Duplicates that were not listed make the count too "
        "high."
    ]
    if summary.is_upper_bound:
        sentences.append(
            "Only the matcher's own candidates were listed, since no fields were searched. So the "
            "count is given only as “at most”."
        )
    else:
        sentences.append("The lower limit allows for some unlisted duplicates.")
    if summary.n_unsure:
        sentences.append(
            f"For {count(summary.n_unsure, 'record')} it is undecided whether there is a "
            "duplicate. Each counts as half an entity, and the range allows for either answer."
        )
    if summary.n_other_sheets:
        sentences.append(
            "Several sheets of entities cannot be combined, so the count is from the largest "
            "sheet alone."
        )
    return sentences


def of_mistakes(n_due: int) -> str:
    """Say whether the figures allow for wrong answers, given the pairs still due for a recheck."""
    if not n_due:
        return (
            "Every unusual answer was rechecked: the pair was asked again, and the majority "
            "decided. A mistake that all reviewers make cannot be detected."
        )
    return (
        "Reviewers make mistakes, so unusual answers are rechecked, which means that the pair is "
        f"asked again. That is still to do for {count(n_due, 'pair')}, and until then the ranges "
        "may be too narrow."
    )


def of_rechecks(summary: RecheckSummary, agreement: pd.DataFrame) -> list[str]:
    """Say how the answers were checked. `agreement` is the table of `Audit.agreement`."""
    rechecks = "No recheck was made."
    if summary.n_pairs:
        rechecks = (
            f"Rechecks asked about {count(summary.n_pairs, 'pair')} again, with the earlier "
            "answers hidden. A pair was rechecked if its answer was unusual for its score, was "
            "unsure, or contradicted other answers. One pair in twenty was also rechecked at "
            f"random. That took {count(summary.n_answers, 'further answer')}. The majority "
            f"overturned {summary.n_overturned:,} of the first answers, settled "
            f"{summary.n_settled:,} that were unsure, and left {summary.n_unsure:,} unsure. The "
            "ranges allow for random reviewer errors that remain after the majority vote."
        )
    everyone = agreement.iloc[0]
    repeats = "No pair was asked twice at random, so agreement was not measured."
    if everyone["n"]:
        repeats = (
            f"Of {count(everyone['n'], 'pair')} that were asked twice regardless of the first "
            f"answer, {percent(everyone['agreement'])} got the same answer both times."
        )
    return [rechecks, repeats, of_mistakes(summary.n_due)]


def _of_searches(n_searched: int, n_drawn: int) -> str:
    effect = "make recall and the number of entities look too high."
    if n_searched == n_drawn:
        return (
            "The reviewer searched the data for each drawn record's duplicates. Any duplicates "
            f"that the search missed {effect}"
        )
    search = "searched no further"
    if n_searched:
        search = f"searched the data for only {n_searched:,} of the {n_drawn:,}"
    return (
        "The reviewer compared each drawn record with a list of its likely duplicates, and "
        f"{search}. Duplicates that were not found {effect}"
    )
