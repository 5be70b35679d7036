"""Every call that takes a table takes any library's, or a path."""

import functools
from itertools import count

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pdeval
from pdeval import DataError, sampling

PAIRS = pd.DataFrame({"id_l": [1, 2], "id_r": [2, 3], "prob": [0.9, 0.2]})
GOLD = pd.DataFrame({"unique_id": [1, 2, 3, 4], "entity_id": [1, 1, 1, 2]})
RECORDS = pd.DataFrame({"unique_id": [4, 3, 2, 1], "town": list("xxxy")})
ANSWERS = pd.DataFrame({"id_l": [1, 2], "id_r": [2, 3], "match": ["yes", "yes"]})
RESULT = pdeval.from_pairs(PAIRS, tuples=RECORDS)
AUDIT = pdeval.Audit(PAIRS)
SHEET = AUDIT.sheet(2).assign(correct="yes")
REVIEW = RESULT.dedup.review_sheet(1).assign(correct="yes")
DIFFERENCE = sampling.draw_difference(PAIRS, PAIRS[:1], 2, rng=0).assign(correct="yes")
ALIGNMENT = pd.DataFrame({"entity1": ["a", "b"], "entity2": ["c", "d"], "relation": "="})
CALLS = {
    "from_pairs": lambda t: pdeval.from_pairs(t(PAIRS), tuples=t(RECORDS), decisions=t(ANSWERS)),
    "from_labels": lambda t: pdeval.from_labels(t(GOLD)),
    "from_draws": lambda t: pdeval.from_draws(t(pd.DataFrame({"a": [1, 1, 1], "b": [1, 1, 2]}))),
    "cross": lambda t: pdeval.cross(t(RESULT)),
    "threshold_sweep": lambda t: pdeval.threshold_sweep(t(PAIRS), t(ANSWERS), tuples=t(RECORDS)),
    "sweep of labels": lambda t: pdeval.threshold_sweep(t(PAIRS), t(GOLD)),
    "compare_results": lambda t: pdeval.compare_results({"a": t(RESULT), "b": t(GOLD)}, t(GOLD)),
    "evaluate": lambda t: RESULT.dedup.evaluate(t(GOLD), by=t(RECORDS)),
    "labelled": lambda t: RESULT.dedup.certain_scores(t(ANSWERS)),
    "errors": lambda t: RESULT.dedup.errors(t(GOLD), records=t(RECORDS), pairs=t(PAIRS)),
    "match_rates": lambda t: RESULT.dedup.match_rates(t(GOLD), by=t(RECORDS)),
    "diff": lambda t: RESULT.dedup.diff(t(GOLD), records=t(RECORDS)),
    "condition": lambda t: RESULT.dedup.condition(t(ANSWERS)),
    "review_sheet": lambda t: RESULT.dedup.review_sheet(1, records=t(RECORDS), rng=0),
    "estimate": lambda t: RESULT.dedup.estimate(t(REVIEW)),
    "Audit": lambda t: pdeval.Audit(t(PAIRS), records=t(RECORDS), results=t(GOLD)).sheet(
        3, known=t(ANSWERS)
    ),
    "Audit.estimate": lambda t: AUDIT.estimate([t(SHEET)], t(GOLD), by=t(RECORDS)),
    "Audit.sweep": lambda t: AUDIT.sweep(t(SHEET)),
    "Audit.compare": lambda t: AUDIT.compare(t(SHEET), t(GOLD), t(RESULT)),
    "Audit.calibrate": lambda t: AUDIT.calibrate(t(SHEET)),
    "draw": lambda t: sampling.draw(t(RECORDS), 2, rng=0),
    "draw_difference": lambda t: sampling.draw_difference(
        t(PAIRS), t(GOLD), 3, records=t(RECORDS), rng=0
    ),
    "by stratum": lambda t: sampling.estimate_by_stratum(t(REVIEW)),
    "share": lambda t: pd.DataFrame([[sampling.estimate(t(REVIEW)).value]]),
    "difference": lambda t: pd.DataFrame([[sampling.estimate_difference(t(DIFFERENCE)).high]]),
}


@pytest.fixture(
    params=["arrow", "a stream that is read once", "polars", "duckdb", "path", "splink"]
)
def convert(request, tmp_path):
    number = count()

    def as_path(frame):
        frame.to_parquet(path := tmp_path / f"{next(number)}.parquet")
        return str(path)

    if request.param == "splink":
        yield pytest.importorskip("splink", reason="needs the notebooks extra").DuckDBAPI().register
        return
    with duckdb.connect() as connection:
        yield {
            "arrow": pa.table,
            "polars": pl.from_pandas,
            "duckdb": lambda frame: connection.from_arrow(pa.table(frame)),
            "path": as_path,
        }.get(request.param, lambda frame: pa.table(frame).to_reader())


@functools.cache
def for_pandas(name):
    return CALLS[name](lambda frame: frame)


def test_every_call_gives_what_it_gives_for_pandas(convert, tmp_path):
    for name, call in CALLS.items():
        found, wanted = call(convert), for_pandas(name)
        pd.testing.assert_frame_equal(found, wanted, check_dtype=False, obj=name)
    sampling.write_sheet(convert(SHEET), tmp_path / "a.xlsx")
    assert AUDIT.sweep(tmp_path / "a.xlsx").equals(AUDIT.sweep(SHEET))


