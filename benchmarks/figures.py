"""Time `aggregate` and `annotate` beside `evaluate`, and beside what a user would write.

    python benchmarks/figures.py [factors ...]

A time is CPU seconds, the best of three. The loop over drawn worlds is timed for 5 of them.
"""

import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import workloads

import pdeval

DRAWN, TIMED = 100, 5


def seconds(call):
    times = []
    for _ in range(3):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def figures(entities):
    return pd.DataFrame(
        {
            "people": 1,
            "in_both": entities["register"].nunique() == 2,
            "income": entities["income"].max(),
        }
    )


def records_for(gold):
    rng, size = np.random.default_rng(0), len(gold)
    return gold[["tuple_id"]].assign(
        register=rng.choice(["census", "tax"], size),
        surname=rng.integers(50_000, size=size).astype(str),
        born=rng.integers(1930, 2010, size),
        income=np.where(rng.random(size) < 0.1, np.nan, rng.lognormal(10, 1, size)),
    )


def loop_over_sample(result, records):
    worlds = result.dedup.sample(TIMED, rng=0).groupby("world_id")
    return [figures(world.merge(records).groupby("cluster_id")).sum() for _, world in worlds]


def merge_clusters(result, records):
    world, clusters = result.dedup.most_probable(), result.dedup.clusters()
    # A cluster is told by the sum of its ids' hashes.
    for table in (world, clusters):
        hashes = pd.util.hash_pandas_object(table["tuple_id"], index=False)
        table["key"] = hashes.groupby(table["cluster_id"]).transform("sum")
    prob = clusters[["key", "cluster_prob"]].drop_duplicates("key")
    return records.merge(world.merge(prob).drop(columns="key"), how="left")


def compare(name, result, gold):
    records, dedup = records_for(gold), pdeval.DedupAccessor(result)
    base = seconds(partial(dedup.evaluate, gold))
    print(f"{name}: evaluate {base:.3f} s")
    calls = {
        "aggregate": partial(dedup.aggregate, records, figures),
        "aggregate, per=": partial(dedup.aggregate, records, figures, per="people"),
        "aggregate, per=, gold=": partial(
            dedup.aggregate, records, figures, per="people", gold=gold
        ),
        "annotate": partial(dedup.annotate, records),
        "merges for cluster_id and cluster_prob": partial(merge_clusters, result, records),
        "a merge for cluster_id alone": lambda: records.merge(dedup.most_probable(), how="left"),
    }
    times = {label: seconds(call) for label, call in calls.items()}
    loop = seconds(partial(loop_over_sample, result, records))
    times[f"a loop over {DRAWN} drawn worlds"] = loop * DRAWN / TIMED
    for label, taken in times.items():
        print(f"  {label}: {taken:.3f} s, {taken / base:.1f} times evaluate")


if __name__ == "__main__":
    for factors in map(int, sys.argv[1:] or [100, 100_000]):
        compare(f"{factors:,} factors of 3 records", *workloads.small_decisions(factors))
        compare(f"{factors:,} factors of 12 records", *workloads.uncertain(factors))
