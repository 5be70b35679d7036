"""Generate made-up people with known duplicates, and match them with Splink.

Run it from the project's root to rewrite the example files: python data/make_example.py
"""

import logging
from pathlib import Path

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


def match(records: pd.DataFrame) -> pd.DataFrame:
    """Train Splink without labels, and return its pairs of probability 0.01 and up."""
    import splink.comparison_library as cl
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on

    settings = SettingsCreator(
        link_type="dedupe_only",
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
    linker = Linker(DuckDBAPI().register(records), settings, log_level=logging.ERROR)
    linker.training.estimate_probability_two_random_records_match(
        [block_on("first_name", "surname", "born")], recall=0.25
    )
    linker.training.estimate_u_using_random_sampling(max_pairs=2e6, seed=0)
    for column in ("born", "surname"):
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(column))
    pairs = linker.inference.predict(threshold_match_probability=0.01).as_pandas_dataframe()
    pairs = pairs[["unique_id_l", "unique_id_r", "match_probability"]]
    return pairs.sort_values(["unique_id_l", "unique_id_r"], ignore_index=True)


if __name__ == "__main__":
    import pdeval

    folder = Path(__file__).parent
    labelled = make_people()
    labelled[["unique_id", "entity_id"]].to_csv(folder / "gold.csv", index=False)
    unlabelled = labelled.drop(columns="entity_id")
    unlabelled.to_csv(folder / "records.csv", index=False)
    match(unlabelled).to_csv(folder / "predictions.csv", index=False, float_format="%.8g")
    pdeval.datasets.paper_example()[0].dedup.to_parquet(folder / "paper_example.parquet")
