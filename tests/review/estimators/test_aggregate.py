"""Figures from the linked data, corrected by a sheet of records."""

import aggregates
import numpy as np
import pandas as pd
import pytest
from examples import assert_close, searched

import pdeval
from pdeval import Audit, DataError
from pdeval.analysis.figures import Figures
from pdeval.review.design.record_sheets import record_risks
from pdeval.review.design.record_strata import RecordStrata
from pdeval.review.estimators.delta_method import Derivation
from pdeval.review.estimators.totals import Entities, RegressionEstimator
from pdeval.sampling import write_sheet

TRUTH = pdeval.read_table("data/gold.csv").set_index("unique_id")["entity_id"]
RECORDS = pdeval.read_table("data/records.csv")
RECORDS["income"] = RECORDS["unique_id"].map(TRUTH).rank(method="dense") % 37 * 100.0 - 500
RECORDS["income"] = RECORDS["income"].mask(RECORDS["unique_id"] % 11 == 0)
RESULT = pdeval.from_pairs("data/predictions.csv", tuples=RECORDS, threshold=0.95)


def figures(entities):
    return pd.DataFrame(
        {
            "people": 1,
            "records": entities.size(),
            "alone": entities.size() == 1,
            "several": entities.size() > 1,
            "income": entities["income"].max().fillna(0),
        }
    )


def sums(labels):
    return figures(RECORDS.groupby(RECORDS["unique_id"].map(labels))).sum()


def records_with_names(count):
    letters = np.random.default_rng(0).integers(97, 123, (count, 7), dtype=np.uint8)
    names = [f"{word[:3]} {word[3:]}" for word in letters.view("S7").astype(str).ravel()]
    return pd.DataFrame({"id": range(count), "name": names})


def reviewed(sheet):
    same = sheet["tuple_a"].map(TRUTH) == sheet["tuple_b"].map(TRUTH)
    return sheet.assign(correct=same.astype(object).where(sheet["tuple_b"].notna()))


@pytest.fixture(scope="module")
def audit():
    return Audit("data/predictions.csv", records=RECORDS)


@pytest.fixture(scope="module")
def sheet(audit):
    return searched(audit.sheet(200, unit="records", focus=0.95), TRUTH)


def test_a_review_of_all_records_gives_the_true_figures(audit):
    whole = searched(audit.sheet(2000, unit="records", focus=0.95, lookalikes=0), TRUTH)
    table = audit.aggregate(whole, 0.95, figures)
    assert table.columns.tolist() == ["linked", "value", "low", "high"]
    assert_close(table["linked"], sums(RESULT.set_index("tuple_id")["cluster_id"]))
    assert_close(table.iloc[:, 1:], np.tile(sums(TRUTH), (3, 1)).T, 1e-6)


@pytest.mark.parametrize("answer", [reviewed, lambda sheet: searched(sheet, TRUTH)])
def test_a_sample_corrects_the_figures_and_they_add_up(audit, sheet, answer):
    sheet = answer(sheet.assign(duplicates=None))
    table, true = audit.aggregate(sheet, 0.95, figures), sums(TRUTH)
    assert table["linked"]["people"] > table["high"]["people"]
    assert ((table["low"] <= true) & (true <= table["high"])).all()
    assert_close(table["value"][["alone", "several"]].sum(), table["value"]["people"])
    # No linkage can change the number of records.
    assert_close(table.loc["records"], [len(RECORDS)] * 4, 1e-6)
    count = audit.aggregate(sheet, 0.95)
    assert_close(count.loc["n_clusters"], table.loc["people"])
    assert_close(count.iloc[0, 1:], audit.estimate(sheet, 0.95).loc["n_clusters"])
    assert_close(count, audit.aggregate(sheet, RESULT))


