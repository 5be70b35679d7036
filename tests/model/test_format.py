"""The rules of the long format, and their messages."""

import pickle

import numpy as np
import oracle
import pandas as pd
import pytest
from examples import LONG, assert_close, labels, random_case, score
from rule_cases import BROKEN

from pdeval import DataError


@pytest.mark.parametrize("case", BROKEN)
def test_each_rule_has_its_message(case):
    frame, message = BROKEN[case]
    with pytest.raises(DataError, match=message) as caught:
        frame.dedup.validate()
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_message_counts_all_offenders_and_shows_five():
    with pytest.raises(DataError, match=r"1,000 tuples: 0, 1, 2, 3, 4, \.\.\.") as caught:
        labels(0, list(range(1000)) * 2).dedup.validate()
    assert len(str(caught.value)) < 300


def test_every_method_validates(paper, tmp_path):
    frame, gold = BROKEN["sum"][0], paper[1]
    calls = {
        **dict.fromkeys(["describe", "pairs", "certain_pairs", "uncertain_pairs", "clusters"], ()),
        **dict.fromkeys(["certain_clusters", "most_probable", "worlds", "factorize"], ()),
        **dict.fromkeys(["evaluate", "certain_scores", "world_scores", "factor_scores"], (gold,)),
        **dict.fromkeys(["score_distribution", "errors", "cluster_errors", "calibration"], (gold,)),
        **dict.fromkeys(["sample", "review_sheet"], (1,)),
        "match_rates": (),
        "aggregate": (),
        "annotate": (gold[["tuple_id"]],),
        "error_patterns": (gold, gold[["tuple_id"]]),
        "diff": (gold,),
        "condition": ([(1, 2, 0)],),
        "estimate": (gold,),
        "report": (gold, tmp_path / "out"),
        "to_parquet": (tmp_path / "out",),
    }
    public = {name for name in dir(frame.dedup) if not name.startswith("_")}
    assert public - set(calls) == {"validate", "normalize", "plot"}
    for name, arguments in calls.items():
        with pytest.raises(DataError, match="sum to 1"):
            getattr(frame.dedup, name)(*arguments)


def test_an_error_has_its_parts_as_fields(paper):
    with pytest.raises(DataError) as caught:
        paper[0].dedup.evaluate(paper[1][:3])
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.rule == "Every id of the result must be in the gold standard"
    assert (error.count, error.noun, error.offenders) == (7, "id", (4, 5, 6, 7, 8))
    assert (error.options[0].name, error.options[0].value) == ("missing", "singleton")


@pytest.mark.parametrize(
    "dtype",
    [
        *("int8", "uint64", "Int32", "int64[pyarrow]", "float64", "float32", "Float64", "object"),
        *("category", "str", "string", "string[pyarrow]", "large_string[pyarrow]"),
    ],
)
def test_dtypes_order_index_and_other_columns_never_matter(paper, dtype):
    result, gold = paper
    changed = result.astype(dict.fromkeys(LONG[:4], str if "str" in dtype else int))
    changed = changed.astype(dict.fromkeys(LONG[:4], dtype)).assign(note=None)
    changed = changed.sample(frac=1, random_state=0).set_axis([0] * len(result))
    before = changed.copy()
    assert_close(
        changed.dedup.evaluate(gold, measures="all"), result.dedup.evaluate(gold, measures="all")
    )
    pd.testing.assert_frame_equal(changed, before)


@pytest.mark.parametrize(
    "ids", [[-(2**63), 2**63 - 1, 0], [2**64 + 1, 2**64 + 2, 5], [1, "b", 2.0]]
)
def test_extreme_and_mixed_ids_stay_distinct(ids):
    result = labels([0, 0, 1], ids)
    assert score(result, result[::-1], "f1") == 1
    assert len(result.dedup.pairs()) == 1


