"""Audits with look-alikes, a focus or subgroups, against set arithmetic on the pairs."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from audit_jobs import Job, answered, figures, listed
from audits import MEASURES
from examples import assert_close

import pdeval
from pdeval import Audit, DataError
from pdeval.cli import main
from pdeval.review.lookalikes.search import Search


@pytest.fixture(scope="module")
def records():
    return pdeval.read_table("data/records.csv")


@pytest.fixture(scope="module")
def true():
    gold = pdeval.read_table("data/gold.csv").groupby("entity_id")["unique_id"]
    return {pair for _, ids in gold for pair in itertools.combinations(sorted(ids), 2)}


@pytest.fixture(scope="module")
def pairs(records):
    """The example's pairs, as blocking on the surname would have left them."""
    pairs, surname = (
        pdeval.read_table("data/predictions.csv"),
        records.set_index("unique_id")["surname"],
    )
    pairs = pairs[["unique_id_l", "unique_id_r", "match_probability"]]
    return pairs[pairs["unique_id_l"].map(surname) == pairs["unique_id_r"].map(surname)]


@pytest.fixture(scope="module")
def audit(pairs, records):
    return Audit(pairs, records=records)


def links(pairs, threshold):
    return set(listed(pdeval.from_pairs(pairs, threshold=threshold).dedup.pairs()))


def with_names(job):
    names = np.random.default_rng(0).choice(["Anna Berg", "Anne Berg", "Otto Lund", "Oto Lunt"], 18)
    records = pd.DataFrame({"tuple_id": job.ids, "name": names, "side": list("pq" * 8 + "qq")})
    options = {"one_to_one": job.one_to_one, "link_only": job.link_only}
    return Audit(job.pairs, results=job.results, records=records, **options), records


# Each aim meets one table, several tables, links only, and one-to-one links.
@pytest.mark.parametrize(
    ("seed", "aim"),
    [(seed, {}) for seed in (0, 1, 3, 5)]
    + [(seed, {"focus": 0.8, "by": "side"}) for seed in (1, 2, 5, 7)],
)
def test_reviewing_everything_gives_the_exact_figures(seed, aim):
    job = Job(seed)
    audit, records = with_names(job)
    sheet = answered(audit.sheet(1000, **aim), job.true)
    candidates, side = set(listed(sheet)), records.set_index("tuple_id")["side"]
    lookalikes = candidates - job.candidates
    assert len(sheet) == len(candidates) and candidates >= job.candidates
    assert job.counted(lookalikes) == lookalikes
    assert len(lookalikes) <= sum(score >= 0.5 for *_, score in job.pairs)

    audit = with_names(job)[0]
    for result in (0.8, *job.results):
        whole, parts = audit.estimate(sheet, result), audit.estimate(sheet, result, by="side")
        for group, table in [("pq", whole), ("p", parts.loc["p"]), ("q", parts.loc["q"])]:

            def share(pair, group=group):
                return side[list(pair)].isin(list(group)).mean()

            wanted = figures(job.proposed(result), job.true, candidates, share)
            if lookalikes:
                wanted[1] = figures(job.proposed(result), job.true, candidates, share, True)[1]
                wanted.append(sum(map(share, lookalikes & job.true)))
            if wanted[3] or group == "pq":
                assert_close(table.T, [wanted] * 3)
        a, b = (
            figures(job.proposed(x), job.true, candidates, as_ratio=True) for x in (result, 0.6)
        )
        assert_close(audit.compare(sheet, result, 0.6)["difference"], np.subtract(a, b)[:3])
    swept = audit.sweep(sheet, thresholds=[0.8])[MEASURES].iloc[0]
    assert_close(swept, audit.estimate(sheet, 0.8).loc[MEASURES, "value"])


def test_a_third_of_the_rows_show_what_blocking_lost(audit, pairs, true):
    sheet, candidates = (
        answered(audit.sheet(300), true),
        set(listed(audit.sheet(9999, lookalikes=0))),
    )
    is_lookalike = np.array([pair not in candidates for pair in listed(sheet)])
    assert is_lookalike.sum() == 100 and 30 < is_lookalike[:150].sum() < 70
    recall = len(links(pairs, 0.5) & true) / len(true)
    blind = audit.estimate(answered(audit.sheet(300, lookalikes=0), true), 0.5)
    table = audit.estimate(sheet, 0.5)
    assert "lost" not in blind.index and blind.loc["candidate_recall", "value"] > recall + 0.3
    assert abs(table.loc["candidate_recall", "value"] - recall) < 0.1
    lost = len(set(listed(audit.sheet(9999))) & true - candidates)
    assert table.loc["lost", "low"] < lost < table.loc["lost", "high"]