def test_alignments_as_tables_and_paths():
    assert pdeval.alignments.score(pa.table(ALIGNMENT[:1]), ALIGNMENT)["recall"].item() == 0.5
    assert pdeval.alignments.score(*["data/reference.sssom.tsv"] * 2)["tp"].item() == 4


def test_a_column_without_ids_is_no_subgrouping():
    for by in (pl.Series(list("xxxy")), "town"):
        with pytest.raises(DataError, match="from record id to group"):
            RESULT.dedup.evaluate(GOLD, by=by)


def test_unknown_columns_in_gold_never_lead_to_the_closure_of_labels():
    with pytest.raises(DataError, match="tuple_a, tuple_b and match") as error:
        RESULT.dedup.evaluate(ANSWERS.set_axis(["x", "y", "same"], axis=1))
    assert "from_pairs" not in str(error.value)


class TestSourceTables:
    LINKS = pd.DataFrame(
        {"source_dataset_l": "y", "id_l": [1, 2], "source_dataset_r": "x", "id_r": 1, "prob": 0.9}
    )
    X = pd.DataFrame({"id": [1, 2], "name": ["x1", "x2"], "age": [30, 40]})
    Y = pd.DataFrame({"rec_id": [1, 2], "name": ["y1", "y2"]})

    def sheet(self, records, pairs=LINKS, **options):
        sheet = pdeval.Audit(pairs, records=records, **options).sheet(2).sort_values("name_b")
        return sheet[["name_a", "name_b", "age_a"]].astype(str).values.tolist()

    def test_each_way_to_tell_which_is_which(self):
        wanted = [["x1", "y1", "30"], ["x1", "y2", "30"]]
        with_column = self.X.assign(source_dataset="x"), self.Y.assign(source_dataset="y")
        assert self.sheet({"y": pl.from_pandas(self.Y), "x": self.X}) == wanted
        assert (
            self.sheet([with_column[0], with_column[1].rename(columns={"rec_id": "id"})]) == wanted
        )
        assert self.sheet([self.Y, self.X[:1]]) == wanted
        plain = [(1, 1, 0.9), (2, 1, 0.9)]
        assert self.sheet([self.Y, self.X], plain, sources=("y", "x")) == wanted

    def test_where_nothing_tells_it_is_refused(self):
        with pytest.raises(DataError, match="which table of records belongs to which"):
            self.sheet([self.Y, self.X])
        with pytest.raises(DataError, match=r"share ids.*sources="):
            pdeval.from_pairs([(1, 2)], tuples=[self.X, self.Y])

    def test_paths_and_columns_of_ids(self, tmp_path):
        paths = [str(tmp_path / f"{name}.csv") for name in "yx"]
        for table, path in zip((self.Y, self.X[:1]), paths, strict=True):
            table.to_csv(path, index=False)
        for tuples in (
            paths,
            dict(zip("yx", paths, strict=True)),
            [self.Y["rec_id"], self.X["id"][:1]],
        ):
            found = pdeval.from_pairs(self.LINKS, tuples=tuples, threshold=0.5)
            assert sorted(found["tuple_id"]) == ["x-__-1", "y-__-1", "y-__-2"]
        assert len(pdeval.from_pairs([("a.csv", "b.csv")], tuples=["a.csv", "b.csv", "c.csv"])) == 3

    def test_a_table_that_names_its_source_keeps_it(self):
        more = pd.DataFrame({"id": [1, 2, 3], "source_dataset": "y"})
        found = pdeval.from_pairs(self.LINKS, tuples=[more, self.X], threshold=0.5)
        assert found["tuple_id"].str[0].tolist() == list("yyyxx")

    def test_other_names_for_the_sources_add_no_records(self):
        with pytest.raises(DataError, match=r"write their ids differently.*\('X', 'Y'\)"):
            pdeval.from_pairs(self.LINKS, tuples={"X": self.X, "Y": self.Y})


def test_labels_of_the_long_format_hold_only_within_their_factor():
    gold = pdeval.cross(pdeval.from_labels([{1, 2}]), pdeval.from_labels([{3, 4}]))
    assert pdeval.from_labels(gold)["cluster_id"].tolist() == [0, 0, 1, 1]
    with pytest.raises(DataError, match="several worlds"):
        pdeval.from_labels(RESULT)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pdeval.from_pairs([1, 2]), "list of pairs"),
        (lambda: pdeval.from_pairs(PAIRS, sources=True), "two names"),
        (lambda: pdeval.from_pairs(PAIRS, tuples={"a": [1], "b": [2]}), "dict of tables"),
        (lambda: RESULT.dedup.condition(ANSWERS.set_axis(["a", "b", "match"], axis=1)), "tuple_a"),
        (
            lambda: AUDIT.sheet(2, known=ANSWERS.set_axis(["a", "b", "match"], axis=1)),
            "known.*tuple_a",
        ),
        (lambda: pdeval.threshold_sweep(PAIRS, PAIRS.assign(prob=[1, 0.5])), "rename the column"),
    ],
)
def test_advice_fits_the_call(call, message):
    with pytest.raises(DataError, match=message):
        call()


def test_plain_containers():
    wanted = pdeval.from_pairs(PAIRS, tuples=RECORDS)
    for pairs, tuples in (
        (PAIRS.to_dict("records"), RECORDS.to_dict("list")),
        (pl.from_pandas(PAIRS).lazy(), pa.array([1, 2, 3, 4])),
    ):
        pd.testing.assert_frame_equal(pdeval.from_pairs(pairs, tuples=tuples), wanted)
