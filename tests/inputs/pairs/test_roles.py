"""No column is given a role that another could have, and no placeholder counts as a value."""

import io
import json
import shlex
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from examples import labels, score

import pdeval
from pdeval import DataError, from_labels, from_pairs, sampling
from pdeval.cli import main

GOLD = labels([0, 0, 1, 2, 2, 3], [1, 2, 3, 4, 5, 6])


def table(rows):
    return pd.read_csv(io.StringIO(rows.replace(" / ", "\n")))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    GOLD.to_csv("gold.csv", index=False)

    def call(command, code=0, **files):
        for name, rows in files.items():
            (tmp_path / f"{name}.csv").write_text(rows.replace(" / ", "\n"))
        assert main([*shlex.split(command), "--format", "json"]) == code
        out, err = capsys.readouterr()
        return err if code else pd.DataFrame(json.loads(out)).iloc[0, :2].tolist()

    return call


@pytest.mark.parametrize("name", ["Weight", "similarity", "x"])
def test_the_truth_is_not_taken_for_the_prediction(run, name):
    rows = f"id.1,id.2,is_match,{name} / 1,2,TRUE,.95 / 1,3,FALSE,.8 / 4,5,TRUE,.4 / 4,6,FALSE,.1"
    command = "evaluate r.csv --gold r.csv"
    for flags in ("--threshold 0.7", ""):
        assert f"'is_match' or '{name}'" in run(f"{command} {flags}", 2, r=rows)
    assert run(f"{command} --threshold 0.7 --prob {name}") == [0.5, 0.5]


@pytest.mark.parametrize("other", ["Class,L,L,N", "prediction,1,1,0", "y_true,yes,yes,no"])
def test_two_columns_of_verdicts_are_not_told_apart_by_name(run, other):
    name, *words = other.split(",")
    rows = "id1,id2,match,{} / 1,2,1,{} / 1,3,0,{} / 4,5,1,{}".format(name, *words)
    assert "with --prob" in run("evaluate r.csv --gold gold.csv", 2, r=rows)
    assert "with --gold-prob" in run("evaluate gold.csv --gold r.csv", 2)
    assert run("evaluate gold.csv --gold r.csv --gold-prob match") == [1, 1]


def test_a_threshold_needs_a_score():
    with pytest.raises(DataError, match="'match' holds answers"):
        from_pairs(table("id1,id2,match / 1,2,1 / 1,3,0"), threshold=0.7)


@pytest.mark.parametrize("words", [("positive", "negative"), ("ja", "nein"), ("M", "U")])
def test_a_verdict_in_other_words(run, words):
    rows = "left_id,right_id,judgement / 1,2,{0} / 4,5,{1} / 1,3,{0}".format(*words)
    command = "evaluate gold.csv --gold g.csv"
    assert "--gold-prob judgement=YES,NO" in run(f"{command} --missing singleton", 2, g=rows)
    assert run(f"{command} --gold-prob judgement={','.join(words)}") == [0.5, 0.5]
    found = from_pairs("g.csv", prob=f"judgement={','.join(words)}")
    assert found["cluster_id"].tolist() == [0, 0, 0, 1, 2]


def test_the_fields_of_plain_pairs_are_no_verdict():
    pairs = table("id_l,id_r,sex_l,sex_r,ltable_town,rtable_town / 1,2,f,f,x,y / 4,5,m,m,y,y")
    assert score(from_pairs(pairs), GOLD, "f1") == 1


@pytest.mark.parametrize("name", ["match_confidence", "p"])
def test_a_confidence_in_the_verdict_is_no_probability(name):
    pairs = pd.DataFrame({"id1": 1, "id2": range(2, 9), "match": [1] + [0] * 6, name: 0.998})
    with pytest.raises(DataError, match=r"confidence in that verdict.*prob='match'"):
        from_pairs(pairs, prob=name, threshold=0.5)
    assert from_pairs(pairs, prob="match")["cluster_id"].nunique() == 7
    scored = pairs.assign(**{name: [0.9, 0.8, 0.3, 0.2, 0.1, 0.1, 0.1]})
    assert from_pairs(scored, prob=name, threshold=0.5)["cluster_id"].nunique() == 6


