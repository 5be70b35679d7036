"""Generate made-up people with known duplicates, and match them with Splink.

Run it from the project's root to rewrite the example files: python data/make_example.py
"""

import logging
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

SYLLABLES = "ba del fi gor han ju ka lem mi nor ol pe ra sil tu ven wi za".split()  # noqa: SIM905


def make_people(entities: int = 600, seed: int = 0) -> pd.DataFrame:
    """Return records with typos and gaps. `entity_id` says which are one person."""
    rng = np.random.default_rng(seed)

    def words(count: int, syllables: int) -> list[str]:
        return ["".join(rng.choice(SYLLABLES, syllables)).title() for _ in range(count)]

    def common_first(values: list[str]) -> np.ndarray:
        weights = 1 / np.arange(3, len(values) + 3)
        return rng.choice(values, entities, p=weights / weights.sum())

    def spoil(text: str) -> str | None:
        at, luck = rng.integers(1, len(text)), rng.random()
        if luck < 0.1:
            return None
        if luck < 0.24 and text[at] != "-":
            typo = rng.choice(list("0123456789" if text[at].isdigit() else "aeioulnr"))
            return text[:at] + typo + text[at + 1 :]
        return text

    born = np.datetime64("1950-01-01") + rng.integers(0, 15_000, entities).astype("timedelta64[D]")
    people = pd.DataFrame(
        {
            "first_name": common_first(words(80, 2)),
            "surname": common_first(words(200, 3)),
            "born": born.astype(str),
            "town": common_first(words(30, 3)),
        }
    )
    entity = rng.permutation(np.repeat(np.arange(entities), rng.geometric(0.55, entities)))
    records = people.iloc[entity].reset_index(drop=True).map(spoil)
    records.insert(0, "unique_id", np.arange(1, len(records) + 1))
    return records.assign(entity_id=entity)


def make_two_tables(entities: int = 1000, seed: int = 2) -> dict[str, pd.DataFrame]:
    """Return a census and a register that share most people. Tenants are harder to link."""
    rng = np.random.default_rng(seed)
    people = make_people(3 * entities, seed)
    twice = people[people.duplicated("entity_id", keep=False)].groupby("entity_id")
    is_tenant = rng.random(3 * entities) < 0.3
    tables = {}
    for place, name in enumerate(["census", "register"]):
        table = twice.nth(place).sort_values("entity_id").head(entities)
        table = table.sample(frac=0.9, random_state=rng, ignore_index=True)
        tenant = is_tenant[table["entity_id"]]
        moved = tenant & (rng.random(len(table)) < 0.5)
        tables[name] = table.assign(
            unique_id=np.arange(1, len(table) + 1),
            town=table["town"].mask(moved, rng.permutation(table["town"].to_numpy(dtype=object))),
            born=table["born"].mask(tenant & (rng.random(len(table)) < 0.15)),
            tenure=np.where(tenant, "tenant", "owner"),
        )
    return tables


