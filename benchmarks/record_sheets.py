"""Sheets of 200 records that are only ticked, with answers from the gold standards.

    python benchmarks/record_sheets.py [repeats] [data set ...]

"covers recall" is about recall among the listed pairs: a record's candidates and look-alikes. The
rows "true ..." are about all true pairs and entities: "at most" is the share of sheets that give
only upper bounds, and the coverage is given for the other sheets and for those. The rows
"sweep ..." are about all true pairs too, and use a sheet of pairs beside the sheet of records.
"""

import sys

import numpy as np
import pandas as pd
from audits import DATA

import pdeval
from pdeval.arrays import groups, ids
from pdeval.sampling.intervals import harmonic
from pdeval.sheets.reading import read_sheets

# Each data set, with the source that is drawn from.
CASES = {
    "fake_1000": ("fake_1000", None),
    "chicago": ("chicago", None),
    "cora": ("cora", None),
    "dblp_acm": ("dblp_acm", None),
    "dblp_acm/acm": ("dblp_acm", "acm"),
    "patstat": ("patstat", None),
    "cddb": ("cddb", None),
    "historical_50k": ("historical_50k", None),
    "walmart_amazon": ("walmart_amazon", None),
}
THRESHOLDS = [0.5, 0.9, 0.99]
RECORDS, PAIRS, WRONG = 200, 300, (0, 0.02)


class Ticked:
    """An audit whose truth is known. All look-alikes are found once, as the target needs them."""

    def __init__(self, name, source):
        folder, self.source = DATA / name, source
        records = pdeval.read_table(next(folder.glob("records.*")))
        records = records.drop(columns="cluster", errors="ignore")
        self.audit = pdeval.Audit(folder / "splink_predictions.parquet", records=records)
        self.design = design = self.audit._design
        self.ids = pd.Index(design.job.tuple_ids.cast(ids.TEXT).to_pylist())
        gold = pdeval.from_labels(pdeval.read_table(folder / "gold.csv"))
        entity = gold.set_index(gold["tuple_id"].astype(str))["cluster_id"]
        self.entity = pd.factorize(entity[self.ids])[0]

        self.alike = design.lookalike_search().nearest(np.arange(len(self.ids)))
        design.lookalikes(1.0)
        design.lookalike_search = lambda *_: self
        a, b = design.candidates.listed.ends()
        listed = np.hstack([[a, b], [b, a], self.alike])
        self.listed = listed[:, self.entity[listed[0]] == self.entity[listed[1]]]
        self.truth = pd.DataFrame(map(self.scores, THRESHOLDS), THRESHOLDS)

    def scores(self, threshold):
        """Count the true measures over all pairs, from each end that may be drawn."""
        cluster, source = self.design.tree.clusters(threshold), self.design.source
        drawn = np.asarray(self.ids.str.startswith(self.source or ""))
        hits, linked, true = (
            groups.count_mates(labels, source)[drawn].sum()
            for labels in ([cluster, self.entity], [cluster], [self.entity])
        )
        precision, recall = hits / max(linked, 1), hits / drawn[self.listed[0]].sum()
        f1 = harmonic(precision, recall)
        return {"precision": precision, "recall": recall, "f1": f1, "all": hits / true}

    def nearest(self, drawn):
        """Stand in for the search, with what it found for all records."""
        record, other = self.alike
        draw = pd.Index(drawn).get_indexer(record)
        return draw[draw >= 0], other[draw >= 0]

    def draw(self, seed):
        sheet = self.audit.sheet(RECORDS, unit="records", rng=seed, source=self.source)
        return sheet[["draw", "tuple_a", "tuple_b", "pdeval_design", "correct", "duplicates"]]

    def tick(self, sheet, wrong, rng):
        a, b = (self.ids.get_indexer(sheet[side].astype(str)) for side in ("tuple_a", "tuple_b"))
        says = (self.entity[a] == self.entity[b]) ^ (rng.random(len(sheet)) < wrong)
        return sheet.assign(correct=np.where(b < 0, None, np.where(says, "yes", "no")))


def holds(low, high, true):
    """A missing limit excludes nothing."""
    return np.logical_not((true < low - 1e-9) | (true > high + 1e-9))


def trial(case, sheet, pairs):
    """Judge the middle threshold from the records alone, and all of them with the pairs too."""
    audit, truth, middle = case.audit, case.truth, THRESHOLDS[1]
    table = audit.estimate(sheet, middle)
    _, low, high = table.loc["recall"]
    row = {
        "rows": len(sheet),
        "contradicted": audit._latest_sample.record_summary.n_contradicted,
        "recall": truth["all"][middle],
        "listed": truth["recall"][middle],
        "bias": table["value"]["recall"] - truth["recall"][middle],
        "width": high - low,
    }
    row["at most"] = is_bound = np.isnan(low)
    for name, true in (("recall", truth["all"][middle]), ("n_clusters", case.entity.max() + 1)):
        kind = "at most" if is_bound else "two-sided"
        row[f"true {name}, {kind}"] = holds(*table.loc[name, ["low", "high"]], true)
    for name in ("precision", "recall", "f1"):
        row[f"covers {name}"] = holds(*table.loc[name, ["low", "high"]], truth[name][middle])
    if pairs is not None:
        both = read_sheets([pairs, sheet])
        swept = audit.sweep(both, thresholds=THRESHOLDS)
        gap = audit.compare(both, THRESHOLDS[0], THRESHOLDS[-1])
        # The pairs cap recall at candidate recall, which can be below the recall among the listed
        # pairs, but never below the recall among all true pairs.
        true_f1 = truth["precision"].combine(truth["all"], harmonic)
        of_all = {"recall": truth["all"], "f1": true_f1}
        for name in ("recall", "f1"):
            covered = holds(swept[f"{name}_low"], swept[f"{name}_high"], of_all[name])
            row |= {f"sweep {name} {cut}": one for cut, one in covered.items()}
            true = truth[name].iloc[0] - truth[name].iloc[-1]
            row[f"compare {name}"] = holds(*gap.loc[name, ["low", "high"]], true)
    return row


def run(name, repeats):
    case, rng, rows = Ticked(*CASES[name]), np.random.default_rng(0), []
    for seed in range(repeats):
        sheet, pairs = case.draw(seed), case.tick(case.audit.sheet(PAIRS, rng=seed), 0, rng)
        for wrong in WRONG:
            try:
                row = trial(case, case.tick(sheet, wrong, rng), None if wrong else pairs)
            except pdeval.DataError:
                row = {}
            rows.append({"wrong": wrong, "refused": not row, **row})
    print(name, f"{repeats} repeats")
    print(pd.DataFrame(rows).astype(float).groupby("wrong").mean().T.round(3), flush=True)


if __name__ == "__main__":
    for name in sys.argv[2:] or CASES:
        run(name, int(sys.argv[1]) if sys.argv[1:] else 500)
