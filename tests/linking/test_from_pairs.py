"""What from_pairs reads, and what it refuses."""

import oracle
import pandas as pd
import pytest
from examples import assert_close, labels, pair_probs, random_graph, rows

import pdeval
from pdeval import DataError

OPEN = (0, 1)


def clusters(result):
    return sorted(map(sorted, oracle.partition_of(result)))


def test_same_for_any_row_order_direction_and_id_type():
    pairs = pd.DataFrame(rows(random_graph(5, 12, 0.4)), columns=["id1", "id2", "prob"])
    actual = pdeval.from_pairs(pairs, max_worlds=50)
    turned = pairs.rename(columns={"id1": "id2", "id2": "id1"})[::-1]
    pd.testing.assert_frame_equal(pdeval.from_pairs(turned, max_worlds=50), actual)
    as_text = pdeval.from_pairs(pairs.astype({"id1": str, "id2": str}), max_worlds=50)
    oracle.assert_same_worlds(as_text, oracle.all_worlds(actual.astype({"tuple_id": str})))


def test_decisions_replace_scores():
    pairs = [("a", "b", 0.9999), ("b", "c", 0.6), ("d", "e", 0.3)]
    decisions = pd.DataFrame(
        {"tuple_a": list("bad"), "tuple_b": list("ade"), "correct": ["n", "Yes", "?"]}
    )
    actual = pdeval.from_pairs(pairs, decisions=decisions, band=OPEN)
    prob = pair_probs(actual)
    assert_close([prob.get(("a", "b"), 0), prob["a", "d"], prob["b", "c"]], [0, 1, 0.6])
    assert 0 < prob["a", "e"] == prob["d", "e"] < 0.5
    closed = pdeval.from_pairs([*pairs, ("a", "c", 0.7)], decisions=decisions, threshold=0.5)
    assert clusters(closed) == [["a", "c", "d"], ["b"], ["e"]]


def test_threshold_is_inclusive_on_any_scale():
    pairs = pd.DataFrame({"id1": [1, 2, 3], "id2": [2, 3, 4], "weight": [12.0, -3.0, -3.5]})
    assert clusters(pdeval.from_pairs(pairs, prob="weight", threshold=-3)) == [[1, 2, 3], [4]]
    assert clusters(pdeval.from_pairs(pairs, prob=False, tuples=[1, 2, 3, 4, 9])) == [
        [1, 2, 3, 4],
        [9],
    ]


def test_one_to_one_at_a_threshold_keeps_the_best_links():
    pairs = [("a", "x", 0.9), ("a", "y", 0.8), ("b", "y", 0.7)]
    assert clusters(pdeval.from_pairs(pairs, threshold=0.5, one_to_one=True)) == [
        ["a", "x"],
        ["b", "y"],
    ]


@pytest.mark.parametrize("answers", [[1, 0], [1.0, 0.0], [True, False], ["Yes", "n"]])
def test_labelled_pairs(answers):
    actual = pdeval.from_pairs(pd.DataFrame({"id1": [1, 2], "id2": [2, 3], "match": answers}))
    pd.testing.assert_frame_equal(actual, labels([0, 0, 1], [1, 2, 3]).assign(all_records=False))
    as_dict = dict(zip([(1, 2), (2, 3)], answers, strict=True))
    assert pdeval.from_pairs(as_dict).dedup.most_probable().equals(actual)


def test_an_input_that_names_one_of_several_sources():
    columns = ["source_dataset_l", "unique_id_l", "source_dataset_r", "unique_id_r", "prob"]
    pairs = pd.DataFrame([("a", 1, "a", 2, 0.5), ("a", 1, "b", 1, 0.9)], columns=columns)
    records = pd.DataFrame({"source_dataset": list("aab"), "unique_id": [1, 2, 1]})
    result, answer = pdeval.from_pairs(pairs), pairs[:1].assign(match=1)
    for actual in (result.dedup.condition(answer), pdeval.from_pairs(pairs, decisions=answer)):
        assert pair_probs(actual)["a-__-1", "a-__-2"] == 1
    assert pdeval.from_pairs(pairs[:1], tuples=records)["tuple_id"].nunique() == 3
    actual = result.dedup.estimate(records[:2].assign(cluster=0), design="size", records=records)
    assert actual["value"]["recall"] == 0
    assert pdeval.from_pairs(pairs, left="unique_id_r", right="unique_id_l").equals(result)


def test_two_sources():
    pairs = pd.DataFrame({"unique_id_l": [1], "unique_id_r": [1], "match_probability": [0.9]})
    with pytest.warns(UserWarning, match="one_to_one=True"):
        actual = pdeval.from_pairs(pairs.assign(source_dataset_l="a", source_dataset_r="b"))
    assert list(pair_probs(actual).index) == [("a-__-1", "b-__-1")]
    assert pdeval.from_pairs(pairs, sources=("a", "b"), one_to_one=True).equals(actual)
    alone = pdeval.from_pairs(pairs.assign(source_dataset_l="a", source_dataset_r="a"))
    assert alone["tuple_id"].tolist() == [1]


@pytest.mark.parametrize(
    ("pairs", "options", "message"),
    [
        ([(1, 2, "yes"), (2, 3, "yes"), (1, 3, "no")], {}, r"contradiction.*\(1, 3\)"),
        ([(1, 8, "yes"), (1, 9, "yes")], {"one_to_one": True}, "one source"),
        ([(1, 2, 0.5), (2, 3, 0.5)], {"one_to_one": True}, "one side only"),
        ([(1, 2, 1.2)], {}, "between 0 and 1.*threshold="),
        ([(1, 2, None)], {}, "needs a score"),
        ([(1, None, 0.5)], {}, "may not be null"),
        ([(1, 2)], {"threshold": 0.5}, "needs a score"),
        ([], {}, "no pairs and no records"),
        ([(1, 2)], {"tuples": ["a-__-1"]}, "write their ids differently"),
        ([(1, 2, "yes"), (2, 3, "?")], {"threshold": 0.5}, r"must be sure.*\(2, 3\)"),
        ([(1, 2)], {"tuples": pd.Series({"a": 1, "b": 2})}, "from id to label"),
        ([(1, 2)], {"tuples": pd.Series([5, 5, 6])}, "from id to label"),
        (pd.DataFrame({"id1": [1, 2], "id2": [2, 3], "s": ["0.1", "NA"]}), {}, r"\['s'\]"),
        (pd.DataFrame({"id1": [1], "id2": [2], "s": ["non-match"]}), {}, r"\['s'\]"),
        (pd.DataFrame({"id1": [1], "id2": [2]}), {"left": ["id1", "id2"]}, "no column"),
        (7, {}, "must be a table"),
        (pd.DataFrame({"id1": [1], "id2": [2], "sim": [0.1]}), {}, r"\['sim'\].*prob=False"),
        (pd.DataFrame({"id1": [1], "id2": [2], "sim": ["0,1"]}), {}, r"\['sim'\]"),
        (pd.DataFrame({"id1": [1], "id2": [2], "same": ["no"]}), {}, r"\['same'\]"),
        (pd.DataFrame({"id1": [1], "id2": [2], "prob": 1, "match": 1}), {}, "Several columns"),
        (pd.DataFrame({"x": [1], "y": [2]}), {}, r"\['x', 'y'\].*left="),
    ],
)
def test_bad_pairs(pairs, options, message):
    with pytest.raises(DataError, match=message):
        pdeval.from_pairs(pairs, **options)
