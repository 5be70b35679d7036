"""Whatever lands in answers/, nothing is lost and no figure is wrong."""

import json
import re

import pandas as pd
import pytest
from studies import answered, finish, hand_in, pair_set, small

import pdeval
from pdeval.sampling import write_sheet


def reversed_answers(sheet):
    return sheet.assign(correct=sheet["correct"].map({"yes": "no", "no": "yes"}))


def page_content(study, reviewer):
    page = (study.folder / "to_review" / f"review-{reviewer}.html").read_text(encoding="utf-8")
    return json.loads(re.search(r'id="sheet">(.*?)</script>', page, re.DOTALL)[1])


def test_faulty_files_are_named_and_change_nothing(finished, finished_rounds, tmp_path):
    pairs, records, truth = small(90)
    figures, clusters = finished.estimate(), finished.clusters()
    answers = finished.folder / "answers"
    other = pdeval.Study(tmp_path / "other")
    [foreign] = other.add(pairs, records=records, n=60).due
    hand_in(finished, reversed_answers(answered(foreign, truth)), "other study.csv")
    first = finished_rounds[0]
    hand_in(finished, reversed_answers(first), "old save.csv")
    hand_in(finished, first.assign(tuple_a=first["tuple_a"][::-1].to_numpy()), "sorted.csv")
    hand_in(finished, first.assign(correct="perhaps so"), "words.csv")
    hand_in(finished, first.assign(correct=None), "blank.csv")
    hand_in(finished, first, "copy.csv")
    first[["tuple_a", "tuple_b"]].assign(correct="no").to_csv(answers / "labels.csv")
    (answers / "cut.json").write_text(first.to_json(orient="records")[:500])
    (answers / "empty.xlsx").touch()
    (answers / "photo.png").write_bytes(bytes(range(256)))
    (answers / "page.html").write_bytes((other.folder / "to_review/review.html").read_bytes())
    (answers / ".DS_Store").touch()
    (finished.folder / "to_review" / "saved.json").write_text("[]")
    before = {file: file.read_bytes() for file in answers.iterdir()}

    status = finished.update()
    reasons = {
        "other study.csv": "this study did not draw",
        "old save.csv": "not known which was saved later",
        "sorted.csv": "sorted without the rest",
        "words.csv": "perhaps so",
        "blank.csv": "No row is answered",
        "labels.csv": "no column pdeval_design",
        "page.html": "the review page itself",
        "cut.json": "",
        "empty.xlsx": "",
        "photo.png": "",
    }
    assert status.done and set(status.problems) == set(reasons)
    assert all(reasons[name] in reason for name, reason in status.problems.items())
    assert "to_review/saved.json is not read" in repr(status) and "old save.csv" in repr(status)
    pd.testing.assert_frame_equal(finished.estimate(), figures)
    pd.testing.assert_frame_equal(finished.clusters(), clusters)
    assert {file: file.read_bytes() for file in answers.iterdir()} == before


def test_the_latest_save_counts_and_a_blank_takes_nothing_away(study):
    *_, truth = small()
    of_ann, of_bo = (answered(sheet, truth) for sheet in study.update().due)
    first_half = of_ann.assign(correct=of_ann["correct"].where(of_ann.index < 15))
    second_half = of_ann.assign(correct=of_ann["correct"].where(of_ann.index >= 15))
    key = page_content(study, "ann")["key"]
    hand_in(study, first_half.assign(saved_at="2027-01-05T10:00:00Z"))
    status = study.update()
    assert status.owed == {"ann": 15, "bo": 30} and pair_set(status.due[0]) == pair_set(of_ann[15:])
    # The page keeps the answers in the browser, and now also has those that came back.
    content = page_content(study, "ann")
    assert content["key"] == key
    assert content["given"]["correct"] == first_half["correct"].fillna("").tolist()

    hand_in(study, second_half.assign(saved_at="2027-01-06T10:00:00Z"))
    hand_in(study, reversed_answers(of_ann).assign(saved_at="2027-01-04T10:00:00Z"))
    write_sheet(of_bo, study.folder / "answers" / "from bo.xlsx")
    assert not study.update().problems
    columns = ["tuple_a", "tuple_b", "correct"]
    assert set(study.sheets[0][columns].itertuples(index=False)) == set(
        pd.concat([of_ann, of_bo])[columns].itertuples(index=False)
    )


def test_two_saves_that_cannot_be_ordered_wait_until_one_is_removed(study):
    *_, truth = small()
    of_ann = answered(study.update().due[0], truth)
    hand_in(study, of_ann, "a.csv")
    older = hand_in(study, pd.concat([reversed_answers(of_ann[:3]), of_ann[3:]]), "b.csv")
    status = study.update()
    assert status.owed["ann"] == 3 and set(status.problems) == {"a.csv", "b.csv"}
    older.unlink()
    status = study.update()
    assert list(status.owed) == ["bo"] and not status.problems


@pytest.mark.parametrize(
    ("reviewers", "owed"), [(["ann", "cy"], {"ann": 30, "cy": 20}), (["ann"], {"ann": 50})]
)
def test_a_reviewer_is_replaced_midway(study, reviewers, owed):
    *_, truth = small()
    _, of_bo = study.update().due
    hand_in(study, answered(of_bo[:10], truth))
    status = study.add(reviewers=reviewers)
    assert status.owed == owed and status.round == 1
    pages = {file.name for file in (study.folder / "to_review").iterdir()}
    assert pages == {f"review-{name}.html" for name in reviewers}
    # What Bo still sends counts too.
    hand_in(study, answered(of_bo[:12], truth))
    assert sum(study.update().owed.values()) == 48
    _, rounds = finish(study, truth)
    assert set(pd.concat(rounds)["reviewed_by"]) == set(reviewers)
    assert "bo" in set(study.sheets[0]["reviewed_by"])


def test_answers_that_cannot_all_be_true_are_not_applied(tmp_path):
    records = pd.DataFrame({"id": range(1, 6), "name": ["ann", "anne", "anna", "bo", "bob"]})
    study = pdeval.Study(tmp_path)
    pairs = [(1, 2, 0.9), (2, 3, 0.2), (1, 3, 0.2), (4, 5, 0.2)]
    status = study.add(pairs, records=records, threshold=0.5)
    while not status.done:
        [sheet] = status.due
        is_yes = [{a, b} in ({1, 2}, {2, 3}, {4, 5}) for a, b in sheet.iloc[:, :2].to_numpy()]
        hand_in(study, sheet.assign(correct=is_yes))
        status = study.update()
    assert study.clusters()["cluster_id"].tolist() == [1, 1, 2, 3, 3]
    assert "not applied" in (tmp_path / "report.html").read_text("utf-8")


def test_a_copy_without_the_reviewers_name_is_no_second_vote(study):
    *_, truth = small()
    for sheet in study.update().due:
        hand_in(study, answered(sheet, truth))
        hand_in(study, answered(sheet, truth).drop(columns="reviewed_by"))
    status = study.update()
    assert status.round == 2 and not status.done and not status.problems
    assert len(study.sheets[0]) == 60
