"""Tables as people save them."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

import pdeval
from pdeval import DataError

IDS = ["007", "7", "NA", "null", "#5", "12345678901234567890", "Zoë Müller-Œ"]
ROWS = [[name, str(index), f"0.{index}25"] for index, name in enumerate(IDS)]
HEADER = ["unique_id_l", "unique_id_r", "match_probability"]
CLEAN = [[name, index, float(f"0.{index}25")] for index, name in enumerate(IDS)]


def text(sep=",", end="\n", header=HEADER, above=(), rows=ROWS, point="."):
    body = [sep.join([*row[:-1], row[-1].replace(".", point)]) if row else "" for row in rows]
    return end.join([*above, sep.join(header), *body]) + end


SAVED = {
    "semicolons and decimal commas": text(";", point=",").encode(),
    "quoted decimal commas": text(rows=[[*r[:2], f'"{r[2]}"'] for r in ROWS], point=",").encode(),
    "percentages": text(rows=[[*r[:2], f"{100 * float(r[2]):.1f} %"] for r in ROWS]).encode(),
    "integers saved as floats": text(rows=[[a, f"{b}.0", c] for a, b, c in ROWS]).encode(),
    "tabs": text("\t").encode(),
    "bars": text("|").encode(),
    "spaces after commas": text(", ").encode(),
    "bom": text().encode("utf-8-sig"),
    "windows": text(";", "\r\n").encode("cp1252"),
    "utf-16": text("\t", "\r\n").encode("utf-16"),
    "old mac line ends": text(end="\r").encode(),
    "header spelling": text(header=[" Unique ID L", "UNIQUE_ID_R ", "Match Probability"]).encode(),
    "titles": text(";", above=["sep=;", 'Pairs, "final', "Exported by;ID;", ";;", ""]).encode(),
    "empty rows": text(rows=[[], *ROWS[:3], ["", "", ""], ["  "], *ROWS[3:], []]).encode(),
    "empty columns": text(end=",,\n").encode(),
    "joined files": text(rows=[*ROWS[:3], HEADER, *ROWS[3:]]).encode(),
}


def assert_clean(table):
    assert table.columns.tolist() == HEADER
    assert table.iloc[:, :2].values.tolist() == [row[:2] for row in CLEAN]
    assert table.iloc[:, 2].tolist() == pytest.approx([row[2] for row in CLEAN], abs=1e-15)


@pytest.mark.parametrize("case", SAVED)
def test_text_gives_the_clean_table(tmp_path, case):
    (tmp_path / "pairs.csv").write_bytes(SAVED[case])
    (tmp_path / "pairs.csv.gz").write_bytes(gzip.compress(SAVED[case]))
    assert_clean(pdeval.read_table(tmp_path / "pairs.csv"))
    assert_clean(pdeval.read_table(tmp_path / "pairs.csv.gz"))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(path)
    return path


def test_workbooks(tmp_path):
    table = [["Pairs"], [], [None, *map(str.upper, HEADER)], *([None, *row] for row in CLEAN)]
    assert_clean(pdeval.read_table(workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=table)))
    two = workbook(tmp_path / "b.xlsx", old=table[:4], new=table)
    with pytest.raises(DataError, match=r"several sheets.*'old', 'new'"):
        pdeval.read_table(two)
    assert_clean(pdeval.read_table(two, sheet="new"))
    rounded = workbook(tmp_path / "c.xlsx", data=[["id", "cluster"], [1, 1.2345678901234567e19]])
    with pytest.raises(DataError, match="drops their last digits"):
        pdeval.read_table(rounded)


def test_parquet_and_named_encodings(tmp_path):
    pd.DataFrame(CLEAN, columns=[name.title() for name in HEADER]).to_parquet(
        tmp_path / "a.parquet"
    )
    assert_clean(pdeval.read_table(tmp_path / "a.parquet"))
    (tmp_path / "a.csv").write_bytes("id,cluster\nŁódź,1".encode("cp1250"))
    assert pdeval.read_table(tmp_path / "a.csv", encoding="cp1250")["id"].tolist() == ["Łódź"]
    with pytest.raises(DataError, match="cannot be read as utf-8"):
        pdeval.read_table(tmp_path / "a.csv", encoding="utf-8")


def test_unknown_headers_lose_no_row(tmp_path):
    (tmp_path / "a.csv").write_text("Links\nfrom;to;verdict\n1;2;no\n3;4;match\n")
    assert pdeval.read_table(tmp_path / "a.csv").values.tolist() == [[1, 2, "no"], [3, 4, "match"]]
    (tmp_path / "a.csv").write_text(",from,to,kind\n0,1,2,match\n")
    assert pdeval.read_table(tmp_path / "a.csv").values.tolist() == [[0, 1, 2, "match"]]
    (tmp_path / "a.csv").write_text("id,confidence\n1,high\n")
    assert pdeval.read_table(tmp_path / "a.csv").values.tolist() == [[1, "high"]]


def test_long_format_from_csv(tmp_path, paper):
    result = paper[0].assign(sampled=paper[0]["factor_id"] == 3)
    result.to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    pd.testing.assert_frame_equal(pdeval.read_table(tmp_path / "a.csv"), result)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "empty"),
        ("a.csv", b"title\nid,cluster\n1,2,3\n4,5,6\n", "line 3 has more cells"),
        ("a.csv", b"id1,id2,prob\n1,2,0,5\n", "do not fit its header"),
        ("a.csv", b'id,cluster\n1,"2\n3,4\n', "quote opens a cell in line 2"),
        ("a.csv", b'id,name,cluster\n1,"Bo,1\n2,Al,1\n3,Cy",2\n', "several rows into one cell"),
        ("a.csv", b'id,name,cluster\n1,"Bo,1\n\n2,Al,1\n3,Cy",2\n', "several rows into one cell"),
        ("a.csv", b"id,cluster,cluster\n1,2,3\n", "Several columns are named 'cluster'"),
        ("a.csv", b"id,cluster\n1,1.23457E+19\n", "scientific notation"),
        ("a.csv", b"id,cluster\n1,a\n2,a \n", "only in the spaces"),
        ("a.csv", b"id1,id2,prob\n1,2,high\n", "must hold numbers.*'high'"),
        ("a.csv", b"\x00\x81\x8d" * 50, "not text"),
        ("a.csv.gz", gzip.compress(text().encode())[:-9], "gzip"),
        ("a.xlsx", b"id,cluster\n", "xlsx"),
    ],
)
def test_ambiguous_or_damaged_files_are_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=f"{name}: .*{message}"):
        pdeval.read_table(tmp_path / name)


def test_words_in_the_data_are_not_a_header(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,predicted,review\n1,2,no,no\n3,4,match,correct\n5,6,no,no")
    assert pdeval.read_table(tmp_path / "a.csv")["a"].tolist() == [1, 3, 5]


@pytest.mark.parametrize(
    ("content", "rows"),
    [("1,2,3\n7,7,7\n1,2,3", 2), ("a,b\nb,c\na,b", 2), ("from,to\n1,2\nfrom,to\n3,4", 2)],
)
def test_a_row_like_the_header_is_kept_if_it_could_be_data(tmp_path, content, rows):
    (tmp_path / "a.csv").write_text(content)
    assert len(pdeval.read_table(tmp_path / "a.csv")) == rows


@pytest.mark.parametrize(
    "content",
    ["1,2,0.9\n3,4,0.8\n", "3fa85f64,9b1deb4d\nc0ffee12,77aa01bc\n", "rec-1,rec-2\nrec-3,rec-14\n"],
)
def test_pairs_without_a_header_are_refused(tmp_path, content):
    (tmp_path / "a.csv").write_text(content)
    left, right = content.split()[0].split(",")[:2]
    for options in ({}, {"left": left, "right": right, "prob": False}):
        with pytest.raises(DataError, match="no header"):
            pdeval.from_pairs(tmp_path / "a.csv", **options)


def test_an_address_of_two_lines_is_one_cell(tmp_path):
    (tmp_path / "a.csv").write_text('id,address,cluster\n1,"Flat 2, High St\nLeeds, UK",7\n2,x,7\n')
    assert pdeval.read_table(tmp_path / "a.csv")["address"][0] == "Flat 2, High St\nLeeds, UK"


def test_a_column_is_found_as_the_file_spells_it(tmp_path):
    (tmp_path / "a.csv").write_text("Id,True Id,Cluster Id\n1,5,8\n2,5,9\n")
    result = pdeval.from_labels(tmp_path / "a.csv", id="Id", cluster="True Id")
    assert result["cluster_id"].tolist() == [5, 5]


def test_a_folder_of_csv_parts(tmp_path):
    for name, content in (
        ("part-0", "id,z_cluster\n1,7\n"),
        ("part-1", ""),
        ("part-2", "id,z_cluster\n2,7\n"),
    ):
        (tmp_path / f"{name}.csv").write_text(content)
    (tmp_path / "_SUCCESS").touch()
    assert pdeval.read_table(tmp_path).values.tolist() == [[1, 7], [2, 7]]
    (tmp_path / "part-1.csv").write_text("3,8\n")
    with pytest.raises(DataError, match="different rows"):
        pdeval.read_table(tmp_path)


@pytest.mark.parametrize("name", ["a\x01b", "a\r\nb", "a_x0001_b", "a_x0041_b", "_x005F_x0001_"])
def test_a_cell_passes_through_a_workbook_unchanged(tmp_path, name):
    pdeval.sampling.write_sheet(pdeval.Audit([(name, "z", 0.9)]).sheet(1), tmp_path / "a.xlsx")
    assert pdeval.read_table(tmp_path / "a.xlsx")["tuple_a"].tolist() == [name]


def test_an_encoding_is_never_guessed(tmp_path):
    path = tmp_path / "a.csv"
    # A guess would take the first, in UTF-8, for Windows-1252.
    for name in ("€5", "Œ", "Müller"):
        for encoding in ("utf-8", "cp1252"):
            path.write_bytes(f"unique_id,name\n0,{name}\n".encode(encoding))
            assert pdeval.read_table(path)["name"].tolist() == [name]
    path.write_bytes("id,cluster\nMüller,1".encode("cp850"))
    with pytest.raises(DataError, match="encoding='cp850'"):
        pdeval.read_table(path)
    assert pdeval.read_table(path, encoding="cp850")["id"].tolist() == ["Müller"]


def test_a_lone_surrogate_is_spelled_out_in_a_field_and_refused_in_an_id(tmp_path):
    records = pd.DataFrame({"id": [1, 2], "name": pd.Series(["a\udc81", "b"], dtype=object)})
    sheets = (
        pdeval.Audit([(1, 2, 0.9)], records=records).sheet(1),
        pdeval.sampling.draw(records[:1], 1),
    )
    for sheet in sheets:
        pdeval.sampling.write_sheet(sheet, tmp_path / "a.xlsx")
        assert "a\\udc81" in pdeval.read_table(tmp_path / "a.xlsx").iloc[0].tolist()
    with pytest.raises(DataError, match="right encoding"):
        pdeval.from_pairs([("a\udc81", "b")])


@pytest.mark.filterwarnings("ignore::UserWarning:openpyxl")
@pytest.mark.parametrize("name", ["a.xlsx", "a.csv.gz", "a.parquet"])
def test_random_damage_never_ends_in_a_traceback(tmp_path, name):
    table, path, rng = (
        pd.DataFrame(CLEAN, columns=HEADER),
        tmp_path / name,
        np.random.default_rng(0),
    )
    {"xlsx": table.to_excel, "gz": table.to_csv, "parquet": table.to_parquet}[path.suffix[1:]](path)
    whole, refused = np.frombuffer(path.read_bytes(), np.uint8), 0
    for _ in range(100):
        damaged = whole.copy()
        damaged[rng.integers(len(whole), size=3)] = rng.integers(256, size=3)
        path.write_bytes(damaged.tobytes())
        try:
            pdeval.read_table(path)
        except DataError:
            refused += 1
    assert refused > 20


@pytest.mark.parametrize(
    ("content", "columns", "rows"),
    [
        ('unique_id,notes\n1,hello\n2,"first\nid, entity, address"\n3,x\n', "unique_id notes", 3),
        ("a,b,verdict,\n1,2,no,\n3,4,match,x\n5,6,no,\n", "a b verdict Unnamed:", 3),
        ("person,name\n1,a\n2,b|id|c\n3,d\n", "person name", 3),
        ("person,name\n1,a\n2,b|id|cluster\n3,d\n", "person name", 3),
        ("person,country\np1,ID\np2,FR\n", "person country", 2),
        ("person,group\n1,a\nid,cluster\n2,b\n", "person group", 3),
        ("Cluster,run 7\nunique_id,cluster_id\n1,2\n", "unique_id cluster_id", 1),
        ("Run 7, Monday\nBy us, for you\nid;prob\n1;0,5\n2;0,7\n", "id prob", 2),
        ("Run 7, Monday\nid,name,town\n1,a,b\n2,c,d\n", "id name town", 2),
        ('unique_id,address\n1,"Flat 2\n12, High St"\n2,x\n', "unique_id address", 2),
        ("\ufeffid_l,id_r\n1,2\n\ufeffid_l,id_r\n3,4\n", "id_l id_r", 2),
    ],
)
def test_every_row_of_data_is_kept(tmp_path, content, columns, rows):
    (tmp_path / "a.csv").write_text(content, encoding="utf-8")
    table = pdeval.read_table(tmp_path / "a.csv")
    assert ([name.split()[0] for name in table], len(table)) == (columns.split(), rows)


def test_cells_that_are_not_numbers_are_counted_under_a_code_and_a_column(tmp_path):
    (tmp_path / "a.csv").write_text("id_l,id_r,prob\n1,2,high\n3,4,0.5\n5,6,high\n")
    with pytest.raises(DataError) as caught:
        pdeval.read_table(tmp_path / "a.csv")
    error = caught.value
    assert (error.check, error.column, error.count) == ("not_a_number", "prob", 2)
