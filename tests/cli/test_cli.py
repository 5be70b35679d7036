"""Each subcommand on small files: its figures, its output, and its messages for bad input."""

import json
import re
import shlex
import subprocess
import sys

import pandas as pd
import pytest
from examples import assert_close, searched

import pdeval
from pdeval.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, paper):
    """Write small files, and return a function that runs a command and returns its output."""
    monkeypatch.chdir(tmp_path)
    paper[0].dedup.to_parquet("long.parquet")
    paper[1].to_csv("gold.csv", index=False)
    files = {
        "pairs.csv": "id1,id2,prob\n1,4,0.9\n7,8,0.6\n9,10,0.7",
        "true_pairs.csv": "id1,id2\n1,4\n3,5\n7,8",
        "judged.csv": "x,y,same\n1,4,1\n7,8,1\n9,10,0",
        "strangers.csv": "id1,id2,prob\nx,y,0.9",
        "labels.csv": "who,group\n1,a\n4,a\n2,-1\n3,-1",
        "draws.csv": "draw,1,4,2\n1,0,1,2\n2,0,0,1\n3,0,0,1",
        "records.csv": "unique_id,name\n" + "\n".join(f"{i},n{i}" for i in range(1, 11)),
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)

    def call(command, code=0):
        assert main(shlex.split(command)) == code
        captured = capsys.readouterr()
        if code:
            return captured.err
        return json.loads(captured.out) if "json" in command else captured.out

    return call


def test_table_and_json(run, paper):
    lines = run("evaluate long.parquet --gold gold.csv --eps 0.2").splitlines()
    assert lines[0].startswith("10 records in 4 independent parts. 3 of those")
    assert lines[5].split() == ["f1", "0.7333", "0.8000", "0.2857", "0.5919", "0.8000", "0"]
    scores = run("evaluate long.parquet --gold gold.csv --format json --measures all")
    expected = paper[0].dedup.evaluate(paper[1], measures="all")
    assert_close(pd.DataFrame(scores).T, expected)
    assert scores["muc_f1"]["certain"] is None


@pytest.mark.parametrize(
    ("arguments", "f1"),
    [
        ("pairs.csv --gold gold.csv", 2 / 3),
        ("pairs.csv --gold gold.csv --dask", 2 / 3),
        ("pairs.csv --gold gold.csv --threshold 0.8", 0.5),
        ("pairs.csv --gold true_pairs.csv --missing singleton", 2 / 3),
        ("true_pairs.csv --gold gold.csv", 1),
        (
            "pairs.csv --gold judged.csv --missing singleton --gold-left x --gold-right y "
            "--gold-prob same --sources a b --one-to-one",
            0.8,
        ),
        (
            "labels.csv --gold gold.csv --id who --cluster group --unassigned=-1 "
            "--missing singleton",
            0.5,
        ),
        ("draws.csv --gold gold.csv --burn-in 1 --missing drop", 1),
    ],
)
def test_kinds_of_input(run, arguments, f1):
    assert_close(run(f"evaluate {arguments} --format json")["f1"]["most_probable"], f1)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate absent.csv --gold gold.csv", "absent.csv: No such file"),
        ("evaluate pairs.csv --gold true_pairs.csv", "--missing singleton"),
        ("evaluate gold.csv --gold pairs.csv --missing singleton", "must be sure"),
        ("evaluate strangers.csv --gold gold.csv --missing singleton", "share no id"),
        ("evaluate labels.csv --gold gold.csv", "with --left and --right"),
        ("evaluate gold.csv --gold labels.csv", "with --gold-id and --gold-cluster"),
        ("evaluate labels.csv --gold gold.csv --id who --cluster group", "--unassigned=-1"),
        ("evaluate draws.csv --gold gold.csv", "--missing singleton"),
        ("evaluate gold.csv --gold gold.csv --threshold 0.5", "--threshold is for a file of pairs"),
        ("evaluate gold.csv --gold gold.csv --eps 0.5", "below 0.5"),
        ("evaluate gold.csv --gold gold.csv --measures f2", "Unknown measure"),
        ("report long.parquet --gold gold.csv -o gold.csv", "one of the inputs"),
        ("sample pairs.csv --unit records", "--records"),
        ("estimate gold.csv", "--result"),
        ("estimate gold.csv --result long.parquet", "Pass --design size if"),
        ("evaluate pairs.csv --gold gold.csv --max-worlds 0", "Set --max-worlds to"),
        ("evaluate max_worlds_one_to_one.csv --gold gold.csv", " max_worlds_one_to_one.csv: No"),
        ("evaluate gold.csv --gold gold.csv --id prob=False", "no column 'prob=False'"),
        (
            "evaluate gold.csv --gold judged.csv --missing singleton --gold-left x --gold-right y",
            "with --gold-prob. If every pair is a match, pass --gold-prob none",
        ),
    ],
)
def test_bad_input_gets_one_line(run, command, message):
    [line] = run(command, code=2).splitlines()
    assert line.startswith("pdeval: error: ") and message in line