def test_long_ids_that_differ_only_in_the_middle():
    ids = [f"{'x' * 70}{index}{'y' * 70}" for index in range(4)]
    result = pd.concat(
        [labels([0, 0, 1, 2], ids).assign(world_id=index, prob=0.5) for index in (0, 1)]
    )
    assert score(result, labels([5, 6, 7, 7], ids[::-1]), "f1") == 1


def test_integer_matches_its_text_but_not_a_padded_one():
    assert score(labels([0, 0], [7, 8]), pd.Series({"7": "x", "8": "x"}), "f1") == 1
    with pytest.raises(DataError, match=r"in the gold standard.*1 id: 7\..*estimate"):
        labels([0, 0], [7, 8]).dedup.evaluate(pd.Series({"007": "x", "8": "x"}))


@pytest.mark.parametrize("seed", range(12))
def test_missing(seed):
    result, gold = random_case(seed, most_tuples=6)
    extra = ["x", "y"] if seed % 2 else [-77, -78]
    known = gold.iloc[len(gold) // 3 :]
    partial = pd.concat([known, labels(known["cluster_id"].iloc[0], extra)])
    dropped = result[result["tuple_id"].isin(known["tuple_id"])]
    actual = result.dedup.evaluate(partial, measures="all", missing="drop")
    assert_close(actual.iloc[:, :5], oracle.evaluate(dropped, known).loc[actual.index])

    unknown = gold["tuple_id"].iloc[: len(gold) // 3]
    whole_gold = pd.concat(
        [partial, pd.DataFrame({"tuple_id": unknown, "cluster_id": 100 + unknown.index})]
    )
    whole = pd.concat([result, labels([0, 1], extra).assign(factor_id=99, world_id=0, prob=1.0)])
    actual = result.dedup.evaluate(partial, measures="all", missing="singleton")
    assert_close(actual.iloc[:, :5], oracle.evaluate(whole, whole_gold).loc[actual.index])


def test_errors_in_gold_say_so(paper):
    with pytest.raises(
        DataError, match=r"In the gold standard: A record \(tuple\) may appear only once"
    ):
        paper[0].dedup.evaluate(labels([0, 1], [1, 1]))
    with pytest.raises(DataError, match="must be one clustering"):
        paper[1].dedup.evaluate(paper[0])
    with pytest.raises(ValueError, match="missing must be"):
        paper[0].dedup.evaluate(paper[1], missing="ignore")


@pytest.mark.parametrize("scale", [7, 1e308, 1e-320])
def test_normalize_takes_any_weights(scale):
    frame = pd.DataFrame(
        {"tuple_id": [1, 2] * 4, "world_id": np.repeat(range(4), 2), "note": list("abcdefgh")}
    ).assign(cluster_id=[0, 1, 0, 0, 5, 5, 0, 1], prob=np.repeat([0, 1, 1, 1], 2) * scale)
    normal = frame.dedup.normalize().dedup.validate()
    assert normal["note"].tolist() == list("cdgh")
    assert_close(normal["prob"], [2 / 3, 2 / 3, 1 / 3, 1 / 3])


@pytest.mark.parametrize(("weight", "message"), [(0, "weight above 0"), (-1, "not negative")])
def test_normalize_refuses_unusable_weights(paper, weight, message):
    with pytest.raises(DataError, match=message):
        paper[0].assign(prob=weight).dedup.normalize()


@pytest.mark.parametrize("id_type", [int, str])
def test_sides_with_equally_many_but_different_ids_are_matched_by_id(id_type):
    result = labels([0, 0, 1], [id_type(number) for number in (3, 2, 1)]).assign(world_id=0, prob=1)
    gold = labels([0, 0, 1], [id_type(number) for number in (2, 3, 4)])
    assert result.dedup.evaluate(gold, missing="drop").loc["f1", "expected"] == 1
    with pytest.raises(DataError, match="must be in the gold standard"):
        result.dedup.evaluate(gold)
