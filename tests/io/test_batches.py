"""Files that are read a few rows at a time give the figures and refusals of a table in memory."""

import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pdeval
from pdeval import DataError, TooLargeError, limits
from pdeval.cli import main
from pdeval.inputs.naming import UNNAMED
from pdeval.inputs.pairs.files import pair_rows
from pdeval.io import delimited, parquet, table_file
from pdeval.io.table_file import TableFile

ROWS = 60


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(delimited, "FIRST_BATCH_BYTES", 400)
    monkeypatch.setattr(delimited, "BATCH_BYTES", 900)
    monkeypatch.setattr("pdeval.io.coded.CODED_AT_ONCE", 30)
    for module in (parquet, table_file):
        monkeypatch.setattr(module, "HEAD_ROWS", 5)


def pairs(**changed):
    """Return Splink's pairs, with some cells of a late row changed."""
    rng = np.random.default_rng(0)
    a, b = np.array(np.triu_indices(20, 1))[:, rng.permutation(190)[:ROWS]]
    table = pd.DataFrame({"match_probability": rng.random(ROWS).round(3) ** 4, "match_key": "0"})
    for side, records in (("l", a), ("r", b)):
        table[f"unique_id_{side}"] = [f"r{record:02}" for record in records]
        table[f"name_{side}"] = [f"name {record}" if record % 2 else None for record in records]
    for name, value in changed.items():
        table[name] = table[name].astype(str)
        table.loc[[30, 55], name] = value
    return table


def save(table, path, **options):
    if path.suffix == ".csv":
        table.to_csv(path, index=False, **options)
    else:
        table.to_parquet(path, row_group_size=17, **options)
    return path


def clusters(source, **options):
    return pdeval.from_pairs(source, threshold=0.4, **options).to_dict("list")


@pytest.fixture(params=["a.csv", "a.parquet"])
def path(request, tmp_path):
    return tmp_path / request.param


