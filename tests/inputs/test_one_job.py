"""The same files and options give the same figures from every entry point."""

import itertools
import json
import re
import shlex
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from examples import assert_close, scattered, searched

import pdeval
from pdeval.cli import main

KINDS = ["deduplication", "link", "one-to-one", "labelled"]
JOBS = [*((kind, "unique_id") for kind in KINDS), ("link", "person_id")]
# Each kind of job, and each name of the ids, comes once with the records and once without.
with_and_without_records = pytest.mark.parametrize(
    ("job", "has_records"),
    [
        (("deduplication", "unique_id"), True),
        (("deduplication", "person_id"), False),
        (("link", "person_id"), True),
        (("link", "unique_id"), False),
        (("one-to-one", "unique_id"), True),
        (("one-to-one", "unique_id"), False),
        (("labelled", "unique_id"), True),
        (("labelled", "person_id"), False),
    ],
    indirect=["job"],
    ids=lambda value: " ".join(value) if isinstance(value, tuple) else None,
)


def closure(scored, one_to_one):
    """The pairs that end up together, when links enter from the highest score down."""
    accepted = [(a, b, score) for a, b, score in scored if score >= 0.5]
    cluster_of = {}
    for a, b, _ in sorted(accepted, key=lambda pair: -pair[2]):
        merged = cluster_of.get(a, {a}) | cluster_of.get(b, {b})
        if not one_to_one or len({source for source, _ in merged}) == len(merged):
            cluster_of |= dict.fromkeys(merged, merged)
    clusters = cluster_of.values()
    return {pair for cluster in clusters for pair in itertools.combinations(sorted(cluster), 2)}


