"""Labelled pairs as a gold standard, and how the sources of two tables are told apart."""

import numpy as np
import oracle
import pandas as pd
import pytest
from examples import assert_close, labels

import pdeval
from pdeval import DataError, from_pairs

SPLIT = pd.DataFrame(
    {"ltable_id": [1, 1, 2, 3], "rtable_id": [11, 12, 12, 13], "label": [1, 0, 1, 1]}
)


def test_a_test_split():
    result = from_pairs(SPLIT.iloc[:3, :2])
    table = result.dedup.evaluate(SPLIT)
    assert table.index.tolist() == ["precision", "recall", "f1", "pair_coverage"]
    assert_close(table["expected"][:2], [2 / 3, 2 / 3])
    assert table.attrs["pairs"] == "4 labelled pairs" and "4 labelled pairs" in table.to_html()
    assert result.dedup.evaluate(SPLIT, missing="drop").loc["recall", "expected"] == 1
    both = pdeval.compare_results({"a": result, "b": result}, SPLIT)
    assert_close(both.loc["b"], table)
    for call, message in [
        (lambda: result.dedup.evaluate(SPLIT, measures="twi"), "twi is a measure of clusters"),
        (lambda: result.dedup.cluster_errors(SPLIT), "no true clusters"),
        (lambda: result.dedup.evaluate(SPLIT.iloc[:, :2]), "no column of answers"),
        (lambda: result.dedup.evaluate(SPLIT.assign(label=[1, 0, "?", 1])), r"sure.*\(2, 12\)"),
        (lambda: result.dedup.evaluate(SPLIT.assign(label=[1, 0, None, 1])), "1 of 4 are blank"),
        (lambda: result.dedup.evaluate([(1, 11, 1), (11, 1, 0)]), "only one answer"),
        (lambda: result.dedup.evaluate([("x", "y", 1)]), "share no id"),
        (lambda: result.dedup.evaluate(SPLIT.assign(rtable_id=[2, 3, 1, 4])), "two tables"),
        (lambda: result.dedup.evaluate(SPLIT, link_only=True), "sources="),
    ]:
        with pytest.raises(DataError, match=message):
            call()


@pytest.mark.parametrize("sources", [("x", "y"), ("y", "x")])
def test_labelled_pairs_take_the_sources_of_the_result(sources):
    split = pd.DataFrame(
        {"ltable_id": range(6), "rtable_id": [1, 2, 3, 4, 5, 0], "label": [1] * 5 + [0]}
    )
    result = from_pairs(split.iloc[1:, :2], sources=sources)
    assert_close(result.dedup.evaluate(split)["expected"][:2], [4 / 5, 4 / 5])
    diagonal = split.assign(rtable_id=range(6))
    with pytest.raises(DataError, match=r"which side.*source_dataset_l"):
        from_pairs(diagonal.iloc[:, :2], sources=sources).dedup.evaluate(diagonal)


def pairs_of_two_tables(kind, size=300):
    rng = np.random.default_rng(0)
    right = {"shuffled": rng.permutation(size), "same rows": np.arange(size)}.get(kind)
    if kind == "a third matched":
        return list(zip(*(rng.choice(3 * size, size, replace=False) for _ in "lr"), strict=True))
    return list(zip(range(size), right, strict=True))


@pytest.mark.parametrize(
    "pairs",
    [
        [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (5, 0)],
        [(0, 1), (1, 2), (2, 3), (3, 4), (4, 0), (5, 5)],
        pd.DataFrame({"ltable_id": [1, 2], "rtable_id": [2, 3]}),
        *map(pairs_of_two_tables, ["shuffled", "same rows", "a third matched"]),
    ],
    ids=range(6),
)
def test_two_tables_that_are_numbered_alike_are_refused(pairs):
    gold = labels(0, list(range(900)))
    for call in (from_pairs, lambda pairs, **more: pdeval.threshold_sweep(pairs, gold, **more)):
        with pytest.raises(DataError, match=r"two tables.*sources=\('a', 'b'\).*sources=False"):
            call(pairs)
    assert from_pairs(pairs, sources=False)["tuple_id"].dtype == np.int64
    assert len(from_pairs(pairs, sources=("a", "b"))) == 2 * len(pairs)


