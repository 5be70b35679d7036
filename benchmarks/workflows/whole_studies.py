"""Whole studies, with two reviewers who answer from the gold standards, 2% of the time wrongly.

    python benchmarks/workflows/whole_studies.py [repeats] [set ...]
    python benchmarks/workflows/whole_studies.py models
    python benchmarks/workflows/whole_studies.py time PAIRS RECORDS GOLD

Each repeat gives the records other ids, and so draws other samples. A study's first run has 90% of
the records and the second has all. Every other repeat has count=400. With "models", the first run
is of a model that blocks on one more field. "time" compares updates with the same calls to `Audit`.
"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import pdeval
from pdeval.study import results

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT / "benchmarks"), str(ROOT / "tests")]
from lookalike_search import DATA, DROPPED, SETS  # noqa: E402
from studies import among, answered, finish, hand_in, truth_of  # noqa: E402

WRONG, REVIEWERS = 0.02, ["ann", "bo"]


def load(name, repeat):
    """Return a set's pairs, records and gold standard, with ids that depend on the repeat."""
    folder = DATA / name
    records = pdeval.read_table(next(folder.glob("records.*")))
    records = records.drop(columns="cluster", errors="ignore")
    pairs = pd.read_parquet(folder / "splink_predictions.parquet")
    pairs = pairs.filter(regex="^(unique_id|source_dataset|match_probability)")
    gold = pdeval.read_table(folder / "gold.csv")
    for table in (pairs, records, gold):
        for column in table.filter(like="unique_id"):
            table[column] = table[column].astype(str) + f"/{repeat}"
    return pairs, records, gold


def labels_of(study):
    clusters = pdeval.from_labels(study.clusters())
    return clusters.set_index(clusters["tuple_id"].astype(str))["cluster_id"]


def judge(study, pairs, records, truth, one_to_one):
    """Set a finished run against the gold standard."""
    linked = pdeval.from_pairs(
        pairs, tuples=records, threshold=study.threshold, one_to_one=one_to_one
    )
    truth = truth[linked["tuple_id"].astype(str)]
    delivered = linked.assign(cluster_id=labels_of(study)[truth.index].to_numpy())
    before, after = (result.dedup.evaluate(truth).iloc[:, 0] for result in (linked, delivered))
    table = study.estimate()
    true_values = {"precision": before["precision"], "n_clusters": truth.nunique()}
    covers = {
        f"covers_{measure}": table["low"][measure] - 1e-9 <= value <= table["high"][measure] + 1e-9
        for measure, value in true_values.items()
        if measure in table.index
    }
    return {"f1": before["f1"], "f1_gain": after["f1"] - before["f1"], **covers}


def keeps_ids(old, new):
    """Tell whether each cluster that has the same records in both runs has the same id."""
    old_id_of, new_id_of = (
        {frozenset(members): key for key, members in labels.groupby(labels).groups.items()}
        for labels in (old, new)
    )
    return all(new_id_of.get(members, key) == key for members, key in old_id_of.items())


def skip_report(folder, state, *_):
    (folder.of_run(state.run.number) / "report.html").touch()


def simulate(name, repeat):
    pairs, records, gold = load(name, repeat)
    truth, one_to_one, count = truth_of(gold), name == "dblp_acm", 400 * (repeat % 2)
    fewer = records[np.random.default_rng(repeat).permutation(len(records)) % 11 > 0]
    rows = []
    # Writing the reports would take a third of the time, and has no bearing on these figures.
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(results, "write_report", skip_report),
    ):
        study = pdeval.Study(folder)
        for run, run_records in enumerate([fewer, records], 1):
            run_pairs = among(pairs, run_records)
            earlier = labels_of(study) if run > 1 else None
            options = {"reviewers": REVIEWERS, "count": count, "one_to_one": one_to_one}
            study.add(run_pairs, records=run_records, **options)
            _, rounds = finish(study, truth, WRONG, [repeat, run])
            row = {"set": name, "run": run, "count": count, "rounds": len(rounds)}
            row["answers"] = sum(map(len, rounds))
            if earlier is not None:
                row["keeps_ids"] = keeps_ids(earlier, labels_of(study))
                row["winner"] = study.compare()["better"].notna().any()
            rows.append(row | judge(study, run_pairs, run_records, truth, one_to_one))
    return rows


