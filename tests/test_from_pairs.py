"""From scored pairs to worlds."""

import itertools

import numpy as np
import oracle
import pandas as pd
import pytest
from examples import assert_close, labels

import pdeval
from pdeval import DataError

OPEN = (0, 1)


def random_graph(seed, size, density=0.5):
    rng = np.random.default_rng(seed)
    pairs = [pair for pair in itertools.combinations(range(size), 2) if rng.random() < density]
    return {pair: rng.uniform(0.03, 0.97) for pair in pairs}


def rows(scored):
    return [(a, b, prob) for (a, b), prob in scored.items()]


def clusters(result):
    return sorted(map(sorted, oracle.partition_of(result)))


def pair_probs(result):
    return result.dedup.pairs().set_index(["tuple_a", "tuple_b"])["prob"]


@pytest.mark.parametrize("seed", range(40))
def test_equals_all_connected_partitions(seed):
    size, unscored = 3 + seed % 5, [0.4, 0.05, 0.7][seed % 3]
    scored = random_graph(seed, size)
    if seed % 2:
        scored.update(zip(list(scored)[:2], [1.0, 0.0], strict=False))
    found = pdeval.from_pairs(rows(scored), tuples=range(size), band=OPEN, unscored=unscored)
    oracle.assert_same_worlds(found, oracle.link_model(scored, range(size), unscored))


@pytest.mark.parametrize("seed", range(10))
def test_one_to_one(seed):
    scored = {(a, b): p for (a, b), p in random_graph(seed, 7, 0.8).items() if a < 3 <= b}
    found = pdeval.from_pairs(rows(scored), tuples=range(7), band=OPEN, one_to_one=True)
    oracle.assert_same_worlds(found, oracle.link_model(scored, range(7), source=[0] * 3 + [1] * 4))


@pytest.mark.parametrize("listed", [20_000, 0], ids=["thinned", "by chains"])
@pytest.mark.parametrize(("seed", "most"), [(0, 40), (1, 100), (2, 300), (3, 25)])
def test_sampled_factor_is_close_to_exact(seed, most, listed, monkeypatch):
    pairs = rows(random_graph(seed, 9, 0.6))
    exact = pdeval.from_pairs(pairs, band=OPEN, max_worlds=30_000)
    if not listed:
        monkeypatch.setattr("pdeval.linking.sampler._LISTED", 1)
        monkeypatch.setattr("pdeval.linking.sampler._BRANCH_STEPS", 1e5)
    found = pdeval.from_pairs(pairs, band=OPEN, max_worlds=most)
    assert found["sampled"].all() and not exact["sampled"].any()
    assert found["world_id"].nunique() <= most
    assert pair_probs(found).sub(pair_probs(exact), fill_value=0).abs().max() < 0.05
    assert found.dedup.most_probable().equals(exact.dedup.most_probable())


def test_sampler_balances_solutions_that_are_far_apart():
    # Record 0 belongs with one of two large cliques that must stay apart.
    cliques = [
        (a, b, 0.98) for at in (1, 13) for a, b in itertools.combinations(range(at, at + 12), 2)
    ]
    pulls = [(0, b, 0.9) for b in range(2, 25)] + [(0, 1, 0.9 * 3 / (0.9 * 3 + 0.1)), (1, 13, 0.0)]
    found = pair_probs(pdeval.from_pairs(cliques + pulls, band=OPEN))
    assert_close([found[0, 5], found[0, 20]], [0.75, 0.25], 0.05)


def test_same_for_any_row_order_direction_and_id_type():
    pairs = pd.DataFrame(rows(random_graph(5, 12, 0.4)), columns=["id1", "id2", "prob"])
    found = pdeval.from_pairs(pairs, max_worlds=50)
    turned = pairs.rename(columns={"id1": "id2", "id2": "id1"})[::-1]
    pd.testing.assert_frame_equal(pdeval.from_pairs(turned, max_worlds=50), found)
    as_text = pdeval.from_pairs(pairs.astype({"id1": str, "id2": str}), max_worlds=50)
    oracle.assert_same_worlds(as_text, oracle.all_worlds(found.astype({"tuple_id": str})))


def test_band_merges_and_cuts_on_combined_odds():
    # Neither 0.95 passes the top alone, but against the merged {a, b} they do together.
    pairs = [
        ("a", "b", 0.999),
        ("a", "c", 0.95),
        ("b", "c", 0.95),
        ("c", "d", 0.015),
        ("d", "e", 0.5),
    ]
    found = pdeval.from_pairs(pairs)
    assert pair_probs(found).to_dict() == {
        ("a", "b"): 1,
        ("a", "c"): 1,
        ("b", "c"): 1,
        ("d", "e"): 0.5,
    }
    assert found["factor_id"].nunique() == 2


def test_decisions_replace_scores():
    pairs = [("a", "b", 0.9999), ("b", "c", 0.6), ("d", "e", 0.3)]
    decisions = pd.DataFrame(
        {"tuple_a": list("bad"), "tuple_b": list("ade"), "correct": ["n", "Yes", "?"]}
    )
    found = pdeval.from_pairs(pairs, decisions=decisions, band=OPEN)
    scored = {("a", "b"): 0, ("b", "c"): 0.6, ("d", "e"): 0.3, ("a", "d"): 1}
    oracle.assert_same_worlds(found, oracle.link_model(scored, "abcde"))
    closed = pdeval.from_pairs([*pairs, ("a", "c", 0.7)], decisions=decisions, threshold=0.5)
    assert clusters(closed) == [["a", "c", "d"], ["b"], ["e"]]


