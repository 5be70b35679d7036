"""The default range of thresholds, beside an audit that only considers those from 0.5 up.

    python benchmarks/thresholds.py [--repeats N] [--labels N ...] [--sets NAME ...]

Each audit chooses the threshold with the best estimate of F1. The table gives the true F1 at that
threshold, the width of the interval of F1, and the worst coverage among the measures.
"""

import argparse

import audits
import lookalike_audits
import numpy as np
import pandas as pd

SETS = [*lookalike_audits.THRESHOLDS, "walmart_amazon"]


def audit_many_times(job, labels, repeats):
    rows = []
    for seed in range(repeats):
        sheets, best = job.best_threshold(job.review(seed, labels))
        table = job.audit.estimate(sheets, best)
        width = np.ptp(table.loc["candidate_f1", ["low", "high"]].to_numpy())
        rows.append([job.at(best)["f1"], width, *job.holds(table, best)])
    f1, width, *coverage = np.mean(rows, axis=0)
    return {"true F1": f1, "width": width, "coverage": min(coverage)}


def compare(name, labels, repeats):
    default, high = lookalike_audits.real(name), lookalike_audits.real(name, threshold=0.5)
    for n in labels:
        row = {"lowest": default.audit.threshold, **audit_many_times(default, n, repeats)}
        row |= {f"{key} from 0.5": x for key, x in audit_many_times(high, n, repeats).items()}
        yield (n, name), row | {"width ratio": row["width"] / row["width from 0.5"]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=500)
    parser.add_argument("--labels", type=int, nargs="+", default=[200, 300])
    parser.add_argument("--sets", nargs="+", default=SETS)
    given = parser.parse_args()
    rows = dict(row for name in given.sets for row in compare(name, given.labels, given.repeats))
    audits.show(dict(sorted(rows.items())))
    ratios = pd.Series({key: row["width ratio"] for key, row in rows.items()})
    print("Geometric mean of the width ratios:", np.exp(np.log(ratios).groupby(level=0).mean()))
