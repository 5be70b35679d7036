"""Audits, against set arithmetic on the pairs."""

from collections import Counter

import audits
import numpy as np
import oracle
import pandas as pd
import pytest
from audit_jobs import Job, answered, figures, listed, pairs_of
from examples import assert_close, labels, searched
from scipy import special, stats

import pdeval
from pdeval import Audit, DataError, sampling

MEASURES = audits.MEASURES


@pytest.fixture(params=["listed", "unlisted"])
def listing(request, monkeypatch):
    if request.param == "unlisted":
        monkeypatch.setattr("pdeval.review.design.candidates.LISTED_PAIRS", 4)


# These seeds give each kind of job, and from none to two other results.
@pytest.mark.parametrize("seed", [0, 1, 2, 3, 5, 7])
def test_reviewing_every_candidate_gives_the_exact_figures(seed, listing):
    job = Job(seed)
    sheet = answered(job.audit.sheet(1000), job.true)
    assert sorted(listed(sheet)) == sorted(job.candidates)
    sweep = job.audit.sweep(sheet)
    assert sweep.index[0] == job.audit.threshold and sweep.index.is_monotonic_increasing
    for threshold, row in sweep.iterrows():
        assert_close(row, np.repeat(job.figures(threshold)[:3], 3))

    by = pd.Series(list("pq" * 8 + "qq"), job.ids[::-1], name="side")
    for result in (0.8, *job.results):
        assert_close(job.audit.estimate(sheet, result).T, [job.figures(result)] * 3)
        table = job.audit.estimate(sheet, result, by=by)
        assert table.index.names == ["side", "measure"]
        for group in "pq":
            wanted = job.figures(result, share=lambda pair, g=group: (by[list(pair)] == g).mean())
            assert_close(table.loc[group, "value"], wanted)
        gap = np.subtract(*(job.figures(judged, as_ratio=True) for judged in (result, 0.6)))[:3]
        table = job.audit.compare(sheet, result, 0.6)
        assert_close(table.iloc[:, :3].T, [gap] * 3)
        assert table["better"].tolist() == [{1: "a", -1: "b"}.get(x) for x in np.sign(gap.round(9))]


@pytest.mark.parametrize("seed", [0, 1, 3, 5])
def test_a_sample_gives_the_same_figures_by_every_route(seed, listing):
    job = Job(seed)
    sheet = answered(job.audit.sheet(24, rng=seed), job.true)
    assert len(set(listed(sheet)) & job.candidates) == len(sheet) == min(24, len(job.candidates))
    sweep = job.audit.sweep(sheet, thresholds=[0.5, 0.7])
    for threshold in sweep.index:
        table = job.audit.estimate(sheet[::-1], threshold)
        assert_close(table.loc[MEASURES].to_numpy().ravel(), sweep.loc[threshold])
        assert_close(table.loc[["tp", "fp"], "value"].sum(), len(job.proposed(threshold)))
        closure = pdeval.from_pairs(job.pairs, threshold=threshold, one_to_one=job.one_to_one)
        assert_close(job.audit.estimate(sheet, closure), table)
        assert job.audit.compare(sheet, threshold, closure)["better"].isna().all()


def test_every_candidate_is_equally_likely_within_a_runaway_cluster(monkeypatch):
    monkeypatch.setattr("pdeval.review.design.candidates.LISTED_PAIRS", 0)
    chain = [(i, i + 1, 0.9) for i in range(9)]
    audit = Audit(chain)
    drawn = Counter(pair for seed in range(300) for pair in listed(audit.sheet(12, rng=seed)))
    for scored in (True, False):
        counts = [count for (a, b), count in drawn.items() if (b == a + 1) == scored]
        assert len(counts) == (9 if scored else 36) and stats.chisquare(counts).pvalue > 0.01


def test_a_runaway_cluster_is_not_listed_and_does_not_take_all_labels():
    audit = Audit([(i, i + 1, 0.6 + 0.3 * (i % 2)) for i in range(39_999)])
    assert audit.n_candidates == 40_000 * 39_999 // 2
    small, large = (listed(audit.sheet(n)) for n in (100, 200))
    assert sum(b == a + 1 for a, b in small) > 20 and len(set(small) & set(large)) > 95


