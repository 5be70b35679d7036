"""From a worklist to a corrected result, on the command line.

A worklist holds the pairs whose answers would improve the clusters most. It is no random sample.
"""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from examples import assert_close

import pdeval
from pdeval.cli import main

DATA = Path(__file__).parents[2] / "data"
AUDIT = "audit predictions.csv"
GOLD = "--gold gold.csv"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    shutil.copytree(DATA, tmp_path / "data")
    monkeypatch.chdir(tmp_path / "data")

    def call(command, code=0):
        assert main(shlex.split(command)) == code
        captured = capsys.readouterr()
        return captured.out if "json" in command else captured.out + captured.err

    return call


def listed(sheet):
    table = pdeval.read_table(sheet) if isinstance(sheet, str) else sheet
    return table[["tuple_a", "tuple_b"]].to_numpy().tolist()


def answer(path, rows=None):
    """Answer the first rows of a sheet rightly, and save it as done.csv."""
    sheet = pdeval.read_table(path)
    truth = pdeval.read_table("gold.csv").set_index("unique_id")
    a, b = (sheet[side].map(truth["entity_id"]) for side in ("tuple_a", "tuple_b"))
    sheet.assign(correct=(a == b)[:rows]).to_csv("done.csv", index=False)


def test_the_loop_closes(run):
    output = run(f"{AUDIT} --worklist 30 --at 0.8 --records records.csv")
    audit = pdeval.Audit("predictions.csv")
    assert listed("worklist.xlsx") == listed(audit.worklist(30, 0.8))
    assert "pdeval.from_pairs" in output and "pdeval study --worklist" in output
    answer("worklist.xlsx", rows=20)
    flags = (
        re.search(r"report or sample, with the same files and (.*)ANSWERS", output)[1] + "done.csv"
    )
    flags += " --records records.csv"
    options = {"tuples": "records.csv", "threshold": 0.8}
    corrected = pdeval.from_pairs("predictions.csv", **options, decisions="done.csv")
    expected = corrected.dedup.evaluate("gold.csv")["expected"]["f1"]
    before = pdeval.from_pairs("predictions.csv", **options).dedup.evaluate("gold.csv")
    assert expected > before["expected"]["f1"]
    for dask in ("", "--dask"):
        scores = json.loads(run(f"evaluate predictions.csv {GOLD} {flags} --format json {dask}"))
        assert_close(scores["f1"]["expected"], expected)
    assert "Read done.csv: 30 rows; kind worklist" in run(f"sample predictions.csv {flags} -n 5")
    run(f"report predictions.csv {GOLD} {flags}")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "unless a review decided otherwise" in page
    assert "done.csv" in page

    output = run(f"{AUDIT} --worklist 30 --at 0.8 --known done.csv -o next.xlsx")
    assert "--decisions done.csv ANSWERS" in output
    assert listed("next.xlsx") == listed(audit.worklist(30, 0.8, known="done.csv"))


@pytest.mark.parametrize(("flag", "threshold"), [("", 0.5), ("--threshold 0.9", 0.9)])
def test_without_at_it_takes_the_audits_threshold(run, flag, threshold):
    output = run(f"{AUDIT} --worklist 10 {flag} --reviewers ann bo")
    assert f"threshold {threshold}. For another" in output
    expected = listed(pdeval.Audit("predictions.csv").worklist(10, threshold))
    assert [listed(f"worklist-{name}.xlsx") for name in ("ann", "bo")] == [
        expected[::2],
        expected[1::2],
    ]


def test_with_answers_it_takes_the_best_threshold(run):
    audit = pdeval.Audit("predictions.csv")
    flags = "--records records.csv --answers reviewed.xlsx"
    best = json.loads(run(f"{AUDIT} {flags} --format json"))["threshold"]
    output = run(f"{AUDIT} {flags} --worklist 10 --known reviewed.xlsx")
    assert f"threshold {best}, the best" in output
    assert listed("worklist.xlsx") == listed(audit.worklist(10, best, known="reviewed.xlsx"))


def test_match_weights_need_only_at_and_the_advice_keeps_one_to_one(run):
    Path("weights.csv").write_text("id_l,id_r,match_weight\n1,2,9\n1,4,8\n5,6,-2")
    output = run("audit weights.csv --prob match_weight --worklist 9 --at=-1 --one-to-one")
    assert "--threshold=-1.0 --one-to-one --decisions ANSWERS" in output
    assert len(listed("worklist.xlsx")) == 3


def test_an_empty_worklist_is_not_written(run):
    Path("one.csv").write_text("id_l,id_r,prob\n1,2,0.9")
    Path("done.csv").write_text("tuple_a,tuple_b,match\n1,2,yes")
    assert "No answer is left" in run("audit one.csv --worklist 9 --known done.csv")
    assert not Path("worklist.xlsx").exists()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("estimate done.csv", "not a random sample.* --decisions .* pdeval audit, .* --known"),
        ("estimate done.csv --result predictions.csv", "not a random sample"),
        (f"{AUDIT} --answers done.csv", "not a random sample"),
        (f"{AUDIT} --answers done.csv --worklist 5", "not a random sample"),
        ("evaluate predictions.csv --gold done.csv", "not a random sample"),
        (f"{AUDIT} --worklist 0", "--worklist to a number from 1 up"),
        (f"{AUDIT} --worklist 5 -n 5", "Leave out -n"),
        (f"{AUDIT} --worklist 5 --seed 0", "Leave out --seed"),
        (f"{AUDIT} --worklist 5 --by town", "Leave out --by"),
        (f"{AUDIT} --worklist 5 --answers reviewed.xlsx --recheck", "Leave out --recheck"),
        (f"{AUDIT} --worklist 5 --answers reviewed.xlsx --at 0.8", "both choose.* --known"),
        (f"{AUDIT} --at 0.8", "--answers.* --worklist 100"),
        (f"evaluate gold.csv {GOLD} --decisions done.csv", "--decisions is for a file of pairs"),
        ("estimate reviewed.xlsx --decisions done.csv", "--decisions needs a result"),
        ("sample predictions.csv --decisions reviewed.xlsx -o reviewed.xlsx", "input"),
    ],
)
def test_what_does_not_fit_is_refused(run, command, words):
    sheet = pdeval.Audit("predictions.csv").worklist(5, 0.8)
    sheet.assign(correct="no").to_csv("done.csv", index=False)
    assert re.search(words, run(command, 2))
