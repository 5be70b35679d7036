"""Intervals, designs and comparisons, against worked values and SciPy."""

import pickle

import numpy as np
import pandas as pd
import pytest
from examples import assert_close, labels
from scipy import stats

from pdeval import DataError, sampling
from pdeval.sampling import proportion


def filled(sizes, right, drawn=30):
    rows = [
        (name, size, at < count)
        for name, (size, count) in enumerate(zip(sizes, right, strict=True))
        for at in range(drawn)
    ]
    return pd.DataFrame(rows, columns=["stratum", "stratum_size", "correct"])


def limits(found):
    return [found.low, found.high]


def test_worked_values():
    assert_close(limits(proportion(98, 100)), [0.929616, 0.997569], 1e-6)
    assert_close(limits(proportion(98, 100, population=200)), [0.945, 0.99])
    found = sampling.estimate(filled([90_000, 8_000, 2_000], [30, 27, 15]))
    assert_close([found.value, *limits(found)], [0.982, 0.882589, 0.991988], 1e-6)
    gap = sampling.compare(proportion(99, 100), proportion(95, 100))
    assert_close(limits(gap), [-0.015709, 0.103586], 1e-6)
    paired = sampling.compare_paired([1] * 99 + [0], [0] * 9 + [1] * 91)
    assert_close([paired.pvalue, paired.difference], [0.021484375, 0.08])
    assert paired.better == "a"


def test_examples_of_van_hage_et_al():
    assert_close(limits(proportion(75, 100, method="bound")), [0.65, 0.85])
    assert_close(limits(proportion(750, 1000, method="bound")), [0.72, 0.78], 0.005)
    assert_close(proportion(75, 100, method="normal").high, 0.75 + 2 * np.sqrt(0.75 * 0.25 / 100))
    assert_close(
        [sampling.margin_of_error(1000), sampling.detectable_difference(1000)],
        [0.0316, 0.0447],
        1e-4,
    )
    assert sampling.compare(proportion(70, 100), proportion(84, 100), method="normal").better == "b"
    for method in ("normal", "bound"):
        assert (
            sampling.compare(proportion(700, 1000), proportion(740, 1000), method=method).better
            is None
        )


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@pytest.mark.parametrize(("k", "n"), [(0, 5), (5, 5), (15, 17), (300, 1000)])
def test_scipy_agrees(k, n, alternative):
    test, options = stats.binomtest(k, n, alternative=alternative), {"alternative": alternative}
    assert_close(limits(proportion(k, n, confidence_level=0.9, **options)), test.proportion_ci(0.9))
    a, b = [2] * k + [0] * (n - k) + [1] * 83, [1] * (n + 83)
    signs = sampling.sign_test(a, b, **options)
    assert (signs.wins, signs.losses, signs.ties) == (k, n - k, 83)
    assert_close([signs.pvalue, signs.z], [test.pvalue, (2 * k - n) / np.sqrt(n)])


@pytest.mark.parametrize(
    ("k", "n", "size"), [(0, 9, 50), (9, 9, 50), (40, 45, 47), (700, 900, 5000)]
)
def test_known_population_inverts_the_hypergeometric(k, n, size):
    correct = np.arange(size + 1)
    law = stats.hypergeom(size, correct, n)
    plausible = correct[(law.sf(k - 1) > 0.025) & (law.cdf(k) > 0.025)]
    assert_close(limits(proportion(k, n, population=size)), plausible[[0, -1]] / size)


def test_sign_test_aligns_by_index_and_leaves_out_ties():
    a = pd.Series([3.0, 1.0, 2.0], list("xyz"))
    assert sampling.sign_test(a, a[::-1]).ties == 3
    assert sampling.sign_test(a, a).pvalue == 1
    assert [sampling.sign_test([1] * 5, [0] * 5, method=m).better for m in ("exact", "normal")] == [
        None,
        "a",
    ]
    for other, message in ((a[:2], "each index label"), (a.replace(1, np.nan), "every query")):
        with pytest.raises(DataError, match=message):
            sampling.sign_test(a, other)


def test_pvalue_is_the_level_at_which_the_interval_reaches_zero():
    a, b = proportion(99, 100), proportion(88, 100)
    gap = sampling.compare(a, pickle.loads(pickle.dumps(b)))
    assert_close(sampling.compare(a, b, confidence_level=1 - gap.pvalue).low, 0, 1e-5)
    typed_in = sampling.Estimate(b.value, b.low, b.high, b.n, "quoted")
    assert_close(limits(sampling.compare(a, typed_in)), limits(gap))
    assert sampling.compare(a, a).pvalue == pytest.approx(1)


