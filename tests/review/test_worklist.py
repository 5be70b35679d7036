"""The worklist: its ranking, what its answers correct, and that it gives no figure."""

import itertools
import math
from pathlib import Path

import audits
import numpy as np
import pandas as pd
import pytest
import worklist as benchmark
from examples import assert_close

import pdeval
from pdeval import DataError, sampling
from pdeval.errors import DataWarning
from pdeval.review.design.results import read_result
from pdeval.review.worklist import rank_pairs

CHAIN = [(1, 2, 0.99), (3, 4, 0.98), (2, 3, 0.6), (4, 5, 0.4), (6, 7, 0.45), (8, 9, 0.001)]


def listed(sheet):
    return list(zip(sheet["tuple_a"], sheet["tuple_b"], strict=True))


def worths(audit, result, known=None):
    job, ranked = rank_pairs(audit._design, read_result(result, audit._job), known)
    pairs = zip(*(job.tuple_ids.take(end).to_pylist() for end in (ranked.a, ranked.b)), strict=True)
    return dict(zip(pairs, ranked.score, strict=True))


def clusters(result):
    return {frozenset(members) for _, members in result.groupby("cluster_id")["tuple_id"]}


def brute_force(scores, threshold, known, link_only, one_to_one):
    """Walk the merges with sets, and list every pair at stake."""
    records = {record for pair in scores for record in pair}
    order = scores | {pair: 2 for pair in known if known[pair] == "yes"}
    noes = [set(pair) for pair in known if known[pair] == "no"]
    cluster, sides = {record: frozenset([record]) for record in records}, []
    forced = dict(cluster)

    def clash(left, right):
        return one_to_one and {record[0] for record in left} & {record[0] for record in right}

    for a, b in sorted(order, key=order.get, reverse=True):
        left, right = cluster[a], cluster[b]
        is_barred = left == right or clash(left, right) or any(no <= left | right for no in noes)
        if order[a, b] >= threshold and not is_barred:
            sides.append((True, left, right))
            cluster |= dict.fromkeys(left | right, left | right)
            forced = dict(cluster) if order[a, b] == 2 else forced
    sides += [(False, *two) for two in itertools.combinations(set(cluster.values()), 2)]

    def prob(pair, even_at=0.5):
        def odds(other):
            if known.get(other, "?") != "?":
                return math.exp(30) * (known[other] == "yes")
            return scores[other] / (1 - scores[other])

        def is_rival(other):
            ends = set(other) ^ set(pair)
            return one_to_one and len(ends) == 2 and len({end[0] for end in ends}) == 1

        rivals = sum(odds(other) for other in scores if is_rival(other))
        return odds(pair) / (even_at / (1 - even_at) + odds(pair) + rivals)

    questions = []
    for is_merge, left, right in sides:
        between = [tuple(sorted(pair)) for pair in itertools.product(left, right)]
        counted = [(a, b) for a, b in between if not link_only or a[0] != b[0]]
        if not counted or any(known.get(pair, "?") != "?" for pair in between):
            continue
        free = [pair for pair in between if pair in scores and pair not in known]
        free = [(a, b) for a, b in free if is_merge or not clash(forced[a], forced[b])]
        if free:
            best = max(free, key=scores.get)
            m = sum(prob(pair) for pair in counted if pair in scores) / len(counted)
            p = prob(best, threshold)
            chance = ((1 - m) ** 3 + 1 - p) / 2 if is_merge else math.sqrt(m * p)
            questions.append((len(counted) * chance, best, is_merge))
    worth = {}
    for value, (a, b), is_merge in sorted(questions, reverse=True):
        worth[a, b] = value / 10 if not is_merge and cluster[a] == cluster[b] else value
        cluster |= dict.fromkeys(cluster[a] | cluster[b], cluster[a] | cluster[b])
    return worth


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("link_only", "one_to_one"), [(False, False), (True, False), (True, True)])
def test_the_worth_equals_brute_force(seed, link_only, one_to_one):
    rng = np.random.default_rng(seed)
    records = [f"{source}-__-{i}" for source in "abc" for i in range(6)]
    every = [(a, b) for a, b in itertools.combinations(records, 2) if not one_to_one or a[0] < b[0]]
    scores = {every[i]: rng.uniform(0.02, 0.98) for i in rng.permutation(len(every))[:30]}
    known = dict(zip(scores, ["yes", "no", "?", "no"], strict=False)) if seed % 2 else {}
    options = {"link_only": link_only, "one_to_one": one_to_one}
    audit = pdeval.Audit([(*pair, score) for pair, score in scores.items()], **options)
    threshold, answers = [0.3, 0.6, 0.8][seed % 3], [(*pair, word) for pair, word in known.items()]
    wanted = brute_force(scores, threshold, known, **options)
    ranked = worths(audit, threshold, answers)
    assert ranked.keys() == wanted.keys()
    assert_close([*ranked.values()], [wanted[pair] for pair in ranked])
    assert (
        listed(audit.worklist(5, threshold, known=answers))
        == sorted(wanted, key=wanted.get)[:-6:-1]
    )