@pytest.mark.parametrize(
    "word", ["No match in cluster", "unmatched", "(none)", "N/A", "singleton", "not linked", "--"]
)
def test_a_phrase_for_alone(run, word):
    rows = f"id,cluster / 1,E1 / 2,E1 / 3,{word} / 4,E2 / 5,E2 / 6,{word}"
    command = "evaluate gold.csv --gold g.csv"
    assert "--unassigned" in run(command, 2, g=rows)
    if word == "--" and sys.version_info < (3, 13):
        pytest.skip("older versions of argparse drop the value --")
    assert run(f"{command} {shlex.quote(f'--unassigned={word}')}") == [1, 1]
    own = pdeval.read_table("g.csv").set_axis(["tuple_id", "cluster_id"], axis=1)
    own.to_parquet("g.parquet")
    assert "--unassigned" in run("evaluate gold.csv --gold g.parquet --dask", 2)
    for gold in (own, own.set_index("tuple_id")["cluster_id"]):
        with pytest.raises(DataError, match="unassigned="):
            GOLD.dedup.evaluate(gold)


def test_labels_that_only_resemble_a_placeholder_are_labels():
    names = ["Nolan", "Nadia", "No. 7", "#5", "#tag!", "Unique Foods", "notebook", "Nordic Link"]
    assert from_labels(names * 2)["cluster_id"].nunique() == len(names)
    assert from_labels(["E1", "E1", "none"])["cluster_id"].nunique() == 2


@pytest.mark.parametrize(
    "error", ["#N/A", "#REF!", "#DIV/0!", "#NAME?", "#WERT!", "#NV", "Err:502"]
)
def test_a_spreadsheets_error_is_no_value(run, error):
    book = openpyxl.Workbook()
    for row in [
        ["id", "cluster"],
        *zip(range(1, 7), ["E1", "E1", error, "E2", "E2", "E3"], strict=True),
    ]:
        book.active.append(row)
    book.save("g.xlsx")
    assert "spreadsheet's error" in run("evaluate gold.csv --gold g.xlsx", 2)
    for call in (lambda: from_pairs([(1, error)]), lambda: from_labels({error: 1, "a": 1})):
        with pytest.raises(DataError, match="spreadsheet's error"):
            call()


def test_percentages_are_no_probabilities(run):
    command = "evaluate p.csv --gold gold.csv"
    rows = "id1,id2,match_probability / 1,2,95 / 1,3,2"
    assert "--prob match_probability" in run(f"{command} --threshold 0.9", 2, p=rows)
    assert "as percentages do" in run(f"{command} --prob match_probability --threshold 0.9", 2)
    assert run(f"{command} --prob match_probability --threshold 90") == [1, 0.5]


@pytest.mark.parametrize(
    "command", ["evaluate p.csv --gold gold.csv", "sweep p.csv --gold gold.csv", "audit p.csv"]
)
def test_a_header_alone_is_no_prediction(run, command):
    assert "no rows" in run(command, 2, p="id1,id2,prob")


def test_another_key_beside_id():
    pairs = table("id_l,id_r,TID_l,TID_r / 1,3,1,2 / 2,4,4,5")
    with pytest.raises(DataError, match="id='TID'"):
        from_pairs(pairs)
    assert score(from_pairs(pairs, id="TID", prob=False), GOLD, "f1") == 1
    with pytest.raises(DataError, match=r"\['id', 'TID'\]"):
        from_labels(table("TID,cluster,id / 1,1,1 / 2,1,3"))