def test_reading_needs_no_search_and_no_records(audit, pairs, records, true, monkeypatch):
    sheet = answered(audit.sheet(120), true)
    wanted = audit.estimate(sheet, 0.9)
    monkeypatch.delattr(Search, "best_pairs")
    for other in (Audit(pairs), Audit(pairs, records=records[::-1])):
        assert_close(other.estimate([sheet[60:], sheet[:60]], 0.9), wanted)
        assert "What the matcher never proposed" in other.report(sheet, 0.9).html


def test_without_lookalikes_or_low_thresholds_the_sheet_is_that_of_format_2(pairs, records):
    audit = Audit(pairs, records=records, threshold=0.5)
    sheet = audit.sheet(50, lookalikes=0)["pdeval_design"]
    assert sheet.equals(Audit(pairs, threshold=0.5).sheet(50)["pdeval_design"])
    assert sheet[0].startswith("pdeval2:") and audit.sheet(50).iloc[0, -2].startswith("pdeval3:")


def test_a_damaged_sheet_is_refused(audit, pairs, records, true):
    sheet = answered(audit.sheet(90), true)
    for kept in (sheet[1:], sheet[sheet["correct"]]):
        with pytest.raises(DataError, match="missing"):
            audit.estimate(kept, 0.5)
    with pytest.raises(DataError, match="other predictions"):
        Audit(pairs[1:], records=records).estimate(sheet, 0.5)
    with pytest.raises(DataError, match=r"drawn with threshold=0\.04 "):
        Audit(pairs, records=records, threshold=0.7).estimate(sheet, 0.9)


def test_correcting_the_drawn_lookalikes_does_not_correct_the_others(audit, pairs, true):
    sheet, candidates = (
        answered(audit.sheet(60), true),
        set(listed(audit.sheet(9999, lookalikes=0))),
    )
    corrected = pdeval.from_pairs(
        list(links(pairs, 0.5) | (set(listed(sheet)) & true - candidates))
    )
    recall = len(set(listed(corrected.dedup.pairs())) & true) / len(true)
    assert audit.estimate(sheet, corrected).loc["candidate_recall", "value"] < recall + 0.1 < 0.8


def test_a_shallow_search_says_that_it_has_not_run_dry(audit, true):
    shallow, deep = (answered(audit.sheet(150, lookalikes=depth), true) for depth in (0.2, 12))
    assert [audit.estimate(sheet, 0.5).attrs["ran_dry"] for sheet in (shallow, deep)] == [
        False,
        True,
    ]
    assert "lookalikes=0.4" in audit.report(shallow, 0.5).html
    assert "not run dry" not in audit.report(deep, 0.5).html


def test_a_deeper_search_forgets_no_lost_pair(audit, true):
    whole, few = audit.sheet(9999), audit.sheet(9, lookalikes=2)
    lost = audit.estimate(whole := answered(whole, true), 0.5).loc["lost", "value"]
    assert audit.estimate([whole, answered(few, true)], 0.5).loc["lost", "low"] >= lost > 100


def test_a_search_that_found_every_pair_has_run_dry():
    records = pd.DataFrame({"id": [1, 2, 3], "name": ["Anna Berg", "Anne Berg", "Ann Bergh"]})
    audit = Audit([(1, 2, 0.9)], records=records)
    table = audit.estimate(audit.sheet(9, lookalikes=9).assign(correct=1), 0.5)
    assert table.attrs["ran_dry"] and table.loc["lost", "value"] == 2
    with pytest.warns(UserWarning, match="Lower floor"):
        Audit([(1, 2, 0.3)], records=records, threshold=0.2, floor=0.4).sheet(9)


def test_a_narrow_focus_is_not_lost_beside_a_larger_first_round(lopsided):
    pairs, _, true = lopsided
    audit = Audit(pairs)
    first, second = audit.sheet(600), audit.sheet(160, focus=0.99, rng=1)
    first, second = answered(first, true), answered(second, true)
    assert width(audit.estimate([first, second], 0.99)) <= width(audit.estimate(second, 0.99))


def test_the_report_shows_lost_pairs_unless_records_are_hidden(audit, true):
    sheet = answered(audit.sheet(90), true)
    assert "Some lost pairs" in audit.report(sheet, 0.5).html
    assert "Some lost pairs" not in audit.report(sheet, 0.5, hide_records=True).html


def test_hashes_alone_get_no_lookalikes(pairs, records, true):
    hashes = [f"{number:016x}" * 2 for number in pd.util.hash_pandas_object(records["surname"])]
    audit = Audit(pairs, records=records[["unique_id"]].assign(key=hashes))
    with pytest.warns(UserWarning, match="no look-alike"):
        sheet = answered(audit.sheet(50), true)
    assert (
        "could not find true pairs that the matcher never compared" in audit.report(sheet, 0.5).html
    )