def test_one_large_stratum_is_close_to_clopper_pearson():
    audit = audits.separate_pairs(np.full(50_000, 0.9), np.ones(50_000, bool)).audit
    sheet = audit.sheet(14)
    for k in (14, 7):
        estimate = audit.estimate(sheet.assign(correct=np.arange(14) < k), 0.5).loc["precision"]
        exact = sampling.proportion(k, 14)
        assert estimate["low"] < exact.low and estimate["value"] == exact.value
        assert_close(estimate, [exact.value, exact.low, exact.high], 0.04)


@pytest.fixture
def example():
    pairs = pdeval.read_table("data/predictions.csv")
    pairs = pairs[["unique_id_l", "unique_id_r", "match_probability"]]
    pairs = pairs.set_axis(["tuple_a", "tuple_b", "prob"], axis=1)
    entity = pdeval.read_table("data/gold.csv").set_index("unique_id")["entity_id"]
    return audits.Case(pairs, entity, {"records": pdeval.read_table("data/records.csv")})


def test_a_sheet_shows_fields_and_no_scores_and_depends_on_nothing_but_the_seed(example):
    sheet = example.audit.sheet(100)
    assert sheet.columns[:4].tolist() == ["tuple_a", "tuple_b", "first_name_a", "first_name_b"]
    assert sheet.columns[-3:].tolist() == ["town_b", "pdeval_design", "correct"]
    score = sheet.merge(example.pairs, how="left")["prob"].fillna(0)
    assert abs(stats.spearmanr(score, range(100)).statistic) < 0.35
    swapped = example.pairs[::-1].set_axis(["tuple_b", "tuple_a", "prob"], axis=1)
    other = Audit(swapped.astype({"tuple_a": str}), records=example.options["records"][::-1])
    other = other.sheet(100)
    assert other["pdeval_design"].tolist() == sheet["pdeval_design"].tolist()
    assert len(set(listed(example.audit.sheet(100, rng=1))) & set(listed(sheet))) < 40


def test_unsure_answers_and_pairs_outside_the_candidates_widen_both_limits():
    audit = Audit([(1, 2, 0.9), (3, 4, 0.9), (5, 6, 0.2)])
    sheet = audit.sheet(3, known=[(1, 2, "y"), (3, 4, "?"), (5, 6, "?")])
    table = audit.estimate(sheet, 0.5)
    assert_close(table[:2], [[0.75, 0.5, 1], [0.75, 0.5, 1]])
    wider = labels([0, 0, 0, 1, 1], [1, 2, 9, 7, 8])
    assert_close(audit.estimate(sheet, wider).loc["precision"], [2.5 / 4, 1 / 4, 1])


def test_a_threshold_with_no_label_above_it_is_unknown():
    case = audits.hostile_cases(2000)["no label above 0.99"]
    sheet = case.review(30, 0)
    assert sheet.merge(case.pairs)["prob"].max() < 0.99
    for threshold in (0.99, 1):
        estimate = case.audit.estimate(sheet, threshold)
        assert estimate.loc["precision", ["low", "high"]].tolist() == [0, 1]
        assert estimate.notna().all(axis=None)


def test_known_answers_carry_over_to_a_larger_sheet_and_another_model(example):
    first = example.review(150, 0)
    unfinished = first.assign(correct=first["correct"].where(first.index % 2 == 0))
    model = example.pairs.assign(prob=example.pairs["prob"] ** 1.5)
    for audit, n, known, least in [
        (example.audit, 300, first, 145),
        (Audit(model, **example.options), 150, [first[:70], first[70:]], 100),
        (example.audit, 150, unfinished, 75),
    ]:
        sheet = audit.sheet(n, known=known)
        filled = sheet.dropna(subset="correct")
        assert len(filled) >= least
        assert (filled["correct"] == np.where(example.is_true(filled), "yes", "no")).all()
    assert len(filled) == 75


