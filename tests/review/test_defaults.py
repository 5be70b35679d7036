"""With default options, an audit's figures are right, or say what they are."""

import json

import numpy as np
import pandas as pd
import pytest
from audits import separate_pairs
from examples import assert_close, searched

import pdeval
from pdeval import Audit, DataError, from_pairs
from pdeval.cli import main
from pdeval.sampling import write_sheet

PAIRS, RECORDS = (pdeval.read_table(f"data/{name}.csv") for name in ("predictions", "records"))
TRUTH = pdeval.read_table("data/gold.csv").set_index("unique_id")["entity_id"]


def reviewed(sheet, entity=TRUTH, is_wrong=False):
    same = (sheet["tuple_a"].map(entity) == sheet["tuple_b"].map(entity)) ^ is_wrong
    return sheet.assign(correct=same.astype(object).where(sheet["tuple_b"].notna()))


def random_names(rng, count):
    letters = rng.integers(97, 105, (count, 12), dtype=np.uint8)
    return np.array([f"{word[:6]} {word[6:]}" for word in letters.view("S12").astype(str).ravel()])


@pytest.fixture(scope="module")
def example():
    return Audit(PAIRS, records=RECORDS)


@pytest.fixture(scope="module")
def steps():
    """Of 100 pairs each at 0.15, 0.35 and 0.9998, there are 0, 85 and 95 true."""
    true = np.concatenate([np.arange(100) < count for count in (0, 85, 95)])
    return separate_pairs(np.repeat([0.15, 0.35, 0.9998], 100), true)


def test_the_best_threshold_may_lie_below_a_half(steps, tmp_path, capsys):
    f1 = steps.audit.sweep(sheet := steps.review(300, 0))["candidate_f1"]
    assert 0.15 < f1.idxmax() <= 0.35 and f1.max() == pytest.approx(360 / 380)
    steps.pairs.to_csv(tmp_path / "p.csv", index=False)
    sheet.to_csv(tmp_path / "s.csv", index=False)
    assert main(["audit", str(tmp_path / "p.csv"), "--answers", str(tmp_path / "s.csv")]) == 0
    assert "thresholds from 0.01 up" in capsys.readouterr().out


@pytest.mark.parametrize("seed", range(10))
def test_the_range_ends_where_the_closure_outgrows_the_scored_pairs(seed):
    rng = np.random.default_rng(seed)
    ends = {tuple(sorted(rng.choice(60, 2, replace=False).tolist())) for _ in range(45)}
    pairs = [(a, b, rng.integers(1, 20) / 20) for a, b in sorted(ends)]

    def n_links(threshold):
        return len(from_pairs(pairs, threshold=threshold).dedup.pairs())

    sensible = [cut / 20 for cut in range(1, 10) if n_links(cut / 20) <= 1.5 * len(pairs)]
    assert n_links(Audit(pairs).threshold) == n_links(min(sensible, default=0.5))


def test_the_search_is_as_deep_at_any_threshold(example):
    audits = [example, Audit(PAIRS, records=RECORDS, threshold=0.95)]
    depths = [
        audit.estimate(reviewed(audit.sheet(30)), 0.95).attrs["lookalikes"] for audit in audits
    ]
    assert depths == [(PAIRS["match_probability"] >= 0.5).sum()] * 2


def test_a_known_sheet_from_a_half_up_still_pools_with_the_next(example):
    first = reviewed(Audit(PAIRS, records=RECORDS, threshold=0.5).sheet(60))
    second = reviewed(example.sheet(60, rng=1, known=first))
    assert example.sweep([first, second]).index[0] == 0.5
    other_pairs = Audit(PAIRS[1:], records=RECORDS)
    assert other_pairs.sweep(reviewed(other_pairs.sheet(60, known=first))).index[0] < 0.1


def test_calibration_follows_its_labels(steps):
    fitted = steps.audit.calibrate(steps.review(300, 0))["prob"]
    assert_close(fitted[[0, 100, 200]], [0, 0.85, 0.95], 0.01)
    fitted = steps.audit.calibrate(steps.review(150, 0))["prob"]
    assert_close(fitted[[0, 100, 200]], [0, 0.85, 0.95], 0.1)