def summarize(repeats, names):
    tasks = [(name, repeat) for repeat in range(repeats) for name in names]
    with ProcessPoolExecutor() as pool:
        rows = pd.DataFrame(
            row for rows in pool.map(simulate, *zip(*tasks, strict=True)) for row in rows
        )
    outcomes = rows.columns.drop(["set", "run", "count"])
    rows[outcomes] = rows[outcomes].astype(float)
    groups = rows.groupby(["count", "run", "set"])
    most = groups[["rounds", "answers"]].max().add_prefix("most_")
    print(groups[outcomes].mean().join(most).round(4).to_string())
    print(rows.groupby(["count", "run"])[outcomes].mean().round(4).to_string())
    print(pd.crosstab(rows["count"], rows["rounds"]))


def compare_models(name, field):
    pairs, records, gold = load(name, 0)
    truth, one_to_one = truth_of(gold), name == "dblp_acm"
    key = [column for column in ("source_dataset", "unique_id") if column in records]
    left, right = (
        pairs.merge(records, "left", left_on=[f"{column}_{side}" for column in key], right_on=key)[
            field
        ]
        for side in "lr"
    )
    blocked = pairs[(left == right) | left.isna() | right.isna()]
    f1 = []
    with tempfile.TemporaryDirectory() as folder:
        study = pdeval.Study(folder)
        for run_pairs in (blocked, pairs):
            study.add(run_pairs, records=records, reviewers=REVIEWERS, one_to_one=one_to_one)
            finish(study, truth, WRONG)
            f1.append(judge(study, run_pairs, records, truth, one_to_one)["f1"])
        return {"set": name, "field": field, "true": f1[1] - f1[0], **study.compare().iloc[-1]}


def timed(what, call):
    start = time.perf_counter()
    value = call()
    print(f"{what}: {time.perf_counter() - start:.2f} s", flush=True)
    return value


def time_updates(pairs, records, gold):
    truth = truth_of(gold)
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pdeval", "study", folder]
        status = timed("add", lambda: pdeval.Study(folder).add(pairs, records=records))
        timed("nothing new, Python", pdeval.Study(folder).update)
        timed("nothing new, command", lambda: subprocess.run(command, capture_output=True))
        while not status.done:
            hand_in(pdeval.Study(folder), answered(status.due[0], truth, WRONG, status.round))
            study = pdeval.Study(folder)
            status = timed(f"update after round {status.round}", study.update)
        timed(
            "nothing new when done, command", lambda: subprocess.run(command, capture_output=True)
        )
        answers, threshold = study.folder / "answers", study.threshold

        def by_hand(delivers):
            audit = pdeval.Audit(pairs, records=records)
            audit.sweep(answers)
            audit.recheck(answers, threshold)
            audit.report(answers, threshold, Path(folder, "by_hand.html"))
            if delivers:
                result = pdeval.from_pairs(
                    pairs, tuples=records, threshold=threshold, decisions=answers
                )
                result.to_parquet(Path(folder, "by_hand.parquet"))

        timed("Audit: sweep, recheck and report", lambda: by_hand(delivers=False))
        timed("the same, and from_pairs with the decisions", lambda: by_hand(delivers=True))


if __name__ == "__main__":
    if sys.argv[1:2] == ["time"]:
        time_updates(*sys.argv[2:])
    elif sys.argv[1:2] == ["models"]:
        print(pd.DataFrame(compare_models(*job) for job in DROPPED).round(3).to_string())
    else:
        summarize(int(sys.argv[1]) if sys.argv[1:] else 20, sys.argv[2:] or [*SETS])
