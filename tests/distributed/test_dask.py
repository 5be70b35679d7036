"""Dask gives what memory gives."""

import weakref

import dask
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import psutil
import pytest
from examples import assert_close, coin_flips, labels, random_case, scattered
from rule_cases import BROKEN

import pdeval
from pdeval import DataError, limits, progress
from pdeval.cli import main
from pdeval.distributed import frames, spool


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    monkeypatch.setattr(limits, "PARTITION_ROWS", 8)


@pytest.mark.parametrize("seed", range(12))
def test_scores_equal_those_in_memory(seed):
    result, gold = random_case(seed, most_factors=7)
    result = result.dedup.most_probable() if seed % 4 == 3 else result
    missing = ["raise", "singleton", "drop"][seed % 3]
    if missing != "raise":
        gold = pd.concat([gold.iloc[len(gold) // 3 :], labels([0, 0, 1], ["x", "y", "z"])])
    options = {"measures": "all", "missing": missing}
    lazy, lazy_gold = scattered(result, seed).dedup, scattered(gold, seed) if seed % 2 else gold
    assert_close(
        lazy.evaluate(lazy_gold, eps=0.2, **options),
        result.dedup.evaluate(gold, eps=0.2, **options),
    )
    if seed < 4:
        actual = lazy.certain_scores(lazy_gold, [0, 0.3], **options)
        pd.testing.assert_frame_equal(
            actual, result.dedup.certain_scores(gold, [0, 0.3], **options)
        )
        assert_close(lazy.describe(), result.dedup.describe())
        pairs = lazy.certain_pairs(0.2).compute().sort_values(["tuple_a", "tuple_b"])
        assert (
            pairs.values[:, :2].tolist() == result.dedup.certain_pairs(0.2).values[:, :2].tolist()
        )


@pytest.mark.parametrize("odd", [[], ["1.5", "1"]], ids=str)
@pytest.mark.parametrize("kind", ["gold", "result", "pairs"])
def test_ids_that_were_floats_are_judged_over_all_partitions(kind, odd):
    records = np.arange(40)
    whole = labels(records // 2)
    floats = [f"{record}.0" for record in records] + odd
    result, gold = whole, labels(np.arange(len(floats)) // 3, floats)
    if kind == "result":
        result, gold = gold, result
    if kind == "pairs":
        gold = pd.DataFrame({"tuple_a": floats[:-1], "tuple_b": floats[1:], "match": 1})
        gold.loc[0, "match"] = 0
    actual, expected = (
        frame.dedup.evaluate(gold, measures=["tp", "fp", "fn"], missing="singleton")
        for frame in (scattered(result), result)
    )
    assert_close(actual, expected)
    assert (expected.loc["tp", "expected"] > 0) == (not odd)


@pytest.mark.parametrize("measure", ["f1", "ceaf_f1"])
def test_distribution_is_the_same_even_when_simulated(measure, monkeypatch):
    result, gold = random_case(7, most_factors=9)
    for reachable in (limits.REACHABLE_TOTALS, 0):
        monkeypatch.setattr(limits, "REACHABLE_TOTALS", reachable)
        actual, expected = (
            frame.dedup.score_distribution(gold, measure, draws=300).to_frame()
            for frame in (scattered(result), result)
        )
        assert_close(actual, expected)


def message(call):
    with pytest.raises(DataError) as caught:
        call()
    return str(caught.value)


@pytest.mark.parametrize("case", BROKEN)
def test_broken_results_give_the_same_error(case, paper):
    frame = BROKEN[case][0]
    expected = message(frame.dedup.validate)
    assert message(scattered(frame).dedup.validate) == expected
    assert message(lambda: scattered(frame).dedup.evaluate(paper[1])) == expected


@pytest.mark.parametrize(
    "gold",
    [
        labels(range(3), [1, 2, 3]),
        labels(range(30)),
        labels(range(3), ["a", "b", "c"]),
        labels(0, [*range(1, 11)] * 2),
        labels(-1, list(range(1, 11))),
        labels([None] * 10, list(range(1, 11))),
    ],
    ids=["too few", "too many", "none shared", "twice", "minus one", "null"],
)
def test_broken_gold_gives_the_same_error(gold, paper):
    actual = message(lambda: scattered(paper[0]).dedup.evaluate(scattered(gold)))
    assert actual == message(lambda: paper[0].dedup.evaluate(gold))


@pytest.mark.parametrize("missing", ["singleton", "drop"])
@pytest.mark.parametrize("deterministic", [False, True])
def test_the_size_line_comes_from_the_scoring_pass(
    paper, tmp_path, monkeypatch, capsys, deterministic, missing
):
    result = paper[0].dedup.most_probable() if deterministic else paper[0]
    result.to_parquet(tmp_path / "result.parquet")
    pd.concat([paper[1][3:], labels([0, 0], [77, 78])]).to_parquet(tmp_path / "gold.parquet")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr("pdeval.distributed.frames.validate")
    printed = []
    for flag in ("", "--dask"):
        command = f"evaluate result.parquet --gold gold.parquet --missing {missing} {flag}"
        assert main(command.split()) == 0
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1] and printed[0].startswith("10 records")


def test_one_minus_one_and_mixed_ids_are_fine():
    result = labels([-1, 0, 0, 1], [1, "2", 3, "x"])
    assert_close(scattered(result).dedup.evaluate(result), result.dedup.evaluate(result))


def test_gold_as_a_dask_series(paper):
    gold = dd.from_pandas(paper[1].set_index("tuple_id")["cluster_id"], npartitions=3)
    assert_close(scattered(paper[0]).dedup.evaluate(gold), paper[0].dedup.evaluate(paper[1]))


def test_folders_and_large_row_groups(tmp_path, capsys):
    result, gold = coin_flips(10)
    (tmp_path / "parts").mkdir()
    for number, part in result.groupby(np.arange(40) % 3):
        part.to_parquet(tmp_path / "parts" / f"{number}.parquet")
    gold.set_axis(["Unique ID", "entity_id"], axis=1).to_parquet(tmp_path / "gold.parquet")
    lazy = pdeval.scan_parquet(tmp_path / "parts")
    assert lazy.npartitions == 6
    lazy.dedup.to_parquet(tmp_path / "one.parquet")
    assert_close(
        pdeval.read_parquet(tmp_path / "one.parquet").dedup.evaluate(gold),
        result.dedup.evaluate(gold),
    )

    command = ["evaluate", str(tmp_path / "parts"), "--gold", str(tmp_path / "gold.parquet")]
    assert main(command) == 0
    in_memory = capsys.readouterr()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "IN_MEMORY_ROWS", 10)
        assert main(command) == 0
    in_parts = capsys.readouterr()
    assert in_parts.out == in_memory.out and "Dask" in in_parts.err and "Dask" not in in_memory.err
    assert in_parts.err.splitlines()[1] == in_memory.err.splitlines()[0]

    damaged = bytearray((tmp_path / "one.parquet").read_bytes())
    damaged[40] ^= 1
    (tmp_path / "one.parquet").write_bytes(damaged)
    with pytest.raises(DataError, match=r"one\.parquet: It is truncated, corrupted"):
        pdeval.scan_parquet(tmp_path / "one.parquet").dedup.validate()


def test_large_input_spills_to_a_file_that_goes_away(paper, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "UNSPILLED_ROWS", 1)
    result, gold = (side.astype({"tuple_id": str}) for side in paper)
    spools = weakref.WeakSet()
    append = spool.Spool.append
    monkeypatch.setattr(
        spool.Spool, "append", lambda self, rows: spools.add(self) or append(self, rows)
    )
    with dask.config.set({"temporary-directory": str(tmp_path)}):
        assert_close(scattered(result).dedup.evaluate(gold), result.dedup.evaluate(gold))
        assert len(scattered(result).dedup.certain_pairs(0.2).compute()) == 2
        assert not spools
        kept = pdeval.from_pairs(scattered(pd.DataFrame({"id_l": [1, 3], "id_r": [2, 4]})))
    assert len(spools) == 1 and len(kept) == 4 and not list(tmp_path.iterdir())


def test_marks_take_one_pass_over_the_partitions():
    read, rows = [], labels([0, 0]).assign(all_records=True, link_only=False)
    with dask.config.set(scheduler="synchronous"):
        frame = dd.from_map(lambda _: rows, range(6), meta=rows[:0], enforce_metadata=False)
        frame = frame.map_partitions(lambda part: read.append(1) or part, meta=rows[:0])
        assert frames.marks_of(frame)[:2] == (True, False) and len(read) == 6


def test_progress_counts_the_tasks_and_is_quiet_in_a_pipe(paper, monkeypatch, capsys):
    steps, step = [], progress.Step
    monkeypatch.setattr(progress, "Step", lambda *args: steps.append(step(*args)) or steps[-1])
    monkeypatch.setattr(progress, "DELAY", 0)
    scattered(paper[0]).dedup.evaluate(paper[1])
    counted = [shown for shown in steps if shown.what == "Scoring"][-1]
    assert counted.done == counted.total > 10
    assert capsys.readouterr() == ("", "")


def test_cluster_survives_the_death_of_a_worker(cluster, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(limits, "PARTITION_ROWS", 2000)
    result, gold = coin_flips(3000)
    result.sample(frac=1, random_state=0).to_parquet(tmp_path / "result.parquet")
    gold.to_parquet(tmp_path / "gold.parquet")
    marker = str(tmp_path / "killed")

    class DieOnce(distributed.WorkerPlugin):
        def transition(self, key, start, finish, **_):
            import os

            if "size_gold" in str(key) and finish == "memory" and not os.path.exists(marker):
                os.mkdir(marker)
                os.kill(os.getpid(), 9)

    with distributed.Client(cluster) as client:
        client.register_plugin(DieOnce())
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [sock for process in family for sock in process.net_connections()]
        assert {sock.laddr.ip for sock in sockets if sock.status == "LISTEN"} == {"127.0.0.1"}
        lazy, lazy_gold = (
            pdeval.scan_parquet(tmp_path / f"{name}.parquet") for name in ("result", "gold")
        )
        assert_close(lazy.dedup.evaluate(lazy_gold), result.dedup.evaluate(gold))
        assert (tmp_path / "killed").exists()
        client.wait_for_workers(2)
        (tmp_path / "pairs.csv").write_text("id_l,id_r,prob\n007,7,0.9\n7,8,0.2\n")
        (tmp_path / "few.csv").write_text("id,entity\n007,1\n7,1\n8,2\n")
        monkeypatch.chdir(tmp_path)
        command = ["evaluate", "pairs.csv", "--gold", "few.csv", "--threshold", "0.5"]
        printed = []
        for flags in ([], ["--scheduler", cluster.scheduler_address]):
            assert main([*command, *flags]) == 0
            printed.append(capsys.readouterr().out)
        assert printed[0] == printed[1] and printed[0].startswith("3 records in 2 clusters")


def test_a_result_of_pairs_outlives_either_worker(cluster, monkeypatch):
    monkeypatch.setattr(limits, "PARTITION_ROWS", 2000)
    pairs = pdeval.read_table("data/predictions.csv")[:100]
    expected = pdeval.from_pairs(pairs, threshold=0.8)["cluster_id"].nunique()
    with distributed.Client(cluster) as client:
        result = pdeval.from_pairs(dd.from_pandas(pairs, npartitions=2), threshold=0.8)
        # Everything that the workers hold is lost.
        client.restart_workers(list(client.nthreads()))
        client.wait_for_workers(2)
        assert result.compute()["cluster_id"].nunique() == expected
