"""The lists of wrong pairs and wrong clusters."""

import numpy as np
import oracle
import pandas as pd
import pytest
from examples import assert_close, labels, random_case, runaway, score

import pdeval
from pdeval import DataError


@pytest.mark.parametrize("seed", range(20))
def test_errors_are_exactly_the_wrong_pairs(seed):
    result, gold = random_case(seed)
    best = result.dedup.most_probable()
    proposed, true = (oracle.pairs_of(oracle.partition_of(side)) for side in (best, gold))
    masses = oracle.masses(oracle.all_worlds(result), oracle.pairs_of)
    expected = {
        p: "false" if p in proposed else "missed" if p in masses else "unreachable"
        for p in proposed ^ true
    }
    errors = result.dedup.errors(gold).set_index(["tuple_a", "tuple_b"])
    assert len(errors) == len(expected) and errors["kind"].to_dict() == expected
    assert_close(errors["prob"], [masses.get(pair, [0])[0] for pair in errors.index])

    clusters = result.dedup.cluster_errors(gold)
    assert clusters["wrong_pairs"].is_monotonic_decreasing
    for kind, pairs in (("merge", proposed - true), ("split", true - proposed)):
        assert clusters.loc[clusters["kind"] == kind, "wrong_pairs"].sum() == len(pairs)
    assert (clusters["parts"] - 1).sum() == score(best, gold, "merge_distance")


def test_errors_show_the_records(paper):
    records = pd.DataFrame({"name": list("abcdefghij")}, index=range(1, 11))
    for table in (records, records.rename_axis("Unique ID").reset_index()[::-1]):
        assert paper[0].dedup.errors(paper[1], records=table).iloc[0, -2:].tolist() == ["c", "e"]
    with pytest.raises(DataError, match="a row for every record"):
        paper[0].dedup.errors(paper[1], records=records[:3])
    with pytest.raises(DataError, match="the index or in the column 'person'"):
        paper[0].dedup.errors(paper[1], records=records.rename_axis("person").reset_index())


def test_a_runaway_cluster_is_one_short_row():
    result, gold = runaway(50_000, together=0.9), labels(np.arange(50_000) // 5)
    [row] = result.dedup.cluster_errors(gold).itertuples()
    assert (row.kind, row.size, row.parts) == ("merge", 50_000, 10_000)
    assert row.members.startswith("0, 1, 2, 3, ... | 5, 6") and row.members.endswith("| ...")
    assert result.dedup.calibration(gold)["pairs"].tolist() == [50_000 * 49_999 // 2]


def test_errors_come_most_confident_first():
    pairs = [(0, 1, 0.6), (2, 3, 0.9), (4, 5, 0.4), (6, 7, 0.1)]
    errors = pdeval.from_pairs(pairs, tuples=range(10)).dedup.errors(
        labels([0, 1, 2, 3, 4, 4, 5, 5, 6, 6])
    )
    assert errors["tuple_a"].tolist() == [2, 0, 6, 4, 8]


def test_cluster_errors_show_the_largest_pieces_first():
    result, gold = labels([0, 0, 0, 1], [4, 3, 2, 1]), labels([5, 5, 6, 6], [4, 3, 2, 1])
    assert result.dedup.cluster_errors(gold).values.tolist() == [
        ["merge", 2, 3, 2, 2, "3, 4 | 2"],
        ["split", 1, 2, 2, 1, "1 | 2"],
    ]


def test_errors_show_the_matchers_score_and_the_cause():
    pairs = [(1, 2, 0.9), (2, 3, 0.7), (4, 5, 0.2), (6, 7, 0.95), (6, 8, 0.8), (1, 99, 0.1)]
    pairs = pd.DataFrame(pairs, columns=["id1", "id2", "prob"])
    result = pdeval.from_pairs(
        pairs[:-1], threshold=0.5, decisions=[(6, 8, 0)], tuples=range(1, 11)
    )
    gold = labels([0, 0, 1, 2, 2, 3, 3, 3, 4, 5], list(range(1, 11)))
    errors = result.dedup.errors(gold, pairs=pairs).fillna({"score": -1})
    assert errors[["tuple_a", "tuple_b", "score", "cause"]].values.tolist() == [
        [1, 3, -1, "joined through others"],
        [2, 3, 0.7, "scored too high"],
        [4, 5, 0.2, "scored too low"],
        [6, 8, 0.8, "outweighed"],
        [7, 8, -1, "never scored"],
    ]
    with pytest.raises(DataError, match=r"In pairs.*with prob="):
        result.dedup.errors(gold, pairs=pairs.rename(columns={"prob": "mine"}))


@pytest.mark.parametrize("seed", range(5))
def test_long_lists_do_not_depend_on_their_batches(seed, monkeypatch):
    result, gold = random_case(seed, most_tuples=7)

    def lists():
        pairs = result.dedup.pairs()
        return pairs, result.dedup.errors(gold, pairs=pairs[::2])

    expected = lists()
    monkeypatch.setattr("pdeval.arrays.groups.BATCH", 2)
    for actual, whole in zip(lists(), expected, strict=True):
        pd.testing.assert_frame_equal(actual, whole)