def test_the_shapes_of_pairs():
    scores = np.array([((1, 2), 0.9), ((4, 5), 0.9)], dtype=[("pairs", int, 2), ("score", "f4")])
    indexes = [pd.MultiIndex.from_tuples([pair]) for pair in ((1, 2), (4, 5))]
    for pairs in (scores, list(scores)):
        assert score(from_pairs(pairs, threshold=0.9), GOLD, "f1") == 1
    assert score(from_pairs(indexes), GOLD, "f1") == 1
    true = [[1, 2], [4, 5]]
    for gold in (true, {*map(tuple, true)}, {*map(frozenset, true)}, np.array(true), indexes):
        assert score(GOLD, gold, "f1", missing="singleton") == 1
        assert pdeval.threshold_sweep(scores, gold)["f1"].tolist() == [1]


def test_zinggs_files(run):
    rows = "z_cluster,z_zid,z_isMatch / a,1,1 / a,2,1 / b,1,0 / b,3,0"
    assert run("evaluate gold.csv --gold z.csv --gold-id z_zid", z=rows) == [1, 1]
    links = table("z_cluster,id,z_source / 7,1,x / 7,1,y / 8,2,x / 8,1,y / 9,3,x")
    with pytest.raises(DataError, match="merge the table with itself"):
        from_labels(links)
    found = from_pairs(links.merge(links, on="z_cluster", suffixes=("_l", "_r")))
    assert found["cluster_id"].tolist() == [0, 0, 1, 0]


def test_the_command_line_and_the_report_say_how_each_input_was_read(tmp_path, capsys):
    files = "data/predictions.csv --records data/records.csv -o"
    pairs = "1,027 rows; ids unique_id_l, unique_id_r; score match_probability"
    for command, last in [
        (
            "report --gold data/gold.csv --threshold 0.99",
            "1,042 rows; id unique_id; cluster entity_id; 600 clusters, the largest of 9 records",
        ),
        ("audit --answers data/reviewed.xlsx", "300 rows; kind audit; answers correct"),
    ]:
        name, *flags = command.split()
        assert main([name, *files.split(), str(tmp_path / "r.html"), *flags]) == 0
        lines = [line for line in capsys.readouterr().err.splitlines() if line.startswith("Read ")]
        wanted = {
            "data/predictions.csv": pairs,
            "data/records.csv": "1,042 rows; id unique_id",
            flags[1]: last,
        }
        assert sorted(lines) == sorted(f"Read {path}: {text}" for path, text in wanted.items())
        assert all(text in (tmp_path / "r.html").read_text() for text in wanted.values())
    result = from_pairs("data/predictions.csv", threshold=0.9)
    assert pairs in result.dedup.report("data/gold.csv", pairs="data/predictions.csv").html


def test_an_estimate_short_of_1_is_not_printed_as_1():
    assert str(sampling.proportion(9997, 10_000)).startswith(
        "0.9997 (95% interval 0.9991 to 0.99994;"
    )


def test_hidden_records_do_not_show_through_subgroups():
    result = labels([0] * 12 + list(range(1, 42)))
    by = pd.Series(["Ann Lee"] * 12 + ["north"] * 25 + ["south"] * 13 + ["islet"] * 3)
    page = result.dedup.report(result, by=by, hide_records=True).html
    assert "north" in page and "south" in page and "Ann Lee" not in page and "islet" not in page
    page = result[12:].dedup.report(result[12:], by=by[12:], hide_records=True).html
    assert "north" in page and "south" not in page and "(all others)" in page


def four_pairs(**columns):
    """A true pair, a false one, and the same again."""
    cells = [["1,2", "1,3", "4,5", "4,6"], *(text.split("|") for text in columns.values())]
    return " / ".join(map(",".join, [["id1,id2", *columns], *zip(*cells, strict=True)]))


@pytest.mark.parametrize("truth", ["is_match", "classification"])
@pytest.mark.parametrize(
    ("name", "values", "threshold"),
    [
        ("W", "12|8|-1|-5", 5),
        ("ratio", "95|80|40|10", 70),
        ("selected", "TRUE|TRUE|FALSE|FALSE", 1),
        ("model", "Yes.|Yes.|No.|No.", 1),
        ("y", "1|1|0|0", 1),
    ],
)
def test_a_matchers_column_may_have_any_name(run, truth, name, values, threshold):
    command = "evaluate r.csv --gold gold.csv"
    rows = four_pairs(**{truth: "1|0|1|0", name: values})
    assert f"'{truth}' or '{name}'" in run(command, 2, r=rows)
    # The closure of 1-2 and 1-3 has three pairs, and one of the two true ones.
    assert run(f"{command} --prob {name} --threshold {threshold}") == pytest.approx([1 / 3, 0.5])