def test_a_large_merge_on_one_link_comes_first_and_the_floor_holds():
    assert listed(pdeval.Audit(CHAIN).worklist(9, 0.5)) == [(2, 3), (4, 5), (6, 7), (3, 4), (1, 2)]
    assert (8, 9) in listed(pdeval.Audit(CHAIN, floor=None).worklist(9, 0.5))


@pytest.fixture(scope="module")
def example():
    pairs, records = (pdeval.read_table(f"data/{name}.csv") for name in ("predictions", "records"))
    truth = pdeval.read_table("data/gold.csv").set_index("unique_id")["entity_id"]

    def answer(sheet):
        return sheet.assign(correct=sheet["tuple_a"].map(truth) == sheet["tuple_b"].map(truth))

    return pairs, records, truth, answer


def test_it_shows_the_fields_and_no_score_and_records_change_no_pair(example):
    pairs, records, *_ = example
    sheet = pdeval.Audit(pairs, records=records).worklist(40, 0.8)
    fields = [f"{name}_{side}" for name in records.columns.drop("unique_id") for side in "ab"]
    assert list(sheet) == ["tuple_a", "tuple_b", *fields, "pdeval_design", "correct"]
    assert sheet["pdeval_design"].str.startswith("pdeval4:worklist:").all()
    bare = pdeval.Audit(pairs).worklist(40, 0.8)
    pd.testing.assert_frame_equal(sheet.drop(columns=fields), bare)


@pytest.mark.parametrize("one_to_one", [False, True])
def test_a_clustering_is_ranked_as_its_threshold(one_to_one):
    pairs = pdeval.read_table("data/two_tables/predictions.csv")
    audit = pdeval.Audit(pairs, one_to_one=one_to_one)
    result = pdeval.from_pairs(pairs, threshold=0.8, one_to_one=one_to_one)
    lowest = pairs["match_probability"][pairs["match_probability"] >= 0.8].min()
    assert worths(audit, result) == pytest.approx(worths(audit, lowest), rel=0.1)


def test_a_rival_that_one_to_one_bars_does_not_move_a_clusterings_threshold():
    scores = {(1, 1): 0.99, (1, 2): 0.98, (1, 3): 0.97, (4, 4): 0.8, (5, 5): 0.3}
    pairs = [(f"a-__-{a}", f"b-__-{b}", score) for (a, b), score in scores.items()]
    audit = pdeval.Audit(pairs, one_to_one=True)
    result = pdeval.from_pairs(pairs, threshold=0.8, one_to_one=True)
    assert worths(audit, result) == pytest.approx(worths(audit, 0.8))


def test_match_weights_are_ranked_as_their_probabilities():
    table = pd.DataFrame(CHAIN, columns=["id_l", "id_r", "prob"])
    weights = table.assign(match_weight=np.log2(table["prob"] / (1 - table["prob"])))
    audit = pdeval.Audit(weights, prob="match_weight", threshold=0, floor=-6.6)
    assert worths(audit, 1) == pytest.approx(worths(pdeval.Audit(table), 2 / 3))


def test_of_other_scores_only_the_order_counts():
    table, rankings = pd.DataFrame(CHAIN, columns=["id_l", "id_r", "s"]), []
    for scale in (lambda s: 300 * s, lambda s: -1 / s):
        audit = pdeval.Audit(table.assign(s=scale(table["s"])), prob="s", threshold=scale(0.5))
        rankings.append(worths(audit, scale(0.5)))
    assert rankings[0] == rankings[1]
    assert next(iter(rankings[0])) == (2, 3)