@pytest.mark.parametrize("as_labels", [False, True])
def test_new_records_are_no_improvement(as_labels):
    kept = RECORDS[RECORDS.index % 11 > 0]
    is_old = PAIRS[["unique_id_l", "unique_id_r"]].isin(set(kept["unique_id"])).all(axis=1)
    old = from_pairs(PAIRS[is_old], tuples=kept, threshold=0.8)
    old = old[["tuple_id", "cluster_id"]] if as_labels else old
    audit = Audit(PAIRS, results=[old], records=RECORDS)
    sheets = [reviewed(audit.sheet(300)), reviewed(audit.sheet(100, unit="records"))]
    table = audit.compare(sheets, 0.8, old)
    assert_close(table[["difference", "low", "high"]], np.zeros((5, 3)))
    assert table.attrs["left_out"] == 95 and "95 records left out" in repr(table)
    table = audit.compare(sheets, from_pairs(PAIRS, tuples=RECORDS, threshold=0.8), old)
    assert table["better"].isna().all()
    assert "leaves out 95 records" in audit.estimate(sheets, old).attrs["caveats"][1]

    # On the shared records, the figures are those of a job that never had the others.
    whole, alone = Audit(PAIRS, results=[old], threshold=0.3), Audit(PAIRS[is_old], threshold=0.3)
    gaps = [
        judge.compare(reviewed(judge.sheet(9999)), 0.3, old)["difference"]
        for judge in (whole, alone)
    ]
    assert_close(gaps[0]["precision"], gaps[1]["precision"])


def test_figures_are_provisional_until_the_rechecks_are_done(example, tmp_path, capsys):
    def first_lines(sheets):
        files = [write_sheet(sheet, tmp_path / f"{i}.xlsx")[0] for i, sheet in enumerate(sheets)]
        command = ["audit", "data/predictions.csv", "--answers", *map(str, files)]
        assert main(command) == 0
        outputs = [capsys.readouterr().out, example.report(sheets, 0.8)]
        outputs += [example.estimate(sheets, 0.8), example.sweep(sheets).iloc[:, :3]]
        outputs.append(example.compare(sheets, 0.8, 0.9))
        assert main([*command, "--format", "json"]) == 0
        is_marked = json.loads(capsys.readouterr().out).get("provisional", False)
        return {is_marked, *("provisional" in str(output).splitlines()[0] for output in outputs)}

    sheets = [reviewed(example.sheet(60))]
    assert first_lines(sheets) == {True}
    while len(again := example.recheck(sheets)):
        sheets.append(reviewed(again))
    assert first_lines(sheets) == {False}


@pytest.mark.parametrize("seed", range(3))
def test_unchecked_limits_allow_for_the_errors_that_contradictions_reveal(example, seed):
    sheet = example.sheet(200, unit="records", rng=seed)
    is_wrong = np.random.default_rng(seed).random(len(sheet)) < 0.05
    true = from_pairs(PAIRS, tuples=RECORDS, threshold=0.5).dedup.evaluate(TRUTH)["expected"]
    value, low, high = example.estimate(reviewed(sheet, is_wrong=is_wrong), 0.5).loc["recall"]
    # So many wrong answers can also make the lists seem short, and then there is no lower limit.
    assert not low >= value and value < true["recall"] - 0.1 and true["recall"] < high