def test_threshold_is_inclusive_on_any_scale():
    pairs = pd.DataFrame({"id1": [1, 2, 3], "id2": [2, 3, 4], "weight": [12.0, -3.0, -3.5]})
    assert clusters(pdeval.from_pairs(pairs, prob="weight", threshold=-3)) == [[1, 2, 3], [4]]
    assert clusters(pdeval.from_pairs(pairs, prob=False, tuples=[9])) == [[1, 2, 3, 4], [9]]


def test_one_to_one_at_a_threshold_keeps_the_best_links():
    pairs = [("a", "x", 0.9), ("a", "y", 0.8), ("b", "y", 0.7)]
    assert clusters(pdeval.from_pairs(pairs, threshold=0.5, one_to_one=True)) == [
        ["a", "x"],
        ["b", "y"],
    ]


@pytest.mark.parametrize("answers", [[1, 0], [1.0, 0.0], [True, False], ["Yes", "n"]])
def test_labelled_pairs(answers):
    found = pdeval.from_pairs(pd.DataFrame({"id1": [1, 2], "id2": [2, 3], "match": answers}))
    pd.testing.assert_frame_equal(found, labels([0, 0, 1], [1, 2, 3]))
    as_dict = dict(zip([(1, 2), (2, 3)], answers, strict=True))
    assert pdeval.from_pairs(as_dict).dedup.most_probable().equals(found)


def test_an_input_that_names_one_of_several_sources():
    columns = ["source_dataset_l", "unique_id_l", "source_dataset_r", "unique_id_r", "prob"]
    pairs = pd.DataFrame([("a", 1, "a", 2, 0.5), ("a", 1, "b", 1, 0.9)], columns=columns)
    records = pd.DataFrame({"source_dataset": list("aab"), "unique_id": [1, 2, 1]})
    result, answer = pdeval.from_pairs(pairs), pairs[:1].assign(match=1)
    for found in (result.dedup.condition(answer), pdeval.from_pairs(pairs, decisions=answer)):
        assert pair_probs(found)["a-__-1", "a-__-2"] == 1
    for part, tuples in ((pairs[:1], records), (pairs, records[:2])):
        assert pdeval.from_pairs(part, tuples=tuples)["tuple_id"].nunique() == 3
    assert (
        result.dedup.estimate(records[:2].assign(cluster=0), design="size")["value"]["recall"] == 0
    )
    assert pdeval.from_pairs(pairs, left="unique_id_r", right="unique_id_l").equals(result)


def test_two_sources():
    pairs = pd.DataFrame({"unique_id_l": [1], "unique_id_r": [1], "match_probability": [0.9]})
    with pytest.warns(UserWarning, match="one_to_one=True"):
        found = pdeval.from_pairs(pairs.assign(source_dataset_l="a", source_dataset_r="b"))
    assert list(pair_probs(found).index) == [("a-__-1", "b-__-1")]
    assert pdeval.from_pairs(pairs, sources=("a", "b"), one_to_one=True).equals(found)
    alone = pdeval.from_pairs(pairs.assign(source_dataset_l="a", source_dataset_r="a"))
    assert alone["tuple_id"].tolist() == [1]


@pytest.mark.parametrize(
    ("pairs", "options", "message"),
    [
        ([(1, 2, 1), (2, 3, 1), (1, 3, 0)], {}, r"contradiction.*\(1, 3\)"),
        ([(1, 8, 1), (1, 9, 1)], {"one_to_one": True}, "one source"),
        ([(1, 2, 0.5), (2, 3, 0.5)], {"one_to_one": True}, "one side only"),
        ([(1, 2, 1.2)], {}, "between 0 and 1.*threshold="),
        ([(1, 2, None)], {}, "needs a score"),
        ([(1, None, 0.5)], {}, "may not be null"),
        ([(1, 2)], {"threshold": 0.5}, "needs a score"),
        ([], {}, "no pairs and no tuples"),
        ([(1, 2)], {"tuples": ["a-__-1"]}, "spell their ids differently"),
        ([(1, 2, "yes"), (2, 3, "?")], {"threshold": 0.5}, r"must be sure.*\(2, 3\)"),
        ([(1, 2)], {"tuples": pd.Series({"a": 1, "b": 2})}, "from id to label"),
        ([(1, 2)], {"tuples": pd.Series([5, 5, 6])}, "from id to label"),
        (pd.DataFrame({"id1": [1, 2], "id2": [2, 3], "s": ["0.1", "NA"]}), {}, r"\['s'\]"),
        (pd.DataFrame({"id1": [1], "id2": [2], "s": ["non-match"]}), {}, r"\['s'\]"),
        (pd.DataFrame({"id1": [1], "id2": [2]}), {"left": ["id1", "id2"]}, "no column"),
        ("pairs.csv", {}, "read_table"),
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