def test_verdicts_that_look_like_two_fields(run):
    rows = four_pairs(match="1|0|1|0", pred_x="1|1|0|0", pred_y="1|1|1|0")
    assert "'match' or 'pred_x'" in run("evaluate r.csv --gold gold.csv", 2, r=rows)
    for first, second in (("label_1", "label_2"), ("ann1", "ann2")):
        rows = four_pairs(**dict.fromkeys([first, second], "yes|no|yes|no"))
        assert first in run("evaluate gold.csv --gold g.csv --missing singleton", 2, g=rows)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (four_pairs(Class="L|N|L|P"), "Class=L,N/P"),
        (four_pairs(is_dup="x||x|"), "is_dup=x,"),
        (four_pairs(differ="0.0|1.0|0.0|1.0"), "differ=0,1"),
        (four_pairs(match="1|2|1|2"), "match=1,2"),
        (four_pairs(match="1|-1|1|-1"), "match=1,-1"),
        (four_pairs(v="LABEL_1|LABEL_0|LABEL_1|NOT_MATCH"), "v"),
        (four_pairs(status="sure|bad|likely|odd") + " / 2,6,no", "status=sure/likely,bad/odd"),
        ("id1,id2,v / " + "1,2,ok / 4,5,ok / " * 600 + "1,3,wrong", "v=ok,wrong"),
    ],
    ids=range(8),
)
def test_verdicts_in_codes_and_in_more_than_two_words(run, rows, words):
    command = "evaluate r.csv --gold gold.csv"
    assert "=YES,NO" in run(f"{command} --threshold 0.5", 2, r=rows)
    assert run(f"{command} --prob {words}") == [1, 1]


def test_an_answer_with_its_reason_is_a_verdict():
    replies = [f"{word}, because {at}" for at, word in enumerate(["Yes", "No", "No"] * 2)]
    with pytest.raises(DataError, match="'output'"):
        from_pairs(pd.DataFrame({"id1": 1, "id2": range(2, 8), "output": replies}))


@pytest.mark.parametrize(
    ("verdict", "name", "values"),
    [
        ("same_entity", "confidence", ".99|.98|.97|.99"),
        ("verdict", "confidence", "99|98|97|99"),
        ("verdict", "certainty", "5|4|4|5"),
        ("answer", "probability", ".99|.98|.97|.99"),
        ("prediction", "score", ".99|.98|.97|.99"),
    ],
)
def test_a_judges_confidence_on_any_scale(run, verdict, name, values):
    command = "evaluate r.csv --gold gold.csv"
    rows = four_pairs(**{verdict: "Yes.|No.|Yes.|No.", name: values})
    assert f"--prob {verdict}" in run(f"{command} --prob {name} --threshold 0.9", 2, r=rows)
    assert run(f"{command} --prob {verdict}") == [1, 1]


def test_a_verdict_from_a_high_threshold_leaves_the_score_a_score(run):
    rows = four_pairs(prediction="1|0|1|0", probability=".99|.97|.99|.97")
    assert run("evaluate r.csv --gold gold.csv --threshold 0.98", r=rows) == [1, 1]


def test_bystanders_have_no_role(run):
    rows = four_pairs(
        clerical_match_score="1|0|1|0",
        match_probability=".9|.9|.9|.1",
        gamma_class="1|1|0|0",
        truth_threshold=".5|.5|.5|.5",
        labeller="ann|bo|ann|bo",
    )
    assert run("evaluate gold.csv --gold g.csv", g=rows) == [1, 1]
    assert run("evaluate r.csv --gold gold.csv", r=",id1,id2 / 0,1,2 / 1,4,5") == [1, 1]
    wide = pd.DataFrame({"id_l": 1, "id_r": range(2, 9), "gamma_class": [1] + [0] * 6})
    assert from_pairs(wide.assign(prob=0.9), threshold=0.5)["cluster_id"].nunique() == 1


