"""Every row of a text file is accounted for: it is read, or the file is refused."""

import csv
import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import pdeval
from pdeval import DataError


def read(folder, content, name="a.csv"):
    (folder / name).write_bytes(content.encode())
    return pdeval.read_table(folder / name)


def cells(table):
    return table.values.tolist()


@pytest.mark.parametrize(
    ("content", "header", "firsts"),
    [
        ('"","x"\n"1",34\n"2",34\n"3",51\n', ["Unnamed: 0", "x"], [1, 2, 3]),
        ('"";"x"\n"ann";"A"\n"bo b";"E1"\n', ["Unnamed: 0", "x"], ["ann", "bo b"]),
        ('"","x"\n"1",34\n', ["Unnamed: 0", "x"], [1]),
        (",0\n5,34\n6,34\n", ["Unnamed: 0", "0"], [5, 6]),
        ("Run 7\n\n,group\n5,a\n6,a\n", ["Unnamed: 0", "group"], [5, 6]),
        ("person,\n5,34\n6,34\n", ["person", "Unnamed: 1"], [5, 6]),
        ("Links,\nfrom,to\n5,34\n6,34\n", ["from", "to"], [5, 6]),
        ('"Two\nlines"\nid,cluster\n5,34\n6,34\n', ["id", "cluster"], [5, 6]),
        ("9f3a,x7\nid,cluster\n0b1c2,y8\n", ["9f3a", "x7"], ["id", "0b1c2"]),
    ],
)
def test_the_header_is_neither_title_nor_data(tmp_path, content, header, firsts):
    table = read(tmp_path, content)
    assert (table.columns.tolist(), table.iloc[:, 0].tolist()) == (header, firsts)


def test_a_header_with_too_few_names_is_no_title(tmp_path):
    with pytest.raises(DataError, match="line 2 has more cells"):
        read(tmp_path, '"x"\n"1",34\n"2",34\n"3",51\n')


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("content", "line"),
    [
        ('id_l,id_r,prob,a,b/1,2,.9,"Best of,x/3,4,.9,Hits,x/5,6,.9,Mix,"y"/7,8,.9,Di,x', 2),
        ('id_l,id_r,prob,a,b/1,2,.9,"Best of,x/3,4,.9,Hits,12"/7,8,.9,Di,x', 2),
        ('id,cluster,name,town/1,1,"Bo,x/2,1/3,2,Cy",y/4,2,Di,z', 2),
        ('id,cluster,name,town/1,1,"Bo/2,1,Al",y/4,2,Di,z', 2),
        ('id,cluster,name,town/1,1,"Bo/2,1"/4,2,Di,z', 2),
        ('id,cluster,note/1,1,x/2,1,"/3,2,"/4,2,y', 3),
        ('name,id,cluster/"Bo,1,1/Al O,2,1/Cy",3,2', 2),
        ('id;name/9f3a-1;"Bo/c0ff-ee;Al"/77aa-b;Cy', 2),
        ('id, name, cluster/1, "Bo, 1/2, Al", 2', 2),
        ('Title//id,name,cluster/0,"a/b",1/1,"Bo,1/2,Al",2', 6),
        ('id/1/"2/3"/4', 3),
        ('id,cluster/1,2/3,"4', 3),
    ],
)
def test_rows_that_a_stray_quote_merges_are_refused_by_line(tmp_path, content, line, end):
    with pytest.raises(DataError, match=f"quote.* in line {line}\\b"):
        read(tmp_path, content.replace("/", end))


def test_stray_quotes_anywhere_lose_no_row(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(150):
        rows = [[f"r{index}", f"c{index // 2}", "Bo Li", "Hull"] for index in range(6)]
        del rows[rng.integers(6)][rng.integers(2, 5) :]
        opened, closed = (rows[index] for index in np.sort(rng.choice(6, 2, replace=False)))
        index = rng.integers(len(opened))
        opened[index] = '"' + opened[index]
        closed[rng.integers(1, len(closed))] += '"'
        with pytest.raises(DataError, match="line"):
            read(tmp_path, "\n".join(["id,cluster,name,town", *map(",".join, rows)]))


@pytest.mark.parametrize(
    "cell", ["12 High St,\nLeeds,\nUK", "a,b\nc", '{\n "a": 1,\n "b": [1,2]\n}', "1\n2\n3"]
)
def test_a_cell_may_have_several_lines(tmp_path, cell):
    table = pd.DataFrame({"id": [1, 2], "cluster": [7, 7], "note": [cell, "x"]})
    assert cells(read(tmp_path, table.to_csv(index=False))) == cells(table)


def test_short_rows_and_quotes_within_a_line_keep_their_place(tmp_path):
    table = read(tmp_path, 'id,a,b\n1\n2,5" disc,x\n3,"y\nz"\n4\n5,"p, q",r\n')
    assert table.fillna("-").values.tolist() == [
        [1, "-", "-"],
        [2, '5" disc', "x"],
        [3, "y\nz", "-"],
        [4, "-", "-"],
        [5, "p, q", "r"],
    ]
    assert cells(read(tmp_path, 'id, name\n1, "Li, Bo"\n2, Al\n')) == [[1, "Li, Bo"], [2, "Al"]]


# Each name, and how Spark writes it.
SPARK = {
    '3,5"': r'"3,5\""',
    '"Q" y': r'"\"Q\" y"',
    "C:\\dir": "C:\\dir",
    "C:\\dir\\": "C:\\dir\\",
    "a,b\\": r'"a,b\\"',
    "x\\y, z": r'"x\\y, z"',
    '\\\\srv\\a"': r'"\\\\srv\\a\""',
    "two\nlines": '"two\nlines"',
    'a\\"b': r'"a\\\"b"',
}


def test_sparks_escapes(tmp_path):
    rows = [f"{index},{written},1\n" for index, written in enumerate(SPARK.values())]
    assert read(tmp_path, "id,name,cluster\n" + "".join(rows))["name"].tolist() == [*SPARK]
    (folder := tmp_path / "parts").mkdir()
    for index, row in enumerate(rows):
        read(folder, "id,name,cluster\n" + row, f"part-{index:05}-d4b0248d-c000.csv")
    assert pdeval.read_table(folder)["name"].tolist() == [*SPARK]
    assert read(tmp_path, 'id,name\n1,"\\\\srv, a"\n')["name"].tolist() == ["\\\\srv, a"]


PIECES = ['"', '""', "\\", '\\"', "\n", "\r\n", ",", ", ", ";", "\t", "|", " ", "é", "a", "Bo", "7"]
IDS = ["007", "NA", "null", "#N", "1.0", "1.10", "1e5", "-0", "9" * 20, 'a"b', "c\\", "d,e", "f\ng"]


def with_csv(table, path, sep, quoting):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=sep, quoting=quoting).writerows([table.columns, *table.values])