@pytest.mark.parametrize("mark", ["", "-1", "N/A"])
def test_the_flags_in_a_message_work_as_printed(run, tmp_path, mark):
    (tmp_path / "marked.csv").write_text(f"id,cluster\n1,7\n4,7\n2,{mark}\n3,{mark}")
    command = "evaluate marked.csv --gold gold.csv --missing drop --format json"
    flag = re.search(r"--unassigned\S*( '.*?'| N/A)?", run(command, code=2))[0]
    assert run(f"{command} {flag}")["precision"]["expected"] == 1


def write(folder, **files):
    """Write CSV files, each from a text with spaces between its rows."""
    for name, rows in files.items():
        (folder / f"{name}.csv").write_text(rows.replace(" ", "\n"))


@pytest.mark.parametrize("dask", ["", "--dask"])
def test_which_pairs_count(run, tmp_path, dask):
    write(
        tmp_path,
        linked="id1,id2 1,11 2,11 3,13",
        true="id1,id2 1,11 2,12 3,13",
        split="ltable_id,rtable_id,label 1,11,1 1,12,0 2,12,1 3,13,1",
        predicted="ltable_id,rtable_id 1,11 1,12 2,12",
        cycle="ltable_id,rtable_id 0,1 1,2 2,3 3,4 4,5 5,0",
        shifted="ltable_id,rtable_id 0,1 1,2 2,3 3,4 4,0 5,5",
    )
    for arguments, precision, counted in [
        ("linked.csv --gold true.csv --missing singleton --sources a b", 2 / 3, "cross sources"),
        ("linked.csv --gold true.csv --missing singleton --sources a b --no-link-only", 1 / 2, ""),
        ("predicted.csv --gold split.csv", 2 / 3, "4 labelled pairs"),
        ("predicted.csv --gold split.csv --missing singleton", 1 / 2, "cross sources"),
        ("shifted.csv --gold cycle.csv --missing singleton", 2 / 3, "cross sources"),
        ("shifted.csv --gold cycle.csv --missing singleton --one-table", 1, ""),
    ]:
        text = run(f"evaluate {arguments} {dask}")
        assert re.search(rf"precision +{precision:.4f}", text)
        assert counted in text and ("Counted" in text) == bool(counted)


@pytest.mark.parametrize("dask", ["", "--dask"])
def test_records_in_no_pair(run, tmp_path, dask):
    write(tmp_path, linked="id1,id2 1,2", true="id1,id2 1,2 3,4")
    command = f"evaluate linked.csv --gold true.csv --missing singleton {dask}"
    scores = run(f"{command} --records records.csv --format json")
    assert_close(scores["bcubed_f1"]["expected"], 18 / 19)
    assert list(run(f"{command} --format json")) == ["precision", "recall", "f1", "pair_coverage"]
    assert "measures that need them are left out" in run(command)
    assert "Pass all records with --records" in run(f"{command} --measures tn", code=2)
    run("report linked.csv --gold true.csv --missing singleton")
    assert "bcubed" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_figure_short_of_1_is_not_printed_as_1(run, tmp_path):
    write(tmp_path, alone="id,cluster " + " ".join(f"{i},{i}" for i in range(1000)))
    lines = run("evaluate true_pairs.csv --gold alone.csv --measures specificity,tn").splitlines()
    assert [line.split()[1] for line in lines[3:5]] == ["0.9999940", "499,497"]


