"""Stored results: whole or refused."""

import json
import subprocess
import sys

import dask.dataframe as dd
import duckdb
import oracle
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from examples import LONG, labels

import pdeval
from pdeval import DataError


@pytest.fixture
def stored(tmp_path, paper):
    paper[0].dedup.to_parquet(tmp_path / "result.parquet")
    return tmp_path / "result.parquet"


def test_format_version_1_opens(paper):
    path = "tests/files/format_version_1.parquet"
    assert json.loads(pq.read_metadata(path).metadata[b"pdeval"])["format_version"] == 1
    pd.testing.assert_frame_equal(pdeval.read_parquet(path), paper[0])


@pytest.mark.parametrize(
    "dtype",
    [
        "int16",
        "uint64",
        "Int64",
        "int64[pyarrow]",
        "float64",
        "category",
        "object",
        "str",
        "string",
    ],
)
def test_dtypes_other_columns_and_index_round_trip(tmp_path, paper, dtype):
    result = paper[0].astype(dict.fromkeys(LONG[:4], dtype)).assign(Source_Dataset="x")
    result = result.sample(frac=1, random_state=0)
    result.dedup.to_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(pdeval.read_parquet(tmp_path / "a.parquet"), result)


def test_ids_round_trip(tmp_path):
    labels([0] * 4, ["007", 7, "NA", 2**70]).dedup.to_parquet(tmp_path / "a.parquet")
    assert pdeval.read_parquet(tmp_path / "a.parquet")["tuple_id"].tolist() == [
        "007",
        "7",
        "NA",
        str(2**70),
    ]


def test_other_tools_read_ours_and_we_read_theirs(stored, paper, tmp_path):
    pd.testing.assert_frame_equal(pd.read_parquet(stored), paper[0])
    pd.testing.assert_frame_equal(duckdb.read_parquet(str(stored)).df(), paper[0])
    duckdb.read_parquet(str(stored)).write_parquet(str(tmp_path / "duck.parquet"))
    paper[0].to_parquet(tmp_path / "pandas.parquet")
    for name in ("duck.parquet", "pandas.parquet"):
        pd.testing.assert_frame_equal(pdeval.read_parquet(tmp_path / name), paper[0])


def test_no_changed_byte_reads_as_other_data(tmp_path):
    result = pd.DataFrame(
        {"tuple_id": [5, 6, 7], "cluster_id": [1, 1, 2], "world_id": 0, "prob": 1.0}
    )
    result = result.assign(sampled=True)
    path = tmp_path / "result.parquet"
    result.dedup.to_parquet(path)
    whole, refused = path.read_bytes(), 0
    schemas = whole.index(b'{"index_columns"')
    for position in [*range(schemas), *range(schemas, len(whole), 7)]:
        path.write_bytes(
            whole[:position]
            + bytes([whole[position] ^ (1 << position % 8)])
            + whole[position + 1 :]
        )
        try:
            actual = pdeval.read_parquet(path)
        except DataError as error:
            assert "result.parquet" in str(error)
            refused += 1
        else:
            assert actual.to_dict("list") == result.to_dict("list"), position
    assert refused > 100


@pytest.mark.parametrize("kept", [0, 0.5, 0.999])
def test_truncated_files_are_refused_by_name(stored, kept):
    stored.write_bytes(stored.read_bytes()[: int(kept * stored.stat().st_size)])
    with pytest.raises(DataError, match=r"result\.parquet: It is truncated"):
        pdeval.read_parquet(stored)


def test_a_file_that_arrow_derives_from_ours_opens(stored):
    pq.write_table(pq.read_table(stored).slice(0, 6), stored)
    assert len(pdeval.read_parquet(stored)) == 6


def test_a_newer_version_is_refused_by_every_reader(tmp_path, paper):
    table = pa.table(paper[0]).replace_schema_metadata({"pdeval": '{"format_version": 2}'})
    pq.write_table(table, tmp_path / "new.parquet")
    for read in (pdeval.read_parquet, pdeval.read_table, pdeval.scan_parquet):
        with pytest.raises(DataError, match=r"new\.parquet: It has format version 2.*Upgrade"):
            read(tmp_path / "new.parquet")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX resource limits")