def test_per_and_derive_follow_from_the_sums(audit, sheet):
    total = audit.aggregate(sheet, 0.95, figures)
    means = audit.aggregate(sheet, 0.95, figures, per="people")
    assert_close(means.iloc[:, :2], (total / total.loc["people"]).iloc[:, :2])
    derived = audit.aggregate(
        sheet, 0.95, figures, derive=lambda s: {"mean": s.income / s.people, "less": 9 - s.people}
    )
    assert_close(derived.loc["mean"], means.loc["income"], 1e-3)
    assert_close(derived.loc["less"], 9 - total.loc["people"].iloc[[0, 1, 3, 2]], 1e-4)
    assert (
        means["low"]["income"]
        < (true := sums(TRUTH)).income / true.people
        < means["high"]["income"]
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"per": "nobody"}, "No figure is called"),
        ({"derive": lambda s: "text"}, "For example: lambda sums"),
        ({"derive": lambda s: s}, "has that name already"),
        ({"derive": lambda s: round(s.income / s.people, 1)}, "must be smooth"),
        ({"derive": lambda s: round(s.income) / s.people}, "must be smooth"),
    ],
)
def test_wrong_options(audit, sheet, options, words):
    with pytest.raises(DataError, match=words):
        audit.aggregate(sheet, 0.95, figures, **options)


def test_an_unsure_answer_spans_yes_and_no(audit, sheet):
    is_unsure = sheet["correct"].eq(True) & (sheet["draw"] % 3 == 0)
    yes, no, unsure = (
        audit.aggregate(
            reviewed(sheet)
            .assign(duplicates=None)
            .pipe(
                lambda copy, word=word: copy.assign(correct=copy["correct"].mask(is_unsure, word))
            ),
            0.95,
            figures,
        ).loc["people"]
        for word in ("yes", "no", "?")
    )
    # The allowance for unlisted duplicates is smaller where the look-alikes are in doubt.
    assert unsure["low"] - 2 <= yes["low"] < yes["value"] < unsure["value"] < no["value"]
    assert unsure["high"] >= no["value"] + (yes["high"] - yes["value"])


