"""Whoever does what a refusal says gets the right table."""

import gzip
import io
import json

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pdeval
from pdeval import DataError, limits
from pdeval.cli import main

CSV = "id,cluster\n1,a\n2,b\n"
RIGHT = [[1, "a"], [2, "b"]]
TABLE = pd.DataFrame(RIGHT, columns=["id", "cluster"])
LINES = pd.DataFrame({"id": [1], "cluster": ["a\n2,b"]})


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, table in sheets.items():
        page = book.create_sheet(title)
        for row in [list(table), *table.values.tolist()]:
            page.append(row)
    book.save(file)
    return file.getvalue()


def save(path, content):
    """Write text, bytes, or a folder of them, in place of whatever is there."""
    if isinstance(content, dict):
        for old in filter(type(path).is_file, list(path.rglob("*"))):
            old.unlink()
        path.mkdir(exist_ok=True)
        for name, part in content.items():
            save(path / name, part)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def refuse(path, advice, **options):
    with pytest.raises(DataError) as caught:
        pdeval.read_table(path, **options)
    assert advice in caught.value.fix


def rows(path, **options):
    return pdeval.read_table(path, **options).values.tolist()


PARQUET, XLSX, GZ = TABLE.to_parquet(), workbook(a=TABLE), gzip.compress(CSV.encode())
ONE, TWO = (TABLE[row_number : row_number + 1].to_parquet(index=False) for row_number in range(2))
QUOTED = [[1, '"a'], [2, 'b"']]
# A file's name, what it holds, the advice, what it holds once that is followed, and its rows.
CORRECTIONS = [
    ("a.csv", " \n", "needs a header and rows", CSV, RIGHT),
    ("a.csv", "id,cluster\n1,a,b\n", "Quote the cells", 'id,cluster\n1,"a,b"\n', [[1, "a,b"]]),
    ("a.csv", "cluster\n1,a\n2,b\n", "Give each column a name", CSV, RIGHT),
    ("a.csv", "Run\n1,2\n7,8\n", "remove any title", "1,2\n7,8\n", [[7, 8]]),
    ("a.csv", 'id,cluster\n1,"a\n2,b\n', "Remove each stray quote", CSV, RIGHT),
    ("a.csv", 'id,cluster\n1,"a\n2,b"\n', "Remove each stray quote", CSV, RIGHT),
    ("a.csv", 'id,cluster\n1,"a\n2,b"\n', "double it", 'id,cluster\n1,"""a"\n2,"b"""\n', QUOTED),
    ("a.csv", "id,id\n1,a\n2,b\n", "Rename all but one", CSV, RIGHT),
    ("a.csv", "id,prob\n1,high\n", "Correct these cells", "id,prob\n1,0.5\n", [[1, 0.5]]),
    ("a.csv", "id\n1E+19\n", "formatted as text", f"id\n{10**19 + 1}\n", [[str(10**19 + 1)]]),
    (
        "a.csv",
        "id,cluster\n1,a\n2,a \n",
        "remove the spaces",
        CSV.replace("b", "a"),
        [[1, "a"], [2, "a"]],
    ),
    ("a.csv", "id,cluster\n1,a\n2,a \n", "rename one", CSV, RIGHT),
    ("a.csv", "id\nü".encode("cp850"), "CSV (UTF-8)", "id\nü".encode("utf-8-sig"), [["ü"]]),
    ("a.csv.gz", GZ[:-9], "Copy it again", GZ, RIGHT),
    *(
        ("a.json", wrong, 'to_json(orient="records")', TABLE.to_json(orient="records"), RIGHT)
        for wrong in (
            *(
                TABLE.to_json(orient=way)
                for way in ("columns", "index", "split", "values", "table")
            ),
            '[{"id": 1',
        )
    ),
    ("a.xlsx", XLSX[:-99], "Save it again", XLSX, RIGHT),
    ("a.xlsx", workbook(a=TABLE, b=TABLE), "Keep only one", XLSX, RIGHT),
    ("a.parquet", PARQUET[:-9], "Restore the file from a copy", PARQUET, RIGHT),
    ("a", {}, "path of the table's file", {"0.parquet": PARQUET}, RIGHT),
    (
        "a",
        {"0.csv": "1,a", "1.csv": "2,b"},
        "the same header",
        {"0.csv": CSV[:15], "1.csv": CSV[:11] + "2,b"},
        RIGHT,
    ),
    ("a", {"0.parquet": PARQUET, "notes.txt": "x"}, "move it out", {"0.parquet": PARQUET}, RIGHT),
    (
        "a",
        {"cluster=a/0.csv": "id\n1", "cluster=b/0.csv": "id\n2"},
        "convert it to Parquet",
        {
            f"cluster={label}/0.parquet": pd.DataFrame({"id": [row_number]}).to_parquet()
            for row_number, label in RIGHT
        },
        RIGHT,
    ),
    (
        "a",
        {"0.parquet": PARQUET, "1.parquet": TABLE[["id"]].to_parquet()},
        "one table",
        {"0.parquet": PARQUET},
        RIGHT,
    ),
    (
        "a",
        {"0.parquet": ONE, "1.parquet": TABLE[1:].astype(str).to_parquet(index=False)},
        "the same type",
        {"0.parquet": ONE, "1.parquet": TWO},
        RIGHT,
    ),
]


