"""Reviewers who err: who gets which pair, what is asked again, and how well they agree."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from audit_jobs import listed
from examples import assert_close, pair_probs, searched
from scipy.stats import poisson
from sklearn.metrics import cohen_kappa_score

import pdeval
from pdeval import Audit, DataError
from pdeval.cli import main
from pdeval.review.worklist import as_worklist
from pdeval.sampling import write_sheet

# Pair i links the records 2i and 2i + 1. The first hundred are true.
PAIRS = [(2 * i, 2 * i + 1, 0.9 if i < 100 else 0.1) for i in range(200)]
TRUTH = pdeval.read_table("data/gold.csv").set_index("unique_id")["entity_id"]
EXAMPLE = ["data/predictions.csv", "--records", "data/records.csv"]


@pytest.fixture(scope="module")
def audit():
    return Audit(PAIRS)


@pytest.fixture(scope="module")
def example():
    return Audit("data/predictions.csv", records="data/records.csv")


def answer(sheet, wrong=(), unsure=()):
    a = sheet["tuple_a"]
    words = np.where((a < 200) ^ a.isin(wrong), "yes", "no")
    return sheet.assign(correct=np.where(a.isin(unsure), "?", words))


def from_truth(sheet, is_wrong=False):
    same = (sheet["tuple_a"].map(TRUTH) == sheet["tuple_b"].map(TRUTH)) ^ is_wrong
    return sheet.assign(correct=same.astype(object).where(sheet["tuple_b"].notna()))


def until_done(audit, sheets, reviewer):
    while len(again := audit.recheck(sheets)):
        sheets = [*sheets, reviewer(again)]
    return sheets


def test_a_recheck_has_the_odd_the_unsure_and_a_twentieth(audit):
    sheet = audit.sheet(200)
    at_random = set(audit.recheck(answer(sheet))["tuple_a"])
    assert len(at_random) == 10
    again = audit.recheck(answer(sheet, wrong=[0, 398], unsure=[2]))
    assert set(again["tuple_a"]) == at_random | {0, 2, 398}
    assert again["correct"].isna().all()
    assert list(again) == list(sheet)


def test_the_majority_decides_and_a_tie_is_unsure(audit):
    first = answer(audit.sheet(200), wrong=[0, 398])
    second = answer(audit.recheck(first))
    assert audit.estimate(first, 0.5).loc["fp"].tolist() == [1, 1, 1]
    assert audit.estimate([first, second], 0.5).loc["fp"].tolist() == [0.5, 0, 1]
    third = audit.recheck([first, second])
    assert set(third["tuple_a"]) == {0, 398}
    sheets = [first, second, answer(third, wrong=[398])]
    assert audit.estimate(sheets, 0.5)["value"][:2].tolist() == [1, 100 / 101]
    assert (last := audit.recheck(sheets)).empty
    assert audit.estimate([last, *sheets[::-1]], 0.5).equals(audit.estimate(sheets, 0.5))
    assert audit.estimate(pd.concat(sheets), 0.5).equals(audit.estimate(sheets, 0.5))


def test_no_pair_is_asked_more_than_three_times(audit):
    def reviewer(sheet):
        return answer(sheet, unsure=[4])

    sheets = until_done(audit, [reviewer(audit.sheet(200))], reviewer)
    assert [(sheet["tuple_a"] == 4).sum() for sheet in sheets] == [1, 1, 1]
    assert audit.estimate(sheets, 0.5).loc["fp"].tolist() == [0.5, 0, 1]


@pytest.mark.parametrize("copy", ["a later state", "known", "larger", "case"])
def test_a_copy_is_no_second_vote(audit, copy):
    first = answer(audit.sheet(200), wrong=[0]).assign(reviewed_by="ann")
    other = {
        "a later state": first.assign(correct=first["correct"].where(first["tuple_a"] < 200)),
        "known": audit.sheet(200, rng=1, known=first),
        "larger": answer(audit.sheet(150), wrong=[0]).assign(reviewed_by="bo"),
        "case": first.assign(reviewed_by="Ann"),
    }[copy]
    again = audit.recheck([first, other])
    assert 0 in set(again["tuple_a"])
    assert audit.estimate([first, other, answer(again)], 0.5).loc["fp", "value"] == 0.5
    assert audit.agreement([first, other])["n"].tolist() == [0]


def test_named_reviewers_each_have_a_vote_even_in_one_table(audit):
    sheet = audit.sheet(200)
    wrong = {"ann": [0], "bo": [0], "cy": []}
    table = pd.concat(answer(sheet, wrong[name]).assign(reviewed_by=name) for name in wrong)
    assert audit.estimate(table, 0.5).loc["fp", "value"] == 1
    assert audit.recheck(table).empty


def test_rechecks_count_wherever_answers_are_read(audit):
    sheets = until_done(audit, [answer(audit.sheet(200), wrong=[0])], answer)
    assert audit.sheet(200, known=sheets).set_index("tuple_a")["correct"][0] == "yes"
    assert audit.sheet(200, known=sheets[:2]).set_index("tuple_a")["correct"][0] == "?"
    assert pair_probs(pdeval.from_pairs(PAIRS, decisions=sheets))[0, 1] == 1


def test_a_recheck_must_be_whole_and_come_with_its_sheet(audit):
    first = answer(audit.sheet(200), wrong=[0])
    again = audit.recheck(first)
    for sheets, words in [
        ([first, again], "blank"),
        ([first, answer(again)[1:]], "others are missing"),
        ([answer(audit.sheet(20)), answer(again)], "none of these sheets asked"),
        ([answer(again)], "A recheck is not a sample"),
        ([first, pd.concat([answer(again), answer(again, wrong=[0])])], "must agree"),
    ]:
        for call in (audit.recheck, lambda sheets: audit.estimate(sheets, 0.5)):
            with pytest.raises(DataError, match=words):
                call(sheets)


def test_the_limits_allow_for_an_error_that_won_the_vote(audit):
    sheet = audit.sheet(160)
    links = sheet["tuple_a"][sheet["tuple_a"] < 200].tolist()
    first = answer(sheet, wrong=links[:7])
    sheets = until_done(audit, [first], lambda again: answer(again, wrong=links[:1]))
    value, _, high = audit.estimate(sheets, 0.5).loc["precision"]
    assert value < high == 1
    assert audit.sweep(sheets)["precision_high"][0.5] == 1
    assert audit.estimate(answer(sheet, wrong=links[:1]), 0.5).loc["precision", "high"] < 1


def test_the_allowance_is_three_times_the_square_of_the_overturned_share():
    """Of 200 reviewed links, 60 are first called false. Rechecks overturn all but 8 of those."""
    audit = Audit([(2 * i, 2 * i + 1, 0.9) for i in range(200)])
    first = audit.sheet(200)
    wrong = first["tuple_a"][:60]
    sheets = until_done(
        audit,
        [first.assign(correct=~first["tuple_a"].isin(wrong))],
        lambda again: again.assign(correct=~again["tuple_a"].isin(wrong[:8])),
    )
    # The allowance counts one more overturned answer than was seen.
    rate = 3 * (53 / 200) ** 2
    assert audit.estimate(sheets, 0.5).loc["fp"].tolist() == [
        8,
        0,
        8 + poisson.ppf(0.975, 8 * rate),
    ]


def test_a_careful_recheck_corrects_errors_on_sheets_of_records(example):
    seed = 0
    sheet = example.sheet(120, unit="records", rng=seed)
    right = from_truth(sheet)
    scores = pdeval.read_table("data/predictions.csv").set_index(["unique_id_l", "unique_id_r"])
    score = scores["match_probability"].to_dict()
    pairs = zip(sheet["tuple_a"], sheet["tuple_b"], strict=True)
    score = np.array([score.get(pair, score.get(pair[::-1], 0)) for pair in pairs])
    is_plain = ((score > 0.99) & right["correct"].eq(True)) | (
        (score == 0) & right["correct"].eq(False)
    )
    is_wrong = is_plain & (np.random.default_rng(seed).random(len(sheet)) < 0.02)
    first = from_truth(sheet, is_wrong)
    sheets = until_done(example, [first], from_truth)
    wanted = example.estimate(right, 0.8)["value"]
    assert abs(example.estimate(first, 0.8)["value"] - wanted)["recall"] > 0.02
    assert_close(example.estimate(sheets, 0.8)["value"], wanted)
    assert max(Counter(pair for recheck in sheets[1:] for pair in listed(recheck)).values()) == 2
    known = example.sheet(120, unit="records", rng=seed, known=sheets)
    assert (
        known["correct"].map({"yes": True, "no": False}).dropna().equals(right["correct"].dropna())
    )


def test_answers_that_contradict_each_other_are_asked_again():
    """Records 0 and 1 are one, yet only 0 is said to be 2. Half of all answers are yes."""
    pairs = [(0, 1, 0.4), (0, 2, 0.4), (1, 2, 0.4)]
    pairs += [(i, i + 1, 0.4) for i in range(4, 18, 2)]
    entity = pd.Series([0, 0, 2, 3, 4, 4, 6, 6, 8, 8, *range(10, 18)])
    audit = Audit(pairs, records=entity.index)
    right = searched(audit.sheet(18, unit="records"), entity)
    is_wrong = right["tuple_a"].isin([0, 2]) & right["tuple_b"].isin([0, 2])
    first = right.assign(correct=right["correct"].mask(is_wrong, True))
    assert "contradict" in audit.estimate(first, 0.5).attrs["caveats"][-1]
    # The pair was answered from both its ends, so a third answer could not overturn it.
    assert (0, 2) not in listed(audit.recheck(first))

    first = right.assign(correct=right["correct"].mask(is_wrong & (right["tuple_a"] == 0), True))
    assert pair_probs(pdeval.from_pairs(pairs, decisions=first))[0, 1] == 1

    def reviewer(sheet):
        return sheet.assign(correct=sheet["tuple_a"].map(entity) == sheet["tuple_b"].map(entity))

    sheets = until_done(audit, [first], reviewer)
    assert_close(audit.estimate(sheets, 0.5)["value"], audit.estimate(right, 0.5)["value"])


@pytest.mark.parametrize("fault", ["an answer", "a search"])
def test_a_contradiction_through_a_record_that_was_not_drawn(fault):
    """Two of the records 0 to 2 are drawn, and only one finds the third."""
    entity = pd.Series([0, 0, 0, *range(3, 30)])
    pairs = [(0, 1, 0.4), (0, 2, 0.4), *[(1, 2, 0.4)] * (fault == "an answer")]
    pairs += [(i, i + 1, 0.4) for i in range(3, 29)]
    audit = Audit(pairs, records=entity.index)
    drawn = (audit.sheet(15, unit="records", rng=seed) for seed in range(99))
    right = searched(next(s for s in drawn if set(s["tuple_a"]) & {0, 1, 2} == {0, 1}), entity)
    of_one = right["tuple_a"] == 1
    first = right.assign(
        correct=right["correct"].mask(of_one & (right["tuple_b"] == 2), False),
        duplicates=right["duplicates"].mask(of_one & right["tuple_b"].isna(), "none"),
    )
    sheets = until_done(audit, [first], lambda sheet: sheet.assign(correct=sheet["tuple_b"] < 3))
    assert (1, 2) in {pair for sheet in sheets[1:] for pair in listed(sheet)}
    assert_close(audit.estimate(sheets, 0.5)["value"], audit.estimate(right, 0.5)["value"])
    assert not any(
        "contradict" in caveat for caveat in audit.estimate(sheets, 0.5).attrs["caveats"]
    )


def test_kappa_is_scikit_learns_for_two_whole_copies(audit):
    sheet, rng = audit.sheet(200), np.random.default_rng(0)
    ann, bo = (answer(sheet, 2 * rng.choice(200, size), [6]) for size in (10, 40))
    table, sure = audit.agreement({"ann": ann, "bo": bo}), sheet["tuple_a"] != 6
    assert table.index.tolist() == ["all", "ann", "bo"]
    assert_close(table["kappa"], [cohen_kappa_score(ann["correct"][sure], bo["correct"][sure])] * 3)
    assert_close(table.iloc[0, :2], [199, (ann["correct"] == bo["correct"])[sure].mean()])
    assert table["kappa_low"].iloc[0] < table["kappa"].iloc[0] < table["kappa_high"].iloc[0]
    # Whoever answers only some rows of a copy may have chosen them.
    assert audit.agreement({"ann": ann, "bo": bo[:50]})["n"].tolist() == [0]


def test_agreement_rests_on_the_random_repeats_and_recovers_the_rate_of_errors(tmp_path):
    size, rng = 4000, np.random.default_rng(0)
    audit = Audit([(2 * i, 2 * i + 1, 0.9 if i < 100 else 0.1) for i in range(size)])

    def reviewed(sheet, name):
        files = write_sheet(sheet, tmp_path / f"{name}.xlsx", reviewers=["ann", "bo"])
        shares = map(pdeval.read_table, files)
        return [answer(share, 2 * np.flatnonzero(rng.random(size) < 0.15)) for share in shares]

    first = reviewed(audit.sheet(size), "first")
    second = reviewed(audit.recheck(first), "second")
    table = audit.agreement(first + second)
    at_random = audit.recheck(answer(audit.sheet(size)))["tuple_a"]
    votes = pd.concat(first + second).pivot(
        index="tuple_a", columns="reviewed_by", values="correct"
    )
    assert_close(table["kappa"], [cohen_kappa_score(*votes.loc[at_random].to_numpy().T)] * 3)
    row = table.loc["all"]
    assert row["n"] == 200
    assert 0.09 < row["error_rate_low"] < 0.15 < row["error_rate_high"] < 0.25


@pytest.mark.parametrize("unit", ["pairs", "records"])
def test_reviewers_share_a_sheet_and_swap_for_the_recheck(example, unit, tmp_path):
    sheet, names = example.sheet(60, unit=unit), ["ann", "Bo Ø", "007"]
    files = write_sheet(sheet, tmp_path / "review.xlsx", reviewers=names)
    assert [file.name for file in files] == [f"review-{name}.xlsx" for name in names]
    shares = [from_truth(pdeval.read_table(file)) for file in files]
    assert sum(map(len, shares)) == len(sheet)
    assert np.ptp([*map(len, shares)]) <= (0 if unit == "pairs" else 20)
    assert unit == "pairs" or sum(share["draw"].nunique() for share in shares) == 60
    assert_close(example.estimate(shares, 0.8), example.estimate(from_truth(sheet), 0.8))

    again = example.recheck(shares)
    assert "first_name_a" in again
    files = write_sheet(again, tmp_path / "again.xlsx", reviewers=names)
    for share, file in zip(shares, files, strict=True):
        assert set(listed(share.dropna(subset="tuple_b"))).isdisjoint(
            listed(pdeval.read_table(file))
        )


def test_no_file_is_written_if_one_holds_answers(audit, tmp_path):
    write_sheet(answer(audit.sheet(20)), tmp_path / "review-bo.xlsx")
    with pytest.raises(FileExistsError):
        write_sheet(audit.sheet(20), tmp_path / "review.xlsx", reviewers=["ann", "bo"])
    assert [file.name for file in tmp_path.iterdir()] == ["review-bo.xlsx"]


def test_an_answer_keeps_the_name_of_who_gave_it(audit, tmp_path):
    done = answer(audit.sheet(20)).assign(reviewed_by="ann")
    [file] = write_sheet(done, tmp_path / "review.xlsx", reviewers=["bo"])
    assert audit.agreement([done, file])["n"].tolist() == [0]


@pytest.mark.parametrize(
    "names", ["ann", [], ["../ann"], ["ann", "Ann"], ["all"], [""], [1]], ids=str
)
def test_names_that_fit_no_file(audit, names, tmp_path):
    with pytest.raises(DataError, match="name"):
        write_sheet(audit.sheet(20), tmp_path / "review.xlsx", reviewers=names)


def test_the_report_says_how_the_answers_were_checked(audit):
    first = answer(audit.sheet(200), wrong=[0, 2], unsure=[4]).assign(reviewed_by="<i>ann")
    assert "still to do for 13 pairs" in audit.report(first, 0.5).html
    sheets = until_done(audit, [first], lambda sheet: answer(sheet).assign(reviewed_by="bo"))
    assert "still to do for 2 pairs" in audit.report(sheets[:2], 0.5).html
    page = audit.report(sheets, 0.5).html
    assert (
        "15 further answers. The majority overturned 2 of the first answers, settled 1 that" in page
    )
    assert "A mistake that all reviewers make cannot be detected" in page
    assert "&lt;i&gt;ann" in page
    assert "i&gt;ann" not in audit.report(sheets, 0.5, hide_records=True).html


def test_the_command_line_rechecks_until_nothing_is_left(example, tmp_path, capsys):
    def run(*flags):
        assert main(["audit", *EXAMPLE, *map(str, flags)]) == 0
        return capsys.readouterr().out

    def fill(name, n_wrong):
        for who in ("ann", "bo"):
            sheet = pdeval.read_table(tmp_path / f"{name}-{who}.xlsx")
            answers.append(tmp_path / f"{name}-{who}.csv")
            from_truth(sheet, np.arange(len(sheet)) < n_wrong).to_csv(answers[-1], index=False)

    answers, team = [], ["--reviewers", "ann", "bo"]
    assert "Wrote 50 pairs" in run("-n", 100, "-o", tmp_path / "0.xlsx", *team)
    fill(0, n_wrong=3)
    assert "add --recheck" in run("--answers", *answers)
    for name in (1, 2):
        run("--answers", *answers, "--recheck", "-o", tmp_path / f"{name}.xlsx", *team)
        fill(name, n_wrong=0)
    assert "Nothing is left" in run("--answers", *answers, "--recheck")
    printed = json.loads(run("--answers", *answers, "--at", 0.8, "--format", "json"))
    assert printed["agreement"]["ann"]["n"] == example.agreement(answers)["n"]["ann"] == 5
    assert printed["tp"] == example.estimate(answers, 0.8).loc["tp"].to_dict()


def test_a_page_without_a_name_counts_but_gets_no_row_of_agreement():
    audit = pdeval.Audit([(2 * i, 2 * i + 1, 0.9) for i in range(4)])
    copies = {"ann": "yynn", "page-4cf734": "yyyn"}
    filled = [audit.sheet(4).assign(correct=[*x], reviewed_by=name) for name, x in copies.items()]
    assert audit.agreement(filled)["agreement"].to_dict() == {"all": 0.75, "ann": 0.75}


def test_a_threshold_adds_the_single_answers_that_would_change_its_clusters(tmp_path, capsys):
    # The no on 1-3 agrees with the clusters until the yes on 2-3 is applied. 4-5 changes nothing.
    pairs = [(1, 2, 0.9), (2, 3, 0.3), (1, 3, 0.2), (4, 5, 0.1)]
    audit = Audit(pairs, threshold=0.5)
    sheet = as_worklist(pd.DataFrame({"tuple_a": [2, 1, 4], "tuple_b": [3, 3, 5]}))
    sheet["correct"] = ["yes", "no", "no"]
    assert audit.recheck(sheet).empty
    again = audit.recheck(sheet, 0.5)
    assert sorted(again[["tuple_a", "tuple_b"]].to_numpy().tolist()) == [[1, 3], [2, 3]]
    confirmed = again.assign(correct=np.where(again["tuple_a"] == 2, "yes", "no"))
    assert audit.recheck([sheet, confirmed], 0.5).empty

    pd.DataFrame(pairs, columns=["id_l", "id_r", "prob"]).to_csv(tmp_path / "p.csv", index=False)
    sheet.to_csv(tmp_path / "s.csv", index=False)
    flags = [
        "--answers",
        f"{tmp_path}/s.csv",
        "--recheck",
        "--at",
        "0.5",
        "-o",
        f"{tmp_path}/r.html",
    ]
    assert main(["audit", f"{tmp_path}/p.csv", *flags]) == 0
    assert "Wrote 2 pairs" in capsys.readouterr().out


def test_answers_from_a_rechecked_review_are_not_repeated_at_random(audit):
    first = answer(audit.sheet(100))
    second = audit.sheet(160, known=[first, answer(audit.recheck(first))])
    repeats = audit.recheck(answer(second))
    assert len(repeats) and not repeats["tuple_a"].isin(first["tuple_a"]).any()
