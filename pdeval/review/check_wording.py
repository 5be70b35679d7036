"""How an audit's answers were checked, in the words of both the report and the command line."""

import numpy as np
import pandas as pd

from pdeval.convert.columns import UNSURE
from pdeval.report.wording import count, percent
from pdeval.review.rechecks import Checks
from pdeval.sheets.votes import is_recheck


def of_mistakes(checks: Checks) -> str:
    """Say whether the figures allow for wrong answers."""
    if checks.due.empty:
        how = "Every unusual answer on a pair was asked again, and the majority decided."
        if is_recheck(checks.counted).any():
            how += " The ranges allow for chance slips that survive such a vote."
        return f"{how} Mistakes that all reviewers share stay unseen."
    state = "not all rechecked yet" if is_recheck(checks.counted).any() else "not rechecked"
    return (
        "The ranges allow for the luck of the draw, and for mistakes in the review only where "
        f"answers contradict each other. The answers were {state}: a recheck would ask about "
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
