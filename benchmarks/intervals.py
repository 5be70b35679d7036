"""How often the nominal 95% intervals hold the truth, and how wide they are.

    python benchmarks/intervals.py [formulas reviews audit uses oasis]

Samples are simulated with a fixed seed. For the formulas, each row gives the worst coverage over
its scenarios, and the mean width; equal samples are estimated once, so repeats are cheap. The last
three parts are in audits.py. The last needs: pip install tables && pip install --no-deps oasis
"""

import itertools
import sys

import audits
import numpy as np
import pandas as pd

import pdeval
from pdeval import sampling

RATES, LABELS = (0.5, 0.8, 0.95, 0.99, 0.999), (30, 100, 1000)


def tally(samples, truth, interval):
    """Return the coverage and mean width of `interval` over rows of counts."""
    distinct, times = np.unique(np.column_stack(samples), axis=0, return_counts=True)
    found = [interval(*map(int, counts)) for counts in distinct]
    low, high = np.array([[one.low, one.high] for one in found]).T
    holds = (low - 1e-12 <= truth) & (truth <= high + 1e-12)
    return np.average(holds, weights=times), np.average(high - low, weights=times)


def sheet(names, sizes, labels, right):
    correct = np.concatenate([np.arange(n) < k for n, k in zip(labels, right, strict=True)])
    columns = {"stratum": np.repeat(names, labels), "stratum_size": np.repeat(sizes, labels)}
    return pd.DataFrame(columns | {"correct": correct})


def one_sample(rate, n, rng, repeats):
    k = rng.binomial(n, rate, repeats)
    for method in ("exact", "normal", "bound"):
        yield (
            "one sample",
            method,
            tally([k], rate, lambda k, m=method: sampling.proportion(k, n, method=m)),
        )
    good = round(rate * 2 * n)
    k = rng.hypergeometric(good, 2 * n - good, n, repeats)
    yield (
        "half the population",
        "exact",
        tally([k], good / (2 * n), lambda k: sampling.proportion(k, n, population=2 * n)),
    )


