"""Threshold sweeps, against a fresh evaluation at each threshold."""

import itertools
import warnings

import numpy as np
import oracle
import pandas as pd
import pytest
from examples import as_labels, assert_close, labels, splink_set

import pdeval
from pdeval import from_pairs, threshold_sweep

PAIRWISE = ["precision", "recall", "f1"]
LINKS = [f"link_{name}" for name in PAIRWISE]


def arithmetic(links, true):
    tp, parts = len(links & true), (len(links), len(true), (len(links) + len(true)) / 2)
    return [tp / part if part else 1 for part in parts]


@pytest.mark.parametrize("form", ["labels", "labelled", "matches"])
@pytest.mark.parametrize("seed", [0, 1, 4, 6, 7])
def test_each_row_equals_a_fresh_evaluation(seed, form):
    rng, link_only, one_to_one = np.random.default_rng(seed), seed % 4 > 0, seed % 2 == 1
    ids = sorted(f"{'abc'[i % (2 + seed // 4)]}-__-{i}" for i in range(15))
    every = list(itertools.combinations(ids, 2))
    pairs = [(a, b, rng.integers(-3, 4)) for a, b in every if rng.random() < 0.2]
    answers = {pair: int(rng.random() < 0.4) for pair in every if rng.random() < 0.3}
    counted = {(a, b) for a, b in every if not link_only or a[0] != b[0]}
    true = {pair for pair, answer in answers.items() if answer}
    gold = clusters = as_labels(answers)
    if form == "labels":
        gold = clusters = labels(rng.integers(0, 5, 15), ids)
        true = oracle.pairs_of(oracle.partition_of(gold))
    elif form == "matches":
        gold = gold[gold.pop("label") == 1]
        clusters = from_pairs(gold, tuples=ids)
    options = {"one_to_one": one_to_one, "link_only": link_only}
    sweep = threshold_sweep(pairs, gold, tuples=ids, **options)
    assert sweep.index.tolist() == sorted({score for _, _, score in pairs})
    for threshold, row in sweep.iterrows():
        closure = from_pairs(pairs, threshold=threshold, tuples=ids, one_to_one=one_to_one)
        table = closure.dedup.evaluate(clusters, link_only=link_only)
        assert_close(row[PAIRWISE], table.loc[PAIRWISE, "expected"])
        assert sweep.attrs == table.attrs
        links = {(a, b) for a, b, score in pairs if score >= threshold} & counted
        assert_close(row[["links", "reduction_ratio"]], [len(links), 1 - len(links) / len(counted)])
        links &= set(answers) if form == "labelled" else links
        assert_close(row[LINKS], arithmetic(links, true & counted))


