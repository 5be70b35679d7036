"""The training data of the matcher Zingg, read as labelled pairs.

It has a row for each record. Rows with the same z_cluster were shown to a reviewer together, and
z_isMatch holds the answer: 1 for a match, 0 for none, and 2 for "cannot say".
"""

from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.errors import within
from pdeval.inputs.columns import known_columns, present_ids, required_column
from pdeval.inputs.naming import Naming, record_ids
from pdeval.io.numbers import parse_numbers

_ANSWER = ["z_isMatch"]
_CANNOT_SAY = 2


def is_training_data(table: Any) -> bool:
    """Tell Zingg's training data from its output, which has clusters and no answers."""
    return isinstance(table, pd.DataFrame) and bool(known_columns(table, _ANSWER))


def labelled_pairs(table: pd.DataFrame, naming: Naming) -> pd.DataFrame:
    """List the pairs within each group, with the group's answer."""
    with within("In Zingg's training data"):
        tuple_ids = record_ids(table, naming)
    group_column = required_column(table, ["z_cluster"], None)
    group, _ = ids.encode(present_ids(table[group_column], group_column))
    _, by_group = groups.sort_with_order(group)
    a, b = (by_group[side] for side in groups.pairs_within(np.bincount(group)))

    answers = table[required_column(table, _ANSWER, None)]
    numbers = parse_numbers(answers)
    is_unsure = (numbers[a] == _CANNOT_SAY) | (numbers[a] != numbers[b])
    return pd.DataFrame(
        {
            "tuple_a": ids.to_series(tuple_ids.take(a)),
            "tuple_b": ids.to_series(tuple_ids.take(b)),
            "match": np.where(is_unsure, "?", answers.to_numpy(dtype=str)[a]),
        }
    )
