"""What a later run keeps of the earlier ones: answers and cluster ids."""

import shutil

import numpy as np
import pandas as pd
import pytest
from studies import among, answered, finish, hand_in, members_by_id, pair_set, small

import pdeval
from pdeval import DataError


def test_more_records_keep_the_answers_and_the_ids_and_name_no_winner(finished, finished_rounds):
    pairs, records, truth = small(132)
    earlier, threshold = members_by_id(finished.clusters()), finished.threshold
    status = finished.add(pairs, records=records)
    assert status.run == 2 and set(status.owed) == {"ann", "bo"}
    assert not list(finished.folder.glob("c*.csv")) and not status.results
    assert not pair_set(pd.concat(status.due)) & pair_set(pd.concat(finished_rounds))
    _, rounds = finish(finished, truth)
    assert sum(map(len, rounds)) < 40
    asked_twice = pair_set(pd.concat(finished_rounds[1:]))
    assert not pair_set(pd.concat(rounds)) & asked_twice

    clusters = finished.clusters()
    now = members_by_id(clusters)
    id_of = {members: key for key, members in now.items()}
    assert all(id_of.get(members, key) == key for key, members in earlier.items())
    changes = finished.changes().set_index("change")
    assert set(changes["cluster_id"][["added"]]) == set(now) - set(earlier)
    assert min(set(now) - set(earlier)) > max(earlier)
    # The first run's corrections still hold, whether or not the new sample has their pairs.
    cluster_of = clusters.set_index("unique_id")["cluster_id"]
    first = finished_rounds[0]
    is_linked = first["tuple_a"].map(cluster_of) == first["tuple_b"].map(cluster_of)
    assert (is_linked == (first["correct"] == "yes")).all()

    assert finished.threshold == threshold
    table = finished.compare()
    assert table["better"].isna().all() and (table["difference"] == 0).all()
    assert table.attrs["left_out"] == len(records) - len(small()[1])
    report = (finished.folder / "report.html").read_text(encoding="utf-8")
    assert "Compared with run 1" in report and "All runs" in report


def test_compare_names_the_better_model_on_the_shared_records(finished):
    pairs, records, truth = small()
    old_threshold = finished.threshold
    kept = records.iloc[10:]
    worse = among(pairs, kept).iloc[::2]
    finished.add(worse, records=kept, n=1000)
    status, _ = finish(finished, truth)
    table = finished.compare()
    assert table["better"]["candidate_f1"] == "old" and "candidate F1 is worse" in repr(status)
    assert table.attrs["left_out"] == 10

    # Every candidate was reviewed, so the difference in precision is exact.
    def precision(scored, threshold):
        result = pdeval.from_pairs(scored, tuples=kept, threshold=threshold)
        return result.dedup.evaluate(truth[kept["unique_id"].astype(str)]).iloc[:, 0]["precision"]

    difference = precision(worse, finished.threshold) - precision(among(pairs, kept), old_threshold)
    assert table["difference"]["precision"] == pytest.approx(difference)


