"""Every measure under every semantics, against all worlds listed."""

import numpy as np
import oracle
import pandas as pd
import pytest
from examples import SEMANTICS, assert_close, coin_flips, labels, random_case, runaway
from scipy import stats

import pdeval
from pdeval.scoring.expected import power_rule
from pdeval.scoring.measures import MEASURES

NAMES = list(MEASURES)


@pytest.mark.parametrize("seed", range(60))
def test_evaluate(seed, monkeypatch):
    monkeypatch.setattr("pdeval.model.result.CHUNK_ROWS", [5, 1000][seed % 7 > 2])
    result, gold = random_case(seed)
    eps = [0, 0.1, 0.25, 1 / 3, 0.49][seed % 5]
    table = result.dedup.evaluate(gold, measures="all", eps=eps)
    assert_close(table[SEMANTICS], oracle.evaluate(result, gold, eps).loc[NAMES])
    assert not table["error"].any()


@pytest.mark.parametrize("basis", ["pairs", "clusters"])
@pytest.mark.parametrize("seed", range(25))
def test_certain_scores(seed, basis):
    result, gold = random_case(seed)
    table = result.dedup.certain_scores(gold, [0.4, 0, 0.2], basis=basis, measures="all")
    worlds, truth = oracle.all_worlds(result), oracle.partition_of(gold)
    expected = pd.DataFrame([oracle.certain(worlds, truth, eps, basis) for eps in table.index])
    assert_close(table, expected[table.columns])


@pytest.mark.parametrize("seed", range(12))
def test_distribution_and_world_scores(seed):
    result, gold = random_case(seed)
    expected = oracle.world_table(result, gold)
    listed = result.dedup.world_scores(gold, measures="all")
    assert_close(listed["prob"], np.sort(expected["prob"])[::-1])
    for name in NAMES:
        actual = result.dedup.score_distribution(gold, name)
        points = np.concatenate([expected[name] - 1e-7, expected[name] + 1e-7])
        below = [
            (table[name].to_numpy() <= points[:, None]) @ table["prob"].to_numpy()
            for table in (expected, listed)
        ]
        assert (actual.method, actual.error) == ("exact", 0)
        assert_close(actual.cdf(points), below[0])
        assert_close(below[1], below[0])


@pytest.mark.parametrize("route", ["_SUBSET_OVERHEAD", "_DENSE_OVERHEAD"])
@pytest.mark.parametrize("seed", range(8))
def test_routes_for_large_factors(seed, route, monkeypatch):
    monkeypatch.setattr(f"pdeval.model.pair_probabilities.{route}", -1e9)
    monkeypatch.setattr("pdeval.model.pair_probabilities._BATCH_STEPS", 20)
    rng = np.random.default_rng(seed)
    factor, world, index = np.indices((2, 3, 30)).reshape(3, -1)
    result = pd.DataFrame(
        {
            "tuple_id": 30 * factor + index,
            "factor_id": factor,
            "world_id": world,
            "cluster_id": np.where(world == 0, index, (rng.random(180) < 0.1) * index),
            "prob": np.array([[0.1, 0.3, 0.6], [0.7, 0.25, 0.05]])[factor, world],
        }
    )
    gold = labels(rng.integers(0, 2, 60))
    table = result.dedup.certain_scores(gold, [0, 0.15, 0.45])
    worlds, truth = oracle.all_worlds(result), oracle.partition_of(gold)
    expected = pd.DataFrame([oracle.certain(worlds, truth, eps) for eps in table.index])
    assert_close(table, expected[table.columns])