def match(records: pd.DataFrame | dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Train Splink on one table or several, without labels, and return its pairs from 0.01 up."""
    import splink.comparison_library as cl
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on

    tables = records if isinstance(records, dict) else {"records": records}
    settings = SettingsCreator(
        link_type="dedupe_only" if len(tables) == 1 else "link_only",
        comparisons=[
            cl.LevenshteinAtThresholds("first_name", 1),
            cl.LevenshteinAtThresholds("surname", 1),
            cl.LevenshteinAtThresholds("born", 1),
            cl.LevenshteinAtThresholds("town", 1),
        ],
        blocking_rules_to_generate_predictions=[
            block_on("first_name"),
            block_on("surname"),
            block_on("born"),
        ],
    )
    api = DuckDBAPI()
    inputs = [api.register(table, dataset_display_name=name) for name, table in tables.items()]
    linker = Linker(inputs, settings, log_level=logging.ERROR)
    linker.training.estimate_probability_two_random_records_match(
        [block_on("first_name", "surname", "born")], recall=0.25
    )
    linker.training.estimate_u_using_random_sampling(max_pairs=2e6, seed=0)
    for column in ("born", "surname"):
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(column))
    pairs = linker.inference.predict(threshold_match_probability=0.01).as_pandas_dataframe()
    keys = list(pairs.filter(regex="^(source_dataset|unique_id)_[lr]$"))
    return pairs[[*keys, "match_probability"]].sort_values(keys, ignore_index=True)


def make_outcomes(tables: dict[str, pd.DataFrame], seed: int = 3) -> pd.DataFrame:
    """Give the census years of schooling, and the register incomes. Tenants earn less."""
    rng, parts = np.random.default_rng(seed), []
    count = max(table["entity_id"].max() for table in tables.values()) + 1
    schooling, luck = rng.integers(9, 19, count), rng.normal(0, 5, count)
    for name, table in tables.items():
        person = table["entity_id"].to_numpy()
        income = 12 + 2 * schooling[person] - 14 * (table["tenure"] == "tenant") + luck[person]
        own = {"schooling": schooling[person]} if name == "census" else {"income": income.round(1)}
        parts.append(table[["unique_id"]].assign(source_dataset=name, **own))
    return pd.concat(parts, ignore_index=True).convert_dtypes()


def write_reviewed(folder: Path, records: Any, **options: Any) -> None:
    """Fill in an audit's sheet from the generator's truth, in the place of a reviewer."""
    import pdeval

    truth = pdeval.from_labels(folder / "gold.csv").set_index("tuple_id")["cluster_id"]
    sheet = pdeval.Audit(folder / "predictions.csv", records=records, **options).sheet(300)
    same = sheet["tuple_a"].map(truth) == sheet["tuple_b"].map(truth)
    (folder / "reviewed.xlsx").unlink(missing_ok=True)
    filled = sheet.assign(correct=np.where(same, "yes", "no"))
    pdeval.sampling.write_sheet(filled, folder / "reviewed.xlsx")


def write_saved_answers(folder: Path) -> None:
    """Save what a review page would, for a reviewer who sometimes slips, and for two rechecks."""
    import pdeval

    truth = pdeval.from_labels(folder / "gold.csv").set_index("tuple_id")["cluster_id"]
    audit = pdeval.Audit(folder / "predictions.csv", records=folder / "records.csv", threshold=0.5)
    sheet, rng, files = audit.sheet(300), np.random.default_rng(0), []
    for name, reviewer in (("review", "ann"), ("recheck-1", "bo"), ("recheck-2", "cy")):
        same = sheet["tuple_a"].map(truth) == sheet["tuple_b"].map(truth)
        answers = np.where(same ^ (rng.random(len(sheet)) < 0.02), "yes", "no")
        saved = sheet[["tuple_a", "tuple_b", "pdeval_design"]].astype(str)
        files.append(folder / "answers" / f"{name}.json")
        saved.assign(correct=answers, reviewed_by=reviewer).to_json(files[-1], orient="records")
        sheet = audit.recheck(files)
    assert sheet.empty


def write_study_answers(folder: Path) -> None:
    """Save what the pages of the README's study would, for reviewers who are sometimes wrong."""
    import pdeval

    truth = pdeval.from_labels(folder / "gold.csv").set_index("tuple_id")["cluster_id"]
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as study_folder:
        study = pdeval.Study(study_folder)
        status = study.add(
            folder / "predictions.csv",
            records=folder / "records.csv",
            reviewers=["ann", "bo"],
            count=400,
        )
        while not status.done:
            for reviewer, sheet in zip(status.owed, status.due, strict=True):
                is_yes = sheet["tuple_a"].map(truth) == sheet["tuple_b"].map(truth)
                is_yes ^= rng.random(len(sheet)) < 0.02
                follows_a_yes = is_yes.groupby(sheet.get("draw", sheet.index)).cumsum() > is_yes
                saved = sheet[["tuple_a", "tuple_b", "pdeval_design", "reviewed_by"]].astype(str)
                saved = saved.assign(correct=np.where(is_yes, "yes", "no"))[~follows_a_yes]
                name = f"review-{reviewer}-round-{status.round}.json"
                saved.to_json(study.folder / "answers" / name, orient="records")
            status = study.update()
        shutil.rmtree(folder / "study_answers", ignore_errors=True)
        shutil.copytree(study.folder / "answers", folder / "study_answers")


def write_one_table(folder: Path) -> None:
    """Write the example of removing duplicates."""
    labelled = make_people()
    labelled[["unique_id", "entity_id"]].to_csv(folder / "gold.csv", index=False)
    unlabelled = labelled.drop(columns="entity_id")
    unlabelled.to_csv(folder / "records.csv", index=False)
    match(unlabelled).to_csv(folder / "predictions.csv", index=False, float_format="%.8g")
    write_reviewed(folder, folder / "records.csv", threshold=0.5)
    write_saved_answers(folder)
    write_study_answers(folder)


def write_two_tables(folder: Path) -> None:
    """Write the example of linking two tables."""
    folder.mkdir(exist_ok=True)
    labelled = make_two_tables()
    gold = pd.concat(table.assign(source_dataset=name) for name, table in labelled.items())
    gold[["source_dataset", "unique_id", "entity_id"]].to_csv(folder / "gold.csv", index=False)
    make_outcomes(labelled).to_csv(folder / "outcomes.csv", index=False)
    tables = {name: table.drop(columns="entity_id") for name, table in labelled.items()}
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    match(tables).to_csv(folder / "predictions.csv", index=False, float_format="%.8g")
    write_reviewed(folder, tables, one_to_one=True, threshold=0.01)


if __name__ == "__main__":
    import pdeval

    here = Path(__file__).parent
    write_one_table(here)
    write_two_tables(here / "two_tables")
    pdeval.datasets.paper_example()[0].dedup.to_parquet(here / "paper_example.parquet")
