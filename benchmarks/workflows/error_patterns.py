"""Patterns of errors: whether a planted fault is named, and whether an audit's intervals hold.

    python benchmarks/workflows/error_patterns.py [repeats] [planted] [natural] [null]
    python benchmarks/workflows/error_patterns.py time PAIRS RECORDS GOLD THRESHOLD

"planted" blanks, garbles or swaps one field in a quarter of the records, and lowers the scores of
their pairs. "natural" takes the data as it is. "null" replaces the fields by random values, so that
no error depends on them. Each audit has 300 answers from the gold standard. "covers" is about the
shares among the candidates, "covers_all" about those among all pairs, and "claims" is the share of
audits whose report names a pattern.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import pdeval
from pdeval.analysis.patterns.shares import JudgedPairs, Patterns
from pdeval.review.estimators.patterns import SampledPatterns
from pdeval.review.reviewed_sample import ReviewedSample
from pdeval.sheets.reading import read_sheets

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT / "benchmarks"), str(ROOT / "tests")]
from lookalike_search import DATA, SETS  # noqa: E402
from studies import answered, truth_of  # noqa: E402

# Each set's faulty field, and the field with which it is swapped.
PLANTED = {
    "historical_50k": ("surname", "birth_place"),
    "chicago": ("phone", "zip"),
    "dblp_acm": ("authors", "venue"),
    "fake_1000": ("city", "surname"),
}
FAULTS = ("blank", "garble", "swap")
KEY = ["kind", "field", "state"]


def load(name):
    folder = DATA / name
    records = pdeval.read_table(next(folder.glob("records.*")))
    records = records.drop(columns="cluster", errors="ignore")
    return pd.read_parquet(folder / "splink_predictions.parquet"), records, folder / "gold.csv"


def random_words(n, rng, length=8):
    return rng.integers(97, 123, (n, length), np.uint8).view(f"S{length}").ravel().astype(str)


def plant(pairs, records, fields, fault, rng):
    field, other = fields
    is_faulty = rng.random(len(records)) < 0.25
    values, others = records[field].astype(object), records[other].astype(object)
    wrong = {"blank": None, "garble": random_words(len(records), rng), "swap": others}[fault]
    records = records.assign(**{field: values.mask(is_faulty, wrong)})
    if fault == "swap":
        records[other] = others.mask(is_faulty, values)
    key = [name for name in ("source_dataset", "unique_id") if name in records]
    faulty = pd.MultiIndex.from_frame(records.loc[is_faulty, key])
    left, right = (
        pd.MultiIndex.from_frame(pairs[[f"{name}_{side}" for name in key]]).isin(faulty)
        for side in "lr"
    )
    score = pairs["match_probability"] * np.where(left | right, 0.2, 1)
    return pairs.drop(columns="match_weight").assign(match_probability=score), records


def with_random_fields(records, rng):
    """Give each record six fields of 2 to 500 values, some of them blank, by chance alone."""
    records = records.filter(["source_dataset", "unique_id"])
    for number, n_values in enumerate([2, 3, 5, 20, 100, 500]):
        values = random_words(n_values, rng)[rng.integers(n_values, size=len(records))]
        records[f"field_{number}"] = pd.Series(values).mask(
            rng.random(len(records)) < 0.06 * number
        )
    return records


def among_candidates(audit, depth, threshold, truth):
    """Return the true patterns among the pairs that an audit can draw."""
    design = audit.design
    a, b = np.hstack([design.candidates.listed.ends(), design.lookalikes(depth)[:2]])
    entity = truth[[str(key) for key in design.job.tuple_ids.to_pylist()]].to_numpy()
    labels = design.label([threshold])[0].labels
    pairs = JudgedPairs.of(a, b, labels[a] == labels[b], entity[a] == entity[b], np.ones(len(a)))
    return Patterns(pairs, design.job.tuple_ids, design.job).frame()


def are_covered(table, true):
    both = table.merge(true[[*KEY, "share"]], on=KEY, suffixes=("", "_true"))
    return both["share_true"].between(both["low"] - 1e-9, both["high"] + 1e-9)


def simulate(name, case, repeats):
    pairs, records, gold = load(name)
    rng = np.random.default_rng(0)
    if case in FAULTS:
        pairs, records = plant(pairs, records, PLANTED[name], case, rng)
    elif case == "null":
        pairs, records = pairs.filter(regex="^(?!match_key)"), with_random_fields(records, rng)
    threshold, one_to_one = SETS[name][0], name == "dblp_acm"
    result = pdeval.from_pairs(pairs, tuples=records, threshold=threshold, one_to_one=one_to_one)
    true = result.dedup.error_patterns(gold, records, pairs=pairs)
    audit = pdeval.Audit(pairs, records=records, one_to_one=one_to_one)
    if threshold < audit.threshold:
        audit = pdeval.Audit(pairs, records=records, one_to_one=one_to_one, threshold=threshold)
    # The search for look-alikes would pick pairs by the random fields.
    depth = 0 if case == "null" else 1
    truth = truth_of(gold)

    def names_the_field(table):
        faulty = PLANTED[name][: 2 if case == "swap" else 1]
        return table["field"][table["kind"] == "missed"][:1].isin(faulty).any()

    reachable = among_candidates(audit, depth, threshold, truth)
    rows = []
    for seed in range(repeats):
        sheet = audit.sheet(300, rng=seed, lookalikes=depth)
        reviewed = ReviewedSample(audit.design, read_sheets(answered(sheet, truth)))
        sampled = SampledPatterns(reviewed.pairs, reviewed.label(threshold)[0].labels)
        table, clear = sampled.frame(0.025), sampled.patterns.clear()
        row = {"covers": are_covered(table, reachable).mean()}
        row |= {"covers_all": are_covered(table, true).mean(), "claims": len(clear) > 0}
        if case in FAULTS:
            row |= {"gold_first": names_the_field(true), "audit_first": names_the_field(table)}
            row["report_first"] = names_the_field(clear)
        rows.append(row)
    return pd.DataFrame(rows).astype(float).mean().rename((case, name))


def time_reports(pairs, records, gold, threshold):
    def seconds(call):
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    result = pdeval.from_pairs(pairs, tuples=records, threshold=float(threshold))
    audit = pdeval.Audit(pairs, records=records)
    sheet = answered(audit.sheet(300, lookalikes=0), truth_of(gold))
    calls = {
        "pdeval.report.against_gold": lambda: result.dedup.report(
            gold, records=records, pairs=pairs
        ),
        "pdeval.review.findings": lambda: audit.report(sheet, float(threshold)),
    }
    for module, call in calls.items():
        with mock.patch(f"{module}.has_fields", lambda _: False):
            without = min(seconds(call), seconds(call))
        print(f"{module}: {without:.2f} s without patterns, {seconds(call):.2f} s with them")


def main(repeats, parts):
    tasks = [(name, fault) for name in PLANTED for fault in FAULTS] if "planted" in parts else []
    tasks += [(name, part) for part in ("natural", "null") if part in parts for name in SETS]
    with ProcessPoolExecutor() as pool:
        rows = pool.map(simulate, *zip(*tasks, strict=True), [repeats] * len(tasks))
        print(pd.DataFrame(list(rows)).round(3).to_string())


if __name__ == "__main__":
    if sys.argv[1:2] == ["time"]:
        time_reports(*sys.argv[2:])
    else:
        main(
            int(sys.argv[1]) if sys.argv[1:] else 100,
            sys.argv[2:] or ["planted", "natural", "null"],
        )