@pytest.fixture(scope="module")
def lopsided():
    """4,000 separate pairs, of which a twentieth score 0.99 or more, and a twentieth are rare."""
    rng, first = np.random.default_rng(0), 2 * np.arange(4000)
    score = np.where(rng.random(4000) < 0.05, 0.995, rng.uniform(0.02, 0.98, 4000))
    pairs = pd.DataFrame({"tuple_a": first, "tuple_b": first + 1, "prob": score})
    records = pd.DataFrame({"tuple_id": range(8000), "rare": (rng.random(4000) < 0.05).repeat(2)})
    return pairs, records, set(listed(pairs[rng.random(4000) < 0.6 * score]))


def width(table):
    return table.loc["precision", "high"] - table.loc["precision", "low"]


@pytest.mark.parametrize("as_clusters", [False, True])
def test_a_focus_gets_half_of_the_labels(lopsided, as_clusters):
    pairs, _, true = lopsided
    focus = pdeval.from_pairs(pairs, threshold=0.99) if as_clusters else 0.99
    first = answered(Audit(pairs, threshold=0.5).sheet(200), true)
    second = Audit(pairs).sheet(200, focus=focus, known=first)
    assert len(set(listed(second)) & links(pairs, 0.99)) in range(98, 103)
    assert second["correct"].notna().sum() > 80
    second, audit = answered(second, true), Audit(pairs)
    assert width(audit.estimate(second, 0.99)) < width(audit.estimate(first, 0.99)) / 2
    # Both rounds together are as sure of the focus as the second, and surer of the rest.
    both, alone = (audit.estimate(sheets, 0.99) for sheets in ([first, second], second))
    assert_close(both.loc["precision"], alone.loc["precision"], 0.01)
    assert np.ptp(both.loc["candidate_recall"]) < np.ptp(alone.loc["candidate_recall"])
    assert_close(audit.estimate([second, first], 0.99), both)


def test_by_spreads_the_labels_evenly(lopsided):
    pairs, records, true = lopsided
    rare, options = records.set_index("tuple_id")["rare"], {"lookalikes": 0}
    first, second = (
        answered(Audit(pairs, records=records).sheet(200, by=by, **options), true)
        for by in (None, rare)
    )
    assert second["tuple_a"].map(rare).sum() in range(98, 103)
    audit = Audit(pairs, records=records)
    before, after, both = (
        width(audit.estimate(sheets, 0.5, by="rare").loc[True])
        for sheets in (first, second, [first, second])
    )
    assert max(after, both) < before / 2

    bare = Audit(pairs, records=records[["tuple_id"]])
    with pytest.raises(DataError, match="subgroups as a column"):
        bare.sweep(second)
    Audit(pairs, records=records[["tuple_id"]]).report(second, 0.5, by=[rare])
    Audit(pairs, records=pd.concat([records, records[:1].assign(tuple_id=-1)])).sweep(second)
    assert_close(bare.estimate(second, 0.5, by=rare), audit.estimate(second, 0.5, by="rare"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lookalikes": -1}, "from 0 up"),
        ({"lookalikes": 1e9}, "lower value for lookalikes"),
        ({"focus": 0.02}, "lower threshold"),
        ({"source": "a"}, "does not apply to a sheet of pairs"),
        ({"by": "town", "unit": "records"}, "does not apply to a sheet of records"),
        ({"by": "unknown"}, "no column"),
        ({"by": "town"}, "After the look-alikes, only 20 of"),
        ({"source": "a", "unit": "records"}, "Leave out source=,"),
    ],
)
def test_options_that_cannot_be_met_are_refused(audit, options, message):
    with pytest.raises(ValueError, match=message):
        audit.sheet(30, **options)


def test_the_command_line_draws_and_reads_the_same(tmp_path, capsys, pairs, audit, true):
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    path, files = (
        tmp_path / "sheet.xlsx",
        [f"{tmp_path}/pairs.csv", "--records", "data/records.csv"],
    )
    flags = ["-n", "90", "--lookalikes", "0.05", "--focus", "0.9", "-o", str(path)]
    assert main(["audit", *files, *flags]) == 0
    sheet = answered(pdeval.read_table(path), true)
    assert listed(sheet) == listed(audit.sheet(90, lookalikes=0.05, focus=0.9))
    sheet.to_csv(path := tmp_path / "filled.csv", index=False)
    capsys.readouterr()
    assert main(["audit", *files, "--answers", str(path), "--at", "0.9", "--format", "json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["lost"] == audit.estimate(sheet, 0.9).loc["lost"].to_dict()
    assert "ended too soon" in printed.err and "--lookalikes 0.1" in printed.err
