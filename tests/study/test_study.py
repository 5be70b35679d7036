"""One run of a study, from `add` to its results."""

import json
import shutil
from collections import Counter

import pandas as pd
import pytest
from studies import answered, finish, hand_in, members_by_id, pair_set, small, truth_of

import pdeval
from pdeval import DataError
from pdeval.cli import main


def partition(clusters):
    return set(members_by_id(clusters).values())


def test_figures_are_the_audits_and_clusters_obey_answers_that_were_asked_twice(tmp_path):
    pairs, records, truth = small()
    study = pdeval.Study(tmp_path)
    study.add(pairs, records=records, reviewers=["ann", "bo"], n=80, count=60, worklist=15)
    status, rounds = finish(study, truth, wrong=0.04, rng=0)
    assert len(rounds) <= 5 and status.due == []

    # The same files give the same figures in an audit of the user's own.
    rows = pd.concat(map(pdeval.read_table, (tmp_path / "answers").iterdir()), ignore_index=True)
    is_of_worklist = rows["pdeval_design"].str.contains(":worklist:")
    assert is_of_worklist.sum() == 15
    audit, samples = pdeval.Audit(pairs, records=records), rows[~is_of_worklist]
    assert study.threshold == status.threshold == audit.sweep(samples)["candidate_f1"].idxmax()
    expected = audit.estimate(samples, study.threshold)
    assert not expected.attrs["provisional"] and "n_clusters" in expected.index
    pd.testing.assert_frame_equal(study.estimate(), expected)
    pd.testing.assert_frame_equal(study.audit.estimate(study.sheets, study.threshold), expected)
    assert status.figures["precision"] == expected.loc["precision"].tolist()

    options = {"tuples": records, "threshold": study.threshold}
    corrected = pdeval.from_pairs(pairs, decisions=rows, **options)
    linked = pdeval.from_pairs(pairs, **options)
    assert partition(study.clusters()) == partition(corrected) != partition(linked)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "clusters.csv"), study.clusters())
    before, after = (
        result.set_index("tuple_id")["cluster_id"].to_dict() for result in (linked, corrected)
    )
    asked = rows.dropna(subset="correct")[["tuple_a", "tuple_b"]].to_numpy().tolist()
    n_asks = Counter(map(frozenset, asked))
    changed = [(a, b) for a, b in asked if (before[a] == before[b]) != (after[a] == after[b])]
    assert changed and all(n_asks[frozenset(pair)] > 1 for pair in changed)


def test_nothing_final_is_written_before_done(study):
    *_, truth = small()
    with pytest.raises(DataError, match="no figures until its first round"):
        study.estimate()
    status = study.update()
    assert status.owed == {"ann": 30, "bo": 30} and not status.figures
    for sheet in status.due:
        hand_in(study, answered(sheet, truth))
    assert "has changed" in repr(study)
    status = study.update()
    assert status.round == 2 and "Provisional figures" in repr(study)
    assert study.estimate().attrs["provisional"]
    assert "provisional" in (study.folder / "report.html").read_text(encoding="utf-8")
    assert not list(study.folder.glob("c*.csv"))
    with pytest.raises(DataError, match="not done"):
        study.clusters()


def test_an_update_with_nothing_new_writes_nothing_and_restores_what_was_deleted(finished):
    def times():
        return {file: file.stat().st_mtime_ns for file in finished.folder.rglob("[!.]*.*")}

    before = times()
    assert finished.update().done and times() == before
    assert not list((finished.folder / "to_review").iterdir())
    content = (finished.folder / "clusters.csv").read_bytes()
    (finished.folder / "clusters.csv").unlink()
    finished.update()
    assert (finished.folder / "clusters.csv").read_bytes() == content
    report = (finished.folder / "report.html").read_text(encoding="utf-8")
    assert finished.report().html == report
    assert "before they were corrected" in report and "provisional" not in report


