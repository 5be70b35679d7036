"""Pairwise F1 of the most probable world on real Splink output, beside plain closures.

python benchmarks/link_model.py
"""

import warnings
from pathlib import Path

import pandas as pd

import pdeval

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
OPTIONS = {
    "closure at 0.5": {"threshold": 0.5},
    "closure at 0.95": {"threshold": 0.95},
    "model": {},
    "unscored=0.01": {"unscored": 0.01},
}

if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Every scored pair crosses sources")
    rows = {}
    for path in sorted(DATA.glob("*/splink_predictions.parquet")):
        pairs, gold = pdeval.read_table(path), pdeval.read_table(path.with_name("gold.csv"))
        linking = {"one_to_one": {"one_to_one": True}} if "source_dataset" in gold else {}
        results = {
            name: pdeval.from_pairs(pairs, tuples=gold, **options)
            for name, options in (OPTIONS | linking).items()
        }
        table = pdeval.compare_results(results, pdeval.from_labels(gold), measures="f1")
        rows[path.parent.name] = table["most_probable"].droplevel("measure")
    print(pd.DataFrame(rows).T.round(3).to_string())
