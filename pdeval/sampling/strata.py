"""Checking a filled review sheet, and reducing it to the counts of its strata.

A sheet from `sampling.draw` has, in each row, the item's ``stratum``, that ``stratum_size``, and a
reviewer's answer in ``correct``. An item may be in several rows, as when several reviewers answered
it. It is then one *label*, whose answer is their majority.

An estimate is only right if the sheet is still the sample that was drawn. So most of this module
checks the design columns against each other, and against the sheet's seals (see sheets/seal.py).
Older sheets and users' own tables have no seals, and get only the first kind of check.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pdeval.arrays import groups
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.errors import DataError, Option
from pdeval.inputs.columns import UNSURE, known_columns
from pdeval.io.numbers import numbers
from pdeval.sampling.results import StratumCounts
from pdeval.sheets import seal, unsealed
from pdeval.sheets.reading import Sheets, require_answered
from pdeval.sheets.votes import vote


@dataclass(frozen=True, eq=False)
class LabelledStrata:
    """The counts of a sample, with one entry for each stratum, in the order of their names.

    `size` is the number of items in the population. `sealed_number` is the number that the stratum
    had when it was drawn, if the sheet has seals.
    """

    names: pd.Index
    size: Ints
    n_labels: Ints
    n_yes: Ints
    n_unsure: Ints
    sealed_number: Ints | None

    @property
    def rate(self) -> Floats:
        """Each stratum's share of correct labels. An unsure label counts half."""
        return (self.n_yes + self.n_unsure / 2) / self.n_labels

    @property
    def counts(self) -> tuple[StratumCounts, ...]:
        """The counts as plain integers."""
        table = np.column_stack([self.size, self.n_labels, self.n_yes, self.n_yes + self.n_unsure])
        return tuple(tuple(row) for row in table.tolist())


def read_strata(sheets: Sheets, every_stratum: bool = True) -> LabelledStrata:
    """Check the sheets and count their labels. Unless `every_stratum`, strata may be missing."""
    _require_one_design(sheets)
    sheet = sheets.table
    stratum_column = _design_column(sheet, "stratum")
    if len(sheets.parts) > 1:
        # The same stratum may be the number 1 in a workbook, and the text "1" in another file.
        stratum_column = stratum_column.astype(str)
    stratum, stratum_names = pd.factorize(stratum_column, sort=True)

    answer, is_first_copy = _answers_by_majority(sheets)
    _require_answers(answer, stratum, stratum_names)
    label_stratum, label_answer = stratum[is_first_copy], answer[is_first_copy]
    n_strata = len(stratum_names)
    n_labels = np.bincount(label_stratum, minlength=n_strata)

    size_in_row = numbers(_design_column(sheet, "stratum_size"))
    first_row = groups.first_by(stratum, n_strata)
    size = size_in_row[first_row]
    size_varies = np.bincount(stratum, weights=size_in_row != size[stratum]) > 0
    is_invalid = size_varies | (size % 1 != 0) | (size < n_labels)
    if is_invalid.any():
        raise DataError(
            "stratum_size must be the same whole number in all rows of a stratum, and at least "
            "the number of those rows",
            "Restore the column from the sheet as it was drawn.",
            noun="stratum",
            offenders=stratum_names[is_invalid],
        )
    if every_stratum:
        _require_whole_population(sheet, size.sum())

    sealed_number = None
    if len(sheets.seals):
        sealed_number = sheets.seals["stratum"].to_numpy()[first_row]
        _require_strata_as_sealed(sheets, stratum, sealed_number, size_in_row)
        sheets.require_whole(every_stratum)
    return LabelledStrata(
        names=pd.Index(stratum_names),
        size=size.astype(np.int64),
        n_labels=n_labels,
        n_yes=np.bincount(label_stratum[label_answer == 1], minlength=n_strata),
        n_unsure=np.bincount(label_stratum[label_answer == UNSURE], minlength=n_strata),
        sealed_number=sealed_number,
    )


