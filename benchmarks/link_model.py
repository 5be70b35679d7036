"""How well `from_pairs` keeps a matcher's doubt, on real Splink output and on fresh runs of it.

    python benchmarks/link_model.py

The fresh runs need Splink, and are left out without it.
"""

import importlib.util
import runpy
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pdeval

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
SURE = 0.99


def keys(pairs, side):
    """Spell one side's ids as a result does, as text."""
    source = pairs[f"source_dataset_{side}"] + "-__-" if "source_dataset_l" in pairs else ""
    return (source + pairs[f"unique_id_{side}"].astype(str)).tolist()


def quality(pairs, gold, **options):
    """Set the scored pairs' probabilities in the result beside the matcher's own."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Every scored pair crosses|In .* factor")
        result = pdeval.from_pairs(pairs, tuples=gold, **options)
        f1 = result.dedup.evaluate(gold, measures="f1")["most_probable"].item()
    a, b, found = keys(pairs, "l"), keys(pairs, "r"), result.dedup.pairs().astype(str)
    entity = gold.set_index(gold["tuple_id"].astype(str))["cluster_id"]
    true = entity[a].to_numpy() == entity[b].to_numpy()
    prob = found.set_index(["tuple_a", "tuple_b"])["prob"].astype(float)
    ours = sum(
        prob.reindex(pd.MultiIndex.from_arrays(s), fill_value=0).to_numpy()
        for s in ((a, b), (b, a))
    )
    theirs = pairs["match_probability"].to_numpy()
    closures = pdeval.threshold_sweep(pairs, gold, thresholds=[0.5, 0.95], **options)["f1"]
    return {
        "matcher's Brier": np.mean((theirs - true) ** 2),
        "Brier": np.mean((ours - true) ** 2),
        "matcher's sure and wrong": np.sum((theirs >= SURE) & ~true),
        "sure and wrong": np.sum((ours >= SURE) & ~true),
        "true and ruled out": np.sum((ours == 0) & true),
        "F1 at 0.5": closures[0.5],
        "F1 at 0.95": closures[0.95],
        "F1": f1,
    }


def jobs():
    for path in sorted(DATA.glob("*/splink_predictions.parquet")):
        pairs = pdeval.read_table(path)
        gold = pdeval.from_labels(pdeval.read_table(path.with_name("gold.csv")))
        yield path.parent.name, pairs, gold, {}
        if "source_dataset_l" in pairs:
            yield f"{path.parent.name}, one-to-one", pairs, gold, {"one_to_one": True}
    if importlib.util.find_spec("splink"):
        example = runpy.run_path(ROOT / "data" / "make_example.py")
        for seed, entities in enumerate([300, 1000, 3000, 10_000], 1):
            people = example["make_people"](entities, seed)
            pairs = example["match"](people.drop(columns="entity_id"))
            gold = pdeval.from_labels(people[["unique_id", "entity_id"]])
            yield f"{entities:,} made-up people", pairs, gold, {}


if __name__ == "__main__":
    rows = {name: quality(pairs, gold, **options) for name, pairs, gold, options in jobs()}
    print(pd.DataFrame(rows).T.round(3).to_string())