def test_known_takes_any_labelled_pairs():
    audit = Audit([(1, 2, 0.9), (3, 4, 0.9), (5, 6, 0.2)])
    graded = pd.DataFrame(
        {"id1": ["2", "3"], "id2": ["1", "4"], "clerical_match_score": [0.5, 0.2]}
    )
    split = pd.DataFrame({"ltable_id": [5, 1], "rtable_id": [6, 2], "Label": ["1", "?"]})
    sheet = audit.sheet(3, known=[graded, split]).sort_values("tuple_a")
    assert sheet["correct"].tolist() == ["yes", "no", "yes"]
    with pytest.raises(DataError, match=r"must agree.*\('1', '2'\)"):
        audit.sheet(3, known=[(1, 2, 1), (2, 1, 0)])
    with pytest.raises(DataError, match="share no id"):
        audit.sheet(3, known=[("a", "b", 1)])


def test_several_sheets_are_used_together(example):
    small, other, large = (example.review(n, seed) for n, seed in ((60, 1), (200, 2), (200, 0)))
    widths = [
        np.ptp(example.audit.estimate(sheets, 0.5).loc["tp", ["low", "high"]].to_numpy())
        for sheets in (large, [large, other])
    ]
    assert widths[1] < 0.8 * widths[0]
    everything = example.review(5000, 0)
    assert_close(
        example.audit.estimate(pd.concat([small, everything]), 0.5),
        example.audit.estimate(everything, 0.5),
    )
    # The smaller sheet's pairs count for themselves.
    further = ~small.set_index(["tuple_a", "tuple_b"]).index.isin(
        large.set_index(["tuple_a", "tuple_b"]).index
    )
    denied = small.assign(correct=small["correct"] & ~further)
    tp = [
        example.audit.estimate([large, second], 0.5).loc["tp", "value"]
        for second in (small, denied)
    ]
    joined = pairs_of(example.closure(0.5)) & set(listed(small[further & small["correct"]]))
    assert_close(tp[0] - tp[1], len(joined))


def test_a_sheet_is_checked_against_the_draw(example):
    sheet, audit = example.review(100, 0), example.audit
    row = sheet.merge(example.pairs, how="left")["prob"].idxmax()
    pair = rf"\({sheet['tuple_a'][row]}, {sheet['tuple_b'][row]}\)"
    added = pd.DataFrame({"tuple_a": [1], "tuple_b": [2], "correct": [True]})
    flipped = sheet.loc[[row]].assign(correct=not sheet["correct"][row])
    for bad, message in [
        (sheet.drop(index=row), f"missing.*{pair}"),
        (pd.concat([sheet, added]), r"drawn.*\(1, 2\)"),
        (pd.concat([sheet, flipped]), f"same answer.*{pair}"),
        (sheet.drop(columns="pdeval_design"), "known="),
        (example.closure(0.5).dedup.review_sheet(9).assign(correct=1), "known="),
        (0.5, "must be a table"),
        ([], "needs a sheet of pairs"),
    ]:
        for call in (audit.sweep, audit.calibrate, lambda sheet: audit.estimate(sheet, 0.5)):
            with pytest.raises(DataError, match=message):
                call(bad)
    shuffled = example.pairs.assign(
        prob=example.pairs["prob"].mask(lambda p: p > 0.5, 1.5 - example.pairs["prob"])
    )
    for other, message in [
        (Audit(example.pairs[1:]), "other predictions"),
        (Audit(shuffled), "other predictions"),
        (Audit(example.pairs, threshold=0.2), "with threshold=0.05.*has threshold=0.2"),
    ]:
        with pytest.raises(DataError, match=message):
            other.compare(sheet, 0.5, 0.9)
    for call in (sampling.estimate, example.closure(0.5).dedup.estimate):
        with pytest.raises(DataError, match="sheet of an audit"):
            call(sheet)


