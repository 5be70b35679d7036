"""Run other matchers on the example's records, and keep their output as test files.

    python tests/files/tools/make.py TOOL

TOOL is splink, dedupe or recordlinkage, and must be installed; pdeval need not be. Run it once with
Splink 4 and once with Splink 5. recordlinkage needs pandas below 3, and dedupe needs BTrees
below 6. dedupe trains on the example's own gold standard; it writes no files, so its are JSON.
"""

import json
import logging
import random
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
DATA = HERE.parents[2] / "data"
FIELDS = ["first_name", "surname", "born", "town"]


def example():
    """Return the records of 100 people, and two tables with at most one record of each."""
    people = pd.read_csv(DATA / "records.csv").merge(pd.read_csv(DATA / "gold.csv"))
    people = people[people["entity_id"] < 100]
    place = people.groupby("entity_id").cumcount()
    # Each table is numbered from 0, so that their ids collide.
    tables = [
        people[place == at].reset_index(drop=True).assign(unique_id=lambda table: table.index)
        for at in (0, 1)
    ]
    return people, tables


def splink(people, tables):
    import splink.comparison_library as cl
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on

    major = int(version("splink").split(".")[0])
    for job, inputs in (("dedupe_only", [people]), ("link_only", tables)):
        inputs = [table.drop(columns="entity_id") for table in inputs]
        settings = SettingsCreator(
            link_type=job,
            comparisons=[cl.LevenshteinAtThresholds(field, 1) for field in FIELDS],
            blocking_rules_to_generate_predictions=[block_on("surname"), block_on("born")],
            probability_two_random_records_match=0.005,
        )
        api = DuckDBAPI()
        if major < 5:
            linker = Linker(inputs, settings, api, set_up_basic_logging=False)
        else:
            linker = Linker([*map(api.register, inputs)], settings, log_level=logging.ERROR)
        linker.training.estimate_u_using_random_sampling(max_pairs=1e5, seed=0)
        predictions = linker.inference.predict()
        clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(predictions, 0.5)
        predictions.to_parquet(str(HERE / f"splink{major}_{job}_pairs.parquet"), overwrite=True)
        clusters.to_csv(str(HERE / f"splink{major}_{job}_clusters.csv"), overwrite=True)


def dedupe(people, tables):
    import dedupe

    def as_dict(table, prefix):
        table = table.astype(object).where(table.notna(), None)
        rows = table.to_dict("records")
        return {f"{prefix}{row['unique_id']}" if prefix else row["unique_id"]: row for row in rows}

    random.seed(0)
    np.random.seed(0)  # noqa: NPY002
    variables = [dedupe.variables.String(field, has_missing=True) for field in FIELDS]
    one, a, b = as_dict(people, ""), as_dict(tables[0], "a"), as_dict(tables[1], "b")
    found = {}
    for name, kind, data in (
        ("partition", dedupe.Dedupe, [one]),
        ("join", dedupe.RecordLink, [a, b]),
        ("search", dedupe.Gazetteer, [b, a]),
    ):
        matcher = kind(variables, num_cores=0)
        label = dedupe.training_data_dedupe if name == "partition" else dedupe.training_data_link
        matcher.prepare_training(*data)
        matcher.mark_pairs(label(*data, "entity_id", 500))
        matcher.train()
        if name == "search":
            matcher.index(data.pop())
        options = {"n_matches": 2} if name == "search" else {}
        found[name] = getattr(matcher, name)(*data, threshold=0.3, **options)
    text = json.dumps(found, default=lambda value: value.tolist())
    (HERE / "dedupe.json").write_text(text + "\n")


def recordlinkage(people, tables):
    import recordlinkage as rl

    for job, inputs in (("dedupe", [people]), ("link", tables)):
        inputs = [table.set_index("unique_id").rename_axis("rec_id") for table in inputs]
        compare = rl.Compare()
        for field in FIELDS:
            compare.string(field, field, threshold=0.8)
        features = compare.compute(
            rl.Index().block("surname").block("born").index(*inputs), *inputs
        )
        classifier = rl.ECMClassifier()
        classifier.fit(features)
        classifier.prob(features).rename("prob").to_csv(HERE / f"recordlinkage_{job}_prob.csv")
        links = classifier.predict(features).to_frame(index=False)
        links.to_csv(HERE / f"recordlinkage_{job}_links.csv", index=False)
        with rl.option_context("classification.return_type", "series"):
            classifier.predict(features).to_csv(HERE / f"recordlinkage_{job}_series.csv")


if __name__ == "__main__":
    {"splink": splink, "dedupe": dedupe, "recordlinkage": recordlinkage}[sys.argv[1]](*example())
