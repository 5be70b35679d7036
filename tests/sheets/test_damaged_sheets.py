"""What people and spreadsheets do to a sheet gives the same figures, or a refusal."""

import functools
import json
from dataclasses import asdict
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from examples import assert_close, labels, searched

import pdeval
from pdeval import DataError, sampling

ENTITY = pd.Series(np.arange(600) // 3 + 1000 * (np.arange(600) % 7 == 0) * np.arange(600))
RECORDS = pd.DataFrame({"id": ENTITY.index, "name": "n" + ENTITY.astype(str), "town": "x"})
PAIRS = [(i, i + 1, [0.97, 0.7, 0.3][i % 3]) for i in range(599) if i % 9 != 8]
RESULT = pdeval.from_pairs([pair for pair in PAIRS if pair[2] > 0.5], tuples=RECORDS)
AUDIT = pdeval.Audit(PAIRS, records=RECORDS)


def ticked(sheet):
    same = sheet["tuple_a"].map(ENTITY) == sheet["tuple_b"].map(ENTITY)
    return sheet.assign(correct=np.where(same, "yes", "no"))


def listed(sheet):
    mates = (ENTITY.index[ENTITY.eq(ENTITY[record])].drop(record) for record in sheet["tuple_id"])
    return sheet.assign(duplicates=["; ".join(map(str, others)) or "none" for others in mates])


def items(rng):
    sheet = sampling.draw(
        range(300), 60, strata=[1.5] * 200 + [2.5] * 100, allocation="equal", rng=rng
    )
    return sheet.assign(correct=np.where(sheet["item"] % 150 < 100, "yes", "no"))


def interval(figures):
    return [figures.low, figures.high]


def review(**options):
    return lambda rng: RESULT.dedup.review_sheet(60, records=RECORDS, rng=rng, **options)


def difference(rng):
    other = pdeval.from_pairs(PAIRS, threshold=0.9)
    return sampling.draw_difference(RESULT, other, 60, records=RECORDS, rng=rng)


KINDS = {
    "items": (items, lambda sheet: sheet, lambda sheet: interval(sampling.estimate(sheet))),
    "pairs": (review(), ticked, RESULT.dedup.estimate),
    "strata": (review(strata="prob"), ticked, lambda sheet: interval(sampling.estimate(sheet))),
    "difference": (difference, ticked, lambda s: interval(sampling.estimate_difference(s))),
    "records": (review(unit="records"), listed, RESULT.dedup.estimate),
    "candidates": (
        review(unit="records", candidates=True),
        lambda sheet: searched(sheet, ENTITY),
        RESULT.dedup.estimate,
    ),
    "audit": (lambda rng: AUDIT.sheet(60, rng=rng), ticked, lambda s: AUDIT.estimate(s, 0.5)),
}


@functools.cache
def filled(kind, rng):
    draw, fill, _ = KINDS[kind]
    return fill(draw(rng))


@pytest.fixture(params=KINDS)
def kind(request):
    *_, estimate = KINDS[request.param]
    sheet = filled(request.param, 0).copy().reset_index(drop=True)
    again = filled(request.param, 1).copy()
    column = "duplicates" if "duplicates" in sheet else "correct"
    return SimpleNamespace(sheet=sheet, again=again, estimate=estimate, column=column)


def width(figures):
    return np.ptp(np.atleast_2d(figures)[0, -2:])


def test_sorting_and_saving_change_nothing(kind, tmp_path):
    sampling.write_sheet(kind.sheet.sample(frac=1, random_state=0), tmp_path / "a.xlsx")
    pd.read_excel(tmp_path / "a.xlsx").to_csv(tmp_path / "a.csv", sep=";")
    for sheet in (*map(pdeval.read_table, tmp_path.iterdir()), pd.read_excel(tmp_path / "a.xlsx")):
        assert_close(kind.estimate(sheet), kind.estimate(kind.sheet))


def test_two_rounds_are_one_larger_sample(kind):
    both = kind.estimate(pd.concat([kind.sheet, kind.again]))
    assert width(both) < 0.9 * width(kind.estimate(kind.sheet))
    assert_close(both, kind.estimate(pd.concat([kind.again, kind.sheet])))


def test_deleted_rows_are_refused(kind):
    kept = ~kind.sheet[kind.column].isin(["no", "none"])
    for sheet in (kind.sheet[kept], kind.sheet[:-1], pd.concat([kind.sheet[1:], kind.sheet[1:2]])):
        with pytest.raises(DataError, match=r"drawn"):
            kind.estimate(sheet)


def test_repeated_rows_count_once_and_must_agree(kind):
    for copy in (kind.sheet, kind.sheet[:5]):
        assert_close(kind.estimate(pd.concat([kind.sheet, copy])), kind.estimate(kind.sheet))
    # A "?" is no vote, but one table cannot say both yes and no.
    row = kind.sheet[kind.sheet[kind.column].isin(["no", "none"])][:1]
    unsure = row.assign(**{kind.column: "?"})
    assert_close(kind.estimate(pd.concat([kind.sheet, unsure])), kind.estimate(kind.sheet))
    other = row.assign(**{kind.column: "yes" if kind.column == "correct" else "599"})
    with pytest.raises(DataError, match=r"must agree"):
        kind.estimate(pd.concat([kind.sheet, other]))


def test_the_parts_of_a_split_sheet_are_one_sheet(kind, tmp_path):
    halves = [kind.sheet[::2], kind.sheet[1::2]]
    sampling.write_sheet(halves[1], tmp_path / "half.xlsx")
    for parts in (halves, [halves[0], str(tmp_path / "half.xlsx")]):
        assert_close(kind.estimate(parts), kind.estimate(kind.sheet))
    # Or two people each fill a part of their own copy.
    answers = kind.sheet.filter(["correct", "duplicates"])
    copies = [
        kind.sheet.assign(**answers.iloc[first::2].reindex(answers.index)) for first in (0, 1)
    ]
    assert_close(kind.estimate(copies), kind.estimate(kind.sheet))
    with pytest.raises(DataError, match="blank"):
        kind.estimate(copies[0])


def test_a_renamed_column_of_answers_is_refused(kind):
    renamed = kind.sheet.rename(columns={kind.column: "mine"})
    for sheet in (renamed, renamed.drop(columns="pdeval_design")):
        with pytest.raises(DataError):
            kind.estimate(sheet)


def test_an_edited_design_gives_the_same_figures_or_a_refusal(kind):
    sheet, wanted = kind.sheet, kind.estimate(kind.sheet)
    design = sheet.filter(regex="^(stratum|population|pdeval|draw|tuple_)").columns
    edits = [sheet.assign(**{name: sheet[name] * 2 for name in sheet.filter(like="_size")})]
    for name in design:
        values = sheet[name]
        swapped = dict(zip(values.unique(), np.roll(values.unique(), 1), strict=True))
        edits += [sheet.drop(columns=name), sheet.rename(columns={name: "mine"})]
        edits += [
            sheet.assign(**{name: edited})
            for edited in (
                values.iloc[0],
                values.map(swapped),
                np.roll(values, 1),
                values.astype(str) + "1",
            )
        ]
    refused = 0
    for edited in edits:
        try:
            assert_close(kind.estimate(edited), wanted)
        except DataError:
            refused += 1
    assert 0 < refused < len(edits)
    with pytest.raises(DataError, match="drawn"):
        kind.estimate(sheet[1:].rename(columns={"pdeval_design": "mine"}))


def test_a_newer_format_is_refused(kind):
    newer = kind.sheet["pdeval_design"].str.replace(r"pdeval\d", "pdeval9", regex=True)
    with pytest.raises(DataError, match="Upgrade pdeval"):
        kind.estimate(kind.sheet.assign(pdeval_design=newer))


def test_sheets_of_different_items_are_not_one_sample():
    sheets = [sampling.draw(range(first, first + 100), 9, rng=0) for first in (0, 100)]
    with pytest.raises(DataError, match="different items"):
        sampling.estimate(pd.concat(sheets).assign(correct=1))
    sheet = listed(RESULT.dedup.review_sheet(9, unit="records"))
    with pytest.raises(DataError, match="from 600 records, and there are 601"):
        pdeval.cross(RESULT, labels([0], [600])).dedup.estimate(sheet)


def test_sheets_of_format_1_get_the_checks_that_they_allow():
    first, second = (listed(review(unit="records")(rng)) for rng in (0, 1))
    old = [sheet.drop(columns="pdeval_design") for sheet in (first, second)]
    wanted = RESULT.dedup.estimate(pd.concat([first, second]))
    for sheets in (old, [*old, *old], [old[0], second]):
        assert_close(RESULT.dedup.estimate(pd.concat(sheets)), wanted)
    with pytest.raises(DataError, match="every draw"):
        RESULT.dedup.estimate(old[0][old[0]["duplicates"] != "none"])
    for sheet in (items(0), ticked(review()(0))):
        twice = pd.concat([sheet] * 2).drop(columns="pdeval_design")
        assert sampling.estimate(twice) == sampling.estimate(sheet)


def test_rounds_of_labelled_clusters_are_told_apart():
    gold = pdeval.from_labels(ENTITY)
    rounds = [
        gold[first::10].drop(columns="tuple_id").assign(draw=range(60)).merge(gold)
        for first in (0, 5)
    ]
    apart = pd.concat([rounds[0], rounds[1].assign(draw=rounds[1]["draw"] + 60)])
    assert_close(RESULT.dedup.estimate(pd.concat(rounds)), RESULT.dedup.estimate(apart))
    ours = RESULT.dedup.most_probable()
    with pytest.raises(DataError, match="may be the result's"):
        RESULT.dedup.estimate(
            pd.concat(rounds).drop(columns="cluster_id").merge(ours).sort_values("draw")
        )


@pytest.mark.parametrize("unsure", ["?", "Unsure"])
def test_an_unsure_record_widens_the_limits(unsure):
    sheet = listed(review(unit="records")(0))
    sure = RESULT.dedup.estimate(sheet)
    figures = RESULT.dedup.estimate(
        sheet.assign(duplicates=[unsure] * 6 + [*sheet["duplicates"][6:]])
    )
    assert (figures["low"] < sure["low"]).all() and (figures["high"] >= sure["high"]).all()
    assert figures["value"].between(figures["low"], figures["high"]).all()


def test_an_unsure_candidate_spans_both_its_answers():
    sheet = searched(review(unit="records", candidates=True)(0), ENTITY)
    row = sheet["correct"].eq(False).idxmax()
    no, unsure = (
        RESULT.dedup.estimate(sheet.assign(correct=sheet["correct"].mask(sheet.index == row, word)))
        for word in ("no", "?")
    )
    assert unsure.loc["precision", "low"] == no.loc["precision", "low"]
    assert (
        unsure.loc["precision", ["value", "high"]] > no.loc["precision", ["value", "high"]]
    ).all()
    contradicted = sheet["duplicates"].mask(
        sheet["tuple_a"].eq(sheet["tuple_a"][row]) & sheet["tuple_b"].isna(),
        str(sheet["tuple_b"][row]),
    )
    assert_close(RESULT.dedup.estimate(sheet.assign(duplicates=contradicted)), unsure)


@pytest.mark.parametrize("blank", [None, "NA", -1])
def test_blank_labels_are_to_be_left_out(blank):
    partly = ENTITY.astype(object).where(ENTITY.index < 90, blank)
    with pytest.raises(DataError, match="Leave out the rows") as caught:
        RESULT.dedup.estimate(partly, design="size")
    assert "unassigned" not in str(caught.value)


def test_a_verdict_names_what_it_compared():
    assert str(sampling.estimate_difference(ticked(difference(0)))).endswith("apart in precision")
    assert str(sampling.compare_paired([1] * 9, [0] * 9)).endswith("a is better in recall")


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_a_copy_of_an_estimate_compares_alike(alternative):
    options = {"alternative": alternative}
    a, b = sampling.proportion(99, 100, **options), sampling.estimate(items(0), **options)
    for pair in ((a, b), (sampling.f1(a, a), sampling.f1(a, b))):
        copies = [sampling.Estimate(**asdict(estimate)) for estimate in pair]
        stored = [
            sampling.Estimate(**json.loads(json.dumps(asdict(estimate)))) for estimate in pair
        ]
        assert copies == list(pair)
        assert sampling.compare(*copies) == sampling.compare(*stored) == sampling.compare(*pair)
    assert sampling.compare(a, b).pvalue < 0.001


def test_a_partly_known_sheet_does_not_replace_more_answers(tmp_path):
    path, done = tmp_path / "review.xlsx", ticked(AUDIT.sheet(40))
    sampling.write_sheet(done, path)
    with pytest.raises(FileExistsError, match="30 would be lost"):
        sampling.write_sheet(AUDIT.sheet(40, known=done[:10]), path)
    sampling.write_sheet(AUDIT.sheet(5000, known=done), path)
    assert pdeval.read_table(path)["correct"].count() == 40


@pytest.mark.parametrize("named", [["1.0", "2.0", "3.0", "4.0"], ["1.0", "2.0", "1E+15", "x"]])
def test_ids_that_look_like_damage_come_back_from_a_workbook(named, tmp_path):
    audit = pdeval.Audit([(*named[:2], 0.9), (*named[2:], 0.8)])
    sheet = audit.sheet(2).assign(correct="yes")
    files = sampling.write_sheet(sheet, tmp_path / "review.xlsx")
    assert audit.estimate(files, 0.5).equals(audit.estimate(sheet, 0.5))
