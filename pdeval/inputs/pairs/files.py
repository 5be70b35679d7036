"""Reading only what is needed of a file of pairs, as decided from the file's first rows.

Most of Splink's predictions are copies of the records' fields and details of their comparison, and
most of the rest is the ids' text. So the former are skipped, and the ids are coded as they arrive.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pdeval.inputs.checks.score_columns import bystanders
from pdeval.inputs.naming import Naming, is_like_an_id
from pdeval.inputs.pairs import zingg
from pdeval.inputs.pairs.forms import as_table, sided_stems
from pdeval.inputs.pairs.read import side_columns, source_columns
from pdeval.inputs.pairs.scores import score_column
from pdeval.io import names
from pdeval.io.coded import EVERYTHING, Wanted
from pdeval.io.numbers import parse_numbers
from pdeval.io.table_file import TableFile
from pdeval.io.tables import may_name_sources


def pair_rows(pairs: Any, naming: Naming) -> pd.DataFrame:
    """Do what `as_table` does. A file may lose the columns that `read_pairs` would not look at."""
    if not isinstance(pairs, TableFile):
        return as_table(pairs, naming)
    head = pairs.head
    is_plain_table = (
        head.index.nlevels == 1
        and head.columns.inferred_type == "string"
        and not zingg.is_training_data(head)
    )
    return as_table(pairs.read(_wanted(head, naming) if is_plain_table else EVERYTHING), naming)


def _wanted(head: pd.DataFrame, naming: Naming) -> Wanted:
    """Decide which columns to skip, which to code, and which to read as numbers."""
    table = as_table(head, naming)
    naming = naming.over(naming.shared_with(head))
    id_names, source_names = side_columns(table, naming), source_columns(table, naming)
    key_names = id_names + source_names
    has_two_roles = len(set(key_names)) < len(key_names) or naming.prob in key_names
    if has_two_roles or set(table) != set(head):
        return EVERYTHING
    coded = Wanted(ids=_if_both_text(head, id_names), sources=_if_both_text(head, source_names))

    # Without known names, any column may help to tell whether 1.0 is the id 1, or one like 1.1.
    if not coded.ids and not names.usual(id_names[0]):
        return coded
    score_name = None
    if naming.prob is not False:
        score_name = score_column(head, naming.prob)
        # Only all rows show whether a column called classification holds just 0 and 1.
        if score_name is None or (score_name == names.PREDICTED and naming.prob is None):
            return coded

    others = head.drop(columns=[*key_names, score_name], errors="ignore")
    is_numeric = score_name is not None and _must_hold_numbers(head[score_name])
    is_splinks_score = (
        is_numeric
        and names.usual(score_name) in names.OF_SPLINK
        and not np.isin(parse_numbers(head[score_name]), [0, 1]).all()
    )
    # Any other score is checked against the columns that may be its rivals.
    unused = others.columns if score_name is None or is_splinks_score else bystanders(others)
    may_be_keys = _possible_keys(others, id_names, not source_names and naming.sources is None)
    skipped: list[Any] = [
        name
        for name in unused
        if name not in may_be_keys and names.usual(name) in (None, "match_weight")
    ]
    return coded._replace(skip=skipped, scores=[str(score_name)] if is_numeric else [])


def _possible_keys(others: pd.DataFrame, id_names: list[Hashable], lacks_sources: bool) -> set[str]:
    """Return the columns that `read_pairs` examines as possible sources, or as the real ids."""
    has_weak_ids = names.usual(id_names[0]) == "id_l"
    return {
        f"{stem}_{side}"
        for stem in sided_stems(others)
        if (lacks_sources and may_name_sources(others[f"{stem}_l"]))
        or (has_weak_ids and is_like_an_id(stem))
        for side in "lr"
    }


def _if_both_text(head: pd.DataFrame, column_names: list[Any]) -> list[str]:
    """Return the names of a left and a right column if both hold text, and else no names."""

    def holds_text(name: str) -> bool:
        filled = head[name].dropna().astype(object)
        return len(filled) > 0 and pd.api.types.infer_dtype(filled) == "string"

    return column_names if len(column_names) == 2 and all(map(holds_text, column_names)) else []


def _must_hold_numbers(head: pd.Series) -> bool:
    """Tell a column of scores from one that may have answers in words further down."""
    if head.name in names.PROBABILITY:
        return True
    numbers = parse_numbers(head)
    is_graded = not np.isnan(numbers).any() and not np.isin(numbers, [0, 1]).all()
    return is_graded and names.usual(head.name) not in names.VERDICT
