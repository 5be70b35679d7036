"""`from_pairs` on Dask gives what it gives in memory, and refuses what that refuses."""

import inspect
import warnings

import dask
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from examples import assert_close

import pdeval
from pdeval import DataError, limits
from pdeval.distributed import excerpts

L, R, P = "unique_id_l", "unique_id_r", "match_probability"


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(limits, "PARTITION_ROWS", 40)
    monkeypatch.setattr(limits, "UNSPILLED_ROWS", 100)
    monkeypatch.setattr(excerpts, "HEAD_ROWS", 4)
    with dask.config.set(scheduler="synchronous"):
        yield


def cut(table):
    """Keep the order of the rows, in partitions of which two are empty."""
    ends = [0, 0, len(table) // 3, len(table) // 3, 2 * len(table) // 3, len(table)]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(
            lambda at: table.iloc[ends[at] : ends[at + 1]],
            range(5),
            meta=table.iloc[:0],
            enforce_metadata=False,
        )


def one_table(seed=0, text=False, n=90):
    """Pairs of near neighbours, with tied scores, a repeat, and low scores between far ones."""
    rng = np.random.default_rng(seed)
    a = rng.integers(0, n - 10, n + 30)
    b = np.append(a[:n] // 4 * 4 + rng.integers(0, 4, n), rng.integers(0, n - 10, 30))
    score = np.append(rng.choice([0.004, 0.3, 0.6, 0.6, 0.9, 1.0], n), np.full(30, 0.001))
    pairs = pd.DataFrame({L: np.minimum(a, b), R: np.maximum(a, b), P: score})[a != b]
    pairs = pairs.drop_duplicates([L, R])
    pairs = pd.concat([pairs, pairs[:1]], ignore_index=True)
    records = pd.DataFrame({"unique_id": rng.permutation(n)})
    if text:
        pairs[[L, R]], records = "r" + pairs[[L, R]].astype(str), "r" + records.astype(str)
    return pairs, records


def two_tables(seed=0, n=48, width=3):
    """Two tables that are numbered alike."""
    rng = np.random.default_rng(seed)
    a = rng.integers(0, n - 4, 2 * n)
    pairs = pd.DataFrame({L: a, R: a // width * width + rng.integers(0, width, 2 * n)})
    pairs = pairs.drop_duplicates(ignore_index=True)
    pairs = pairs.assign(source_dataset_l="x", source_dataset_r="y")
    pairs[P] = rng.choice([0.002, 0.4, 0.7, 0.7, 0.95], len(pairs))
    every = np.arange(n + width)
    return pairs, pd.DataFrame(
        {"source_dataset": np.repeat([*"xy"], len(every)), "unique_id": [*every] * 2}
    )


def worlds(frame):
    """Describe a result without the numbers of its factors, worlds and clusters."""
    found, marks = {}, [name for name in frame if not name.endswith("_id") and name != "prob"]
    full = frame if "prob" in frame else frame.assign(factor_id=0, world_id=0, prob=1.0)
    for row in full.to_dict("records"):
        world = found.setdefault((row["factor_id"], row["world_id"], row["prob"]), {})
        world.setdefault(row["cluster_id"], []).append((row["tuple_id"], *map(row.get, marks)))
    listed = sorted((sorted(map(sorted, world.values())), key[2]) for key, world in found.items())
    return frame.dtypes.to_dict(), [world for world, _ in listed], [prob for _, prob in listed]


def outcome(pairs, tuples, options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            return pdeval.from_pairs(pairs, tuples=tuples, **options), [
                str(w.message) for w in caught
            ]
        except DataError as error:
            return error, []


def assert_same(pairs, tuples=None, lazy_records=True, **options):
    """Compare, and return both results."""
    lazy = tuples
    if lazy_records and tuples is not None:
        lazy = {k: cut(v) for k, v in tuples.items()} if isinstance(tuples, dict) else cut(tuples)
    (wanted, said), (found, warned) = (
        outcome(pairs, tuples, options),
        outcome(cut(pairs), lazy, options),
    )
    if isinstance(wanted, DataError) or isinstance(found, DataError):
        assert str(found) == str(wanted)
        return wanted, found
    ours, theirs = worlds(found.compute()), worlds(wanted)
    assert ours[:2] == theirs[:2] and found.dtypes.to_dict() == theirs[0] and warned == said
    np.testing.assert_allclose(ours[2], theirs[2], atol=1e-9)
    return wanted, found


def answers(*rows):
    return pd.DataFrame(rows, columns=["tuple_a", "tuple_b", "match"])


def plain(pairs):
    return pairs.drop(columns=["source_dataset_l", "source_dataset_r"])


def changed(table, row, **cells):
    table = table.astype(
        {name: object for name, cell in cells.items() if not isinstance(cell, int | float)}
    )
    for name, cell in cells.items():
        table.loc[table.index[row], name] = cell
    return table


def more(table, *rows):
    return pd.concat([table, pd.DataFrame(rows, columns=table.columns)], ignore_index=True)


ONE, RECORDS = one_table()
TEXT, TEXT_RECORDS = one_table(1, text=True)
TWO, BOTH = two_tables()
APART = plain(TWO).assign(**{R: TWO[R] + 100})
TABLES = {name: own[["unique_id"]] for name, own in BOTH.groupby("source_dataset")}
CHAIN = pd.DataFrame({L: range(120), R: range(1, 121), P: np.linspace(0.55, 0.95, 120)})
DECIDED = answers(
    (0, 50, "yes"), (*ONE.iloc[ONE[P].argmax(), :2], "no"), (85, 86, "yes"), (3, 88, "?")
)
SURE = ONE[ONE[P] > 0.8][[L, R]].assign(match=1.0)
SWAPPING = BOTH.assign(town=BOTH["source_dataset"] + "ville")

FLAGS = {f"ok_{name[-1]}": (APART[name] % 100 > 20).astype("category") for name in (L, R)}
FLOATS = APART.assign(**{L: APART[L].astype(float).astype(str)})
ACCEPTED = {
    "ids that were floats": (FLOATS, None, {"threshold": 0.5}),
    "a late id that was no whole float": (changed(FLOATS, -7, **{L: "7.5"}), None, {}),
    "a field of flags": (APART.assign(**FLAGS), None, {"threshold": 0.5}),
    "worlds": (ONE, RECORDS, {}),
    "worlds of text, without records": (TEXT, None, {"band": (0, 1), "max_worlds": 30}),
    "threshold": (TEXT, TEXT_RECORDS["unique_id"], {"threshold": 0.6}),
    "records in memory": (
        ONE,
        list(map(str, range(95))),
        {"threshold": 0.6, "lazy_records": False},
    ),
    "a giant component": (CHAIN, None, {"max_worlds": 25}),
    "plain pairs": (ONE[[L, R]], None, {}),
    "decisions": (ONE, None, {"decisions": DECIDED}),
    "decisions at a threshold": (ONE, RECORDS, {"decisions": DECIDED, "threshold": 0.5}),
    "answers, one of them graded": (changed(SURE, -3, match=0.7), RECORDS, {}),
    "answers in words": (
        ONE[[L, R]].assign(x=np.where(ONE[P] > 0, "ja", "")),
        None,
        {"prob": "x=ja,nein"},
    ),
    "a classifier": (ONE[[L, R]].assign(classification=1 * (ONE[P] > 0.5)), None, {}),
    "another scale in one row": (changed(ONE, -9, **{P: -4.0}), None, {"prob": P, "threshold": -2}),
    "one id of text": (changed(ONE, -9, **{R: "007"}), None, {"threshold": 0.5}),
    "two sources": (TWO, BOTH, {}),
    "a pair within a source": (changed(TWO, -9, source_dataset_r="x", **{R: 47}), BOTH, {}),
    "one to one": (TWO, TABLES, {"one_to_one": True, "threshold": 0.5}),
    "sampled assignments": (*two_tables(n=64, width=8), {"one_to_one": True, "max_worlds": 6}),
    "named sources": (
        plain(TWO),
        BOTH,
        {"sources": ("x", "y"), "link_only": False, "threshold": 0.5},
    ),
    "one source": (
        ONE.assign(source_dataset_l="x", source_dataset_r="x"),
        BOTH.assign(unique_id=range(102), source_dataset=["x"] * 90 + ["y"] * 12),
        {"threshold": 0.5},
    ),
    "sides for sources": (
        APART,
        None,
        {"one_to_one": True, "threshold": 0.96, "decisions": answers((0, 130, 1))},
    ),
    "decisions with sources": (
        TWO,
        BOTH,
        {"one_to_one": True, "decisions": answers(("x-__-1", "y-__-50", 1))},
    ),
}


@pytest.mark.parametrize("case", ACCEPTED)
def test_results_equal_those_in_memory(case):
    pairs, tuples, options = ACCEPTED[case]
    wanted, _ = assert_same(pairs, tuples, **options)
    assert isinstance(wanted, pd.DataFrame)


def crossed(n, seed=0):
    """Each record of one table with one of another."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame({L: range(n), R: rng.permutation(n), P: rng.uniform(0.6, 1, n)}).query(
        f"{L} != {R}"
    )


NOISE = pd.DataFrame({L: np.arange(45) % 5, R: 100 + np.arange(45) // 5, P: 0.1})
SHORT = pd.DataFrame({L: np.arange(200) % 40, R: np.arange(200) * 37 % 101, P: 0.5}).query(
    f"{L} != {R}"
)
REFUSED = {
    "sources that are all blank": (TWO.assign(source_dataset_l="", source_dataset_r=""), None, {}),
    "ids that are not whole": (APART.assign(**{L: APART[L] + 0.5}), None, {}),
    "not among the records": (TEXT, TEXT_RECORDS[:60], {}),
    "conflicting repeats": (
        more(ONE, *((b, a, 0.5) for a, b, _ in ONE[:7].itertuples(False))),
        None,
        {"sources": False},
    ),
    "blank ids": (changed(changed(TEXT, -2, **{L: None}), 30, **{L: " "}), None, {}),
    "blank scores": (changed(changed(ONE, -2, **{P: np.nan}), 30, **{P: np.nan}), None, {}),
    "blank records": (TEXT, changed(TEXT_RECORDS, -2, unique_id=None), {}),
    "a spreadsheet's error": (changed(TEXT, -9, **{R: "#N/A"}), None, {}),
    "no partner": (more(TEXT, ("r1", "none", 0.1), ("r70", "none", 0.1)), None, {}),
    "minus one": (more(ONE, (-1, 5, 0.1), (-1, 70, 0.1)), None, {}),
    "no probability": (changed(ONE, -9, **{P: 1.5}), None, {}),
    "no probability, though named": (changed(ONE, -9, **{P: 1.5}), None, {"prob": P}),
    "threshold on another scale": (ONE, None, {"threshold": 5}),
    "no rows": (ONE[:0], RECORDS, {}),
    "two tables, by a self-pair": (more(ONE, (7, 7, 0.5)), None, {}),
    "two tables, by name": (ONE.rename(columns={L: "ltable_id", R: "rtable_id"}), None, {}),
    "two tables, by shape": (crossed(60), None, {}),
    "two tables, by the likelier half": (pd.concat([crossed(45), NOISE]), None, {}),
    "two tables, by a short side": (SHORT, None, {}),
    "sources by another name": (
        changed(ONE.assign(file_l="x", file_r="x"), -9, file_l="y"),
        None,
        {},
    ),
    "records without sources": (TWO, RECORDS, {}),
    "records that need sources": (ONE[ONE[R] < 40], BOTH, {}),
    "swapped tables": (TWO.assign(town_l="yville", town_r="xville"), SWAPPING, {}),
    "the same id on the left and on the right": (ONE, None, {"one_to_one": True}),
    "a contradiction": (ONE, None, {"decisions": answers((0, 50, 1), (50, 70, 1), (0, 70, 0))}),
    "a decision on a stranger": (ONE, RECORDS, {"decisions": answers((0, 500, 1))}),
    "no sources to cross": (ONE, None, {"link_only": True, "threshold": 0.5}),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals_equal_those_in_memory(case):
    pairs, tuples, options = REFUSED[case]
    wanted, _ = assert_same(pairs, tuples, **options)
    assert isinstance(wanted, DataError)


def test_one_table_is_not_taken_for_two():
    turned = CHAIN.where(
        CHAIN.index.to_series() % 9 > 0, CHAIN.rename(columns={L: R, R: L}), axis=0
    )
    both_ways = pd.concat([crossed(40), crossed(40).rename(columns={L: R, R: L})]).assign(
        **{P: 0.9}
    )
    for pairs in (turned.assign(**{P: 0.9}), both_ways):
        assert isinstance(assert_same(pairs, threshold=0.5)[0], pd.DataFrame)


def test_tables_of_records_may_not_share_ids():
    tables = [cut(RECORDS), cut(pd.DataFrame({"unique_id": range(82, 200)}))]
    with pytest.raises(DataError, match=r"share ids.*One shared id is 8\d"):
        pdeval.from_pairs(ONE, tuples=tables)


def test_one_signature_and_docstring():
    in_memory = pdeval.linking.pairs.from_pairs
    assert inspect.signature(pdeval.from_pairs) == inspect.signature(in_memory)
    assert "Dask" in pdeval.from_pairs.__doc__ and "max_worlds" in pdeval.from_pairs.__doc__


def assert_same_scores(case):
    pairs, tuples, options = ACCEPTED[case]
    wanted, found = assert_same(pairs, tuples, **options)
    gold = (
        wanted[["tuple_id"]].drop_duplicates().assign(cluster_id=lambda t: np.arange(len(t)) // 3)
    )
    assert_close(found.dedup.evaluate(gold), wanted.dedup.evaluate(gold))
    return found


def test_scores_equal_those_in_memory():
    assert_same_scores("threshold")
    assert_same_scores("sides for sources")


def test_on_a_cluster(cluster):
    before = pdeval.from_pairs(cut(ONE), threshold=0.5)
    with dask.config.set(scheduler=None), distributed.Client(cluster):
        pairs, tuples, options = ACCEPTED["decisions with sources"]
        assert_same(pairs, tuples, **options)
        assert worlds(before.compute()) == worlds(pdeval.from_pairs(ONE, threshold=0.5))
