"""Sums and ratios of the user's figures, against all worlds listed."""

import math
import warnings

import numpy as np
import oracle
import pandas as pd
import pytest
from examples import SEMANTICS, assert_close, coin_flips, labels, random_case
from scipy import stats

import pdeval
from pdeval import DataError


def figures(entities):
    return {
        "people": 1,
        "gain": entities["gain"].max(),
        "first": entities["gain"].first(),
        "pairs": entities.size() == 2,
        "debt": -entities["weight"].min().where(entities.size() > 1),
        "mixed": entities["weight"].max() - 1,
    }


def one_entity(rows):
    gains = [gain for gain, _ in rows if not math.isnan(gain)] or [np.nan]
    weights = [weight for _, weight in rows]
    debt = -min(weights) if len(rows) > 1 else np.nan
    return np.array([1, max(gains), gains[0], len(rows) == 2, debt, max(weights) - 1])


NAMES = ["people", "gain", "first", "pairs", "debt", "mixed"]


def brute_force(result, gold, records, per, eps):
    rows = list(records.itertuples(index=False))

    def value(partition):
        sums, divisors = np.zeros((2, len(NAMES)))
        for cluster in partition:
            values = one_entity([row[1:] for row in rows if row[0] in cluster])
            sums += np.nan_to_num(values)
            divisors += np.nan_to_num(values[NAMES.index(per or "people")]) * ~np.isnan(values)
        return sums if per is None else sums / np.where(divisors, divisors, np.nan)

    worlds = oracle.all_worlds(result)
    table, prob = pd.DataFrame(map(value, worlds), columns=NAMES), pd.Series(worlds.values())
    against = oracle.masses(worlds, set)
    return pd.DataFrame(
        {
            "most_probable": table[prob >= prob.max() * (1 - 1e-9)].mean(),
            "certain": value([c for c in against if against[c][1] <= eps * (1 + 1e-6)]),
            "min": table.min(),
            "expected": table.mul(prob, axis=0).sum(min_count=1) / (prob @ (1.0 * table.notna())),
            "max": table.max(),
            "true": value(oracle.partition_of(gold)),
        },
        dtype=float,
    )


def can_cancel(result, records):
    """Tell whether some figure's share of the divisor "mixed" can sum to 0 from both signs."""
    rows, terms = list(records.itertuples(index=False)), []
    for world in oracle.all_worlds(result):
        values = np.array([one_entity([row[1:] for row in rows if row[0] in c]) for c in world])
        terms.append(values[:, [NAMES.index("mixed")]] * ~np.isnan(values))
    sums, every = np.array([term.sum(axis=0) for term in terms]), np.concatenate(terms)
    has_both_signs = (every.min(axis=0) < 0) & (every.max(axis=0) > 0)
    return (has_both_signs & (sums.min(axis=0) <= 0) & (sums.max(axis=0) >= 0)).any()


@pytest.mark.filterwarnings("ignore:With probability")
@pytest.mark.parametrize("seed", range(24))
def test_sums_and_ratios_equal_brute_force(seed, monkeypatch):
    monkeypatch.setattr("pdeval.model.result.CHUNK_ROWS", [5, 1000][seed % 7 > 2])
    (result, gold), rng = random_case(seed), np.random.default_rng(seed)
    scale, eps = [1, 1e-18, 1e9][seed % 3], [0, 0.1, 0.25, 0.49][seed % 4]
    records = gold[["tuple_id"]].assign(
        gain=np.where(rng.random(len(gold)) < 0.3, np.nan, rng.normal(0, scale, len(gold))),
        weight=np.exp(rng.normal(0, 2, len(gold))),
    )
    units = np.array([1, scale, scale, 1, 1, 1])[:, None]
    for per in (None, "people", "pairs", "debt", "mixed"):
        if per == "mixed" and can_cancel(result, records):
            with pytest.raises(DataError, match="can cancel out"):
                result.dedup.aggregate(records, figures, per=per)
            continue
        table = result.dedup.aggregate(records, figures, gold=gold, per=per, eps=eps)
        expected = brute_force(result, gold, records, per, eps)
        assert list(table) == [*SEMANTICS, "error", "true"] and not table["error"].any()
        np.testing.assert_allclose(table[expected.columns] / units, expected / units, 1e-9, 1e-9)


