"""What an audit's figures leave out, in the words of both the report and the command line."""

import numpy as np
import pandas as pd

from pdeval.convert.columns import UNSURE
from pdeval.report.wording import count, percent
from pdeval.review.rechecks import Checks
from pdeval.review.true_clusters import Searches
from pdeval.sheets.answers import is_recheck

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
    limits = [f"Recall and the missed links rest on {basis} make recall look too high."]
    if searches.n_cut:
        limits.append(
            f"For {count(searches.n_cut, 'record')} there were too many candidates to list, and a "
            "random sample of those stands for the rest."
        )
    if searches.n_contradicted:
        limits.append(
            f"The answers for {count(searches.n_contradicted, 'drawn record')} contradict those "
            "for another, so some are mistakes. Each record was judged by its own answers."
        )
    return limits


def of_mistakes(checks: Checks) -> str:
    """Say whether the figures allow for wrong answers."""
    if checks.due.empty:
        return (
            "Every unusual answer was asked again, and the majority decided. The ranges allow for "
            "chance slips that survive such a vote. Mistakes that all reviewers share stay unseen."
        )
    state = "not all rechecked yet" if is_recheck(checks.counted).any() else "not rechecked"
    return (
        "The ranges allow for the luck of the draw, but not for mistakes in the review. Its "
        f"answers are taken to be right, and were {state}: a recheck would ask about "
        f"{count(len(checks.due), 'pair')}."
    )


def of_checks(checks: Checks, agreement: pd.DataFrame) -> list[str]:
    """Say how the answers were checked."""
    again = checks.counted["question"][is_recheck(checks.counted)]
    before, after = (one[again.unique()] for one in (checks.first_verdict, checks.verdict))
    lines = ["No recheck was made."]
    if len(again):
        lines = [
            f"Rechecks asked about {count(len(after), 'pair')} again, with the earlier answers "
            "hidden: those whose answer was unusual for their score, unsure or contradicted, and "
            f"a random twentieth. That took {count(len(again), 'further answer')}. The majority "
            f"overturned {np.count_nonzero(abs(after - before) == 1):,}, settled "
            f"{np.count_nonzero((before == UNSURE) & (after != UNSURE)):,} that were unsure, and "
            f"left {np.count_nonzero(after == UNSURE):,} unsure."
        ]
    everyone = agreement.iloc[0]
    if everyone["n"]:
        lines.append(
            f"Of {count(everyone['n'], 'pair')} that were asked twice whatever their first answer, "
            f"{percent(everyone['agreement'])} got the same one."
        )
    else:
        lines.append("No pair was asked twice at random, so agreement was not measured.")
    return [*lines, of_mistakes(checks)]


def kappa(value: float) -> str:
    """Write a kappa."""
    return "n/a" if np.isnan(value) else f"{value:.2f}"
