"""Link jobs, labelled pairs and subgroups, against brute force over all worlds."""

from types import SimpleNamespace

import numpy as np
import oracle
import pandas as pd
import pytest
from examples import SEMANTICS, as_labels, assert_close, labels, link_case, scattered
from sklearn import metrics

from pdeval import DataError, from_pairs, limits
from pdeval.scoring.measures import MEASURES, OF_PAIRS

COUNTS = ["tp", "fp", "fn", "tn"]
KINDS = ["link_only", "labelled", "both"]


def make_case(seed, kind):
    result, gold, labelled, by = link_case(seed)
    link_only = kind in ("link_only", "both")
    labelled = labelled if kind in ("labelled", "both") else None
    return SimpleNamespace(
        result=result,
        gold=gold,
        by=by,
        gold_input=gold if labelled is None else as_labels(labelled),
        options={"link_only": link_only},
        scope=oracle.Scope(link_only, labelled),
        measures=list(MEASURES) if labelled is None else [m for m in MEASURES if m in OF_PAIRS],
    )


# Each kind has four seeds of its own, and meets both sizes of chunks.
@pytest.fixture(params=[(seed, KINDS[seed // 4]) for seed in range(12)], ids=str)
def case(request, monkeypatch):
    monkeypatch.setattr("pdeval.model.result.CHUNK_ROWS", [5, 1000][request.param[0] % 3 > 0])
    return make_case(*request.param)


def test_every_semantics(case):
    dedup, worlds = case.result.dedup, oracle.all_worlds(case.result)
    for eps, measures in ((0, "all"), (0, None), (0.25, "all")):
        actual = dedup.evaluate(case.gold_input, measures=measures, eps=eps, **case.options)
        assert measures is None or actual.index.tolist() == case.measures
        expected = oracle.evaluate(case.result, case.gold, eps, case.scope)
        assert_close(actual[SEMANTICS], expected.loc[actual.index])
    for basis in ("pairs", "clusters"):
        actual = dedup.certain_scores(
            case.gold_input, [0, 0.3], basis=basis, measures="all", **case.options
        )
        truth = oracle.partition_of(case.gold)
        expected = [oracle.certain(worlds, truth, eps, basis, case.scope) for eps in actual.index]
        assert_close(actual, pd.DataFrame(expected)[actual.columns])

    table = oracle.world_table(case.result, case.gold, case.scope)
    listed = dedup.world_scores(case.gold_input, measures="all", **case.options)
    for name in ("f1", "npv", "tn"):
        points = table[name].to_numpy() + 1e-7
        below = [
            (t[name].to_numpy() <= points[:, None]) @ t["prob"].to_numpy() for t in (table, listed)
        ]
        assert_close(
            dedup.score_distribution(case.gold_input, name, **case.options).cdf(points), below[0]
        )
        assert_close(below[1], below[0])


def test_errors_calibration_and_rates(case):
    dedup, scope = case.result.dedup, case.scope
    best, truth = oracle.partition_of(dedup.most_probable()), oracle.partition_of(case.gold)
    proposed, true = (
        {pair for pair in pairs if scope.count([pair])}
        for pairs in (oracle.pairs_of(best), scope.true_pairs(truth))
    )
    errors = dedup.errors(case.gold_input, **case.options)
    assert sorted(zip(errors["tuple_a"], errors["tuple_b"], strict=True)) == sorted(proposed ^ true)
    if scope.labelled is None:
        assert dedup.cluster_errors(case.gold_input, **case.options)["wrong_pairs"].sum() == len(
            errors
        )

    masses = oracle.masses(oracle.all_worlds(case.result), oracle.pairs_of)
    pairs = [(prob, pair in true) for pair, (prob, _) in masses.items() if scope.count([pair])]
    pairs = pd.DataFrame(pairs, columns=["prob", "true"], dtype=float)
    bins = pairs.groupby(np.ceil(pairs["prob"].round(12) * 4))
    table = dedup.calibration(case.gold_input, bins=4, **case.options)
    assert table["pairs"].tolist() == bins.size().tolist()
    assert_close(table[["stated", "observed"]], bins[["prob", "true"]].mean())

    linked = set().union(
        *(p for p in oracle.pairs_of(best) if not scope.link_only or p[0][0] != p[1][0])
    )
    expected = {
        "records": set(case.by.index),
        "linked": linked,
        "falsely_linked": set().union(*(proposed - true)),
        "missed": set().union(*true) - linked,
    }
    ways = (case.by, lambda record: (record[0], case.by[record])), (None, lambda record: record[0])
    for by, group_of in ways:
        rates = dedup.match_rates(case.gold_input, by=by, **case.options)
        for name, records in expected.items():
            assert rates[name].tolist() == [[*map(group_of, records)].count(g) for g in rates.index]
        assert (
            rates.iloc[:, :4].values.tolist()
            == dedup.match_rates(by=by, **case.options).values.tolist()
        )

    factors = dedup.factor_scores(case.gold_input, **case.options).set_index(
        ["factor_id", "world_id"]
    )
    for key, row in factors.iterrows():
        rows = case.result.set_index(["factor_id", "world_id"]).sort_index().loc[[key]]
        subset = case.gold[case.gold["tuple_id"].isin(rows["tuple_id"])]
        expected = oracle.scores(*map(oracle.partition_of, (rows, subset)), scope=scope)
        assert_close(row[COUNTS[:3]], [expected[name] for name in COUNTS[:3]])


@pytest.mark.parametrize("kind", ["all", *KINDS])
@pytest.mark.parametrize("seed", range(4))
def test_subgroups(seed, kind):
    case, eps = make_case(seed, kind), [0, 0.2][seed % 3 > 0]
    options = {"measures": "all", "eps": eps, **case.options}
    table = case.result.dedup.evaluate(
        case.gold_input, by=case.by.rename("region")[::-1], **options
    )
    assert table.index.names == ["region", "measure"]
    whole = case.result.dedup.evaluate(case.gold_input, **options)
    additive = ["most_probable", "certain", "expected"]
    assert_close(table.groupby("measure").sum().loc[COUNTS, additive], whole.loc[COUNTS, additive])
    for group, actual in table.groupby("region"):
        members = set(case.by.index[case.by == group])
        if case.scope.labelled is not None:
            members &= set().union(*case.scope.labelled)
        case.scope.focus, actual = members, actual.droplevel(0)
        assert (actual["size"] == len(members)).all()
        expected = oracle.evaluate(case.result, case.gold, eps, case.scope).loc[actual.index]
        subset = [side[side["tuple_id"].isin(members)] for side in (case.result, case.gold)]
        alone = oracle.evaluate(*subset, eps)
        others = ~actual.index.isin([*OF_PAIRS, "tuple_coverage"]) & ~actual.index.str.startswith(
            "bcubed"
        )
        has_pairs = alone.loc[COUNTS[:3], "max"].any()
        expected[others] = alone.loc[actual.index[others]] if has_pairs else np.nan
        assert_close(actual[SEMANTICS], expected)


@pytest.mark.parametrize("seed", range(8))
def test_dask_gives_what_memory_gives(seed, monkeypatch):
    monkeypatch.setattr(limits, "PARTITION_ROWS", 20)
    case = make_case(seed, ["link_only", "all", "link_only", "both"][seed % 4])
    result = case.result.dedup.most_probable() if seed % 5 == 2 else case.result
    missing, gold, by = ["raise", "singleton", "drop"][seed % 3], case.gold_input, case.by
    if missing != "raise" and case.scope.labelled is None:
        gold = pd.concat([gold[1:], labels(gold["cluster_id"].iloc[0], ["a-__-new", "b-__-new"])])
        by = pd.concat([by, pd.Series({"a-__-new": "x", "b-__-new": "new", "unused": "none"})])
    options = {"measures": "all", "eps": 0.2 * (seed % 2), "missing": missing, **case.options}
    for more, lazy in (({}, {}), ({"by": by}, {"by": scattered(by) if seed % 2 else by})):
        actual = scattered(result, seed).dedup.evaluate(gold, **options, **lazy)
        expected = result.dedup.evaluate(gold, **options, **more)
        pd.testing.assert_frame_equal(actual, expected, atol=1e-9, rtol=0)
        assert actual.attrs == expected.attrs


def test_dask_refuses_what_memory_refuses(paper):
    result, gold = paper
    by = pd.Series(range(10), range(1, 11)) % 2
    for options in ({"link_only": True}, {"by": by[2:]}, {"by": pd.concat([by, by])}, {"by": "x"}):
        with pytest.raises(DataError) as expected:
            result.dedup.evaluate(gold, **options)
        with pytest.raises(DataError) as actual:
            scattered(result).dedup.evaluate(gold, **options)
        assert str(actual.value) == str(expected.value)


@pytest.mark.parametrize("seed", range(5))
def test_labelled_pairs_equal_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    cluster = rng.integers(0, 4, 40)
    a, b = np.array(np.triu_indices(40, 1))[:, rng.choice(780, 200, replace=False)]
    grade, predicted = rng.choice([0, 0.2, 0.5, 1], 200), cluster[a] == cluster[b]
    table = pd.DataFrame({"id1": a, "id2": b, "clerical_match_score": grade})
    actual = labels(cluster).dedup.evaluate(table, measures="all")["expected"]
    true = grade >= 0.5
    assert_close(
        actual[["tn", "fp", "fn", "tp"]], metrics.confusion_matrix(true, predicted).ravel()
    )
    for name, theirs in {
        "precision": metrics.precision_score,
        "recall": metrics.recall_score,
        "f1": metrics.f1_score,
        "rand": metrics.accuracy_score,
        "adjusted_rand": metrics.cohen_kappa_score,
        "specificity": lambda true, predicted: metrics.recall_score(~true, ~predicted),
        "npv": lambda true, predicted: metrics.precision_score(~true, ~predicted),
    }.items():
        assert_close(actual[name], theirs(true, predicted))


def test_every_plot_and_the_report_take_a_scope(tmp_path):
    for kind in KINDS:
        case = make_case(4, kind)
        for name in ("semantics", "distribution", "certain", "calibration", "cluster_sizes"):
            assert getattr(case.result.dedup.plot, name)(case.gold_input, **case.options).has_data()
        case.result.dedup.report(case.gold_input, tmp_path / "report.html", **case.options)
        counted = case.result.dedup.evaluate(case.gold_input, **case.options).attrs["pairs"]
        assert f"<dd>{counted}</dd>" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_pairs_within_a_source_and_true_negatives():
    def linked(pairs):
        return from_pairs(pairs, sources=("a", "b"))

    gold, result = linked([(1, 11), (2, 12), (3, 13)]), linked([(1, 11), (2, 11), (3, 13)])
    for link_only, precision in ((False, 1 / 2), (True, 2 / 3)):
        table = result.dedup.evaluate(gold, missing="singleton", link_only=link_only)
        assert_close(table.loc["precision", "expected"], precision)
    result, gold = linked([(1, 2), (2, 1)]), linked([(1, 1), (2, 2)])
    with pytest.raises(DataError, match=r"rand depends on the records.*tuples=records"):
        result.dedup.evaluate(gold, measures="rand")
    swapped = result.assign(all_records=True).dedup.evaluate(gold, measures="rand")
    assert (
        swapped.loc["rand", "expected"] == 0
        and swapped.attrs["pairs"] == "pairs that cross sources"
    )


def test_many_sources():
    ids = [f"s{index % 11}-__-{index}" for index in range(33)]
    actual = labels(0, ids).dedup.evaluate(labels(0, ids), measures="tp", link_only=True)
    assert actual.loc["tp", "expected"] == 33 * 30 / 2