@pytest.mark.parametrize("link_only", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_isolated_links_and_dropped_records(seed, link_only):
    rng = np.random.default_rng(seed)
    ids = [f"{'abc'[i % 3]}-__-{i}" for i in range(40)]
    ends = [(i, i + 1) for i in range(0, 32, 2)] + [(32, 35), (33, 36)]
    ends += [(1, 2), (3, 4), (0, 5), (7, 8)][: seed % 5]
    pairs = [(ids[a], ids[b], rng.integers(2, 6)) for a, b in ends]
    entity = np.cumsum(rng.random(40) < 0.3)
    known = np.flatnonzero(rng.random(40) < 0.85)
    gold = labels(entity[known], [ids[i] for i in known])
    options = {"missing": "drop", "link_only": link_only}
    for threshold, row in threshold_sweep(pairs, gold, tuples=ids, **options).iterrows():
        table = from_pairs(pairs, threshold=threshold, tuples=ids).dedup.evaluate(gold, **options)
        assert_close(row[PAIRWISE], table.loc[PAIRWISE, "expected"])


@pytest.mark.parametrize("missing", ["raise", "singleton", "drop"])
@pytest.mark.parametrize("seed", range(6))
def test_sweep_equals_a_fresh_evaluation(seed, missing):
    rng = np.random.default_rng(seed)
    pairs = [
        (a, b, rng.integers(-3, 4))
        for a, b in itertools.combinations(range(14), 2)
        if rng.random() < 0.2
    ]
    gold = labels(rng.integers(0, 4, 16))[0 if missing == "raise" else 3 :]
    true = oracle.pairs_of(oracle.partition_of(gold))
    sweep = threshold_sweep(pairs, gold, missing=missing)
    assert sweep.index.tolist() == sorted({pair[2] for pair in pairs})
    for threshold, row in sweep.iterrows():
        closure = from_pairs(pairs, threshold=threshold)
        assert_close(
            row[PAIRWISE], closure.dedup.evaluate(gold, missing=missing)["expected"][PAIRWISE]
        )
        links = {(a, b) for a, b, s in pairs if s >= threshold and (missing != "drop" or a >= 3)}
        tp = len(links & true)
        assert_close(row["link_f1"], 2 * tp / (len(links) + len(true)))
        assert_close(row["link_precision"], tp / len(links) if links else 1)
        assert_close(row["link_recall"], tp / len(true))


def test_pairs_without_a_score_judge_the_blocking():
    blocked, matches = [(1, 2), (1, 3), (4, 5)], [(1, 2), (6, 7)]
    [row] = threshold_sweep(blocked, matches, tuples=range(1, 11)).itertuples()
    assert_close([row.link_recall, row.link_precision, row.links], [1 / 2, 1 / 3, 3])
    assert_close(row.reduction_ratio, 1 - 3 / 45)
    assert threshold_sweep(blocked, matches)["reduction_ratio"].isna().all()


def test_dblp_acm(shared_data):
    pairs, gold = splink_set(shared_data, "dblp_acm")
    sides = (
        pairs[f"source_dataset_{s}"] + "-__-" + pairs[f"unique_id_{s}"].astype(str) for s in "lr"
    )
    scores = dict(
        zip(
            map(tuple, map(sorted, zip(*sides, strict=True))),
            pairs["match_probability"],
            strict=True,
        )
    )
    true = oracle.pairs_of(oracle.partition_of(gold))
    sweep = threshold_sweep(
        pairs, gold, thresholds=[0.01, 0.5, 0.99], link_only=True, one_to_one=True
    )
    for threshold, row in sweep.iterrows():
        links = {pair for pair, score in scores.items() if score >= threshold}
        assert_close(row[LINKS], arithmetic(links, true))
    result = from_pairs(pairs, tuples=gold, threshold=0.01, one_to_one=True)
    table = result.dedup.evaluate(gold, measures="all", link_only=True)["expected"]
    assert table[["tp", "fp", "fn", "tn"]].sum() == 2616 * 2294
    assert round(sweep.loc[0.01, "f1"], 2) == 0.98 and sweep.loc[0.01, "f1"] == table["f1"]
    by = gold.set_index("tuple_id").index.to_series().str.split("-__-").str[0]
    recall = result.dedup.evaluate(gold, by=by).xs("recall", level=1)["expected"]
    assert_close(recall, [table["recall"]] * 2)


def test_clerical_labels_count_alone(shared_data):
    pairs, _ = splink_set(shared_data, "fake_1000")
    clerical = pdeval.read_table(shared_data / "fake_1000" / "fake_1000_labels.csv").head(300)
    table = from_pairs(pairs, threshold=0.5).dedup.evaluate(clerical)
    assert table.loc["precision", "expected"] == 1 and table.attrs["pairs"] == "300 labelled pairs"


def test_link_figures_equal_splinks_own_accuracy_analysis(shared_data):
    splink = pytest.importorskip("splink", reason="needs the notebooks extra")
    from splink import comparison_library as comparisons

    folder = shared_data / "fake_1000"
    clerical = pd.read_csv(folder / "fake_1000_labels.csv")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        settings = splink.SettingsCreator(
            link_type="dedupe_only",
            probability_two_random_records_match=0.01,
            comparisons=[
                comparisons.ExactMatch(name) for name in ("first_name", "dob", "city", "email")
            ],
            blocking_rules_to_generate_predictions=[
                splink.block_on(n) for n in ("first_name", "dob")
            ],
        )
        database = splink.DuckDBAPI()
        records = database.register(pd.read_csv(folder / "records.csv"))
        linker = splink.Linker(records, settings)
        predictions = pd.DataFrame(linker.inference.predict().as_record_list())
        registered = linker.table_management.register_labels_table(database.register(clerical))
        theirs = linker.evaluation.accuracy_analysis_from_labels_table(
            registered, output_type="table", match_weight_round_to_nearest=None
        )
        theirs = pd.DataFrame(theirs.as_record_list())
    # Its query and its predictions add the same weights up in another order.
    theirs = theirs.sort_values("truth_threshold")
    theirs = theirs[~theirs["truth_threshold"].round(6).duplicated()]
    thresholds = theirs["truth_threshold"] - 1e-9
    ours = threshold_sweep(predictions, clerical, prob="match_weight", thresholds=thresholds)
    assert len(ours) > 3
    assert_close(ours[LINKS], theirs[PAIRWISE], 1e-6)