@pytest.fixture(scope="module")
def job():
    """Each of 30 entities has 80 records that look alike, and the matcher links only some."""
    entity = pd.Series(np.arange(2400) // 80)
    names = random_names(np.random.default_rng(0), 30)[entity]
    records = pd.DataFrame({"id": entity.index, "name": names})
    audit = Audit([(i, i + 1, 0.9) for i in range(0, 2400, 2)], records=records)
    return audit, reviewed(audit.sheet(30, unit="records"), entity), entity, records


class TestShortLists:
    def test_they_give_upper_bounds(self, job):
        audit, sheet, entity, _ = job
        table = audit.estimate(sheet, 0.5)
        bounds = ["recall", "f1", "bcubed_recall", "bcubed_f1", "n_clusters"]
        assert table.index[table["low"].isna()].tolist() == bounds
        assert table["high"]["recall"] > 1 / 79 and table["high"]["n_clusters"] > 30
        assert "at most" in repr(table).splitlines()[0]
        assert audit.aggregate(sheet, 0.5)["low"].isna().all()
        result = pdeval.from_labels(np.arange(2400) // 2)
        assert np.isnan(result.dedup.estimate(sheet)["low"]["recall"])
        swept = audit.sweep([sheet, reviewed(audit.sheet(30), entity)])
        assert swept["recall_low"].isna().all() and swept["recall_high"].notna().all()
        text = " ".join(str(audit.report(sheet, 0.5)).split())
        assert f"True entities at most {table['high']['n_clusters']:.0f}" in text
        assert "Recall at most" in text and "Missed links at least" in text

    def test_the_users_figures_wait_for_a_search(self, job):
        audit, sheet, entity, _ = job
        with pytest.raises(DataError, match="search the data for each drawn record"):
            audit.aggregate(sheet, 0.5, lambda entities: entities.size() > 1)
        done = searched(sheet, entity)
        assert_close(audit.aggregate(done, 0.5, lambda entities: entities.size() > 1)["value"], 30)
        assert audit.estimate(done, 0.5).notna().all(axis=None)

    def test_the_command_line_says_at_most(self, job, tmp_path, monkeypatch, capsys):
        _, sheet, _, records = job
        monkeypatch.chdir(tmp_path)
        pairs = pd.DataFrame({"id_l": range(0, 2400, 2), "id_r": range(1, 2400, 2), "prob": 0.9})
        for name, table in {"p": pairs, "r": records, "s": sheet}.items():
            table.to_csv(f"{name}.csv", index=False)
        assert (
            main(["audit", "p.csv", "--records", "r.csv", "--answers", "s.csv", "--at", "0.5"]) == 0
        )
        rows = capsys.readouterr().out.splitlines()
        assert all("at most" in row for row in rows if row.startswith(("recall", "n_clusters  ")))


def test_the_lower_limit_allows_for_a_few_unlisted_duplicates(example):
    sheet = reviewed(example.sheet(200, unit="records"))
    listed_only = example.estimate(sheet, 0.8).loc["n_clusters"]
    # The same duplicates, with the assurance that there are no others.
    search = sheet.assign(duplicates=np.where(sheet["tuple_b"].isna(), "none", None))
    with_search = example.estimate(search, 0.8).loc["n_clusters"]
    assert listed_only["value"] - listed_only["low"] > with_search["value"] - with_search["low"] + 3


def visits(seed, kind):
    """Return scored pairs, records and the truth. Scores connect each entity, some only weakly."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 3 if kind == "one-to-one" else 6, 12)
    entity = np.repeat(np.arange(12), sizes)
    first = np.searchsorted(entity, entity)
    source = np.where(first == np.arange(len(entity)), "people", "visits")
    tuple_ids = np.array([f"{name}-__-{i}" for i, name in enumerate(source)])
    later = np.flatnonzero(source == "visits")
    if kind == "one table":
        tuple_ids, first = np.arange(len(entity)), np.arange(len(entity)) - 1
    pairs = {(first[i], i) for i in later}
    pairs |= {(rng.choice(np.flatnonzero(source == "people")), i) for i in later[::3]}
    scored = [(tuple_ids[a], tuple_ids[b], rng.choice([0.02, 0.3, 0.9])) for a, b in sorted(pairs)]
    records = pd.DataFrame({"tuple_id": tuple_ids, "name": random_names(rng, len(tuple_ids))})
    records["cost"] = np.where(source == "visits", rng.integers(1, 99, len(tuple_ids)), np.nan)
    return scored, records, pd.Series(entity, tuple_ids)


def costs(entities):
    has_both = entities["cost"].count().between(1, entities.size() - 1)
    return {"people": 1, "in_both": has_both, "cost": entities["cost"].sum(min_count=1)}


@pytest.mark.parametrize("kind", ["one table", "one-to-one", "one-to-many"])
@pytest.mark.parametrize("seed", range(3))
def test_a_full_review_gives_the_true_figures_without_a_search(seed, kind):
    pairs, records, entity = visits(seed, kind)
    threshold = 0.5 if seed % 2 else None
    audit = Audit(pairs, records=records, one_to_one=kind == "one-to-one", threshold=threshold)
    sheet = reviewed(audit.sheet(999, unit="records"), entity)
    true = pd.DataFrame(costs(records.groupby(entity.to_numpy())))
    for per, wanted in ((None, true.sum()), ("people", true.mean())):
        table = audit.aggregate(sheet, 0.5, costs, per=per)
        assert_close(table[["value", "low", "high"]], np.tile(wanted, (3, 1)).T, 1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_drawn_visit_sees_its_persons_other_visits(seed):
    pairs, records, entity = visits(seed, "one-to-many")
    pairs = [(a, b, score) for a, b, score in pairs if entity[a] == entity[b]]
    sheet = Audit(pairs, records=records, threshold=0.5).sheet(12, unit="records")
    assert set(searched(sheet, entity)["duplicates"].dropna()) == {"none"}


def test_a_report_by_subgroup_takes_ids_in_any_order():
    records = pd.DataFrame({"id": np.arange(40)[::-1], "zip": ["a", "b"] * 20})
    audit = Audit([(i, i + 1, 0.9) for i in range(0, 40, 2)], records=records)
    sheet = audit.sheet(20, lookalikes=0).assign(correct="yes")
    assert "By zip" in audit.report(sheet, 0.5, by="zip").html


def test_kappa_is_congers_whatever_the_names(steps):
    sheet, rng = steps.review(60, 0), np.random.default_rng(0)
    votes = np.array([sheet["correct"] & (rng.random(60) > rate) for rate in (0.05, 0.3, 0.6)])
    yes, pairs = votes.mean(axis=1), [(0, 1), (0, 2), (1, 2)]
    observed = np.mean([votes[x] == votes[y] for x, y in pairs])
    by_chance = np.mean([yes[x] * yes[y] + (1 - yes[x]) * (1 - yes[y]) for x, y in pairs])
    rows = []
    for names in ("abc", "bca", "cba"):
        copies = {
            name: sheet.assign(correct=answers) for name, answers in zip(names, votes, strict=True)
        }
        rows.append(steps.audit.agreement(copies).loc["all"])
    assert_close(rows[0]["kappa"], (observed - by_chance) / (1 - by_chance))
    assert_close(rows, [rows[0]] * 3)