def test_only_the_columns_in_use_are_read_and_ids_take_four_bytes(path, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", 10)
    table = pair_rows(TableFile(save(pairs(), path)), UNNAMED)
    assert sorted(table) == ["match_probability", "unique_id_l", "unique_id_r"]
    assert table["unique_id_l"].dtype.pyarrow_dtype.index_type == pa.int32()
    assert clusters(path) == clusters(pairs())


@pytest.mark.parametrize(
    "table",
    [
        pairs(unique_id_r="zoë"),
        pairs(name_l='a "quoted",\nname'),
        pairs(name_l='back\\slash, "quoted"'),
        pairs(match_probability="90%"),
        pairs().assign(source_dataset_l="a", source_dataset_r=["b", "c"] * (ROWS // 2)),
        pairs().astype({"match_probability": "Float32", "unique_id_l": "category"}),
        pairs().replace({"^r0?": ""}, regex=True).replace({"19": "x"}),
        pairs().rename(columns={"unique_id_l": "Unique ID L", "match_probability": "prob"}),
    ],
    ids=range(8),
)
def test_an_oddity_in_a_late_batch(table, path):
    assert clusters(save(table, path)) == clusters(table)


@pytest.mark.parametrize(
    "table",
    [
        pairs(unique_id_r=" "),
        pairs(unique_id_l=None),
        pairs(unique_id_r="#N/A"),
        pairs(unique_id_r="NULL"),
        pairs(match_probability="high"),
        pairs(match_probability=None),
        pairs().assign(table_l="a", table_r="b"),
        pairs().rename(columns={"match_probability": "mine"}),
        pairs()
        .rename(columns={"match_probability": "prob"})
        .assign(prob=0.9, pred=["no", "yes"] * 30),
    ],
    ids=range(9),
)
def test_a_fault_in_a_late_batch_is_refused_and_counted(table, path):
    errors = []
    for source in (table, save(table, path)):
        with pytest.raises(DataError) as caught:
            clusters(source)
        errors.append((caught.value.rule[:60], caught.value.count, caught.value.offenders))
    assert errors[0] == errors[1]


@pytest.mark.parametrize(("cell", "rule"), [("1.2E+17", "scientific"), ("r03 ", "spaces")])
def test_damaged_ids_in_a_late_batch(cell, rule, tmp_path):
    with pytest.raises(DataError, match=rule) as caught:
        clusters(save(pairs(unique_id_r=cell), tmp_path / "a.csv"))
    assert caught.value.count == 2


def test_joined_files_other_encodings_and_stray_quotes(tmp_path):
    table, file = pairs(unique_id_r="zoë"), tmp_path / "a.csv"
    parts = [table[:40].to_csv(index=False), ",,,,,\n\n", table[40:].to_csv(index=False)]
    for encoding in ("utf-8", "utf-8-sig", "cp1252"):
        file.write_bytes("".join(parts).encode(encoding))
        assert clusters(file) == clusters(table)
    file.write_text(pairs(name_r="?").to_csv(index=False).replace("?", '"', 1))
    with pytest.raises(DataError, match="line 32, and is never closed"):
        clusters(file)


def test_folders_and_binary_uuids(tmp_path):
    (tmp_path / "text").mkdir()
    for start in (0, 30):
        save(pairs()[start : start + 30], tmp_path / "text" / f"{start}.csv")
    table = pairs().assign(source_dataset_l="a", source_dataset_r=["b", "c"] * (ROWS // 2))
    table.to_parquet(tmp_path / "hive", partition_cols=["source_dataset_r"])
    assert clusters(tmp_path / "text") == clusters(pairs())
    assert clusters(tmp_path / "hive") == clusters(table)

    table = pairs()[["unique_id_l", "unique_id_r"]].map(lambda key: uuid.UUID(int=int(key[1:])))
    packed = {name: pa.array([key.bytes for key in table[name]], pa.binary(16)) for name in table}
    pq.write_table(pa.table(packed), tmp_path / "a.parquet", row_group_size=17)
    assert pdeval.from_pairs(tmp_path / "a.parquet").equals(pdeval.from_pairs(table))


def test_swapped_tables_show_in_columns_that_are_not_read(tmp_path):
    table = pairs().assign(source_dataset_l="a", source_dataset_r="b")
    table["town_l"], table["town_r"] = "a" + table["unique_id_l"], "b" + table["unique_id_r"]
    record_ids = pd.Series([f"r{record:02}" for record in range(20)])
    a, b = (
        save(
            pd.DataFrame({"unique_id": record_ids, "town": source + record_ids}),
            tmp_path / f"{number}.csv",
        )
        for number, source in enumerate("ab")
    )
    # Spark's first part may hold just the header.
    (folder := tmp_path / "pairs").mkdir()
    save(table[:0], folder / "part-00000.csv")
    save(table, folder / "part-00001.csv")
    for file in (save(table, tmp_path / "pairs.parquet"), folder):
        assert len(clusters(file, tuples={"a": a, "b": b})["tuple_id"]) == 40
        with pytest.raises(DataError, match="swapped"):
            clusters(file, tuples={"a": b, "b": a})


def test_columns_that_are_numbered(tmp_path):
    table = pairs()[["unique_id_l", "unique_id_r", "match_probability"]]
    file = save(table.set_axis([0, 1, 2], axis=1), tmp_path / "pairs.parquet")
    assert clusters(file, left=0, right=1, prob=2) == clusters(table)


def test_what_cannot_fit_is_refused_from_its_head(path, monkeypatch, capsys):
    save(pairs(match_probability="unread"), path)
    monkeypatch.setattr(limits, "MEMORY_BYTES", 1000)
    with pytest.raises(TooLargeError, match=r"rows need about 2,\d+ bytes.*scan_parquet"):
        clusters(path)
    assert main(["sweep", str(path), "--gold", "data/gold.csv"]) == 2
    assert "--dask" in capsys.readouterr().err


def test_a_sweep_of_too_many_scores_keeps_the_best(monkeypatch):
    gold = pd.Series({f"r{record:02}": record // 7 for record in range(20)})
    whole = pdeval.threshold_sweep(pairs(), gold)
    monkeypatch.setattr(limits, "SWEEP_THRESHOLDS", 3)
    with pytest.warns(UserWarning, match="distinct scores, and the sweep shows 4"):
        thinned = pdeval.threshold_sweep(pairs(), gold)
    assert thinned.equals(whole.loc[thinned.index])
    assert thinned["f1"].max() == whole["f1"].max()
