"""Time the public calls and commands on the job of census.py, at two sizes. Linux only.

    python benchmarks/at_scale.py FOLDER [beside] [calls] [commands] [huge] [--kinds dedupe link]

The files are made in FOLDER if they are not there. "beside" sets pdeval against what a user would
write by hand, in one run. "huge" runs the commands on 100 million pairs, and needs 45 GB of disk.
Times are wall times. Beside a peer, they are the median of seven turns. Otherwise they are the best
of three runs, or one run if that takes over three seconds.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property
from pathlib import Path

import census
import numpy as np
import pandas as pd
import peers
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

import pdeval

SIZES = {"300k": 300_000, "3m": 3_000_000, "100m": 100_000_000}
THRESHOLD = 0.9


def once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def seconds(call):
    first = once(call)
    return first if first > 3 else min(first, once(call), once(call))


def by_hand(pairs, records):
    """Code the accepted pairs' ids by a join in Polars, and close them with SciPy."""
    keys = [name for name in ("source_dataset", "unique_id") if name in records]
    known = pl.from_pandas(records[keys]).with_row_index()
    links = pl.from_pandas(
        pairs[["match_probability", *(k + s for k in keys for s in ("_l", "_r"))]]
    )
    links = links.filter(pl.col("match_probability") >= THRESHOLD)
    for side in ("_l", "_r"):
        links = links.join(
            known.rename(lambda name, side=side: name + side), [k + side for k in keys]
        )
    ends = links["index_l"].to_numpy(), links["index_r"].to_numpy()
    graph = sparse.coo_matrix((np.ones(len(links), bool), ends), (len(known),) * 2)
    return records[keys].assign(cluster_id=connected_components(graph, directed=False)[1])


def figures(entities):
    return pd.DataFrame({"people": 1, "born": entities["born"].min()})


class Job:
    """The tables of one job, and what its calls take as given."""

    def __init__(self, folder):
        self.folder = folder
        self.pairs, self.records, self.gold = (
            pd.read_parquet(folder / f"{name}.parquet") for name in ("pairs", "records", "gold")
        )
        self.keys = [name for name in ("source_dataset", "unique_id") if name in self.records]
        self.result = self.linked(threshold=THRESHOLD)
        self.district = self.records[[*self.keys, "district"]]

    def linked(self, **options):
        return pdeval.from_pairs(self.pairs, tuples=self.records, **options)

    def new_audit(self):
        return pdeval.Audit(self.pairs, records=self.records)

    @cached_property
    def audit(self):
        return self.new_audit()

    @cached_property
    def worlds(self):
        return self.linked()

    @cached_property
    def truth(self):
        return pdeval.from_labels(self.gold).set_index("tuple_id")["cluster_id"]

    def answered(self, sheet):
        a, b = (self.truth.reindex(sheet[side]).to_numpy() for side in ("tuple_a", "tuple_b"))
        sheet = sheet.assign(correct=a == b)
        return sheet.assign(duplicates="none") if "duplicates" in sheet else sheet

    def of_records(self):
        return self.audit.sheet(200, unit="records", focus=THRESHOLD, lookalikes=0)


def beside(job):
    """Time pdeval and its peers in turns, so that a slow spell of the machine hits both."""
    work = {
        "from_pairs": lambda: job.linked(threshold=THRESHOLD),
        "Polars and SciPy": lambda: by_hand(job.pairs, job.records),
        "threshold_sweep": lambda: pdeval.threshold_sweep(job.pairs, job.gold),
        "evaluate": lambda: job.result.dedup.evaluate(job.gold),
        "DuckDB": lambda: peers.duckdb_labels(job.result, job.gold),
        "331 subgroups": lambda: job.result.dedup.evaluate(job.gold, by=job.district),
    }
    peer = {
        "from_pairs": "Polars and SciPy",
        "threshold_sweep": "Polars and SciPy",
        "evaluate": "DuckDB",
        "331 subgroups": "evaluate",
    }
    times = pd.DataFrame([{name: once(call) for name, call in work.items()} for _ in range(7)])
    table = pd.DataFrame({"beside": peer, "seconds": times.median()}).loc[list(peer)]
    return table.assign(ratio=table["seconds"] / table["beside"].map(times.median()))