@pytest.mark.parametrize("typed", [True, False])
def test_a_focus_draws_risky_records_and_the_estimates_allow_for_that(typed):
    """Of 1,000 true pairs, 900 are sure, and 100 just miss the threshold. 50 links are false."""
    scores = np.repeat([0.9999, 0.6, 0.72], [900, 100, 50])
    entity = pd.Series(np.append(np.arange(2000) // 2, 1000 + np.arange(100)))
    pairs = [(2 * i, 2 * i + 1, score) for i, score in enumerate(scores)]
    audit = Audit(pairs, records=records_with_names(len(entity)))
    sheet = searched(audit.sheet(300, unit="records", focus=0.7), entity)
    assert (sheet["tuple_a"].unique() >= 1800).mean() > 0.25
    sheet = sheet if typed else sheet.assign(duplicates=None)
    wanted = {"precision": 900 / 950, "recall": 0.9, "bcubed_recall": 2000 / 2100}
    assert_close(audit.estimate(sheet, 0.7)["value"][list(wanted)], [*wanted.values()], 0.02)
    assert_close(audit.aggregate(sheet, 0.7)["value"], [1100], 25)
    both = [sheet, audit.sheet(20, lookalikes=0).assign(correct="yes")]
    assert_close(audit.compare(both, 0.5, 0.7)["difference"]["recall"], 0.1, 0.02)


def test_sheets_by_risk_pool_only_with_their_like(audit, sheet, tmp_path):
    other = searched(audit.sheet(200, unit="records", focus=0.95, rng=1), TRUTH)
    single, both = (np.ptp(audit.aggregate(s, 0.95).iloc[0, 2:]) for s in (sheet, [sheet, other]))
    assert both < 0.8 * single
    files = write_sheet(sheet, tmp_path / "review.xlsx", reviewers=["ann", "bo"])
    assert_close(audit.aggregate(files[::-1], 0.95), audit.aggregate(sheet, 0.95))
    plain = searched(audit.sheet(50, unit="records"), TRUTH)
    with pytest.raises(DataError, match="one focus"):
        audit.aggregate([sheet, plain], 0.95)


def test_a_result_may_be_corrected_but_not_with_this_sheet(audit, sheet):
    def corrected(decisions):
        options = {"tuples": RECORDS, "threshold": 0.95, "decisions": decisions}
        return pdeval.from_pairs("data/predictions.csv", **options)

    with pytest.raises(DataError, match="corrected with these answers"):
        audit.aggregate(sheet, corrected(sheet))
    row = audit.aggregate(sheet, corrected("data/reviewed.xlsx")).iloc[0]
    assert row["low"] < TRUTH.nunique() < row["high"]


def test_what_cannot_show_whole_entities_is_refused(audit, sheet):
    unsure = sheet.assign(duplicates=sheet["duplicates"].replace("none", "?"))
    assert "ended in doubt" in audit.aggregate(unsure, 0.95).attrs["caveats"][-1]
    with pytest.raises(DataError, match="a record that is not known"):
        audit.aggregate(unsure, 0.95, figures)
    with pytest.raises(DataError, match="needs a sheet of records"):
        audit.aggregate("data/reviewed.xlsx", 0.95)
    tables = {name: f"data/two_tables/{name}.csv" for name in ("census", "register")}
    linked = Audit("data/two_tables/predictions.csv", records=tables)
    with pytest.raises(DataError, match="alone"):
        linked.aggregate(linked.sheet(9, unit="records", source="census").assign(correct="no"), 0.9)

    large = Audit([(0, i, 0.9) for i in range(1, 150)], records=records_with_names(150))
    cut = large.sheet(5, unit="records").assign(correct="yes")
    assert_close(large.aggregate(cut, 0.5)["value"], [1], 0.01)
    with pytest.raises(DataError, match="only a part of their duplicates"):
        large.aggregate(cut, 0.5, lambda entities: entities.size())
    cut = searched(cut, pd.Series(0, range(150)))
    assert_close(large.aggregate(cut, 0.5, lambda entities: entities.size())["value"], [150])


def test_the_report_has_the_entities_and_the_users_figures(audit, sheet):
    value, low, high = audit.aggregate(sheet, 0.95).iloc[0, 1:]
    report = audit.report(sheet, 0.95, figures=figures, derive=lambda s: {"<b>": s.alone / 7})
    assert f"{value:.0f} ({low:.0f} to {high:.0f})" in repr(report)
    assert all(text in report.html for text in ("&lt;b&gt;", "strata by their risk", "several"))
    assert "True entities" not in repr(audit.report("data/reviewed.xlsx", 0.95))


def test_rare_errors_get_nearly_the_limits_of_a_poisson_count():
    """Of 100,000 records alone, 100 are drawn, and none or nine have one duplicate."""
    correction = RegressionEstimator(
        np.arange(100_000), lambda entity, _: pd.DataFrame({"n": np.ones(entity.max() + 1)})
    )
    for errors, most in ((0, 3.0), (9, 16.4)):
        size = np.where(np.arange(100) < errors, 2.0, 1)
        entities = Entities(np.arange(100), np.arange(100), size, np.arange(100))
        [[value, low, _]] = correction.estimate(
            entities, RecordStrata.single(100, 100_000), Derivation(), 0.025
        )
        assert_close(value, 100_000 - 500 * errors)
        assert (100_000 - low) / 500 == pytest.approx(most, rel=0.1)


@pytest.mark.parametrize("focus", [None, 0.95])
def test_the_benchmarks_short_cut_gives_the_figures_of_aggregate(audit, focus):
    design = audit._design
    tuple_ids, cluster = design.job.tuple_ids, design.label([0.95])[0].labels
    entity = pd.factorize(TRUTH[tuple_ids.to_pylist()])[0]
    correction, risk = (
        RegressionEstimator(cluster, Figures(figures, design.job).of),
        focus and record_risks(design, focus, 1.0),
    )
    sample = aggregates.drawn_entities(tuple_ids, entity, 0, risk)
    short_cut = correction.estimate(*sample, Derivation(), 0.025)
    sheet = searched(audit.sheet(200, unit="records", focus=focus), TRUTH)
    assert_close(short_cut, audit.aggregate(sheet, 0.95, figures).iloc[:, 1:], 1e-6)