@pytest.mark.parametrize("seed", range(10))
def test_pairs_of_one_table_are_not_taken_for_two_tables(seed):
    rng = np.random.default_rng(seed)
    names = rng.permutation(400)
    within = np.array(
        sorted(oracle.pairs_of(oracle.partition_of(labels(rng.integers(0, 300, 400)))))
    )
    either_way, twos = rng.permuted(within, axis=1), names.reshape(-1, 2)
    chain = np.column_stack([names[:-1], names[1:]])
    for pairs in (names[either_way], chain, np.vstack([twos, twos[:, ::-1]]), within):
        assert len(from_pairs(pairs.tolist()))


def test_a_threshold_on_another_scale_is_refused():
    pairs = pd.DataFrame({"id1": [1], "id2": [2], "prob": [0.9], "match_weight": [0.7]})
    for threshold in (5, -3):
        with pytest.raises(DataError, match="prob='match_weight'"):
            from_pairs(pairs, threshold=threshold)
        with pytest.raises(DataError, match="another scale"):
            pdeval.threshold_sweep(pairs, labels([0, 0], [1, 2]), thresholds=[0.5, threshold])
    assert from_pairs(pairs, prob="match_weight", threshold=5)["cluster_id"].tolist() == [0, 1]


def labelled_pairs(rows):
    return pd.DataFrame(rows, columns=["ltable_id", "rtable_id", "label"])


def test_source_columns_win_over_sources():
    scored = pd.DataFrame({"id_l": range(5), "id_r": [1, 2, 3, 4, 5], "prob": 0.9})
    scored = scored.assign(source_dataset_l="acm", source_dataset_r="dblp")
    answers = labelled_pairs([(index + 1, index, 1) for index in range(4)] + [(5, 4, 0)])
    for sources in (("dblp", "acm"), None):
        sweep = pdeval.threshold_sweep(scored, answers, sources=sources)
        assert sweep[["precision", "recall"]].iloc[0].tolist() == [0.8, 1]
    with pytest.raises(pdeval.DataError, match=r"name their sources \['acm', 'dblp'\]"):
        pdeval.from_pairs(scored, sources=("a", "b"))


def test_sources_named_as_sides_are_not_turned_round():
    answers = labelled_pairs([(0, 1, 1), (1, 2, 1), (2, 3, 1), (3, 4, 1), (4, 5, 0)])
    turned = pdeval.from_pairs([(1, 0), (2, 1), (3, 2), (4, 3)], sources=("a", "b"))
    with pytest.raises(pdeval.DataError, match="not clear which side"):
        turned.dedup.evaluate(answers)
    scored = [(1, 1, 0.9), (2, 2, 0.4), (3, 3, 0.8)]
    alike = pdeval.from_pairs(scored, sources=("ltable", "rtable"), threshold=0.5)
    answers = labelled_pairs([(1, 1, 1), (2, 2, 1), (3, 3, 1), (1, 2, 0)])
    assert alike.dedup.errors(answers, pairs=scored)["score"].tolist() == [0.4]


def test_sweep_reads_labels_as_evaluate_does():
    answers = labelled_pairs([(index, (index + 1) % 6, 1) for index in range(6)] + [(0, 2, 0)])
    with pytest.raises(pdeval.DataError, match="numbered alike"):
        pdeval.threshold_sweep([(0, 1), (1, 2)], answers)
    scored, answers = [(1, 2, 0.9), (1, 5, 0.2)], [(1, 2, 1), (3, 4, 1), (1, 5, 0)]
    for missing, recall in (("drop", 1), ("raise", 0.5)):
        assert pdeval.threshold_sweep(scored, answers, missing=missing)["recall"][0.9] == recall