def with_pandas(table, path, sep, quoting):
    table.to_csv(path, sep=sep, quoting=quoting, index=False)


def with_polars(table, path, sep, quoting):
    style = "always" if quoting else "necessary"
    pl.DataFrame(table.to_dict("list")).write_csv(path, separator=sep, quote_style=style)


def with_duckdb(table, path, sep, quoting):
    duckdb.from_df(table).write_csv(str(path), sep=sep, quoting=quoting or None)


@pytest.mark.parametrize("write", [with_csv, with_pandas, with_polars, with_duckdb])
def test_what_libraries_write_is_read_whole_or_refused(tmp_path, write):
    rng, path, refused = np.random.default_rng(1), tmp_path / "a.csv", 0
    for _ in range(150):
        odd = [*rng.choice(IDS, rng.integers(1, 6), replace=False).tolist(), "r1"]
        columns = {"id": odd, "cluster": rng.choice(["x", "E 1", "01"], len(odd)).tolist()}
        for name in ("name", "note")[: rng.integers(3)]:
            texts = ("".join(rng.choice(PIECES, rng.integers(1, 6))) for _ in odd)
            columns[name] = [text if text.strip() and text.strip("7") else "z" for text in texts]
        table = pd.DataFrame(columns, dtype=object)[rng.permutation([*columns])]
        write(table, path, str(rng.choice([*",,;\t|"])), int(rng.integers(2)))
        try:
            actual = pdeval.read_table(path)
        except DataError:
            refused += 1
        else:
            assert actual.to_dict("list") == table.to_dict("list"), path.read_bytes()
    assert refused / 150 < 0.05


@pytest.mark.parametrize(
    ("above", "last", "expected"),
    [
        ("", "", None),
        ("Title\n", "", None),
        ("", "x\n", ["x", -1]),
        ("", '"y,\nz",é\n', ["y,\nz", "é"]),
        ("", "\nid,cluster\nx,y", ["x", "y"]),
    ],
)
def test_a_file_of_many_blocks_is_read_as_a_small_one(tmp_path, above, last, expected):
    rows = [[f"{index:012}", f"c{index}"] for index in range(80_000)]
    content = above + "id,cluster\n" + "".join(f"{a},{b}\n" for a, b in rows) + last
    actual = read(tmp_path, content).astype(object)
    assert actual.where(actual.notna(), -1).values.tolist() == rows + [expected] * bool(expected)
    for damage, message in [
        ("1,2,3", "more cells"),
        ("1E+19,2", "notation"),
        ('1,"2\n3,4"', "quote"),
    ]:
        with pytest.raises(DataError, match=message):
            read(tmp_path, f"{content}\n{damage}\n")


@pytest.mark.parametrize("rows", [3, 200_000])
def test_a_table_can_be_edited(tmp_path, rows):
    table = read(tmp_path, "id_l,id_r,prob\n" + "10,20,0.5\n" * rows)
    table.iloc[0] = 0
    assert table.iloc[:2].values.tolist() == [[0, 0, 0], [10, 20, 0.5]]


ROWS = [
    {"id": "007", "Cluster": 12345678901234567890123, "prob": 0.1, "tags": ["a"]},
    {"Cluster": 9007199254740993, "id": "2024-01-01", "prob": 1, "tags": None},
    {"id": "é\u2028}\n{", "Cluster": 3, "prob": float("nan")},
]
LINES = "\r\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS) + "\n\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.json", json.dumps(ROWS, indent=1)), ("a.JSONL", LINES), ("a.json", LINES)],
)
def test_json(tmp_path, name, content):
    table = read(tmp_path, content, name)
    assert table["id"].tolist() == [row["id"] for row in ROWS]
    assert table["cluster"].tolist() == [str(row["Cluster"]) for row in ROWS]
    np.testing.assert_array_equal(table["prob"], [0.1, 1, np.nan])


def test_sparks_folder_of_json(tmp_path):
    read(tmp_path, '{"id":9007199254740993}\n', "part-00000-c000.json")
    read(tmp_path, '{"id":2,"cluster":5}\n', "part-00001-c000.json")
    assert pdeval.read_table(tmp_path).fillna(0).values.tolist() == [[2**53 + 1, 0], [2, 5]]