def _require_one_design(sheets: Sheets) -> None:
    """Raise an error unless the sheets have rows, and all rows record the same design."""
    if "audit" in sheets.kinds or sheets.of_entities:
        raise DataError(
            "This is the sheet of an audit, whose rows stand for different numbers of pairs",
            "Give it to {}, with the predictions that it was drawn from.",
            [Option("audit", call="pdeval.Audit(predictions).estimate")],
        )
    if not sheets:
        raise DataError("There is no sheet (n = 0)", "Draw a sample and label it first.")
    sheet, seals = sheets.table, sheets.seals
    for name in ("stratum", "stratum_size", "correct"):
        _design_column(sheet, name)
    if sheet.empty:
        raise DataError("The sheet has no rows (n = 0)", "Draw a sample and label it first.")
    if n_blank := _design_column(sheet, "stratum").isna().sum():
        raise DataError(
            f"stratum is blank in {n_blank:,} row(s)",
            "Restore the column from the sheet as it was drawn.",
        )
    if 0 < len(seals) < len(sheet):
        unsealed_rows = next(part.table for part in sheets.parts if part.seals.empty)
        raise seal.not_as_drawn(unsealed_rows, np.arange(len(unsealed_rows)))
    if seals["frame"].nunique() > 1:
        raise DataError(
            "The rows were drawn from different items, or with different strata",
            "Only sheets that were drawn from the same items and strata can be combined. Estimate "
            "from each sheet by itself.",
        )


def _answers_by_majority(sheets: Sheets) -> tuple[Floats, Bools]:
    """Return, for each row, the verdict on its item, and whether it is that item's first row."""
    sheet = sheets.table
    keys = sheets.seals[["item"]] if len(sheets.seals) else unsealed.item_keys(sheet)
    item = keys.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()
    first_row = groups.first_by(item, item.max() + 1)
    verdict = vote(item, sheets.ballots, lambda items: seal.name_rows(sheet, first_row[items]))
    return verdict[item], first_row[item] == np.arange(len(item))


def _require_answers(answer: Floats, stratum: Ints, stratum_names: pd.Index) -> None:
    """Raise an error if any row is blank. If whole strata are, the error names those."""
    n_answered = np.bincount(stratum, weights=~np.isnan(answer))
    if n_answered.any() and not n_answered.all():
        raise DataError(
            f"Every stratum needs labels, and {len(answer) - n_answered.sum():,.0f} rows are blank",
            "Fill in yes, no or ? in every row.",
            noun="unlabelled stratum",
            offenders=stratum_names[n_answered == 0],
        )
    require_answered(answer)


def _require_whole_population(sheet: pd.DataFrame, n_items_in_strata: float) -> None:
    if not known_columns(sheet, ["population_size"]):
        return
    population = numbers(_design_column(sheet, "population_size"))
    if (population != n_items_in_strata).any():
        raise DataError(
            f"The sheet's strata hold {n_items_in_strata:,.0f} items, but it was drawn from "
            f"{population.max():,.0f}: a stratum was deleted or renamed",
            "Every stratum needs labels. To estimate only some of the strata, use "
            "estimate_by_stratum.",
        )


def _require_strata_as_sealed(
    sheets: Sheets, stratum: Ints, sealed_number: Ints, size_in_row: Floats
) -> None:
    """Raise an error if editing the visible columns has merged, split or resized any strata."""
    seals = sheets.seals
    was_merged = seals["stratum"].to_numpy() != sealed_number[stratum]
    was_split = pd.Index(sealed_number).duplicated()[stratum]
    was_resized = seals["size"].to_numpy() != size_in_row
    edited_rows = np.flatnonzero(was_merged | was_split | was_resized)
    if len(edited_rows):
        rule = "stratum and stratum_size must be as they were drawn"
        raise DataError(rule, seal.RESTORE, **seal.name_rows(sheets.table, edited_rows))


def _design_column(sheet: pd.DataFrame, name: str) -> pd.Series:
    """Return the column with this name in any spelling, or raise an error."""
    columns = known_columns(sheet, [name])
    if len(columns) != 1:
        raise DataError(
            f"A review sheet needs one column named {name}, and has {list(sheet.columns[:30])}",
            "Keep the columns that sampling.draw or review_sheet wrote; for plain counts, use "
            "sampling.proportion(k, n).",
        )
    return sheet[columns[0]]
