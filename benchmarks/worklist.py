"""How much the answers to a worklist mend, and how long it takes to make one.

    python benchmarks/worklist.py [mended] [speed]

The answers come from the gold standard. The rules were chosen on the first four data sets.
"nearest" takes the pairs nearest the threshold, in log odds. Times are seconds of processor time.
"""

import argparse
import time

import audits
import numpy as np
import pandas as pd
from lookalike_audits import THRESHOLDS
from scipy.special import logit

import pdeval

TUNED_ON = ["chicago", "cora", "historical_50k", "cddb"]
OTHERS = ["fake_1000", "dblp_acm", "patstat", "walmart_amazon"]
TWO_TABLES = ["dblp_acm", "walmart_amazon"]


def answered(case, sheet):
    return sheet.assign(correct=case.is_true(sheet))


def mend(case, threshold, decisions, **options):
    given = {"tuples": case.entity.index, "threshold": threshold, "decisions": decisions}
    return pdeval.from_pairs(case.pairs, **given, **options)


def f1(case, result):
    return result.dedup.evaluate(case.entity, measures=["f1"]).loc["f1", "expected"]


def mended(name, one_to_one=False):
    """Return F1 before and after 100 answers, for several ways to pick the pairs."""
    case, threshold = audits.splink_case(name), THRESHOLDS.get(name, 0.95)
    options = {"one_to_one": one_to_one}

    def after(sheet):
        return f1(case, mend(case, threshold, answered(case, sheet), **options))

    audit, before = pdeval.Audit(case.pairs, **options), mend(case, threshold, None, **options)
    away = logit(case.pairs["prob"]) - logit(threshold)
    nearest = case.pairs.loc[away.abs().nsmallest(100).index]
    first = answered(case, audit.worklist(50, threshold))
    # Scores of which only the order is known.
    scaled = case.pairs.assign(score=7 * logit(case.pairs["prob"])).drop(columns="prob")
    cut = 7 * logit(threshold)
    of_scaled = pdeval.Audit(scaled, prob="score", threshold=cut, **options)
    return {
        "before": f1(case, before),
        "nearest": after(nearest[["tuple_a", "tuple_b"]]),
        "worklist": after(audit.worklist(100, threshold)),
        "twice 50": after(pd.concat([first, audit.worklist(50, threshold, known=first)])),
        "as clusters": after(audit.worklist(100, before)),
        "any scale": after(of_scaled.worklist(100, cut)),
    }


def speed(n_pairs):
    """Time a job of clusters of up to 6 records, with a fifth as many false links between them."""
    rng, n = np.random.default_rng(0), n_pairs // 2
    a = rng.integers(0, n, int(1.7 * n_pairs))
    is_false = rng.random(len(a)) < 0.12
    b = np.where(is_false, a + rng.integers(6, 30, len(a)), a // 6 * 6 + rng.integers(0, 6, len(a)))
    weight = np.where(is_false, rng.exponential(2.7, len(a)) - 6.6, rng.normal(20, 11, len(a)))
    pairs = pd.DataFrame({"tuple_a": np.minimum(a, b), "tuple_b": np.maximum(a, b)})
    pairs = pairs.assign(prob=1 / (1 + 2**-weight))[a != b]
    pairs = pairs.drop_duplicates(["tuple_a", "tuple_b"])[:n_pairs]
    times = [time.process_time()]
    audit = pdeval.Audit(pairs)
    times.append(time.process_time())
    audit.worklist(100, 0.9)
    times.append(time.process_time())
    return {"pairs": len(pairs), **dict(zip(["Audit", "worklist"], np.diff(times), strict=True))}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["mended", "speed"])
    parts = parser.parse_args().parts
    if "mended" in parts:
        rows = {name: mended(name) for name in TUNED_ON + OTHERS}
        rows |= {f"{name}, one-to-one": mended(name, True) for name in TWO_TABLES}
        print(pd.DataFrame(rows).T.to_string(float_format="{:.4f}".format))
    if "speed" in parts:
        print(pd.DataFrame(map(speed, [10_000, 3_000_000])).round(2).to_string(index=False))