def test_scores_on_another_scale(example):
    weights = example.pairs.iloc[:, :2].assign(w=special.logit(example.pairs["prob"]))
    with pytest.raises(DataError, match=r"not probabilities.*threshold="):
        Audit(weights, prob="w")
    audit = Audit(weights, prob="w", threshold=0)
    assert audit.n_candidates == Audit(example.pairs, threshold=0.5, floor=0).n_candidates
    sheet = audit.sheet(5000)
    sheet["correct"] = example.is_true(sheet)
    assert_close(
        audit.estimate(sheet, 2.0)["value"][:1], example.truth_at([special.expit(2)])[0, 0]
    )
    fitted, true = audit.calibrate(sheet), example.is_true(weights)
    assert fitted.sort_values("match_probability")["w"].between(0, 1).all()
    assert ((fitted["w"] - true) ** 2).mean() < ((example.pairs["prob"] - true) ** 2).mean()
    assert len(pdeval.from_pairs(fitted, threshold=0.5))


def test_calibration_corrects_an_overconfident_matcher_and_keeps_the_order():
    rng = np.random.default_rng(0)
    real = special.expit(rng.normal(-2, 2.5, 20_000))
    stated = np.append(special.expit(3 * special.logit(real[2:]) + 4), [0, 1])
    case = audits.separate_pairs(stated, rng.random(20_000) < np.append(real[2:], [0, 1]))
    case.pairs.index = case.pairs.index[::-1]
    fitted = case.audit.calibrate(case.review(300, 0))
    assert fitted.drop(columns="prob").equals(case.pairs.drop(columns="prob"))
    assert (np.diff(fitted["prob"].to_numpy()[np.argsort(stated)]) >= 0).all()
    assert (
        np.abs(fitted["prob"][:-2] - real[2:]).mean()
        < 0.05
        < np.abs(stated[:-2] - real[2:]).mean() / 2
    )
    series = case.pairs.set_index(["tuple_a", "tuple_b"])["prob"]
    assert_close(Audit(series).calibrate(case.review(300, 0)), fitted["prob"])


def test_an_untrimmed_table_gives_the_same_sheet(example):
    near_zero = pd.DataFrame({"tuple_a": range(2000, 9000), "tuple_b": 1, "prob": 1e-5})
    audit = Audit(pd.concat([near_zero, example.pairs]))
    assert_close(audit.sweep(example.review(100, 0)), example.audit.sweep(example.review(100, 0)))


@pytest.mark.parametrize("seed", range(4))
def test_searching_for_every_record_gives_recall_and_the_number_of_entities(seed, tmp_path):
    job = Job(seed)
    options = {"one_to_one": job.one_to_one, "link_only": job.link_only}
    audit = Audit(job.pairs, records=job.gold.rename(columns={"cluster_id": "note"}), **options)
    sheet = audit.sheet(18, unit="records")
    assert job.counted({(a, b) for a, b, score in job.pairs if score > 0.01}) <= set(
        listed(sheet.dropna(subset="tuple_b"))
    )
    sampling.write_sheet(
        searched(sheet, job.gold.set_index("tuple_id")["cluster_id"]), tmp_path / "r.xlsx"
    )
    sheets = [
        pdeval.read_table(tmp_path / "r.xlsx"),
        answered(audit.sheet(999, lookalikes=0), job.true),
    ]

    result = pdeval.from_pairs(job.pairs, threshold=0.8, tuples=job.ids, one_to_one=job.one_to_one)
    full = oracle.scores(*map(oracle.partition_of, (result, job.gold)))
    full["precision"], full["recall"], full["f1"] = figures(
        job.proposed(0.8), job.true, job.counted(job.true)
    )[:3]
    full["n_clusters"] = job.gold["cluster_id"].nunique()
    estimate = audit.estimate(sheets, 0.8)["value"].drop([*MEASURES[1:], "tp", "fp"])
    assert len(estimate) == 7 and audit.estimate(sheets[0], 0.8).index.equals(estimate.index)
    assert_close(estimate, [full[name] for name in estimate.index])

    by = pd.Series(np.arange(18) % 2, job.ids)
    table = audit.estimate(sheets, 0.8, by=by)["value"].unstack()
    assert_close(
        [table["n_clusters"].sum(), table["bcubed_recall"].mean()],
        estimate[["n_clusters", "bcubed_recall"]],
    )
    half = figures(
        job.proposed(0.8), job.true, job.counted(job.true), lambda pair: by[list(pair)].mean()
    )
    assert_close(table.loc[1, "recall"], half[1])