@pytest.mark.parametrize("threshold", [0, 1])
def test_scores_and_thresholds_of_0_and_1(threshold):
    ranked = worths(pdeval.Audit([(1, 2, 1), (2, 3, 0.9), (4, 5, 0)], floor=None), threshold)
    assert ranked.keys() == {(1, 2), (2, 3), (4, 5)}
    assert next(iter(ranked)) == [(4, 5), (2, 3)][threshold]
    assert np.isfinite([*ranked.values()]).all()


def test_a_cluster_that_no_score_holds_together_is_asked_about():
    result = pdeval.from_labels([{1, 2, 6, 7}, {3, 4, 5}, {20, 21}])
    ranked = listed(pdeval.Audit(CHAIN).worklist(9, result))
    assert ranked[0] == (1, 6)
    assert set(ranked) == {(1, 6), (20, 21), (1, 2), (6, 7), (3, 4), (4, 5), (2, 3)}


def test_in_a_link_job_such_a_question_crosses_sources():
    audit = pdeval.Audit([("a-__-1", "b-__-1", 0.9)])
    result = pdeval.from_labels([{"a-__-1", "a-__-2", "b-__-1"}])
    assert listed(audit.worklist(9, result)) == [("b-__-1", "a-__-2"), ("a-__-1", "b-__-1")]


def test_a_runaway_cluster_is_cut_at_its_bridge():
    pairs = pd.DataFrame({"id_l": np.arange(99_999), "id_r": np.arange(1, 100_000), "prob": 0.99})
    pairs.loc[50_000, "prob"] = 0.9
    audit = pdeval.Audit(pairs)
    for result in (0.5, pd.Series(0, range(100_000))):
        assert listed(audit.worklist(1, result)) == [(50_000, 50_001)]


def test_rounds_ask_nothing_twice_and_end_with_every_scored_pair_right(example):
    pairs, records, truth, answer = example
    audit, sheets = pdeval.Audit(pairs, records=records), []
    while len(sheet := audit.worklist(300, 0.8, known=sheets)):
        sheets.append(answer(sheet))
    asked = listed(pd.concat(sheets))
    assert len(sheets) > 1
    assert len(asked) == len(set(asked))
    corrected = pdeval.from_pairs(pairs, tuples=records, threshold=0.8, decisions=sheets)
    a, b = pairs["unique_id_l"], pairs["unique_id_r"]
    true = pairs[(a.map(truth) == b.map(truth)) & (pairs["match_probability"] >= 0.01)]
    assert clusters(corrected) == clusters(pdeval.from_pairs(true, tuples=records, threshold=0))
    assert sheet.columns.equals(sheets[0].columns)
    again = pdeval.from_pairs(pairs, tuples=records, threshold=0.8, decisions=[*sheets, sheet])
    assert clusters(again) == clusters(corrected)


def test_a_corrected_result_gets_new_questions(example):
    pairs, _, _, answer = example
    audit = pdeval.Audit(pairs)
    first = answer(audit.worklist(30, 0.8))
    corrected = pdeval.from_pairs(pairs, threshold=0.8, decisions=first)
    assert worths(audit, corrected, first).keys() == worths(audit, 0.8, first).keys()
    for known in (first, None):
        second = audit.worklist(30, corrected, known=known)
        assert len(second) == 30
        assert not set(listed(first)) & set(listed(second))


def test_known_answers_that_do_not_fit_are_refused():
    audit = pdeval.Audit(CHAIN)
    with pytest.raises(DataError, match="share no id"):
        audit.worklist(3, 0.5, known=[("x", "y", "yes")])
    with pytest.raises(DataError, match=r"In the known answers.*contradiction"):
        audit.worklist(3, 0.5, known=[(1, 2, "yes"), (2, 3, "yes"), (1, 3, "no")])
    with pytest.raises(DataError, match="another scale"):
        audit.worklist(3, 5)