def test_sweep(run, tmp_path):
    lines = run("sweep pairs.csv --gold gold.csv").splitlines()
    assert lines[0] == "The best F1 is 0.6667, at threshold 0.6."
    assert lines[3].split() == ["0.6", *["0.6667"] * 6, "3", "0.9333"]
    scores = run("sweep pairs.csv --gold true_pairs.csv --missing singleton --format json")
    assert scores["0.9"]["link_recall"] == 1 / 3 and scores["0.9"]["reduction_ratio"] is None
    judged = "--gold judged.csv --gold-left x --gold-right y --gold-prob same"
    assert run(f"sweep pairs.csv {judged} --thresholds 0.65 --format json")["0.65"]["f1"] == 0.5
    write(tmp_path, cycle="id1,id2 0,1 1,2 2,3 3,4 4,5 5,0")
    for command, message in [
        (
            "sweep cycle.csv --gold gold.csv",
            "--sources a b. If both columns are ids of one table, pass --one-table",
        ),
        ("evaluate pairs.csv --gold gold.csv --threshold 5", "--prob match_weight"),
        ("sweep pairs.csv --gold gold.csv --link-only", "--sources a b"),
    ]:
        assert message in run(command, code=2)


def test_review_loop(run):
    assert "3 pairs" in run("sample pairs.csv --records records.csv --stratify equal --seed 1")
    assert "3 of 3 are blank" in run("estimate review.xlsx", code=2)
    sheet = pdeval.read_table("review.xlsx")
    sheet.assign(correct=sheet["name_b"] != "n9").to_csv("filled.csv", index=False)
    for result in ("", "--result pairs.csv"):
        assert_close(run(f"estimate filled.csv {result} --format json")["precision"]["value"], 1)
    scores = run(
        "estimate gold.csv --result pairs.csv --records records.csv --design uniform --format json"
    )
    assert_close(scores["recall"]["value"], 2 / 3)


def test_audit_loop(run, tmp_path):
    assert "3 pairs" in run("audit pairs.csv -n 300 -o review.xlsx --records records.csv")
    sheet = pdeval.read_table("review.xlsx")
    sheet.assign(correct=sheet["tuple_a"] != 7).to_csv("filled.csv", index=False)
    scores = run("audit pairs.csv --answers filled.csv --format json")
    assert scores["threshold"] == 0.7 and scores["candidate_f1"] == {
        "value": 1,
        "low": 1,
        "high": 1,
    }
    text = run("audit pairs.csv --answers filled.csv --at 0.5")
    assert "0.6667" in text and "recall may be lower" in text
    assert "3 answers were known" in run("audit pairs.csv --known filled.csv -o again.xlsx")

    run("audit pairs.csv --unit records --records records.csv -o records.xlsx --known filled.csv")
    sheet = pdeval.read_table("records.xlsx")
    entity = pd.Series([1, 2, 3, 1, 3, 4, 5, 6, 7, 7], range(1, 11))
    searched(sheet.astype(object).where(sheet.notna(), None), entity).to_csv("searched.csv")
    scores = run(
        "audit pairs.csv --records records.csv --answers filled.csv searched.csv --format json"
    )
    assert_close([scores[name]["value"] for name in ("recall", "n_clusters")], [2 / 3, 7])
    for command, message in [
        ("audit pairs.csv --answers filled.csv --threshold 0.8", "drawn with threshold=0.5"),
        ("audit pairs.csv --answers filled.csv -n 9", "Leave out -n."),
        ("audit pairs.csv --answers filled.csv searched.csv", "with --records"),
        ("audit pairs.csv -o again.xlsx", "holds answers"),
        ("estimate filled.csv", "Give it to pdeval audit"),
        ("estimate searched.csv", "--result"),
    ]:
        assert message in run(command, code=2)


def test_a_sheet_of_two_systems_gives_their_difference(run):
    sheet = pdeval.sampling.draw_difference(range(10), range(5, 13), 99)
    sheet.assign(correct=sheet["item"] < 10).to_csv("filled.csv", index=False)
    assert_close(run("estimate filled.csv --format json")["precision_a_minus_b"]["value"], 3 / 8)


@pytest.mark.parametrize(
    ("module", "command", "extra"),
    [
        ("matplotlib", "report pairs.csv --gold gold.csv", "plot"),
        ("openpyxl", "sample pairs.csv", "excel"),
        ("distributed", "evaluate long.parquet --gold gold.csv --dask", "dask"),
    ],
)
def test_a_missing_extra_names_its_command(run, monkeypatch, module, command, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{extra}]"' in run(command, code=2)