@pytest.mark.parametrize("handler", ["SIG_IGN", "SIG_DFL"], ids=["full disk", "killed"])
def test_a_failed_write_leaves_the_old_file(stored, paper, handler):
    program = f"""
import resource, signal, pandas as pd, pdeval
signal.signal(signal.SIGXFSZ, signal.{handler})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
pd.DataFrame({{"tuple_id": range(500_000), "cluster_id": 0}}).dedup.to_parquet({str(stored)!r})
"""
    run = subprocess.run([sys.executable, "-B", "-c", program], capture_output=True, text=True)
    assert "too large" in run.stderr if handler == "SIG_IGN" else run.returncode < 0
    assert len(list(stored.parent.iterdir())) == (1 if handler == "SIG_IGN" else 2)
    for path in (stored, stored.parent):
        pd.testing.assert_frame_equal(pdeval.read_parquet(path), paper[0])


def test_replacing_keeps_permissions(stored, paper):
    stored.chmod(0o600)
    paper[1].dedup.to_parquet(stored)
    assert stored.stat().st_mode & 0o777 == 0o600
    assert len(pdeval.read_parquet(stored)) == 10


def same_result(actual, expected):
    assert oracle.all_worlds(actual) == pytest.approx(oracle.all_worlds(expected))


def test_a_copy_that_carries_the_checksum_is_not_corrupt(tmp_path, paper):
    paper[0].dedup.to_parquet(tmp_path / "a.parquet")
    pq.write_table(pq.ParquetFile(tmp_path / "a.parquet").read(), tmp_path / "b.parquet")
    same_result(pdeval.read_parquet(tmp_path / "b.parquet"), paper[0])


def test_arrow_dictionary_ids_read_back(tmp_path):
    coded = pd.arrays.ArrowExtensionArray(pa.array(["x", "y"]).dictionary_encode())
    pd.DataFrame({"tuple_id": coded, "cluster_id": 1}).dedup.to_parquet(tmp_path / "a.parquet")
    for read in (pdeval.read_parquet, lambda path: pdeval.scan_parquet(path).compute()):
        assert read(tmp_path / "a.parquet")["tuple_id"].tolist() == ["x", "y"]


def test_a_path_that_was_written_anew_is_scanned_anew(tmp_path):
    scans = []
    for names in (["a", "b"], ["a much longer id", "c"]):
        pd.DataFrame({"tuple_id": names, "cluster_id": 1}).dedup.to_parquet(tmp_path / "a.parquet")
        scans.append(pdeval.scan_parquet(tmp_path / "a.parquet"))
        assert scans[-1].compute()["tuple_id"].tolist() == names


@pytest.mark.parametrize("in_files", ["true", "false"])
@pytest.mark.parametrize("clusters", [["007", "7", "7"], [7, 8, 8]])
def test_only_folders_below_the_path_are_columns(tmp_path, clusters, in_files):
    table, folder = (
        pd.DataFrame({"tuple_id": [1, 2, 3], "cluster_id": clusters}),
        tmp_path / "prob=0.5",
    )
    folder.mkdir()
    table.to_parquet(folder / "one.parquet")
    options = f"format parquet, partition_by cluster_id, write_partition_columns {in_files}"
    with duckdb.connect() as connection:
        connection.register("labels", pa.Table.from_pandas(table))
        connection.execute(f"copy labels to '{folder / 'parts'}' ({options})")
    for path in (folder / "one.parquet", folder / "parts"):
        for actual in (pdeval.read_table(path), pdeval.scan_parquet(path).compute()):
            assert actual.sort_values("tuple_id").to_dict("list") == table.to_dict("list")


def duckdb_copy(source, target, options=""):
    with duckdb.connect() as connection:
        connection.execute(f"copy (from '{source}') to '{target}' (format parquet{options})")


