"""Faults that users of other evaluation tools have met, such as -1 taken for one large cluster.

The faults that concern files are tested in tests/io/ and tests/alignments/.
"""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from examples import assert_close, labels, score

import pdeval
from pdeval import DataError, from_labels, from_pairs


def precision_recall(result, gold, **options):
    return [score(result, gold, name, **options) for name in ("precision", "recall")]


def test_pair_counts_do_not_overflow():
    tuples = np.arange(200_000)
    assert_close(
        score(labels(tuples // 50_000), labels(tuples // 100_000), "adjusted_rand"),
        0.49999625,
        1e-8,
    )


def test_many_clusters_need_no_dense_table():
    same = labels(np.arange(200_000) // 2)
    scores = same.dedup.evaluate(same, measures="all")["expected"]
    assert scores.pop("tn") == 200_000 * 199_998 / 2 and scores.isin([0, 1, 100_000]).all()


@pytest.mark.parametrize("mark", [-1, "-1", np.nan, None, pd.NA, "", "NA", "NULL", "-1.0"])
def test_unassigned_is_not_one_cluster(mark):
    predicted = pd.Series([7, 7, mark, mark, mark], dtype=object)
    with pytest.raises(DataError, match="unassigned="):
        from_labels(predicted)
    result = from_labels(predicted, unassigned=np.nan if mark is None else mark)
    assert precision_recall(result, from_labels([0, 0, 1, 2, 3])) == [1, 1]


def test_minus_one_can_be_an_ordinary_label():
    result = from_labels([7, 7, -1, -1, -1], unassigned=[])
    assert score(result, from_labels([0, 0, 1, 2, 3]), "precision") == 0.25


def test_self_pairs_repeats_and_reversals():
    gold = from_pairs([("a", "a"), ("a", "b"), ("b", "a")])
    assert precision_recall(from_pairs([("b", "a")]), gold) == [1, 1]
    twice = [("a", "a", 1), ("a", "b", 0.6), ("b", "a", 0.6)]
    assert_close(from_pairs(twice).dedup.pairs()["prob"], [0.6])
    assert pdeval.threshold_sweep(twice, gold).iloc[:, :7].values.tolist() == [[1] * 7]


def test_one_pair_with_two_probabilities():
    pairs = [("a", "b", 0.9), ("b", "a", 0.2)]
    for call in (from_pairs, partial(pdeval.threshold_sweep, gold=from_labels([{"a", "b"}]))):
        with pytest.raises(DataError, match=r"one probability.*\('a', 'b'\)"):
            call(pairs)


@pytest.mark.parametrize("data", [labels([1, 2, 2], list("aab")), [{"a"}, {"a", "b"}]])
def test_a_tuple_in_two_clusters(data):
    with pytest.raises(DataError, match="1 tuple: 'a'"):
        from_labels(data)


def test_tuples_left_out_of_the_result():
    gold, result = from_labels([{"a", "b"}, {"c", "d"}]), from_labels([{"a", "b"}])
    with pytest.raises(DataError, match=r"2 ids: 'c', 'd'.*singleton"):
        result.dedup.evaluate(gold)
    assert precision_recall(result, gold, missing="singleton") == [1, 0.5]


def test_gold_links_are_closed():
    gold = from_pairs([("a", "b"), ("a", "c")])
    assert score(from_labels([{"a", "b", "c"}]), gold, "precision") == 1


def test_pairs_lost_in_blocking_are_missed():
    sweep = pdeval.threshold_sweep(
        [("a", "b", 0.9)], from_pairs(["ab", "cd"]), thresholds=[0, 0.9, 1]
    )
    assert sweep["recall"].tolist() == sweep["link_recall"].tolist() == [0.5, 0.5, 0]


def test_links_and_clusters_are_both_shown():
    sweep = pdeval.threshold_sweep([("a", "b", 1), ("b", "c", 1)], from_labels([set("abc")]))
    assert_close(sweep[["link_recall", "recall"]], [[2 / 3, 1]])


def test_ids_that_collide_between_sources():
    def linked(pairs):
        table = pd.DataFrame(pairs, columns=["unique_id_l", "unique_id_r"])
        return from_pairs(table.assign(source_dataset_l="x", source_dataset_r="y"))

    gold = linked([(1, 2), (2, 1)])
    assert precision_recall(linked([(1, 2)]), gold, missing="singleton") == [1, 0.5]


@pytest.mark.parametrize("missing", ["raise", "singleton", "drop"])
def test_ids_that_share_nothing(missing):
    gold = labels([0, 0], ["a1", "a2"])
    with pytest.raises(DataError, match=r"share no id.* 1, .*'a1'"):
        labels([0, 0], [1, 2]).dedup.evaluate(gold, missing=missing)
    with pytest.raises(DataError, match="share no id"):
        pdeval.threshold_sweep([(1, 2, 0.5)], gold, missing=missing)


def test_null_keys_do_not_match():
    both = labels([0, 0], ["a", None])
    with pytest.raises(DataError, match="tuple_id may not be null"):
        both.dedup.evaluate(both)


def test_known_vector_and_swapped_arguments():
    gold, result = from_labels([1, 1, 1, 1, 2, 3]), from_labels([1, 1, 2, 2, 2, 3])
    assert result.dedup.certain_scores(gold)[["tp", "fp", "fn"]].values.tolist() == [[2, 2, 4]]
    names = ["bcubed_precision", "bcubed_recall", "muc_f1", "ceaf_f1", "adjusted_rand"]
    assert_close(
        [score(result, gold, name) for name in names],
        [0.7778, 0.6667, 0.6667, 0.7222, 0.11765],
        5e-5,
    )
    assert precision_recall(result, gold) == precision_recall(gold, result)[::-1] == [0.5, 1 / 3]
