"""Sheets of records with answers but no search, against figures counted pair by pair."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from examples import assert_close, labels

import pdeval
from pdeval import DataError, sampling
from pdeval.arrays import ids
from pdeval.review.design.record_lists import ClusterMates, RankedCandidates
from pdeval.review.design.record_sample import RecordSample
from pdeval.review.estimators.records import RecordEstimator
from pdeval.sampling.results import Level
from pdeval.sheets.known import fill_in

NONE = RankedCandidates(np.zeros(0, int), np.zeros(0, int))
LEVEL = Level(0.95)


class World:
    """Entities of four records, two in each table. Blocking loses pairs, and the search some."""

    def __init__(self, count=48, link=False):
        rng, record = np.random.default_rng(0), np.arange(count)
        self.names = pd.Index([f"{'ab'[i % 2]}-__-{i:03}" if link else f"r{i:03}" for i in record])
        self.counted = record[:, None] % 2 != record % 2 if link else record[:, None] != record
        self.true = self.counted & (record[:, None] // 4 == record // 4)
        near = np.triu(self.counted & (abs(record[:, None] - record) < 4))
        kind = rng.random(near.shape)
        a, b = np.nonzero(near & (kind < 0.55))
        prob = rng.uniform(0.1, np.where(self.true[a, b], 1, 0.75))
        self.pairs = pd.DataFrame(
            {"tuple_a": self.names[a], "tuple_b": self.names[b], "prob": prob}
        )
        self.audit = pdeval.Audit(self.pairs, records=pd.DataFrame({"tuple_id": self.names}))
        self.design = self.audit._design
        self.order = self.names.get_indexer(self.design.job.tuple_ids.to_pylist())
        near &= kind < 0.85
        self.alike = (near | near.T)[self.order][:, self.order]

    def sheet(self, n=999, seed=0, source=None, with_lookalikes=True):
        draw = RecordSample(self.design.job.tuple_ids, n, seed, source=source)
        mates = ClusterMates(self.design.tree.clusters(0.5))
        alike = RankedCandidates(*np.nonzero(self.alike[draw.drawn]))
        if with_lookalikes:
            return draw.candidate_sheet([mates], alike, None)
        return draw.candidate_sheet([mates, alike], None, None)

    def ends(self, sheet):
        return [self.names.get_indexer(sheet[side]) for side in ("tuple_a", "tuple_b")]

    def answered(self, sheet):
        a, b = self.ends(sheet)
        return sheet.assign(correct=np.where(b < 0, None, np.where(a // 4 == b // 4, "yes", "no")))

    def searched(self, sheet):
        a, b = self.ends(sheet)
        duplicates = ["; ".join(self.names[i // 4 * 4 :][:4]) for i in a]
        return self.answered(sheet).assign(duplicates=np.where(b < 0, duplicates, None))

    def result(self, threshold):
        return pdeval.from_pairs(self.pairs, tuples=self.names, threshold=threshold)

    def linked(self, threshold):
        cluster = self.result(threshold).set_index("tuple_id")["cluster_id"][self.names].to_numpy()
        return self.counted & (cluster[:, None] == cluster)

    def listed(self, sheet):
        a, b = self.ends(sheet)
        listed = np.zeros_like(self.true)
        listed[a[b >= 0], b[b >= 0]] = True
        return listed

    def scores(self, threshold, known, weight=1):
        linked, true = self.linked(threshold), self.true * known * weight
        return [(true * linked).sum() / (linked * weight).sum(), (true * linked).sum() / true.sum()]

    def reviewed_records(self, sheet):
        return self.audit._read(sheet).records

    def of_pairs(self, n=999):
        return self.answered(self.audit.sheet(n))


@pytest.fixture(scope="module")
def one_table():
    return World()


@pytest.fixture(scope="module")
def two_tables():
    return World(link=True)


def row_of(sheet, a, b):
    return (sheet["tuple_a"] == a) & (sheet["tuple_b"].fillna("") == b)


def test_answers_without_a_search_give_recall_among_the_listed_pairs(one_table):
    sheet = one_table.answered(one_table.sheet(47))
    is_drawn = one_table.names.isin(sheet["tuple_a"])
    wanted = one_table.scores(0.6, one_table.listed(sheet), 1.0 * is_drawn[:, None])
    assert wanted[1] > one_table.scores(0.6, True)[1]
    assert sheet["pdeval_design"].str.startswith("pdeval3:").all()
    assert_close(one_table.audit.estimate(sheet, 0.6)["value"][:2], wanted)
    assert_close(one_table.result(0.6).dedup.estimate(sheet)["value"][:2], wanted)
    records = one_table.reviewed_records(sheet)
    assert not records.is_searched.any() and not len(records.contradicted)
    assert records.drawn_from is None


def test_a_partial_search_counts_for_the_records_that_had_it(one_table):
    sheet = one_table.searched(one_table.sheet())
    assert_close(one_table.audit.estimate(sheet, 0.6)["value"][:2], one_table.scores(0.6, True))
    sheet = one_table.searched(one_table.sheet(47))
    is_drawn = one_table.names.isin(sheet["tuple_a"])
    sheet.loc[sheet["tuple_a"] >= "r020", "duplicates"] = None
    known = one_table.listed(sheet) | (np.arange(48) < 20)[:, None]
    assert_close(
        one_table.audit.estimate(sheet, 0.6)["value"][:2],
        one_table.scores(0.6, known, 1.0 * is_drawn[:, None]),
    )
    assert one_table.reviewed_records(sheet).is_searched.sum() == is_drawn[:20].sum()


def test_what_must_be_filled_in(one_table, two_tables):
    draw = RecordSample(one_table.design.job.tuple_ids, 5, 0)
    for world, sheet, message in [
        (one_table, one_table.sheet(9), "Every row needs an answer"),
        (one_table, draw.candidate_sheet([], NONE, None), "5 are blank"),
        (one_table, one_table.answered(one_table.sheet(9, with_lookalikes=False)), "9 are blank"),
        (
            two_tables,
            two_tables.answered(two_tables.sheet(9, source="a", with_lookalikes=False)),
            "9 are blank",
        ),
    ]:
        with pytest.raises(DataError, match=message):
            world.audit.estimate(sheet, 0.6)
    lone = draw.candidate_sheet([], RankedCandidates(np.array([0]), draw.drawn[1:2]), None)
    assert len(one_table.reviewed_records(one_table.answered(lone)).drawn) == 5


def test_links_that_nobody_saw_are_in_doubt(one_table):
    draw = RecordSample(one_table.design.job.tuple_ids, 999, 0)
    mates = ClusterMates(one_table.design.tree.clusters(0.9))
    sheet = one_table.answered(draw.candidate_sheet([mates], NONE, None))
    seen, links = one_table.linked(0.9), one_table.linked(0.5).sum()
    half = ((seen & one_table.true).sum() + (links - seen.sum()) / 2) / links
    value, low, high = one_table.audit.estimate(sheet, 0.5).loc["precision"]
    assert value == pytest.approx(half) and low < one_table.scores(0.5, True)[0] < high
    clusters = [one_table.design.tree.clusters(cut) for cut in (0.5, 0.9)]
    _, low, high = RecordEstimator(
        one_table.reviewed_records(sheet), None, LEVEL
    ).recall_difference(*clusters)
    assert low == 0 and high > 0.5


@pytest.mark.parametrize("with_lookalikes", [True, False])
def test_a_wrong_tick_is_counted_and_asked_again(one_table, with_lookalikes):
    blank = one_table.sheet(with_lookalikes=with_lookalikes)
    sheet = one_table.answered(blank) if with_lookalikes else one_table.searched(blank)
    right = one_table.audit.estimate(sheet, 0.6)["value"]["recall"]
    a, b = one_table.names[
        np.argwhere(one_table.listed(sheet) & ~one_table.true & ~one_table.linked(0.6))[0]
    ]
    sheet.loc[row_of(sheet, a, b), "correct"] = "yes"
    for table in (
        one_table.audit.estimate(sheet, 0.6),
        one_table.result(0.6).dedup.estimate(sheet),
    ):
        assert 0 < abs(table["value"]["recall"] - right) < 0.03
    torn = one_table.names[one_table.order[one_table.reviewed_records(sheet).contradicted]]
    assert {a, b} <= set(torn) and len(torn) <= 8
    again = fill_in(blank, sheet, one_table.design.job)
    assert again["correct"][row_of(again, a, b)].isna().all()
    assert again["correct"].notna().sum() > 0.8 * sheet["correct"].notna().sum()


def test_a_blank_search_says_nothing_of_other_records(one_table):
    asked = pd.DataFrame({"tuple_a": ["r000", "r000"], "tuple_b": ["r040", "r001"]})
    for fill, far in ((one_table.answered, None), (one_table.searched, "no")):
        assert fill_in(asked, fill(one_table.sheet()), one_table.design.job)[
            "correct"
        ].tolist() == [far, "yes"]
    assert (
        fill_in(one_table.sheet(), one_table.answered(one_table.sheet()), one_table.design.job)[
            "duplicates"
        ]
        .isna()
        .all()
    )


@pytest.mark.parametrize("size", [300, 1500])
def test_a_sample_stands_for_the_candidates_that_do_not_fit(size):
    # Entities of `size` records. The result joins two thirds of each with as many of the next.
    record = np.arange(4 * size)
    names = pd.Index([f"r{i:04}" for i in record])
    cluster = np.where(record % 3 > 0, record // (2 * size), 9 + record)
    result = labels(cluster, list(names))
    tuple_ids, sheets = ids.as_ids(names.to_series(), ""), []
    for seed in (0, 1):
        draw = RecordSample(tuple_ids, 30, 0)
        alike = (
            np.repeat(np.arange(30), 3),
            ((draw.drawn[:, None] + size * np.arange(1, 4)) % len(record)),
        )
        alike = RankedCandidates(alike[0], alike[1].ravel() ^ seed)
        sheet = draw.candidate_sheet(
            [ClusterMates(cluster), ClusterMates(record // size)], alike, None
        )
        a, b = (names.get_indexer(sheet[side]) for side in ("tuple_a", "tuple_b"))
        assert len(sheet) == 30 * 101
        assert set(zip(draw.drawn[alike.draw], alike.other, strict=True)) <= set(
            zip(a, b, strict=True)
        )
        sheets.append(sheet.assign(correct=np.where(b < 0, None, a // size == b // size)))
    recall = np.mean(draw.drawn % 3 > 0) * 2 / 3
    for filled in (sheets[0], sheets):
        table = result.dedup.estimate(filled)
        assert_close(table["value"][["precision", "recall"]], [0.5, recall], 0.04)
        assert table["value"]["n_clusters"] == pytest.approx(4, rel=0.08)
        assert table["high"]["precision"] < 0.75


def test_a_draw_from_one_table(two_tables):
    sheet = two_tables.answered(two_tables.sheet(source="b"))
    assert (
        sheet["tuple_a"].str.startswith("b-").all()
        and two_tables.reviewed_records(sheet).drawn_from == "b"
    )
    known = two_tables.listed(sheet) | two_tables.listed(sheet).T
    for table in (
        two_tables.audit.estimate(sheet, 0.6),
        two_tables.result(0.6).dedup.estimate(sheet),
    ):
        assert_close(table["value"][:2], two_tables.scores(0.6, known))
        assert table[3:].isna().all().all()
    # Half of a pair counts for the subgroup of each record, also in the other table.
    inside = np.arange(48) % 6 < 1
    table = two_tables.audit.estimate(sheet, 0.6, by=pd.Series(inside, two_tables.names)).loc[True]
    assert_close(table["value"][:2], two_tables.scores(0.6, known, 1.0 * inside[:, None] + inside))
    pooled = [two_tables.answered(two_tables.sheet(8, seed, "b")) for seed in (0, 1)]
    assert len(two_tables.reviewed_records(pooled).drawn) == pd.concat(pooled)["tuple_a"].nunique()


def test_a_draw_from_one_table_is_refused_where_it_would_mislead(one_table, two_tables):
    with pytest.raises(DataError, match="there are 'a', 'b'"):
        two_tables.sheet(source="c")
    with pytest.raises(DataError, match="name no sources"):
        one_table.sheet(source="a")
    sheet = two_tables.answered(two_tables.sheet(9, source="b"))
    for other in ("a", None):
        with pytest.raises(DataError, match="together they are not a random sample"):
            two_tables.audit.estimate(
                [sheet, two_tables.answered(two_tables.sheet(9, source=other))], 0.6
            )
    every = pdeval.Audit(two_tables.pairs, records=two_tables.names, link_only=False)
    with pytest.raises(DataError, match="this audit counts other pairs too"):
        every.estimate(sheet, 0.6)


@pytest.mark.parametrize("how", ["listed", "searched", "unsure", "source"])
def test_a_sweep_agrees_with_estimates(one_table, two_tables, how, monkeypatch):
    monkeypatch.setattr("pdeval.review.estimators.unlisted_duplicates._MIN_SHORT_LISTS", 99)
    world = two_tables if how == "source" else one_table
    sheet = world.sheet(15, source="a" if how == "source" else None)
    sheet = world.answered(sheet) if how in ("listed", "source") else world.searched(sheet)
    if how == "unsure":
        sheet.loc[sheet["tuple_b"].isna() & (sheet["draw"] < 3), "duplicates"] = "?"
    cuts, design = pd.Index([0.5, 0.62, 0.8, 1]), world.design
    estimator = RecordEstimator(world.reviewed_records(sheet), design.source, LEVEL)
    recalls = estimator.recall_by_threshold(design.tree, cuts.to_numpy())
    both = [world.of_pairs(), sheet]
    swept = world.audit.sweep(both, thresholds=cuts)
    for cut, recall in zip(cuts, recalls, strict=True):
        np.testing.assert_allclose(recall, world.audit.estimate(sheet, cut).loc["recall"])
        wanted = world.audit.estimate(both, cut).loc[["recall", "f1"]].to_numpy().ravel()
        np.testing.assert_allclose(swept.loc[cut].filter(regex="^(recall|f1)"), wanted)


@pytest.mark.parametrize("searched", [False, True])
def test_a_comparison_is_paired(one_table, searched):
    sheet = (one_table.searched if searched else one_table.answered)(one_table.sheet())
    (pa, ra), (pb, rb) = (one_table.scores(cut, True) for cut in (0.5, 0.8))
    wanted = [ra - rb, 2 * pa * ra / (pa + ra) - 2 * pb * rb / (pb + rb)]
    table, back = (
        one_table.audit.compare([one_table.of_pairs(), sheet], *c) for c in ((0.5, 0.8), (0.8, 0.5))
    )
    assert_close(table["difference"][-2:], wanted)
    assert (table["better"]["recall"], back["better"]["recall"]) == ("a", "b")
    assert_close(table["low"][-2:], -back["high"][-2:])
    same = one_table.audit.compare([one_table.of_pairs(), sheet], 0.6, 0.6)[-2:]
    assert_close(same[["difference", "low", "high"]], np.zeros((2, 3)))


def test_the_workbook_marks_only_what_must_be_answered(one_table, tmp_path):
    for optional in (True, False):
        sampling.write_sheet(one_table.sheet(3, with_lookalikes=optional), tmp_path / "sheet.xlsx")
        column = list(openpyxl.load_workbook(tmp_path / "sheet.xlsx").active.columns)[1]
        assert column[0].comment.text.startswith("Optional") == optional
        assert (column[-1].fill.fill_type is None) == optional


def test_a_stored_sheet_of_format_3(two_tables):
    sheet = pdeval.read_table(Path(__file__).parents[2] / "files" / "sheet_3_candidates.xlsx")
    cluster = [0, 0, 0, 1, 1, 2, 3, 3] * 6 + np.arange(48) // 8 * 4
    result = pd.DataFrame({"tuple_id": two_tables.names, "cluster_id": cluster})
    wanted = [
        [0.7, 0.255296, 0.949039],
        [0.304348, 0.104608, 0.592806],
        [0.424242, 0.148406, 0.72977],
    ]
    assert_close(two_tables.audit.estimate(sheet, result)[:3], wanted, 1e-6)


def test_f1_over_a_result_without_links_is_as_uncertain_as_f1(one_table):
    sheets = [one_table.of_pairs(), one_table.answered(one_table.sheet(20))]
    gap, alone = one_table.audit.compare(sheets, 0.5, 1), one_table.audit.estimate(sheets[1], 0.5)
    precision = one_table.scores(0.5, True)[0]
    recall = min(gap["high"]["recall"], alone["high"]["recall"])
    assert gap["high"]["f1"] >= 2 * precision * recall / (precision + recall) - 1e-9
