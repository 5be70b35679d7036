"""What an audit's figures leave out, in the words of both the report and the command line."""

from collections.abc import Sequence

import numpy as np

from pdeval.convert.columns import UNSURE
from pdeval.report.wording import count
from pdeval.review.true_clusters import Searches

NOT_DRY = (
    "The search for look-alikes had not run dry: the least similar quarter of them still holds "
    "true pairs. So more were lost than are counted, and recall is below candidate recall. To go "
    "deeper, draw a sheet with {}, and with {} to reuse these answers."
)
AT_MOST = (
    "The answers show that the lists on the sheet of records missed many duplicates. So recall, F1 "
    "and the number of entities are at most their upper limits, and have no lower limits. To get "
    "those, have the reviewer search the data for each drawn record's further duplicates."
)


def provisional(n_due: int) -> str:
    """Say that the rechecks are not done."""
    return f"These figures are provisional: {count(n_due, 'pair')} must still be rechecked."


def set_aside(files: Sequence[str]) -> str:
    """Name the files that a later save replaces."""
    return (
        f"Set aside, because its reviewer saved the same sheet again later: {', '.join(files)}. "
        "All files without a reviewer's name count as one reviewer's."
    )


def counted_as_alone(n_records: int) -> str:
    """Say that a result lacks some of the audit's records."""
    return (
        f"The result leaves out {count(n_records, 'record')} of the audit. Those count as having "
        "no link, so their true pairs count as missed."
    )


def not_compared(n_records: int) -> str:
    """Say that a comparison is of fewer records than the audit has."""
    return (
        f"The comparison leaves out {count(n_records, 'record')} that one of the results lacks, "
        "and is of the records that both have."
    )


def of_records(searches: Searches, are_upper_bounds: bool) -> list[str]:
    """Say what the figures from a sheet of records rest on."""
    drawn, searched = len(searches.record), searches.n_searched
    ticks = "ticks on a list of each drawn record's candidates and look-alikes"
    basis = "a search for the duplicates of each drawn record. Any that the search overlooked"
    if not searched:
        basis = f"{ticks}. Nobody searched the records further. Duplicates that were not listed"
    elif searched < drawn:
        basis = (
            f"{ticks}, and for {searched:,} of the {drawn:,} on a further search. Duplicates that "
            "neither showed"
        )
    limits = [
        f"Recall and the missed links rest on {basis} make recall look too high, and the number "
        "of entities too."
    ]
    if are_upper_bounds:
        limits.insert(0, AT_MOST)
    if searches.n_cut:
        limits.append(
            f"For {count(searches.n_cut, 'record')} there were too many candidates to list, and a "
            "random sample of those stands for the rest."
        )
    if unsure := int(np.count_nonzero(searches.rest == UNSURE)):
        limits.append(
            f"The search for {count(unsure, 'record')} ended in a ?, which counts as half a "
            "duplicate. A recheck asks only about pairs, so that takes another search."
        )
    if searches.n_contradicted:
        limits.append(
            f"The answers for {count(searches.n_contradicted, 'drawn record')} contradict those "
            "for another, so some are mistakes. Each record was judged by its own answers."
        )
    return limits
