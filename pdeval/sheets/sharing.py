"""Sharing the rows of a sheet out among several reviewers.

The *unit* of work is a row or, on a sheet of records or entities, a drawn record with all its rows.
Each unit goes to one reviewer, and all reviewers get about the same amount of work. A pair on a
recheck goes to a reviewer who has not answered it before, where possible, so that the votes are
independent.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pdeval.arrays import groups
from pdeval.arrays.groups import Ints
from pdeval.errors import DataError, Option
from pdeval.inputs.columns import cell_text, known_columns
from pdeval.io import names
from pdeval.sheets.rechecks import earlier_reviewers
from pdeval.sheets.seal import is_of_entities
from pdeval.sheets.votes import token

# Matches a name that some operating system does not allow in the name of a file.
_INVALID_NAME = re.compile(r'^\s|\s$|^$|[<>:"/\\|?*\x00-\x1f]')
# A row that is filled in already needs only a glance. A blank row has the work 1.
_WORK_OF_AN_ANSWERED_ROW = 0.001


def share_out(sheet: pd.DataFrame, reviewers: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Return each reviewer's rows, with the reviewer's name in the column ``reviewed_by``."""
    check_names(reviewers)
    is_answered = np.zeros(len(sheet), dtype=bool)
    for name in known_columns(sheet, names.ANSWERS):
        is_answered |= (cell_text(sheet[name]) != "").to_numpy(bool)

    is_of_records = "draw" in sheet and ("duplicates" in sheet or is_of_entities(sheet))
    unit = pd.factorize(sheet["draw"])[0] if is_of_records else np.arange(len(sheet))
    work = np.bincount(unit, weights=np.where(is_answered, _WORK_OF_AN_ANSWERED_ROW, 1)).tolist()
    earlier_by_row = earlier_reviewers(sheet)
    earlier = [earlier_by_row[row] for row in groups.first_by(unit, len(work))]
    reviewer_of_unit = _assign(work, earlier, [token(name) for name in reviewers])
    assigned = np.array(reviewers, dtype=object)[reviewer_of_unit[unit]]

    signed_by = assigned
    if names.REVIEWER in sheet:
        # An existing answer keeps its reviewer. Under a new name it would count as a second vote.
        old_name = cell_text(sheet[names.REVIEWER]).to_numpy(object)
        signed_by = np.where(is_answered & (old_name != ""), old_name, assigned)
    sheet = sheet.assign(**{names.REVIEWER: signed_by})
    return {name: sheet[assigned == name] for name in reviewers}


def _assign(work: list[float], earlier: list[list[str]], reviewers: list[str]) -> Ints:
    """Return the position of each unit's reviewer. `earlier` lists who has answered it before.

    A unit goes to whoever has answered it least often and, among those, has the least work so far.
    """
    load = [0.0] * len(reviewers)
    reviewer_of_unit = np.zeros(len(work), dtype=np.int64)
    # The units with the fewest eligible reviewers go first, so that the others can even the loads.
    n_eligible = [
        sum(reviewer not in before for reviewer in reviewers) or len(reviewers)
        for before in earlier
    ]
    for unit in np.argsort(n_eligible, kind="stable").tolist():
        times_answered = [earlier[unit].count(reviewer) for reviewer in reviewers]
        priorities = list(zip(times_answered, load, strict=True))
        chosen = priorities.index(min(priorities))
        reviewer_of_unit[unit] = chosen
        load[chosen] += work[unit]
    return reviewer_of_unit


def check_names(reviewers: Sequence[str]) -> None:
    """Refuse names that cannot be part of a file's name, or that cannot be told apart."""
    if isinstance(reviewers, str) or not len(reviewers):
        rule = f"reviewers must be a list of names, not {reviewers!r}"
        raise DataError(rule, "Pass them as in {}.", [Option("reviewers", ["ann", "bo"])])
    invalid = [
        name for name in reviewers if not isinstance(name, str) or _INVALID_NAME.search(name)
    ]
    if invalid:
        raise DataError(
            "A reviewer's name becomes part of the name of a file, so it must be valid there",
            "Write the name as text, with no space at either end, and with none of the characters "
            '< > : " / \\ | ? *',
            noun="name",
            offenders=invalid,
        )
    # The table of reviewers' agreement has a row called "all".
    distinct = {name.casefold() for name in reviewers}
    if len(distinct) < len(reviewers) or "all" in distinct:
        rule = "Each reviewer needs a name of their own, other than 'all'"
        raise DataError(rule, "Choose names that differ in more than upper and lower case.")