def test_equal_weights_give_clopper_pearson_and_full_strata_are_known():
    assert_close(
        limits(sampling.estimate(filled([900, 900], [30, 25]))), limits(proportion(55, 60))
    )
    part = proportion(25, 30, population=70)
    assert_close(
        limits(sampling.estimate(filled([30, 70], [10, 25]))), 0.1 + 0.7 * np.array(limits(part))
    )
    assert_close(limits(sampling.estimate(filled([30, 30], [10, 20]))), [0.5, 0.5])


def test_unsure_widens_both_limits():
    sheet = filled([900, 300], [28, 20]).astype({"correct": object})
    found = [
        sampling.estimate(sheet.assign(correct=[word, *sheet["correct"][1:]]))
        for word in ("N", "Unsure", " yes")
    ]
    assert limits(found[1]) == [found[0].low, found[2].high]


def test_f1_takes_the_f1_of_the_limits():
    p, r = proportion(90, 100), proportion(30, 50)
    assert_close(
        limits(sampling.f1(p, r)), [stats.hmean([p.low, r.low]), stats.hmean([p.high, r.high])]
    )
    with pytest.raises(ValueError, match="the same confidence_level"):
        sampling.f1(p, proportion(30, 50, confidence_level=0.9))


def test_sample_size_keeps_its_promise():
    n = sampling.sample_size(0.05)
    assert 385 < n < 420
    assert all(
        max(k / n - e.low, e.high - k / n) <= 0.0502 for k in range(n) for e in [proportion(k, n)]
    )
    assert sampling.sample_size(0.05, population=500) < 250
    assert sampling.sample_size(0.1, rate=0.85, power=0.8) == 220


ITEMS = pd.DataFrame(
    {"topic": ["a"] * 900 + ["b"] * 97 + ["c"] * 3, "confidence": [0.98] * 900 + [0.5] * 100}
)


@pytest.mark.parametrize(
    ("allocation", "counts"),
    [
        ("proportional", [44, 5, 1]),
        ("equal", [24, 23, 3]),
        ("neyman", [35, 14, 1]),
        ({"a": 40, "b": 8, "c": 2}, [40, 8, 2]),
    ],
)
def test_allocation(allocation, counts):
    sheet = sampling.draw(ITEMS, 50, strata="topic", allocation=allocation, rng=0)
    assert sheet.groupby("stratum").size().tolist() == counts
    assert sheet.groupby("stratum")["stratum_size"].first().tolist() == [900, 97, 3]
    assert sheet.index.is_unique and sheet["correct"].isna().all()
    assert (
        sheet["topic"].tolist()
        == sheet["stratum"].tolist()
        == ITEMS.loc[sheet.index, "topic"].tolist()
    )


def test_bad_sheets_and_designs():
    sheet = sampling.draw(ITEMS, 50, strata="topic", rng=0)
    done = sheet.assign(correct="y")
    for bad, message in [
        (sheet, "50 of 50 are blank"),
        (done.assign(correct=["", " ", *"y" * 48]), "2 of 50 are blank"),
        (
            done.assign(correct=done["correct"].where(done["stratum"] != "c")),
            "unlabelled stratum: 'c'",
        ),
        (done[done["stratum"] != "c"], "a stratum was deleted"),
        (done.iloc[:0], "n = 0"),
        (done.assign(correct="probably"), "'probably'"),
        (done.assign(stratum_size=range(100, 150)), "the same whole number"),
        (done.drop(columns="stratum_size"), "column named stratum_size"),
    ]:
        with pytest.raises(DataError, match=message):
            sampling.estimate(bad)
    for call, message in [
        (lambda: proportion(0, 0), "from 1 up"),
        (lambda: proportion(0.9, 100), "counts the correct"),
        (lambda: sampling.draw(ITEMS, 0), "from 1 up"),
        (
            lambda: sampling.draw(ITEMS, 2, strata="topic"),
            "3 strata needs at least one sampled item",
        ),
        (lambda: sampling.draw(ITEMS, 9, strata="topic", allocation={"a": 9}), "each stratum"),
        (lambda: sampling.draw(done, 9), "Rename these columns"),
    ]:
        with pytest.raises(DataError, match=message):
            call()


def test_difference_of_a_full_review_is_the_true_one():
    a = labels([0, 0, 0, 1, 1, 2])
    b = pd.DataFrame({"id1": ["1", "5", "4"], "id2": ["0", "4", "3"], "prob": 0.9})
    sheet = sampling.draw_difference(a, b, 100)
    assert sheet.groupby("stratum").size().to_dict() == {"only_a": 2, "only_b": 1, "shared": 2}
    found = sampling.estimate_difference(sheet.assign(correct=sheet["tuple_a"] == "0"))
    assert_close([found.difference, *limits(found)], [2 / 4 - 1 / 3] * 3)
