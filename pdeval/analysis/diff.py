"""`diff`: what changed between two clusterings.

A *change* is a set of clusters, from before and after, that their shared records tie together. From
ab|c|d to a|bc|d there is one change, among a, b and c. It loses the pair a-b and gains b-c. Its
kind is one of these:

- grown: no pair is lost, and new records have joined at most one old cluster;
- merged: no pair is lost;
- split: no pair is gained;
- rearranged: some pairs are lost, and some gained.
"""

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.analysis.pieces import Pieces
from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Ints
from pdeval.errors import DataError
from pdeval.inputs.records import Records, with_fields
from pdeval.model.joined import join_gold
from pdeval.model.most_probable import most_probable_world
from pdeval.model.result import Result
from pdeval.model.scope import Scope


def diff(a: Result, b: Result, records: Records | None) -> pd.DataFrame:
    """List the changes from a's most probable world to b's, by falling number of changed pairs."""
    a, b = most_probable_world(a), most_probable_world(b)
    position = ids.find(a.tuple_ids, b.tuple_ids)
    if (position < 0).all():
        raise DataError(
            "The two results share no id", "Write the ids the same way in both results."
        )
    # Joining b as if it were a gold standard makes a record that one side lacks a singleton there.
    joined = join_gold(a, b, "singleton", position)
    rows = _in_changed_clusters(joined.result.row_cluster, joined.tuple_gold)
    rows = rows.take(ids.order(joined.result.tuple_ids.take(rows)))
    tuple_ids = joined.result.tuple_ids.take(rows)
    before = pd.factorize(joined.result.row_cluster[rows])[0]
    after = pd.factorize(joined.tuple_gold[rows])[0]

    # In a graph whose nodes are the clusters of both sides, each record is an edge.
    n_before = before.max() + 1
    component = groups.components(before, n_before + after, n_before + after.max() + 1)
    change = pd.factorize(component[before])[0]
    old, new = Pieces(change, before), Pieces(change, after)
    apart_on_a_side = Pieces(change, groups.joint_codes([before, after])).pairs_between(Scope())
    lost = apart_on_a_side - old.pairs_between(Scope())
    gained = apart_on_a_side - new.pairs_between(Scope())

    # A record that `a` lacks is new, unless `a` is known to lack the records that were in no pair.
    is_old = (rows < a.n_tuples) | a.marks.lacks_unpaired
    old_cluster_change, _, _ = groups.count_pairs(change[is_old], before[is_old])
    n_old_clusters = np.bincount(old_cluster_change, minlength=len(lost))
    kind = np.select(
        [(lost == 0) & (n_old_clusters < 2), lost == 0, gained == 0],
        ["grown", "merged", "split"],
        "rearranged",
    )

    shown = np.flatnonzero(lost + gained)
    shown = shown[np.argsort(-(lost + gained)[shown], kind="stable")]
    columns = {
        "kind": ids.to_series(pa.array(kind[shown].tolist(), ids.TEXT)),
        "tuple_id": ids.to_series(tuple_ids.take(old.first_member[shown])),
        "size": old.size[shown],
        "pairs_gained": gained[shown],
        "pairs_lost": lost[shown],
        "before": old.describe(shown, tuple_ids),
        "after": new.describe(shown, tuple_ids),
    }
    if records is not None:
        is_shown = np.isin(change, shown)
        shown_ids = pd.DataFrame({"tuple_id": ids.to_series(tuple_ids.filter(is_shown))})
        fields = with_fields(shown_ids, records).iloc[:, 1:].astype("string").fillna("")
        field_row = pa.array(np.cumsum(is_shown) - 1, mask=~is_shown)
        for name, values in fields.items():
            texts = pa.array(values.tolist(), ids.TEXT).take(field_row)
            columns[f"{name}_before"] = old.describe(shown, texts)
            columns[f"{name}_after"] = new.describe(shown, texts)
    return pd.DataFrame(columns)


def _in_changed_clusters(before: Ints, after: Ints) -> Ints:
    """List the records whose cluster differs, and the first record, to avoid an empty list."""
    is_changed = groups.divided(before, after).take(before)
    is_changed |= groups.divided(after, before).take(after)
    is_changed[0] = True
    return np.flatnonzero(is_changed)