def calls(job):
    result, gold, audit, folder = job.result.dedup, job.gold, job.audit, job.folder
    sheet, records = job.answered(audit.sheet(300, lookalikes=0)), job.answered(job.of_records())
    other, worlds = job.linked(threshold=0.5), job.worlds.dedup
    drawn = job.answered(result.review_sheet(200))
    with tempfile.TemporaryDirectory() as scratch:
        stored = Path(scratch, "result.parquet")
        timed = {
            "read_table, CSV": lambda: pdeval.read_table(folder / "pairs.csv"),
            "from_labels": lambda: pdeval.from_labels(gold),
            "from_pairs": lambda: job.linked(threshold=THRESHOLD),
            "from_pairs, no threshold": job.linked,
            "threshold_sweep": lambda: pdeval.threshold_sweep(job.pairs, gold),
            "evaluate": lambda: result.evaluate(gold),
            "evaluate, by": lambda: result.evaluate(gold, by=job.district),
            "evaluate, worlds": lambda: worlds.evaluate(gold),
            "score_distribution": lambda: worlds.score_distribution(gold),
            "describe, worlds": worlds.describe,
            "most_probable": worlds.most_probable,
            "pairs, worlds": worlds.pairs,
            "calibration": lambda: worlds.calibration(gold),
            "aggregate, worlds": lambda: worlds.aggregate(job.records, figures),
            "annotate": lambda: result.annotate(job.records),
            "errors": lambda: result.errors(gold),
            "cluster_errors": lambda: result.cluster_errors(gold),
            "match_rates": lambda: result.match_rates(gold),
            "diff": lambda: result.diff(other),
            "review_sheet": lambda: result.review_sheet(200, records=job.records),
            "estimate": lambda: result.estimate(drawn),
            "to_parquet": lambda: result.to_parquet(stored),
            "read_parquet": lambda: pdeval.read_parquet(stored),
            "report": lambda: (
                result.report(gold, records=job.records, pairs=job.pairs, by="region").html
            ),
            "Audit()": job.new_audit,
            "Audit.sheet": lambda: audit.sheet(300, lookalikes=0, rng=None),
            "Audit.sheet, records": job.of_records,
            "Audit.estimate": lambda: audit.estimate(sheet, THRESHOLD),
            "Audit.sweep": lambda: audit.sweep(sheet),
            "Audit.compare": lambda: audit.compare(sheet, 0.5, THRESHOLD),
            "Audit.recheck": lambda: audit.recheck(sheet),
            "Audit.aggregate": lambda: audit.aggregate(records, THRESHOLD, figures),
            "Audit.worklist": lambda: audit.worklist(100, THRESHOLD),
            "Audit.calibrate": lambda: audit.calibrate(sheet),
            "Audit.report": lambda: audit.report(sheet, THRESHOLD).html,
        }
        return pd.Series({name: seconds(call) for name, call in timed.items()}, name="seconds")


def run(line, scratch):
    """Return the output of one command, and its wall time and peak memory."""
    start, words = time.perf_counter(), [sys.executable, "-m", "pdeval", *line.split()]
    child = subprocess.Popen(words, cwd=scratch, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    said = child.stdout.read().decode()
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, said
    return said, {"seconds": time.perf_counter() - start, "GB": usage.ru_maxrss * 1024 / 1e9}


def command(line, scratch):
    """Return the wall time, peak memory and scratch disk of one command, and print any F1."""
    # The scratch files have no names, so they show only in the use of the whole disk.
    before = most = shutil.disk_usage(tempfile.gettempdir()).used
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, line, scratch)
        while wait([running], timeout=0.2).not_done:
            most = max(most, shutil.disk_usage(tempfile.gettempdir()).used)
    said, found = running.result()
    found["scratch GB"] = (most - before) / 1e9
    f1 = re.search(r'"f1": [^}]*"expected": ([\d.]+)', said)
    print(f"pdeval {line}: {found}", f"F1 {f1[1]}" if f1 else "", file=sys.stderr, flush=True)
    return found


def commands(folder, names, endings=("parquet",)):
    found = {}
    for ending in endings:
        pairs, records, gold = (
            folder / f"{name}.{ending}" for name in ("pairs", "records", "gold")
        )
        at = f"{pairs} --records {records} --threshold {THRESHOLD}"
        lines = {
            "evaluate": f"evaluate {at} --gold {gold} --format json",
            "evaluate --dask": f"evaluate {at} --gold {gold} --format json --dask",
            "sweep": f"sweep {pairs} --gold {gold}",
            "report": f"report {at} --gold {gold}",
            "sample": f"sample {at} -o sample.xlsx",
            "audit": f"audit {pairs} --records {records} --lookalikes 0",
            "audit --answers": f"audit {pairs} --records {records} --answers filled.parquet",
        }
        with tempfile.TemporaryDirectory() as scratch:
            for name in names or lines:
                if name == "audit --answers":
                    sheet = pdeval.read_table(Path(scratch, "review.xlsx"))
                    sheet["correct"] = sheet["name_a"] == sheet["name_b"]
                    sheet.to_parquet(Path(scratch, "filled.parquet"))
                found[name, ending] = command(lines[name], scratch)
    return pd.DataFrame(found).T


def files(root, kind, size):
    if not (folder := Path(root, f"{kind}-{size}").resolve()).exists():
        census.write(kind, SIZES[size], folder, as_csv=True)
    return folder


def show(title, table):
    print(f"\n{title}\n{table.round(2).to_string()}", flush=True)


def at_two_sizes(measure, root, kind):
    small, large = (pd.DataFrame(measure(files(root, kind, size))) for size in ("300k", "3m"))
    table = pd.concat([small, large], axis=1, keys=["300k", "3m"])
    table["3m", "times as long"] = large["seconds"] / small["seconds"]
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("parts", nargs="*", default=["beside", "calls", "commands"])
    parser.add_argument("--kinds", nargs="+", default=["dedupe", "link"])
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for kind in given.kinds:
        if "beside" in given.parts:
            show(kind, beside(Job(files(given.folder, kind, "3m"))))
        if "calls" in given.parts:
            show(kind, at_two_sizes(lambda folder: calls(Job(folder)), given.folder, kind))
        if "commands" in given.parts:
            show(kind, at_two_sizes(lambda folder: commands(folder, ()), given.folder, kind))
    if "huge" in given.parts:
        folder = files(given.folder, "dedupe", "100m")
        names = "evaluate", "sweep", "audit", "audit --answers"
        show("100m", commands(folder, names, ("parquet", "csv")))
        show("100m", commands(folder, ["evaluate --dask"]))