def test_larger_samples_keep_the_answers(finished, finished_rounds):
    pairs, records, truth = small()
    earlier_ids = members_by_id(finished.clusters())
    status = finished.add(pairs.iloc[::-1], records=records, n=120, count=40, worklist=5)
    assert status.run == 1 and not status.done and not (finished.folder / "clusters.csv").exists()
    assert not pair_set(pd.concat(status.due)) & pair_set(pd.concat(finished_rounds))
    finish(finished, truth)
    audit = pdeval.Audit(pairs, records=records)
    assert pair_set(audit.sheet(120)) <= pair_set(pd.concat(finished.sheets))
    assert "n_clusters" in finished.estimate().index
    id_of = {members: key for key, members in members_by_id(finished.clusters()).items()}
    assert all(id_of.get(members, key) == key for key, members in earlier_ids.items())
    assert finished.changes()["delivery"].unique().tolist() == [1, 2]


def test_a_larger_sample_takes_the_place_of_an_unfinished_one(study):
    *_, truth = small()
    of_ann, of_bo = study.update().due
    hand_in(study, answered(of_ann, truth))
    status = study.add(n=80)
    assert status.round == 1 and not pair_set(pd.concat(status.due)) & pair_set(of_ann)
    # Bo still works on the page that was sent out before.
    hand_in(study, answered(of_bo, truth))
    status = study.update()
    assert 20 <= sum(status.owed.values()) < 40 and not status.problems


def test_a_worklist_can_be_stopped(finished):
    *_, truth = small()
    status = finished.add(worklist=10)
    assert sum(status.owed.values()) == 10
    hand_in(finished, answered(status.due[0], truth))
    status = finished.add(worklist=0)
    assert not any(sheet["pdeval_design"].str.contains(":worklist:").any() for sheet in status.due)
    assert finish(finished, truth)[0].done


def test_the_three_rules_for_the_threshold(finished):
    *_, truth = small()
    best = finished.threshold
    finished.add(min_precision=0.85)
    finish(finished, truth)
    sweep = finished.audit.sweep(finished.sheets)
    precise = sweep[sweep["precision_low"] >= 0.85]
    assert finished.threshold == precise["candidate_recall"].idxmax()

    with pytest.raises(DataError, match=r"cannot show a precision of 1 .*study.add\(n=120\)"):
        finished.add(min_precision=1)
        finish(finished, truth)
    assert not (finished.folder / "clusters.csv").exists()
    assert "no threshold reaches" in repr(finished)
    assert "cannot show a precision" in (finished.folder / "report.html").read_text("utf-8")
    with pytest.raises(DataError, match="cannot show"):
        finished.update()

    assert finished.add(threshold=0.99).run == 1 and finished.threshold == 0.99
    finished.add(threshold="best")
    assert finish(finished, truth)[0].threshold == best
    # The sample cannot judge a threshold below its range, so that takes another run.
    assert finished.add(threshold=0.001).run == 2


@pytest.mark.parametrize("form", ["dict of frames", "list of files"])
def test_two_tables(tmp_path, form):
    files = {name: f"data/two_tables/{name}.csv" for name in ("register", "census")}
    records = {name: pdeval.read_table(file) for name, file in files.items()}
    study = pdeval.Study(tmp_path)
    given = records if form == "dict of frames" else list(files.values())
    study.add("data/two_tables/predictions.csv", records=given, one_to_one=True, n=50)
    _, rounds = finish(study, truth_of("data/two_tables/gold.csv"))
    clusters = study.clusters()
    assert list(clusters) == ["source_dataset", "unique_id", "cluster_id"]
    assert clusters["unique_id"].tolist() == pd.concat(records.values())["unique_id"].tolist()
    corrected = pdeval.from_pairs(
        "data/two_tables/predictions.csv",
        tuples=records,
        threshold=study.threshold,
        one_to_one=True,
        decisions=pd.concat(rounds),
    )
    assert partition(clusters) == partition(corrected)


