from collections import Counter

import numpy as np
import pytest

from pdeval.study.cluster_ids import NO_ID, lasting_ids, list_changes


@pytest.mark.parametrize("seed", range(20))
def test_ids_follow_the_largest_overlap_and_the_changes_account_for_every_record(seed):
    rng = np.random.default_rng(seed)
    all_earlier = rng.integers(1, 20, 50)
    earlier = np.append(all_earlier[:40], [NO_ID] * 10)
    cluster = np.where(rng.random(50) < 0.3, rng.integers(30, size=50), earlier + 1)
    new = lasting_ids(cluster, earlier, next_id=100)

    assert len(set(zip(cluster, new, strict=True))) == len(set(cluster)) == len(set(new))
    overlap = Counter(zip(earlier[:40], new[:40], strict=True))
    for key in set(new):
        shared = {old: n for (old, of), n in overlap.items() if of == key}
        most = max(shared.values(), default=0)
        if key < 100:
            assert shared[key] == most
        else:
            # Its best id went to a cluster that shares at least as many records.
            assert not shared or any(overlap[old, old] >= n == most for old, n in shared.items())

    changes = list_changes(new, earlier, all_earlier)
    of_kind = {kind: changes[changes["change"] == kind] for kind in ("added", "retired")}
    assert set(of_kind["added"]["cluster_id"]) == set(new) - set(all_earlier)
    assert set(of_kind["retired"]["earlier_id"]) == set(all_earlier) - set(new)
    moves = changes.dropna().set_index(["earlier_id", "cluster_id"])
    assert moves["n_records"].to_dict() == {k: n for k, n in overlap.items() if k[0] != k[1]}
    assert all((kind == "split") == (key >= 100) for (_, key), kind in moves["change"].items())


def test_the_example_of_the_module():
    earlier = np.array([1, 1, 1, 2, 3, NO_ID, NO_ID])
    assert lasting_ids(np.array([0, 0, 1, 1, 2, 1, 2]), earlier, 4).tolist() == [
        1,
        1,
        2,
        2,
        3,
        2,
        3,
    ]
