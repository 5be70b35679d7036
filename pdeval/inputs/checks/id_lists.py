"""Cells that hold several ids. Read as one id, "B1,C1" would be a record that does not exist."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from pdeval.arrays import ids
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError
from pdeval.io.cells import shapes

SEPARATORS = b",;| "
_HAS_SEVERAL_PARTS = r"[^,;|\s][,;|\s]+[^,;|\s]"
# A part ends at a separator, or at the brackets and quotes of a list such as ['B1', 'C1'].
_PART = r"""[^,;|\s\[\](){}'"]+"""
# This many cells are enough to judge a column by.
_EXAMINED_CELLS = 2000


def split_cells(cells: Ids) -> pd.DataFrame:
    """Split the first cells that have several parts. Each `part` comes with its cell's `row`."""
    has_parts = pc.match_substring_regex(cells, _HAS_SEVERAL_PARTS).fill_null(False)
    rows = np.flatnonzero(has_parts.to_numpy(zero_copy_only=False))[:_EXAMINED_CELLS]
    text = pd.Series(cells.take(rows).to_pylist(), index=rows, dtype=object)
    parts = text.str.findall(_PART).explode()
    return pd.DataFrame({"row": parts.index, "part": parts.to_numpy()}).dropna()


def refuse_id_lists(pair_ids: Ids, record_ids: Ids | None) -> None:
    """Refuse a cell of some pairs that is no record's id, and all of whose parts seem to be ids."""
    if not ids.is_text(pair_ids) or not ids.holds_any(pair_ids, SEPARATORS):
        return
    unknown_ids = all_ids = pair_ids
    if record_ids is not None:
        unknown_ids = pair_ids.filter(ids.find(pair_ids, record_ids) < 0)
        all_ids = ids.concat(pair_ids, record_ids)
    parts = split_cells(ids.without_sources(unknown_ids))
    if parts.empty:
        return

    all_ids = ids.without_sources(all_ids)
    single_ids = all_ids.filter(pc.invert(pc.match_substring_regex(all_ids, _HAS_SEVERAL_PARTS)))
    part_ids = ids.as_ids(parts["part"].astype(str), "id").cast(ids.TEXT)
    occurs_alone = pc.is_in(part_ids, single_ids).to_numpy(zero_copy_only=False)
    # An id in a list may occur nowhere else, but then its letters and digits are laid out as usual.
    usual_shapes = set(shapes(pd.Series(single_ids[:_EXAMINED_CELLS].to_pylist(), dtype=object)))
    has_digits = parts["part"].str.contains(r"\d").astype(bool)
    looks_like_an_id = shapes(parts["part"]).isin(usual_shapes) & has_digits

    is_a_list = (looks_like_an_id | occurs_alone).groupby(parts["row"]).all()
    if is_a_list.any():
        raise DataError(
            "A cell holds several ids",
            "Give each pair a row of its own, for example with pandas' str.split and explode. If "
            "each of these cells really is a single id, pass all records as well as the pairs.",
            noun="cell",
            offenders=unknown_ids.take(is_a_list.index[is_a_list].to_numpy()),
        )