def test_searches_answer_pairs_and_later_searches(example):
    done = searched(example.audit.sheet(400, unit="records"), example.entity)
    pairs = example.audit.sheet(300, known=done).dropna(subset="correct")
    assert len(pairs) > 200 and ((pairs["correct"] == "yes") == example.is_true(pairs)).all()
    stricter = Audit(example.pairs, threshold=0.99, floor=0.99, **example.options)
    again = stricter.sheet(400, unit="records", known=done)
    assert_close(stricter.estimate(again, 0.999), example.audit.estimate(done, 0.999))
    decided = pdeval.from_pairs(example.pairs, decisions=done, threshold=0.5)
    assert set(listed(done[done["correct"].eq(True)])) <= pairs_of(decided)


def test_a_search_is_kept_when_some_of_its_answers_are_open(example):
    done = searched(example.audit.sheet(100, unit="records"), example.entity)
    first = done["tuple_b"].notna() & ~done["draw"].duplicated()
    for word in ("?", None):
        known = done.assign(correct=done["correct"].mask(first, word))
        known.loc[known["duplicates"].first_valid_index(), "duplicates"] = "?"
        again = example.audit.sheet(100, unit="records", known=known)
        assert again["duplicates"].count() == 100 and "?" in again["duplicates"].tolist()
        assert again["correct"][first].isna().sum() > 50 or word


def test_damaged_known_answers_are_not_filled_in():
    pairs, records = (
        [("01", "02", 0.9), ("01", "03", 0.9)],
        pd.DataFrame({"id": ["01", "02", "03"]}),
    )
    commas = pd.DataFrame({"draw": [1], "tuple_id": ["01"], "duplicates": ["02, 03"]})
    assert Audit(pairs).sheet(3, known=commas)["correct"].isna().all()
    with pytest.raises(DataError, match="put ; between"):
        Audit(pairs, records=records).sheet(3, known=commas)
    done = Audit(pairs).sheet(3).assign(correct="yes")
    with pytest.raises(DataError, match="leading zeros"):
        Audit(pairs).sheet(3, known=done.astype({"tuple_b": int}))


def test_sheets_of_pairs_and_records_may_be_one_table(example):
    sheets = (
        example.review(50, 0),
        searched(example.audit.sheet(50, unit="records"), example.entity),
    )
    assert_close(
        example.audit.estimate(pd.concat(sheets), 0.5), example.audit.estimate(sheets, 0.5)
    )


def test_a_record_in_a_runaway_cluster_lists_its_scored_candidates_and_says_it_has_more():
    records = pd.DataFrame({"id": range(500)})
    sheet = Audit([(i, i + 1, 0.9) for i in range(499)], records=records).sheet(1, unit="records")
    drawn = sheet["tuple_a"][0]
    assert len(sheet) == 101 and {drawn - 1, drawn + 1} <= set(sheet["tuple_b"])
    assert sheet["question"].iloc[-1].startswith("only 100 candidates")


def test_bad_audits(example):
    pairs, sheet = example.pairs, example.review(30, 0)
    for call, message in [
        (lambda: Audit(pairs.drop(columns="prob")), "needs a score"),
        (lambda: Audit(pairs, threshold=5), "scale.*match_weight"),
        (lambda: Audit([(1, 2, 0.001)]), "No pair is a candidate"),
        (lambda: Audit(pairs, records=example.options["records"][9:]), "a row for every record"),
        (lambda: Audit(pairs, records=example.options["records"].assign(id=1)), "Keep one id"),
        (lambda: example.audit.estimate(sheet, pairs), "Convert it with"),
        (lambda: Audit(pairs, link_only=True), "sources="),
        (lambda: Audit(pairs, results=[0.6] * 7), "limit is 6"),
        (lambda: Audit(pairs).sheet(9, unit="records"), "records="),
        (lambda: example.audit.sheet(1), "each group needs at least one sampled pair"),
        (lambda: example.audit.estimate(sheet, 5), "scale"),
        (lambda: example.audit.estimate(sheet, labels([0, 0], ["a", "b"])), "shares no id"),
        (lambda: example.audit.sweep(sheet, thresholds=[0.02]), "lower threshold="),
    ]:
        with pytest.raises(DataError, match=message):
            call()