def test_a_wide_parquet_table_of_pairs_scores_as_a_narrow_one(run):
    wide = pd.read_csv("pairs.csv").assign(name_l="x", gamma_name=2, other=[0.9, 0.1, 0.1])
    wide.to_parquet("wide.parquet")
    command = "evaluate {} --gold gold.csv --format json"
    assert run(command.format("wide.parquet")) == run(command.format("pairs.csv"))
    assert run(command.format("wide.parquet --prob other")) != run(command.format("pairs.csv"))
    assert "gamma_name" in run(command.format("wide.parquet --prob gama"), 2)


@pytest.mark.parametrize("extra", ["", "--dask"])
def test_source_columns_are_named(run, tmp_path, extra):
    (tmp_path / "linked.csv").write_text("Tab_l,id_l,Tab_r,id_r\nx,1,y,1\nx,2,y,3")
    truth = pd.DataFrame({"File": list("xxyyy"), "id": [1, 2, 1, 2, 3], "entity": [1, 2, 1, 2, 3]})
    truth.to_parquet("truth.parquet")
    command = f"evaluate linked.csv --gold truth.parquet --source Tab --format json {extra}"
    assert run(f"{command} --gold-source File")["precision"]["expected"] == 0.5
    assert "Name the column to use with --gold-source" in run(f"{command} --gold-source Table", 2)


def test_a_missing_file_is_named_as_typed(run):
    assert ": one_to_one_links.csv: " in run("evaluate one_to_one_links.csv --gold gold.csv", 2)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX resource limits")
@pytest.mark.parametrize("room", [500, 5000], ids=["for the draft", "for the file"])
def test_no_room_gives_one_line(run, room):
    program = f"""
import resource, signal, sys, pdeval.cli
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))
sys.exit(pdeval.cli.main(["sample", "long.parquet"]))
"""
    done = subprocess.run([sys.executable, "-B", "-c", program], capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert done.returncode == 2 and ("TMPDIR" if room == 500 else "review.xlsx: File too") in line


@pytest.mark.parametrize("extra", ["", "--dask"])
def test_a_gold_standard_in_several_factors_scores_itself_perfectly(run, extra):
    pdeval.cross(*(pdeval.from_labels([cluster]) for cluster in ({1, 2}, {3, 4}))).to_parquet(
        "x.parquet"
    )
    assert run(f"evaluate x.parquet --gold x.parquet --format json {extra}")["f1"]["expected"] == 1


def test_advice_does_not_go_round_in_a_circle(run, tmp_path):
    (tmp_path / "linked.csv").write_text("id,cluster\n1,-1\n2,-1\n3,5\n4,5")
    (tmp_path / "truth.csv").write_text("id,cluster\n1,NA\n2,NA\n3,7\n4,7")
    marks = "--unassigned=-1 --unassigned NA"
    assert run(f"evaluate linked.csv --gold truth.csv {marks} --format json")["f1"]["min"] == 1
    (tmp_path / "people.csv").write_text("person,name\n1,a\n2,b\n3,c\n4,d")
    run(f"sample linked.csv --records people.csv --id person {marks}")
    assert "pdeval sample" in run("audit true_pairs.csv", 2)
    (tmp_path / "split.csv").write_text("id1,id2,prob\n1,4,1\n7,8,0")
    scores = run("evaluate pairs.csv --gold split.csv --format json")
    assert scores["precision"]["most_probable"] == 0.5


def test_clusters_of_two_tables_say_that_all_pairs_count(tmp_path, capsys, request):
    gold_file = request.config.rootpath / "data/two_tables/gold.csv"
    gold = pdeval.read_table(gold_file)
    gold.rename(columns={"entity_id": "cluster_id"}).to_csv(tmp_path / "clusters.csv", index=False)
    command = ["evaluate", f"{tmp_path}/clusters.csv", "--gold", str(gold_file)]
    assert main(command) == 0 and "pass --link-only" in capsys.readouterr().out
    assert main([*command, "--link-only"]) == 0 and "--link-only" not in capsys.readouterr().out
