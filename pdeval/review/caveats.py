"""What an audit's figures leave out, in the words of both the report and the command line."""

import numpy as np

from pdeval.convert.columns import UNSURE
from pdeval.report.wording import count
from pdeval.review.true_clusters import Searches

NOT_DRY = (
    "The search for look-alikes had not run dry: the least similar quarter of them still holds "
    "true pairs. So more were lost than are counted, and recall is below candidate recall. To go "
    "deeper, draw a sheet with {}, and with {} to reuse these answers."
)


def of_records(searches: Searches) -> list[str]:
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