def strata(rate, n, rng, repeats):
    sizes = np.array([90_000, 8_000, 2_000])
    # The errors lie evenly, only in the large stratum, or only in the small ones.
    for errors, counts in itertools.product(
        ([1, 1, 1], [1, 0, 0], [0, 1, 1]), ("equal", "proportional")
    ):
        rates = 1 - (1 - rate) * np.array(errors)
        labels = (
            np.full(3, n // 3) if counts == "equal" else np.maximum(n * sizes // sizes.sum(), 1)
        )
        right = [
            rng.hypergeometric(round(s * r), s - round(s * r), m, repeats // 4)
            for s, r, m in zip(sizes, rates, labels, strict=True)
        ]
        truth = np.average(rates, weights=sizes)
        yield (
            "unequal strata",
            "weighted beta",
            tally(
                right,
                truth,
                lambda *k, m=labels: sampling.estimate(sheet(list("abc"), sizes, m, k)),
            ),
        )
        yield (
            "unequal strata",
            "normal",
            tally(right, truth, lambda *k, m=labels: stratified_normal(sizes, m, k)),
        )


def stratified_normal(sizes, labels, right):
    share, rate = sizes / sizes.sum(), np.array(right) / labels
    value, margin = share @ rate, 2 * np.sqrt(share**2 @ (rate * (1 - rate) / labels))
    return sampling.Estimate(value, value - margin, value + margin, labels.sum(), "normal")


def two_samples(rate, n, rng, repeats):
    for other in (rate, 1 - 3 * (1 - rate) / 2):
        counts = [rng.binomial(n, p, repeats // 2) for p in (rate, other)]

        def both(a, b):
            return sampling.proportion(a, n), sampling.proportion(b, n)

        for method in ("mover", "normal"):
            yield (
                "difference, independent",
                method,
                tally(
                    counts, rate - other, lambda *k, m=method: sampling.compare(*both(*k), method=m)
                ),
            )
        f1 = 2 * rate * other / (rate + other)
        yield "F1", "f1 of limits", tally(counts, f1, lambda *k: sampling.f1(*both(*k)))


def paired(rate, n, rng, repeats):
    for only_a, only_b in ((0.5, 0.5), (0.8, 0.1)):
        shares = np.array([only_a, only_b]) * (1 - rate)
        counts = rng.multinomial(n, [*shares, 1 - shares.sum()], repeats // 2).T[:2]

        def interval(a, b):
            at = np.arange(n)
            return sampling.compare_paired(at < a, (a <= at) & (at < a + b))

        yield "difference, paired", "mover", tally(counts, shares[0] - shares[1], interval)


def overlapping(rate, n, rng, repeats):
    names, sizes = ["only_a", "only_b", "shared"], np.array([4000, 2000, 30_000])
    design = sampling.draw_difference(range(34_000), range(4000, 36_000), n, rng=0)
    labels = design.groupby("stratum").size().to_numpy()
    good = np.round(sizes * [rate, 1 - 1.5 * (1 - rate), rate]).astype(int)
    truth = (good[0] + good[2]) / 34_000 - (good[1] + good[2]) / 32_000
    right = rng.hypergeometric(good, sizes - good, labels, (repeats // 20, 3)).T
    yield (
        "difference, overlapping",
        "mover",
        tally(
            right, truth, lambda *k: sampling.estimate_difference(sheet(names, sizes, labels, k))
        ),
    )


def simulate(rates=RATES, labels=LABELS, repeats=20_000):
    rng, cases = np.random.default_rng(0), (one_sample, strata, two_samples, paired, overlapping)
    rows = [
        (case, method, *found)
        for scenario, rate, n in itertools.product(cases, rates, labels)
        for case, method, found in scenario(rate, n, rng, repeats)
    ]
    table = pd.DataFrame(rows, columns=["case", "method", "coverage", "width"])
    return table.groupby(["case", "method"], sort=False).agg({"coverage": "min", "width": "mean"})


def review(result, gold, repeats, n=200):
    """Review a real result's most probable world, with the gold standard giving the answers."""
    world, rng, rows = result.dedup.most_probable(), np.random.default_rng(0), []
    truth = world.dedup.evaluate(gold, measures="all")["expected"]
    entity = gold.set_index("tuple_id")["cluster_id"]
    entities = entity.unique()
    truth["n_clusters"] = len(entities)
    for _ in range(repeats):
        pairs = world.dedup.review_sheet(n, rng=rng)
        pairs["correct"] = pairs["tuple_a"].map(entity) == pairs["tuple_b"].map(entity)
        drawn = world.dedup.review_sheet(n, unit="records", rng=rng)
        clusters = drawn[["draw"]].assign(cluster_id=drawn["tuple_id"].map(entity)).merge(gold)
        uniform = gold[gold["cluster_id"].isin(rng.choice(entities, n, replace=False))]
        for unit, found in {
            "pairs": world.dedup.estimate(pairs),
            "records": world.dedup.estimate(clusters),
            "clusters": world.dedup.estimate(uniform, design="uniform"),
        }.items():
            rows += [
                (unit, name, low <= truth[name] <= high, high - low)
                for name, _, low, high in found.itertuples()
            ]
    table = pd.DataFrame(rows, columns=["unit", "measure", "coverage", "width"])
    return table.groupby(["unit", "measure"], sort=False).mean()


def run_formulas():
    print(simulate().round(3))


def run_reviews():
    for name, case in audits.real_cases().items():
        if name in ("cddb", "historical_50k"):
            gold = pdeval.from_labels(case.entity)
            result = pdeval.from_pairs(case.pairs, tuples=gold)
            print(f"\n{name}\n{review(result, gold, 1000).round(3)}", flush=True)


PARTS = {
    "formulas": run_formulas,
    "reviews": run_reviews,
    "audit": audits.run_audit,
    "uses": audits.run_uses,
    "oasis": audits.run_oasis,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(f"\n== {part}", flush=True)
        PARTS[part]()