def test_percentages_of_which_some_are_below_1(run):
    command = "evaluate p.csv --gold gold.csv --threshold"
    assert "as percentages do" in run(f"{command} 0.5", 2, p=four_pairs(prob="95|2|99|0.4"))
    assert run(f"{command} 50") == [1, 1]


@pytest.mark.parametrize(
    "known, other", [("true_id", "pred"), ("cluster_id", "true_cluster"), ("entity", "dedupe.ids")]
)
def test_two_clusterings_in_one_table(run, known, other):
    rows = f"id,{known},{other} / 1,a,1 / 2,a,1 / 3,b,2 / 4,c,3 / 5,c,4 / 6,d,5"
    assert "with --cluster" in run("evaluate r.csv --gold gold.csv", 2, r=rows)
    assert "with --gold-cluster" in run("evaluate gold.csv --gold r.csv", 2)
    assert run(f"evaluate r.csv --gold r.csv --cluster {other} --gold-cluster {known}") == [1, 0.5]


@pytest.mark.parametrize(
    "word", ["none found", "No other records", "standalone", "unique record", "keine", -99]
)
def test_further_words_for_alone(word):
    data = dict(zip(range(1, 7), [1, 1, word, 2, 2, word], strict=True))
    with pytest.raises(DataError, match="no value") as caught:
        from_labels(data)
    assert score(GOLD, from_labels(data, unassigned=caught.value.options[0].value), "f1") == 1


@pytest.mark.parametrize("error", ["#n/a", "#N/A N/A", "#Error", "#I/T", "#VALUE"])
def test_further_errors_of_spreadsheets(error):
    with pytest.raises(DataError, match="spreadsheet's error"):
        from_labels(["a", "a", error, error])


@pytest.mark.parametrize("word", ["NO_MATCH", "NA", "-1"])
def test_no_partner_is_no_record(run, word):
    rows = f"id1,id2 / 1,2 / 3,{word} / 6,{word} / 4,5"
    for files in ("p.csv --gold gold.csv", "gold.csv --gold p.csv"):
        assert "leave them out" in run(f"evaluate {files} --missing singleton", 2, p=rows)
        assert run(f"evaluate {files} --missing singleton", p="id1,id2 / 1,2 / 4,5") == [1, 1]
    real = from_pairs([("3", word), ("6", word)], tuples=["3", "6", word])
    assert real["cluster_id"].nunique() == 1


def test_labels_in_parts_are_read_by_the_same_rules(run):
    labels([0, 0, -99, 2, 2, -99], [1, 2, 3, 4, 5, 6]).to_parquet("alone.parquet")
    GOLD.assign(pred=range(6)).to_parquet("two.parquet")
    assert "--unassigned=-99" in run("evaluate alone.parquet --gold gold.csv --dask", 2)
    assert "with --cluster" in run("evaluate two.parquet --gold gold.csv --dask", 2)
    assert run("evaluate two.parquet --gold gold.csv --dask --cluster cluster_id") == [1, 1]


def test_a_parquet_files_own_verdict_is_not_left_unread(tmp_path, capsys):
    pairs = {"id_l": [1, 3], "id_r": [2, 4], "prediction": [1, 0], "probability": [0.99, 0.998]}
    pd.DataFrame(pairs).to_parquet(tmp_path / "pairs.parquet")
    (tmp_path / "gold.csv").write_text("id,entity\n1,a\n2,a\n3,b\n4,c\n")
    files = [str(tmp_path / "pairs.parquet"), "--gold", str(tmp_path / "gold.csv")]
    assert main(["evaluate", *files, "--threshold", "0.5"]) != 0
    assert "--prob prediction" in capsys.readouterr().err
