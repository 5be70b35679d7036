"""What a review page saves gives the figures that the filled sheet gives."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from browsers import also_in_firefox
from clerks import example, pairs, truthfully
from examples import assert_close
from pandas.testing import assert_frame_equal

import pdeval
from pdeval import sampling
from pdeval.cli import main

STORED = Path(__file__).parents[2] / "files" / "page_1_audit.json"


def reviewed(review, filled, name="review.html"):
    answers = {name: None for name in ("correct", "duplicates") if name in filled}
    clerk = review(filled.assign(**answers), name)
    clerk.fill(filled)
    assert clerk.place.startswith("Everything is answered")
    file = clerk.download(lambda: clerk.press("Enter"))
    assert re.fullmatch(rf"{Path(name).stem}-\d{{4}}-\d\d-\d\d-\d{{6}}\.json", file.name)
    assert clerk.place == "Everything is answered. Now send the file."
    return file


def test_an_audit_its_known_answers_its_decisions_and_its_recheck(review):
    audit = example()[0]
    filled = truthfully(audit.sheet(20))
    filled.loc[3, "correct"] = "?"
    file = reviewed(review, filled)
    assert set(json.loads(file.read_text())[0]) == {
        "saved_at",
        *("tuple_a", "tuple_b", "pdeval_design", "correct", "review_note", "reviewed_by"),
    }
    assert_frame_equal(audit.estimate(file, 0.8), audit.estimate(filled, 0.8))
    assert_frame_equal(audit.sheet(30, known=file), audit.sheet(30, known=filled))
    obeying = [
        pdeval.from_pairs("data/predictions.csv", threshold=0.5, decisions=answers)
        for answers in (file, filled)
    ]
    assert_frame_equal(*obeying)
    again = truthfully(audit.recheck(file))
    both = [file, reviewed(review, again, "again.htm")]
    assert_frame_equal(audit.estimate(both, 0.8), audit.estimate([filled, again], 0.8))


def test_an_audit_of_records(review):
    audit = example()[0]
    filled = truthfully(audit.sheet(3, unit="records"))
    assert_frame_equal(audit.estimate(reviewed(review, filled), 0.8), audit.estimate(filled, 0.8))


@pytest.mark.parametrize(
    "options", [{"strata": "prob"}, {"unit": "records"}, {"unit": "records", "candidates": True}]
)
def test_the_sheets_of_a_result(review, options):
    _, result, records, _ = example()
    filled = truthfully(result.dedup.review_sheet(5, records=records, rng=1, **options))
    file = reviewed(review, filled)
    assert "surname" not in file.read_text()
    assert_frame_equal(result.dedup.estimate(file), result.dedup.estimate(filled))


def test_items_correspondences_and_the_command(review, capsys, tmp_path):
    items = pd.DataFrame({"text": [f"line {i}" for i in range(40)], "topic": ["NA", "07"] * 20})
    filled = sampling.draw(items, 4, strata="topic", rng=0).assign(correct=["yes", "no", "?", "no"])
    file = reviewed(review, filled)
    assert "line" not in file.read_text()
    assert sampling.estimate(file) == sampling.estimate(filled)
    assert_frame_equal(sampling.estimate_by_stratum(file), sampling.estimate_by_stratum(filled))
    filled.to_parquet(tmp_path / "filled.parquet")
    printed = []
    for answers in (file, tmp_path / "filled.parquet"):
        assert main(["estimate", str(answers)]) == 0
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1] != ""

    alignment = pdeval.alignments.read("data/reference.sssom.tsv")
    filled = sampling.draw(alignment, 2, rng=0).assign(correct=["yes", "no"])
    file = reviewed(review, filled, "alignment.html")
    assert sampling.estimate(file) == sampling.estimate(filled)
    assert pdeval.read_table(file)["entity2"].tolist() == filled["entity2"].tolist()

    filled = sampling.draw_difference(range(100), range(20, 120), 5, rng=0)
    filled["correct"] = ["yes", "no", "yes", "yes", "no"]
    file = reviewed(review, filled, "difference.html")
    assert sampling.estimate_difference(file) == sampling.estimate_difference(filled)


@also_in_firefox
def test_ids_survive_exactly(review):
    odd = ["007", "NA", "1.0", "🦆", "null", 'a"\\\u2028b']
    for i, left in enumerate([[2**53 + 1, 2**63 - 1, -(2**60) - 1], odd, ["1.0", "2.0"]]):
        right = [key - 2 if i == 0 else f"1{key}" for key in left]
        sheet = sampling.draw(pd.DataFrame({"tuple_a": left, "tuple_b": right}), 9, rng=0)
        filled = sheet.assign(correct="yes")
        file = reviewed(review, filled, f"{i}.html")
        assert sampling.estimate(file) == sampling.estimate(filled)
        saved = [row["tuple_a"] for row in json.loads(file.read_bytes())]
        assert [*map(str, saved)] == [*map(str, sheet["tuple_a"])]


def test_ids_that_pandas_wrote_as_floats_are_still_mended(tmp_path):
    sheet = sampling.draw(pd.DataFrame({"tuple_a": [1, 2], "tuple_b": [3, 4]}), 2)
    filled = sheet.assign(correct="yes")
    file = tmp_path / "own.json"
    filled.astype({"tuple_b": float}).to_json(file, orient="records")
    assert sampling.estimate(file) == sampling.estimate(filled)


def test_a_reviewers_share_bears_the_name_and_so_does_an_answer_that_is_overruled(review, tmp_path):
    sheet = pairs(6).assign(correct=["yes", "yes", *[None] * 4], reviewed_by="cy")
    sampling.write_sheet(sheet, tmp_path / "review.html", reviewers=["ann"])
    clerk = review(name="review-ann.html")
    assert clerk.read("#reviewer") == "for ann"
    clerk.press("ArrowLeft", "n")
    assert clerk.saved("reviewed_by") == ["cy", *["ann"] * 5]


def test_a_stored_file_opens_in_python_and_on_the_page(review):
    audit = example()[0]
    sheet = pdeval.Audit("data/predictions.csv", records=example()[2], threshold=0.5).sheet(12)
    assert_close(audit.estimate(STORED, 0.8), audit.estimate(truthfully(sheet), 0.8))
    clerk = review(sheet)
    clerk.load(STORED)
    saved = pd.read_json(clerk.save(), dtype=str).drop(columns="saved_at")
    assert saved.equals(pd.read_json(STORED, dtype=str))