COPIES = {
    "pyarrow": lambda a, b: pq.write_table(pq.read_table(a), b, row_group_size=5),
    "pyarrow, whole footer": lambda a, b: pq.write_table(pq.ParquetFile(a).read(), b),
    "pyarrow, parts": lambda a, b: pq.write_to_dataset(pq.ParquetFile(a).read(), b, ["factor_id"]),
    "pandas": lambda a, b: pd.read_parquet(a).to_parquet(b),
    "pandas, parts": lambda a, b: pd.read_parquet(a).to_parquet(b, partition_cols=["world_id"]),
    "pandas, by prob": lambda a, b: pd.read_parquet(a).to_parquet(b, partition_cols=["prob"]),
    "pandas, ids as index": lambda a, b: pd.read_parquet(a).set_index("tuple_id").to_parquet(b),
    "polars": lambda a, b: pl.read_parquet(a).write_parquet(b),
    "polars, streamed": lambda a, b: pl.scan_parquet(a).sink_parquet(b),
    "polars, parts": lambda a, b: pl.read_parquet(a).write_parquet(b, partition_by="tuple_id"),
    "duckdb": duckdb_copy,
    "duckdb, parts": lambda a, b: duckdb_copy(a, b, ", partition_by (sampled, tuple_id)"),
    "dask": lambda a, b: dd.read_parquet(a).repartition(npartitions=3).to_parquet(b),
    "dask, parts": lambda a, b: dd.read_parquet(a).to_parquet(
        b, partition_on=["factor_id"], write_metadata_file=True
    ),
}


@pytest.mark.parametrize("copy", COPIES)
@pytest.mark.parametrize("as_id", [int, "{:03}".format], ids=["integers", "text"])
def test_copies_by_other_tools_read_back_equal(tmp_path, paper, copy, as_id):
    result = paper[0].assign(tuple_id=paper[0]["tuple_id"].map(as_id))
    result["sampled"] = result["factor_id"] == 3
    result.dedup.to_parquet(tmp_path / "ours.parquet")
    COPIES[copy](str(tmp_path / "ours.parquet"), str(target := tmp_path / "copy.parquet"))

    def rows(frame):
        return sorted(frame[list(result)].astype(object).values.tolist())

    assert rows(pdeval.read_parquet(target)) == rows(result)
    assert rows(pdeval.scan_parquet(target).compute()) == rows(result)


def test_ids_in_a_range_index(tmp_path, monkeypatch):
    monkeypatch.setattr(pdeval.limits, "PARTITION_ROWS", 2)
    table = pd.DataFrame({"cluster_id": [1, 1, 2, 3, 3]}, pd.RangeIndex(10, 20, 2, name="tuple_id"))
    table.to_parquet(path := tmp_path / "a.parquet", row_group_size=3)
    scan, expected = pdeval.scan_parquet(path), table.reset_index().to_dict("list")
    assert pdeval.read_parquet(path).to_dict("list") == scan.compute().to_dict("list") == expected
    assert scan["tuple_id"].compute().tolist() == expected["tuple_id"]
    assert scan.dedup.evaluate(table["cluster_id"]).loc["f1", "expected"] == 1


def test_the_parts_of_a_folder_are_not_cast_to_the_first(tmp_path):
    def folder(first, second):
        for name, columns in (("a", first), ("b", second)):
            pq.write_table(pa.table(columns), tmp_path / f"{name}.parquet")
        return pdeval.read_table(tmp_path).to_dict("list")

    assert folder({"prob": [1]}, {"prob": [0.5]}) == {"prob": [1, 0.5]}
    assert folder({"id": []}, {"id": ["x"]}) == {"id": ["x"]}
    assert folder({"id": pa.array(["x"]).dictionary_encode()}, {"id": ["y"]}) == {"id": ["x", "y"]}
    with pytest.raises(DataError, match=r"b\.parquet has other types.*id"):
        folder({"id": [7]}, {"id": ["007"]})
    (tmp_path / "README.md").write_text("Notes")
    with pytest.raises(DataError, match=r"README\.md is not a Parquet file"):
        pdeval.read_table(tmp_path)