@pytest.mark.parametrize(
    ("name", "wrong", "advice", "corrected", "right"),
    CORRECTIONS,
    ids=[case[2] for case in CORRECTIONS],
)
def test_a_corrected_file(tmp_path, name, wrong, advice, corrected, right):
    refuse(save(tmp_path / name, wrong), advice)
    assert rows(save(tmp_path / name, corrected)) == right


def test_a_cell_that_looks_like_rows_in_another_format(tmp_path):
    refuse(save(tmp_path / "a.csv", LINES.to_csv(index=False)), "as xlsx or Parquet")
    for name, content in (("a.xlsx", workbook(a=LINES)), ("a.parquet", LINES.to_parquet())):
        assert rows(save(tmp_path / name, content)) == [[1, "a\n2,b"]]


def test_a_file_under_the_ending_of_its_format(tmp_path):
    for name, content in (("a.xlsx", XLSX), ("a.parquet", PARQUET)):
        refuse(save(tmp_path / "a.csv", content), "the matching file ending")
        assert rows(save(tmp_path / name, content)) == RIGHT


def test_a_named_encoding_or_sheet(tmp_path):
    refuse(path := save(tmp_path / "a.csv", "id\nü".encode("cp850")), "encoding='cp850'")
    refuse(path, "Try another encoding", encoding="utf-8")
    assert rows(path, encoding="cp850") == [["ü"]]
    refuse(path := save(tmp_path / "a.xlsx", workbook(old=TABLE[:1], new=TABLE)), "sheet=")
    refuse(path, "'old', 'new'", sheet="New")
    assert rows(path, sheet="new") == RIGHT


@pytest.mark.parametrize(
    ("limit", "name", "content", "advice"),
    [
        ("TEXT_BYTES", "a.csv", "A title\n" + CSV, "to Parquet"),
        ("TEXT_BYTES", "a.xlsx", XLSX, "as Parquet"),
        ("SHEET_CELLS", "a.xlsx", XLSX, "as CSV or Parquet"),
    ],
    ids=range(3),
)
def test_a_table_past_a_limit_as_parquet(tmp_path, monkeypatch, limit, name, content, advice):
    monkeypatch.setattr(limits, limit, 5)
    refuse(save(tmp_path / name, content), advice)
    assert rows(save(tmp_path / "a.parquet", PARQUET)) == RIGHT
    monkeypatch.setattr(limits, limit, 10**6)
    assert rows(tmp_path / name) == RIGHT


def test_parquet_past_its_limit_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PARQUET_CELLS", 3)
    refuse(path := save(tmp_path / "a.parquet", PARQUET), "scan_parquet")
    assert pdeval.scan_parquet(path).compute().values.tolist() == RIGHT


def test_parquet_of_a_later_release(tmp_path, monkeypatch):
    stamp = {"pdeval": json.dumps({"format_version": 2})}
    pq.write_table(pa.table(TABLE).replace_schema_metadata(stamp), tmp_path / "a.parquet")
    refuse(tmp_path / "a.parquet", "Upgrade pdeval")
    monkeypatch.setattr("pdeval.io.parquet.FORMAT_VERSION", 2)
    assert rows(tmp_path / "a.parquet") == RIGHT


def test_polars_parquet_with_its_wide_integers_as_text(tmp_path):
    table = pl.DataFrame({"id": pl.Series([2**100], dtype=pl.Int128)})
    table.write_parquet(path := tmp_path / "a.parquet")
    refuse(path, "128-bit integers, write them as text")
    table.cast(pl.String).write_parquet(path)
    assert rows(path) == [[str(2**100)]]


@pytest.mark.parametrize(
    "log",
    [
        "_delta_log/00000000000000000000.json",
        ".hoodie/hoodie.properties",
        "metadata/00001-9f3a.metadata.json",
        "metadata/v1.metadata.json",
        "snapshot/snapshot-1",
        "data/ducklake-9f3a-delete.parquet",
    ],
)
def test_a_folder_with_a_log_through_its_own_reader(tmp_path, log):
    parts = {"data/k=1/old.parquet": ONE, "data/k=1/new.parquet": PARQUET, log: "{}"}
    folder = save(tmp_path / "table", parts)
    for path in (folder, folder / "data" / "k=1", tmp_path):
        refuse(path, "reader for its format")
    with pytest.raises(DataError, match="deleted or outdated rows"):
        pdeval.scan_parquet(folder)
    # Such a reader returns the current files' rows, as an Arrow table.
    assert pdeval.from_labels(pq.read_table(io.BytesIO(PARQUET))).values.tolist() == RIGHT


def test_writing_under_another_name_or_with_one_type(tmp_path, capsys):
    result, path = pdeval.from_labels(TABLE), tmp_path / "a.parquet"
    with pytest.raises(DataError, match=r"ends in \.parquet"):
        result.dedup.to_parquet(tmp_path / "a.csv")
    with pytest.raises(DataError, match="to a single type"):
        result.assign(note=[1, "x"]).dedup.to_parquet(path)
    result.assign(note=["1", "x"]).dedup.to_parquet(path)
    assert rows(path) == [[1, "a", "1"], [2, "b", "x"]]
    pairs = str(save(tmp_path / "b.csv", "id_l,id_r,prob\n1,2,0.9\n"))
    assert main(["audit", pairs, "-o", pairs]) == 2
    assert "another name for the output" in capsys.readouterr().err
    assert main(["audit", pairs, "-o", str(tmp_path / "c.xlsx")]) == 0
    assert rows(tmp_path / "c.xlsx")[0][2:4] == [1, 2]