@pytest.mark.parametrize(("count", "prob"), [(3, 1e-12), (2000, 1e-4), (2000, 0.3)])
def test_a_ratio_whose_divisor_may_be_0(count, prob):
    result, _ = coin_flips(count, prob)

    def linked(entities):
        return {"people": 1, "pairs": entities.size() == 2}

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        table = result.dedup.aggregate(range(2 * count), linked, per="pairs")
    assert len(caught) == (1 if prob < 0.1 else 0)
    assert all("the sum of 'pairs' is 0" in str(warning.message) for warning in caught)
    pairs = np.arange(1, count + 1)
    mean = np.average(2 * count / pairs - 1, weights=stats.binom.pmf(pairs, count, prob))
    actual = table.loc["people", ["min", "expected", "max"]]
    np.testing.assert_allclose(actual, [1, mean, 2 * count - 1], 1e-9)
    assert table.loc["people", ["most_probable", "certain"]].isna().all()


def test_a_divisor_may_have_negative_terms_but_not_change_its_sign():
    result, _ = coin_flips(1, 0.75)

    def of(value):
        return lambda entities: {"people": 1, "net": entities["net"].min() + value}

    records = pd.DataFrame({"tuple_id": [0, 1], "net": [-1, 5]})
    with pytest.raises(DataError, match="'net' can cancel out: their sum lies between -1 and 4"):
        result.dedup.aggregate(records, of(0), per="net")
    records["net"] = [-4, 1]
    table = result.dedup.aggregate(records, of(0), per="net")
    expected = [-2 / 3, -0.75 / 4 - 0.25 * 2 / 3, -1 / 4]
    np.testing.assert_allclose(table.loc["people", ["min", "expected", "max"]], expected)
    with pytest.raises(DataError, match=r"No figure is called 'nett': there are \['people', 'net"):
        result.dedup.aggregate(records, of(0), per="nett")


def test_the_plain_count_needs_all_records_from_somewhere():
    result = pdeval.from_pairs([(1, 2, 0.75)])
    with pytest.raises(DataError, match=r"needs all records.*records="):
        result.dedup.aggregate()
    gold = labels([0, 0, 0], [1, 2, 3])
    whole = pdeval.from_pairs([(1, 2, 0.75)], tuples=gold)
    for table in whole.dedup.aggregate(), result.dedup.aggregate([1, 2, 3]):
        assert table.loc["n_clusters"].tolist() == pytest.approx([2, 1, 2, 2.25, 3, 0])
    assert result.dedup.aggregate(gold=gold).loc["n_clusters", ["max", "true"]].tolist() == [3, 1]
    with pytest.raises(DataError, match="function of the records, and there are none"):
        whole.dedup.aggregate(figures=figures)
    with pytest.raises(DataError, match="True figures need the true clusters"):
        whole.dedup.aggregate(gold=[(1, 2, "yes"), (2, 3, "no")])


def test_records_that_one_side_lacks():
    result, records = labels([0, 0, 1]), pd.DataFrame({"tuple_id": range(4), "x": [1, 2, 4, 8]})

    def total(**options):
        return result.dedup.aggregate(records, lambda e: e["x"].max(), **options).loc["x"]

    with pytest.raises(DataError, match=r"Every record must be in the result.*1 id: 3"):
        total()
    assert [total(missing=way)["max"] for way in ("singleton", "drop")] == [14, 6]
    assert total(missing="singleton", gold=labels([0, 1]))[["max", "true"]].tolist() == [14, 15]
    assert total(missing="drop", gold=labels([0, 1]))[["max", "true"]].tolist() == [2, 3]
    records = records.iloc[[0, 1, 2, 2]]
    with pytest.raises(DataError, match="only one row for an id"):
        total()


def test_sampled_worlds_warn():
    result, _ = pdeval.datasets.paper_example()
    with pytest.warns(UserWarning, match="only some of the possible ones"):
        result.dedup.sample(20, rng=0).dedup.aggregate()


def test_a_missing_value_is_left_out_of_its_own_divisor():
    records, gold = "data/two_tables/outcomes.csv", "data/two_tables/gold.csv"
    result = pdeval.from_pairs("data/two_tables/predictions.csv", tuples=records, threshold=0.5)

    def figures(entities):
        return pd.DataFrame({"people": 1, **entities[["income", "schooling"]].max()})

    table = result.dedup.aggregate(records, figures, gold=gold, per="people")
    true = figures(pd.read_csv(records).merge(pd.read_csv(gold)).groupby("entity_id")).mean()
    assert_close(table["true"], true)