def test_runaway_factor_beside_ordinary_ones():
    size, flips = 100_000, 60
    ordinary, gold = coin_flips(flips)
    result = pd.concat([ordinary, runaway(size, first=2 * flips)])
    gold = pd.concat(
        [gold, labels(1000 + np.arange(size) // 2, range(2 * flips, 2 * flips + size))]
    )
    tp, fp, merged = np.indices((31, 31, 2)).reshape(3, -1)
    prob = (
        stats.binom.pmf(tp, 30, 0.7) * stats.binom.pmf(fp, 30, 0.7) * np.where(merged, 0.001, 0.999)
    )
    proposed, tp = tp + fp + merged * (size * (size - 1) // 2), tp + merged * size // 2
    precision = np.where(proposed, tp / np.maximum(proposed, 1), 1)
    f1 = 2 * tp / (proposed + 30 + size // 2)

    table = result.dedup.evaluate(gold, eps=0.01)
    for name, values in (("precision", precision), ("f1", f1)):
        assert_close(
            table.loc[name, ["min", "expected", "max"]], [values.min(), prob @ values, values.max()]
        )
        actual = result.dedup.score_distribution(gold, name)
        assert actual.method == "exact"
        assert_close(actual.mean(), prob @ values)
    counts = result.dedup.certain_scores(gold, [0, 0.01])[["tp", "fp", "fn", "undecided"]]
    assert counts.values.tolist() == [
        [0, 0, 0, flips + size * (size - 1) // 2],
        [0, 0, size // 2, flips],
    ]
    assert result.dedup.certain_pairs(0.01).empty
    assert len(result.dedup.uncertain_pairs(0.01)) == flips


def test_many_factors_against_two_binomials():
    result, gold = coin_flips(5000)
    tp, fp = np.meshgrid(np.arange(1500, 2000), np.arange(1500, 2000))
    prob = stats.binom.pmf(tp, 2500, 0.7) * stats.binom.pmf(fp, 2500, 0.7)
    f1 = 2 * tp / (tp + fp + 2500)
    twi = np.sqrt((10_000 - tp - fp) * 7500) / (10_000 - tp)
    table = result.dedup.evaluate(gold)
    for name, values in (("f1", f1), ("twi", twi)):
        actual = result.dedup.score_distribution(gold, name)
        mean = (prob * values).sum()
        assert actual.method == "exact"
        assert_close([table.loc[name, "expected"], actual.mean()], [mean, mean])
        assert_close(actual.sf(mean), prob[values > mean].sum())


@pytest.mark.parametrize("power", [0.5, 1])
@pytest.mark.parametrize("high", [1, 1.001, 1.5, 3, 10, 1e3, 5e9, 1e24])
def test_power_rule_holds_over_its_whole_range(high, power):
    nodes, weights = power_rule(7, 7 * high, power)
    y = 7 * np.geomspace(1, high, 2000)
    assert_close(np.exp(-np.outer(y, nodes)) @ weights * y**power, 1, 1e-11)


def test_a_very_unlikely_world_still_makes_a_pair_uncertain():
    result = runaway(2, together=1.0).assign(prob=[1e-20, 1e-20, 1, 1])
    assert result.dedup.certain_pairs(0).empty
    assert result.dedup.certain_pairs(1e-21).empty
    assert len(result.dedup.certain_pairs(1e-19)) == 1
    assert result.dedup.certain_clusters(0).empty


def test_sums_within_tolerance_are_rescaled():
    result, gold = coin_flips(2000)
    assert_close(
        result.assign(prob=result["prob"] * 0.9999993).dedup.evaluate(gold),
        result.dedup.evaluate(gold),
    )


@pytest.mark.parametrize("eps", [0.5, -0.1, float("nan")])
def test_contradictory_tolerance_is_refused(paper, eps):
    with pytest.raises(ValueError, match=r"below 0\.5"):
        paper[0].dedup.evaluate(paper[1], eps=eps)


def test_unknown_measure_lists_the_known(paper):
    with pytest.raises(ValueError, match=r"'f2'.*bcubed_f1"):
        paper[0].dedup.evaluate(paper[1], measures=["f1", "f2"])


def test_distribution_follows_scipy(paper):
    actual = paper[0].dedup.score_distribution(paper[1], "false_decisions")
    table = actual.to_frame()
    twin = stats.rv_discrete(values=(table["score"], table["prob"]))
    for method, points in (("cdf", [0, 1, 2.5, 9]), ("sf", [0, 1, 2.5, 9]), ("ppf", [0.1, 0.5, 1])):
        assert_close(getattr(actual, method)(points), getattr(twin, method)(points))
    assert_close(
        [actual.mean(), actual.std(), *actual.interval(0.8)],
        [twin.mean(), twin.std(), *twin.interval(0.8)],
    )
    assert isinstance(actual, pdeval.ScoreDistribution)