def test_own_column_names_other_scores_and_odd_ids(tmp_path):
    pairs, records, truth = small()

    def odd(column):
        return "=0" + column.astype(str)

    weights = pd.DataFrame({0: odd(pairs["unique_id_l"]), 1: odd(pairs["unique_id_r"])})
    weights["distance"] = 10 - 20 * pairs["match_probability"]
    people = records.drop(columns="unique_id").set_axis(odd(records["unique_id"]).rename("person"))
    people["mixed"] = [1, "two", *[None] * (len(people) - 2)]
    study = pdeval.Study(tmp_path / "study")
    options = {"records": people, "left": 0, "right": 1, "prob": "-distance", "n": 40}
    with pytest.raises(DataError, match=r"no probabilities.*floor="):
        study.add(weights, **options)
    study.add(weights, floor=-9, **options)
    status, _ = finish(study, truth.set_axis(odd(truth.index)))
    # A spreadsheet would run these ids as formulas.
    assert status.results == ["report.html", "clusters.parquet", "changes.parquet"]
    delivered = pd.read_parquet(study.folder / "clusters.parquet")
    assert delivered["person"].tolist() == people.index.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"records": None}, "needs the matcher's pairs, and all records"),
        ({"n": 0}, "whole number from 1"),
        ({"count": 1.5}, "whole number from 0"),
        ({"reviewers": "ann"}, "list of names"),
        ({"reviewers": ["../ann"]}, "name of a file"),
        ({"threshold": 0.5, "min_precision": 0.9}, "either fixed or chosen"),
        ({"min_precision": 99}, "between 0 and 1"),
        ({"threshold": 5}, "another scale"),
        ({"by": "planet"}, "no column 'planet'"),
        ({"by": pd.Series([1])}, "columns of the records"),
    ],
)
def test_a_refused_first_run_leaves_nothing(tmp_path, options, message):
    pairs, records, _ = small()
    with pytest.raises(DataError, match=message):
        pdeval.Study(tmp_path / "new").add(pairs, **{"records": records, **options})
    assert not list(tmp_path.iterdir())


def test_a_first_run_whose_sample_is_refused_leaves_no_copy(tmp_path):
    pairs, records, _ = small()
    with pytest.raises(DataError, match="Raise n=, or merge"):
        pdeval.Study(tmp_path).add(pairs, records=records, n=12, by="town")
    assert not list(tmp_path.glob("[!.]*"))


def test_a_folder_with_the_users_own_results_is_left_alone(tmp_path):
    pairs, records, _ = small()
    (tmp_path / "clusters.csv").write_text("mine")
    with pytest.raises(DataError, match=r"would replace its clusters\.csv"):
        pdeval.Study(tmp_path).add(pairs, records=records)
    with pytest.raises(DataError, match="no study"):
        pdeval.Study(tmp_path).update()
    assert [file.name for file in tmp_path.iterdir()] == ["clusters.csv"]


def test_a_notebook_shows_the_next_step_and_keeps_names_as_text(study):
    (study.folder / "answers" / "a&amp;b.txt").write_text("hello")
    page = study.update()._repr_html_()
    assert page == study._repr_html_() and "<b>Next: send out" in page and "a&amp;amp;b" in page


def test_the_command_is_the_same_each_time(tmp_path, capsys):
    folder = tmp_path / "linkage"
    command = ["study", str(folder), "--add", "data/predictions.csv"]
    command += ["--records", "data/records.csv", "--reviewers", "ann", "bo", "--count", "400"]
    assert main(command) == 0
    assert f"run: pdeval study {folder}" in capsys.readouterr().out
    shutil.copytree("data/study_answers", folder / "answers", dirs_exist_ok=True)
    assert main([*command, "--format", "json"]) == 0
    status = json.loads(capsys.readouterr().out)
    assert (status["run"], status["done"], status["problems"]) == (1, True, {})
    assert status["figures"]["n_clusters"]["low"] < 600 < status["figures"]["n_clusters"]["high"]
    assert main(["study", str(tmp_path / "other")]) == 2
    assert "use --add PREDICTIONS" in capsys.readouterr().err


def test_a_stored_study_opens_whole(tmp_path):
    study = pdeval.Study(shutil.copytree("tests/files/study_1", tmp_path / "study"))
    stored = json.loads((study.folder / "study.json").read_text())
    clusters = pd.read_csv(study.folder / "clusters.csv")
    status = study.update()
    assert status.done and status.run == 2 and not status.problems
    for measure, row in stored["runs"][1]["figures"].items():
        assert study.estimate().loc[measure].tolist() == pytest.approx(row, rel=1e-6)
    pd.testing.assert_frame_equal(study.clusters(), clusters)
    assert study.compare().attrs["left_out"] > 0

    (study.folder / "study.json").write_text(json.dumps(stored | {"format_version": 2}))
    with pytest.raises(DataError, match=r"format 2.*Upgrade"):
        study.update()
    (study.folder / "study.json").write_text("{")
    with pytest.raises(DataError, match="damaged"):
        study.update()
