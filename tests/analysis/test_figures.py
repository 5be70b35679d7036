"""What a function of entities is given, and what it may return."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from examples import labels

import pdeval
from pdeval import DataError
from pdeval.analysis.figures import Figures
from pdeval.inputs.job import read_job

RECORDS = pd.DataFrame(
    {"tuple_id": [3, 2, 1, 0], "x": [8.0, 4, 2, 1], "name": list("abcd"), "day": pd.Timestamp(0)}
)


def sums(function, records=RECORDS, clusters=(0, 0, 1, 2)):
    return labels(clusters).dedup.aggregate(records, function)["expected"].to_dict()


def table_passed(result, records):
    seen = []
    result.dedup.aggregate(records, lambda entities: seen.append(entities.obj) or {"people": 1})
    return seen[0]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda e: e["x"].first(), {"x": 14}),
        (lambda e: e.size(), {"figure": 4}),
        (lambda e: {"n": 1, "none": None, "id": e["tuple_id"].max()}, {"n": 3, "none": 0, "id": 6}),
        (lambda e: e["x"].max().sort_values(ascending=False), {"x": 14}),
        (lambda e: {"big": np.where(e["x"].max() > 2, 1, 0)}, {"big": 2}),
        (lambda e: (e["x"].std().astype("Float64") > 0).rename("b"), {"b": 1}),
        (lambda e: (e["x"].max() > 2).where(e.size() == 1), {"x": 2}),
        (lambda e: e["x"].max().map(Decimal), {"x": 14}),
        (lambda e: e["x"].max().astype("int64[pyarrow]"), {"x": 14}),
        (lambda e: e[["x"]].agg(["min", "max"]), {("x", "min"): 13, ("x", "max"): 14}),
        (lambda e: pd.get_dummies(e.size()), {1: 2, 2: 1}),
        (lambda e: e["name"].value_counts().unstack()["d"], {"d": 1}),
    ],
)
def test_what_may_be_returned(function, expected):
    assert sums(function) == expected


@pytest.mark.parametrize("clusters", [(0, 0, 1, 2), (3, 1, 2, 0)])
@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("x", "must be a function, not str"),
        (lambda e: e.ngroups, "a Series or a dict, not int"),
        (lambda e: None, "not NoneType"),
        (lambda e: {}, "distinct names"),
        (lambda e: pd.concat([e["x"].min(), e["x"].max()], axis=1), "distinct names"),
        (lambda e: e["x"].transform("max"), "one row for each entity"),
        (lambda e: pd.DataFrame({"a": e.size(), "b": e["x"].cumsum()}), "one row for each entity"),
        (lambda e: e["x"].nth(0), "has another index"),
        (lambda e: e["x"].max().loc[lambda x: x > 2], "has 2 rows for . entities"),
        (lambda e: {"x": e["x"]}, "is a SeriesGroupBy"),
        (lambda e: e["name"].first(), "numbers or booleans, and 'name' has '.'"),
        (lambda e: e["x"].max().astype(str), "pd.to_numeric"),
        (lambda e: e["day"].max(), "'day' has Timestamp"),
        (lambda e: e["day"].max() - e["day"].min(), "'day' has Timedelta"),
        (lambda e: e["x"].max() / 0, "'x' is infinite"),
    ],
)
def test_a_wrong_function_is_shown_a_right_one(function, message, clusters):
    with pytest.raises(DataError, match=f"(?s){message}.*def figures"):
        sums(function, clusters=clusters)


@pytest.mark.parametrize("size", [4, 30, 5000])
@pytest.mark.parametrize(
    "across",
    [
        lambda x: x.rank(),
        lambda x: x / x.sum(),
        lambda x: x > x.median(),
        lambda x: x == x.max(),
        lambda x: (x - x.mean()) ** 2,
        lambda x: {"n": len(x)},
    ],
)
def test_a_value_that_depends_on_other_entities_is_refused(across, size):
    records = pd.DataFrame({"tuple_id": range(size), "x": np.random.default_rng(1).random(size)})
    with pytest.raises(DataError, match="own records alone"):
        sums(lambda entities: across(entities["x"].max()), records, range(size))


def test_entities_may_overlap_and_later_calls_keep_the_columns():
    figures = Figures(lambda e: pd.get_dummies(e.size()), read_job([(0, 1)], RECORDS))
    assert figures.of(np.array([1, 0, 1]), np.array([0, 0, 1])).to_numpy().tolist() == [
        [1, 0],
        [0, 1],
    ]
    assert figures.of(np.array([0]), np.array([3])).to_numpy().tolist() == [[1, 0]]
    with pytest.raises(DataError, match=r"only some entities give \[3\]"):
        figures.of(np.zeros(3, int), np.arange(3))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["9.5", "10"], [9.5, 10]),
        (["-9,5", "1,234"], [-9.5, 1.234]),
        (["NA", "1e+05"], [np.nan, 1e5]),
        (["TRUE", "FALSE"], [True, False]),
        (["007", "10.5"], ["007", "10.5"]),
        (["1,234", "12"], ["1,234", "12"]),
        (["1E5", "2E5"], ["1E5", "2E5"]),
        (["9.5", "unknown"], ["9.5", "unknown"]),
    ],
)
def test_numbers_in_a_text_file_are_numbers_and_codes_are_text(cells, expected, tmp_path):
    path = tmp_path / "records.csv"
    path.write_text("id;x\n1.10;{}\n1.1;{}\n".format(*cells))
    table = table_passed(labels([0, 0], ["1.10", "1.1"]), path)
    assert table["id"].tolist() == ["1.10", "1.1"]
    np.testing.assert_equal(table["x"].tolist(), expected)


def test_unlike_tables_keep_their_types_and_gain_their_source(tmp_path):
    a, b = tmp_path / "a.csv", tmp_path / "b.csv"
    a.write_text(f"id,income,zip,big\n1,9.5,01234,{2**55 + 1}\n")
    b.write_text("id,income,zip\n1,10,12345\n")
    result = labels([0, 0], ["a-__-1", "b-__-1"])
    for records in {"a": a, "b": b}, [a, b]:
        assert table_passed(result, records).to_dict("list") == {
            "id": [1, 1],
            "income": [9.5, 10],
            "zip": ["01234", "12345"],
            "big": [2**55 + 1, None],
            "source_dataset": ["a", "b"],
        }
    assert pdeval.read_table(a)["income"].tolist() == ["9.5"]


def test_ids_in_the_index_become_a_column_and_the_records_are_not_changed():
    records = RECORDS.set_index("tuple_id")
    for table in records, records.rename_axis(None):
        assert table_passed(labels([0] * 4), table)["tuple_id"].tolist() == [3, 2, 1, 0]
        assert list(table) == ["x", "name", "day"]