@pytest.fixture(params=JOBS, ids=" ".join)
def job(request, tmp_path, monkeypatch):
    """Files of a small job, and its precision and recall by set arithmetic."""
    kind, id = request.param
    rng = np.random.default_rng(1)
    sources = "xy" if kind in ("link", "one-to-one") else "x"
    people = [(source, number) for source in sources for number in range(1, 1 + 40 // len(sources))]
    entity = dict(zip(people, rng.integers(0, 14, len(people)).tolist(), strict=True))
    counted = [
        (a, b) for a, b in itertools.combinations(people, 2) if sources == "x" or a[0] != b[0]
    ]
    true = {(a, b) for a, b in counted if entity[a] == entity[b]}
    scored = [
        (*pair, rng.uniform(0.3, 1))
        for pair in counted
        if rng.random() < (0.5 if pair in true else 0.015)
    ]
    if kind == "labelled":
        counted = [pair for pair in counted if rng.random() < 0.4]
    linked = closure(scored, kind == "one-to-one") & set(counted)
    counted_true = true & set(counted)

    def keys(members, end=""):
        table = pd.DataFrame(members, columns=[f"source_dataset{end}", f"{id}{end}"])
        return table if len(sources) > 1 else table.iloc[:, 1:]

    def sides(rows):
        return keys([row[0] for row in rows], "_l").join(keys([row[1] for row in rows], "_r"))

    monkeypatch.chdir(tmp_path)
    gold = keys(people).assign(entity_id=entity.values())
    if kind == "labelled":
        gold = sides(counted).assign(label=[int(pair in true) for pair in counted])
    gold.to_csv("gold.csv", index=False)
    sides(scored).assign(match_probability=[row[2] for row in scored]).to_csv(
        "pairs.csv", index=False
    )
    keys(people).assign(name="n").sample(frac=1, random_state=0).to_csv("records.csv", index=False)
    options = {}
    flags = ""
    if id != "unique_id":
        options |= {"left": f"{id}_l", "right": f"{id}_r"}
        flags += f"--id {id} "
    if kind == "one-to-one":
        options["one_to_one"] = True
        flags += "--one-to-one"
    names = [f"{source}-__-{number}" if len(sources) > 1 else number for source, number in people]
    return SimpleNamespace(
        kind=kind,
        options=options,
        flags=flags,
        entity=pd.Series(entity.values(), names),
        figures=[
            len(linked & counted_true) / len(linked),
            len(linked & counted_true) / len(counted_true),
        ],
        counts=[len(linked - counted_true), len(counted_true - linked)],
    )


def copies(result):
    """The result as it is, after a file, after a merge, and with no attrs."""
    result.dedup.to_parquet("result.parquet")
    stored = pdeval.read_parquet("result.parquet")
    assert stored.attrs == result.attrs != {}
    result.to_csv("result.csv", index=False)
    bare = result.copy()
    bare.attrs = {}
    merged = result.merge(result[["tuple_id"]].assign(town="t"))
    return result, stored, pdeval.read_table("result.csv"), merged, bare


def answered(sheet, entity):
    return sheet.assign(correct=sheet["tuple_a"].map(entity) == sheet["tuple_b"].map(entity))


def shares_in(report):
    return [float(share) / 100 for share in re.findall(r"([\d.]+)%", str(report))]


@with_and_without_records
def test_python(job, has_records):
    records = "records.csv" if has_records else None
    assert 0 < min(job.figures) <= max(job.figures) < 1
    sweep = pdeval.threshold_sweep(
        "pairs.csv", "gold.csv", thresholds=0.5, tuples=records, **job.options
    )
    assert_close(sweep.iloc[0, :2], job.figures)
    result = pdeval.from_pairs("pairs.csv", tuples=records, threshold=0.5, **job.options)
    for copy in copies(result):
        dedup = copy.dedup
        assert_close(dedup.evaluate("gold.csv")["expected"][:2], job.figures)
        assert_close(pdeval.compare_results({0: copy}, "gold.csv")["expected"][:2], job.figures)
        assert_close(dedup.most_probable().dedup.world_scores("gold.csv").iloc[0, 2:4], job.figures)
        errors = dedup.errors("gold.csv", records=records, pairs="pairs.csv")
        assert [(errors["kind"] == "false").sum(), (errors["kind"] != "false").sum()] == job.counts
        if job.kind != "labelled":
            for strata in (None, "prob"):
                sheet = answered(
                    dedup.review_sheet(999, records=records, strata=strata), job.entity
                )
                assert_close(dedup.estimate(sheet)["value"], job.figures[:1])
            sheet = dedup.review_sheet(99, records="records.csv", unit="records", candidates=True)
            scores = dedup.estimate(searched(sheet, job.entity), records="records.csv")
            assert_close(scores["value"][:2], job.figures)
    report = copy.dedup.report("gold.csv", records=records, pairs="pairs.csv")
    assert_close(shares_in(report), job.figures, 6e-4)
    gold = pdeval.read_table("gold.csv").rename(
        columns=lambda name: name.replace("person", "unique")
    )
    assert_close(scattered(result).dedup.evaluate(gold)["expected"][:2], job.figures)


def test_an_audit(job):
    if job.kind == "labelled":
        pytest.skip("an audit draws its own pairs")
    audit = pdeval.Audit("pairs.csv", records="records.csv", **job.options)
    sheets = (
        answered(audit.sheet(999, lookalikes=0), job.entity),
        searched(audit.sheet(99, unit="records", lookalikes=0), job.entity),
    )
    result = pdeval.from_pairs("pairs.csv", threshold=0.5, **job.options)
    for judged in (0.5, *copies(result)):
        assert_close(audit.estimate(sheets, judged)["value"][["precision", "recall"]], job.figures)
    assert_close(audit.sweep(sheets)["precision"][0.5], job.figures[0])


@with_and_without_records
def test_the_command_line(job, capsys, has_records):
    records = "--records records.csv" if has_records else ""

    def run(command):
        assert main(shlex.split(command)) == 0
        text = capsys.readouterr().out
        return pd.DataFrame(json.loads(text)) if "json" in command else text

    pairs = f"pairs.csv {job.flags} {records}"
    copies(pdeval.from_pairs("pairs.csv", threshold=0.5, **job.options))
    dask_flags = [""] if records else ["", "--dask"]
    gold_id = job.flags.replace("--one-to-one", "").replace("--id", "--gold-id")
    for result in (f"{pairs} --threshold 0.5", "result.parquet", "result.csv"):
        for dask in dask_flags:
            scores = run(f"evaluate {result} --gold gold.csv --format json {dask} {gold_id}")
            assert_close(scores.loc["expected"][:2], job.figures)
    assert_close(
        run(f"sweep {pairs} --gold gold.csv --thresholds 0.5 --format json")["0.5"][:2], job.figures
    )
    assert_close(
        shares_in(run(f"report {pairs} --threshold 0.5 --gold gold.csv")), job.figures, 6e-4
    )
    if job.kind == "labelled":
        return
    # The audit's options are not typed again.
    again = f"audit {pairs.replace('--one-to-one', '')} --at 0.5 --answers"
    for draw, read in (
        (f"sample {pairs} --threshold 0.5", "estimate"),
        (f"audit {pairs} --threshold 0.4", again),
    ):
        run(f"{draw} -n 999")
        answered(pdeval.read_table("review.xlsx"), job.entity).to_csv("filled.csv", index=False)
        assert_close(run(f"{read} filled.csv --format json")["precision"]["value"], job.figures[0])


def test_each_input_is_read_once(tmp_path, monkeypatch, capsys):
    """Every table's ids are converted once, and every sheet's seals are verified once."""
    converted, verified = [], []
    as_ids, read_seals = pdeval.arrays.ids.as_ids, pdeval.sheets.seal.read_seals
    monkeypatch.setattr(
        "pdeval.arrays.ids.as_ids", lambda v, c: converted.append((c, len(v))) or as_ids(v, c)
    )
    monkeypatch.setattr(
        "pdeval.sheets.seal.read_seals", lambda t: verified.append(len(t)) or read_seals(t)
    )
    files = f"data/predictions.csv --records data/records.csv --by town -o {tmp_path}/report.html"
    for command, tables in (
        ("audit --answers data/reviewed.xlsx", 1),
        ("report --gold data/gold.csv", 2),
    ):
        converted.clear()
        name, *flags = command.split()
        assert main([name, *files.split(), *flags]) == 0
        assert converted.count(("unique_id_l", 1027)) == converted.count(("unique_id_r", 1027)) == 1
        assert converted.count(("unique_id", 1042)) == tables
    assert verified == [300]