def test_a_half_finished_worklist_corrects_and_its_blanks_are_asked_again():
    audit = pdeval.Audit(CHAIN)
    sheet = audit.worklist(4, 0.5).assign(correct=["no", "?", "yes", None])
    wanted = {frozenset(members) for members in ({1, 2}, {3, 4}, {5}, {6, 7}, {8}, {9})}
    for decisions in (sheet, sheet[:3]):
        assert clusters(pdeval.from_pairs(CHAIN, threshold=0.5, decisions=decisions)) == wanted
    conditioned = pdeval.from_pairs(CHAIN).dedup.condition(sheet).dedup.pairs()
    assert (2, 3) not in listed(conditioned)
    assert listed(audit.worklist(9, 0.5, known=sheet)) == [(3, 4), (1, 2)]
    assert audit.sheet(99, known=sheet)["correct"].notna().sum() == 3
    with pytest.raises(DataError, match="Every row needs an answer"):
        pdeval.from_pairs(CHAIN, threshold=0.5, decisions=[sheet, audit.sheet(99)])
    with pytest.warns(DataWarning, match="has no answer"):
        pdeval.from_pairs(CHAIN, threshold=0.5, decisions=audit.worklist(4, 0.5))


def test_reviewers_share_it_and_each_starts_at_the_top(example, tmp_path):
    pairs, records, _, answer = example
    sheet = pdeval.Audit(pairs, records=records).worklist(10, 0.8)
    files = sampling.write_sheet(sheet, tmp_path / "work.xlsx", reviewers=["ann", "bo"])
    shares = [answer(pdeval.read_table(file)) for file in files]
    assert [*map(listed, shares)] == [listed(sheet[::2]), listed(sheet[1::2])]
    results = [
        pdeval.from_pairs(pairs, threshold=0.8, decisions=d) for d in (shares, answer(sheet))
    ]
    assert clusters(results[0]) == clusters(results[1])
    with pytest.raises(DataError, match="ids and its pdeval_design unchanged"):
        pdeval.from_pairs(pairs, decisions=answer(sheet).assign(tuple_b=[*sheet["tuple_b"][::-1]]))


@pytest.mark.parametrize(
    "call",
    [
        lambda audit, result, sheet: audit.estimate(sheet, 0.5),
        lambda audit, result, sheet: audit.estimate([audit.sheet(9).assign(correct=1), sheet], 0.5),
        lambda audit, result, sheet: audit.sweep(sheet),
        lambda audit, result, sheet: audit.compare(sheet, 0.5, 0.9),
        lambda audit, result, sheet: audit.calibrate(sheet),
        lambda audit, result, sheet: audit.agreement(sheet),
        lambda audit, result, sheet: audit.report(sheet, 0.5),
        lambda audit, result, sheet: result.dedup.estimate(sheet),
        lambda audit, result, sheet: result.dedup.evaluate(sheet),
        lambda audit, result, sheet: result.dedup.evaluate(sheet, missing="singleton"),
        lambda audit, result, sheet: pdeval.threshold_sweep(CHAIN, sheet),
        lambda audit, result, sheet: sampling.estimate(sheet),
        lambda audit, result, sheet: sampling.estimate_difference(sheet),
    ],
)
def test_it_gives_no_figure(call):
    audit, result = pdeval.Audit(CHAIN), pdeval.from_pairs(CHAIN, threshold=0.5)
    sheet = audit.worklist(4, 0.5).assign(correct=["no", "yes", "yes", "yes"])
    with pytest.raises(DataError, match=r"A worklist is not a random sample.*decisions=.*known="):
        call(audit, result, sheet)


def test_a_stored_worklist_opens(example):
    pairs, records, truth, _ = example
    path = Path(__file__).parents[1] / "files" / "sheet_4_worklist.xlsx"
    corrected = pdeval.from_pairs(pairs, tuples=records, threshold=0.8, decisions=path)
    cluster, sheet = corrected.set_index("tuple_id")["cluster_id"], pdeval.read_table(path)
    is_right = [(cluster[a] == cluster[b]) == (truth[a] == truth[b]) for a, b in listed(sheet)]
    assert (len(sheet), corrected.attrs["pdeval"]["decisions"]) == (12, "8")
    assert all(is_right[:8])
    with pytest.raises(DataError, match="not a random sample"):
        sampling.estimate(path)


@pytest.mark.parametrize(
    ("name", "lowest"),
    [("chicago", 0.860), ("cora", 0.930), ("historical_50k", 0.837), ("cddb", 0.922)],
)
def test_100_answers_correct_real_data(shared_data, name, lowest):
    case, threshold = audits.splink_case(name), benchmark.THRESHOLDS[name]
    sheet = benchmark.answered(case, pdeval.Audit(case.pairs).worklist(100, threshold))
    assert benchmark.f1(case, benchmark.mend(case, threshold, sheet)) >= lowest
