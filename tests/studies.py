"""Simulated reviewers for a study, who answer from a gold standard."""

import functools

import numpy as np
import pandas as pd

import pdeval


@functools.cache
def example():
    """Return the pairs and the records of data/, and each true entity by its record's id."""
    pairs, records = (pdeval.read_table(f"data/{name}.csv") for name in ("predictions", "records"))
    return pairs, records, truth_of("data/gold.csv")


@functools.cache
def small(n_people=120):
    """Return the same for the first people alone."""
    pairs, records, truth = example()
    is_kept = records["unique_id"].astype(str).map(truth).isin(truth.unique()[:n_people])
    records = records[is_kept].reset_index(drop=True)
    return among(pairs, records).reset_index(drop=True), records, truth


def pair_set(sheet):
    return {frozenset(pair) for pair in sheet[["tuple_a", "tuple_b"]].astype(str).to_numpy()}


def members_by_id(clusters):
    """Return each cluster's set of ids, under its cluster_id."""
    key = clusters.drop(
        columns=["cluster_id", "all_records", "link_only", "decided"], errors="ignore"
    )
    full_ids = key.astype(str).agg("-__-".join, axis=1)
    return full_ids.groupby(clusters["cluster_id"]).agg(frozenset).to_dict()


def truth_of(gold):
    labels = pdeval.from_labels(gold)
    return labels.set_index(labels["tuple_id"].astype(str))["cluster_id"]


def among(pairs, records):
    """Return the pairs whose records are both among these."""
    key = [name for name in ("source_dataset", "unique_id") if f"{name}_l" in pairs]
    kept = pd.MultiIndex.from_frame(records[key].astype(str))
    is_kept = [
        pd.MultiIndex.from_frame(pairs[[f"{name}_{side}" for name in key]].astype(str)).isin(kept)
        for side in "lr"
    ]
    return pairs[is_kept[0] & is_kept[1]]


def answered(sheet, truth, wrong=0.0, rng=None):
    """Fill in a sheet as a reviewer would, who skips the rows after a yes in their draw."""
    a, b = (sheet[side].astype(str).map(truth) for side in ("tuple_a", "tuple_b"))
    is_yes = (a == b) ^ (np.random.default_rng(rng).random(len(sheet)) < wrong)
    correct = pd.Series(np.where(is_yes, "yes", "no"), sheet.index, dtype=object)
    if "draw" in sheet:
        correct[is_yes.groupby(sheet["draw"]).cumsum() - is_yes > 0] = None
    return sheet.assign(correct=correct)


def hand_in(study, sheet, name=None):
    folder = study.folder / "answers"
    path = folder / (name or f"{len(list(folder.iterdir()))}.csv")
    kept = [name for name in sheet if name.startswith("tuple") or name[-2:] not in ("_a", "_b")]
    sheet[kept].to_csv(path, index=False)
    return path


def finish(study, truth, wrong=0.0, rng=0):
    """Answer round after round. Return the last status, and each round's answered rows."""
    rng = np.random.default_rng(rng)
    rounds = []
    while not (status := study.update()).done:
        assert len(rounds) < 10
        sheets = [answered(sheet, truth, wrong, rng) for sheet in status.due]
        for sheet in sheets:
            hand_in(study, sheet)
        rounds.append(pd.concat(sheets).dropna(subset="correct"))
    return status, rounds