@pytest.mark.parametrize("keeps", [True, False])
def test_a_retrained_model_keeps_the_threshold_unless_another_is_clearly_better(tmp_path, keeps):
    def job(n_true):
        """Of 200 pairs at 0.9 all are true, and of 200 at 0.6 the first `n_true`."""
        ids = np.arange(800)
        entity = np.where(ids < 400 + 2 * n_true, ids // 2, ids)
        scores = np.repeat([0.9, 0.6], 200)
        pairs = pd.DataFrame({"id_l": ids[::2], "id_r": ids[1::2], "prob": scores})
        return pairs, pd.Series(entity, ids.astype(str))

    study = pdeval.Study(tmp_path)
    pairs, truth = job(n_true=0)
    study.add(pairs[:210], records=range(800), n=100)
    assert finish(study, truth)[0].threshold > 0.6

    # The second run also finds true pairs with low scores: a few, or many.
    pairs, truth = job(n_true=200)
    truth[400:420] = np.arange(400, 420)
    n_pairs = 222 if keeps else 400
    study.add(pairs[:n_pairs].assign(prob=pairs["prob"] + 0.001))
    finish(study, truth)
    best = study.audit.sweep(study.sheets)["candidate_f1"].idxmax()
    assert best < 0.602 and (study.threshold > 0.602) == keeps


def test_answers_count_if_they_arrive_after_the_next_run(study):
    pairs, records, truth = small(132)
    late = study.update().due
    n_owed = sum(study.add(pairs, records=records).owed.values())
    for sheet in late:
        hand_in(study, answered(sheet, truth))
    status = study.update()
    assert not status.problems and sum(status.owed.values()) < n_owed / 2
    assert not pair_set(pd.concat(status.due)) & pair_set(pd.concat(late))
    finish(study, truth)
    assert study.compare()["better"].isna().all()


def test_cleaning_fields_voids_no_answer_and_changes_no_id(finished):
    _, records, _ = small()
    clusters = finished.clusters()
    texts = records.drop(columns="unique_id").astype("string")
    cleaned = texts.apply(lambda column: column.str.upper().str.replace("-", "")).add_suffix("_std")
    cleaned = cleaned.assign(unique_id=records["unique_id"], loaded="2027-02-01")
    status = finished.add(records=cleaned)
    assert status.run == 2 and not any("went to other" in remark for remark in status.remarks)
    assert sum(status.owed.values()) < 20
    finish(finished, small()[2])
    assert finished.changes()["n_records"].sum() < 10 < len(clusters)


def test_an_id_that_went_to_another_record_loses_its_answers(finished, finished_rounds):
    _, records, truth = small()
    confirmed = finished_rounds[1].query("correct == 'yes'")
    a, b = confirmed[["tuple_a", "tuple_b"]].iloc[0]
    changed = records.astype(dict.fromkeys(records.columns[1:], object))
    changed.iloc[np.flatnonzero(records["unique_id"] == a), 1:] = ["Xq", "Zvyx", "2222-2", "Qwq"]
    status = finished.add(records=changed, n=1000)
    assert "1 id went to other records" in repr(status)
    assert frozenset({str(a), str(b)}) in pair_set(pd.concat(status.due))
    finish(finished, truth.mask(truth.index == str(a), -1))
    cluster_of = finished.clusters().set_index("unique_id")["cluster_id"]
    assert cluster_of[a] != cluster_of[b]
    # Each run has one record that the other lacks.
    assert finished.compare().attrs["left_out"] == 2


@pytest.mark.parametrize("how", ["shuffled", "shifted", "prefixed"])
def test_renumbered_ids_are_refused_and_nothing_changes(finished, how):
    pairs, records, _ = small()
    old_ids = records["unique_id"]
    new_ids = {
        "shuffled": old_ids.sample(frac=1, random_state=0),
        "shifted": np.roll(old_ids, 1),
        "prefixed": "new" + old_ids.astype(str),
    }[how]
    new_id = dict(zip(old_ids, new_ids, strict=True))
    pairs = pairs.assign(
        **{name: pairs[name].map(new_id) for name in ("unique_id_l", "unique_id_r")}
    )
    state = (finished.folder / "study.json").read_bytes()
    with pytest.raises(DataError, match=r"renumbered|share no id"):
        finished.add(pairs, records=records.assign(unique_id=old_ids.map(new_id)), n=99)
    assert (finished.folder / "study.json").read_bytes() == state
    assert not (finished.folder / "runs" / "2").exists() and finished.update().done


def test_a_run_that_was_added_by_mistake_costs_nothing(finished):
    pairs, records, truth = small()
    earlier = finished.clusters()
    finished.add(among(pairs, records[::2]), records=records[::2])
    status = finished.add(pairs, records=records)
    assert status.run == 3 and sum(status.owed.values()) < 20
    finish(finished, truth)
    assert (finished.clusters()["cluster_id"] == earlier["cluster_id"]).mean() > 0.95
    assert finished.compare().attrs["old_run"] == 1


def test_the_same_scores_under_another_constraint_are_another_matcher(tmp_path):
    pairs = [(i, 100 + i, 0.9) for i in range(40)] + [(i, 101 + i, 0.8) for i in range(0, 40, 2)]
    records = [*range(40), *range(100, 140)]
    truth = pd.Series(np.array(records) % 100, list(map(str, records)))
    study = pdeval.Study(tmp_path)
    study.add(pairs, records=records, threshold=0.5)
    finish(study, truth)
    study.add(one_to_one=True)
    finish(study, truth)
    assert study.compare()["better"]["precision"] == "new"


def test_a_run_whose_scores_are_refused_does_not_block_the_next(tmp_path):
    pairs, records, truth = small()
    distances = pairs.iloc[:, :2].assign(distance=1 - pairs["match_probability"])
    study = pdeval.Study(tmp_path)
    [sheet] = study.add(distances, records=records, prob="distance").due
    hand_in(study, answered(sheet, truth))
    with pytest.raises(DataError, match=r"-distance.*yes and no reversed"):
        study.update()
    study.add(prob="-distance", floor=-0.99)
    assert finish(study, truth)[0].run == 2


def test_clusters_that_nobody_was_shown_are_no_delivery(study):
    pairs, records, truth = small(132)
    while not study.update().done:
        saved = shutil.copytree(study.folder, study.folder.parent / "saved", dirs_exist_ok=True)
        for sheet in study.update().due:
            shutil.copy(hand_in(study, answered(sheet, truth)), saved / "answers")
    # This copy has the first run's last answers, but is not updated before the next run comes.
    study = pdeval.Study(saved)
    study.add(pairs, records=records)
    finish(study, truth)
    assert set(study.changes()["cluster_id"]) == set(study.clusters()["cluster_id"])
