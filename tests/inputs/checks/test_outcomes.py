"""Input that looks valid, but would give a wrong figure, is recognised by what it produces.

Examples are a label that really means "no duplicate", or a score that is really a distance. Each
is read rightly or refused, and following the refusal's advice gives the right figure.
"""

import json
import shlex
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from examples import assert_close, searched

import pdeval
from pdeval import Audit, DataError, from_labels, from_pairs
from pdeval.cli import main

PAIRS, GOLD, RECORDS = (
    pdeval.read_table(f"data/{name}.csv") for name in ("predictions", "gold", "records")
)
ID_COLUMNS = PAIRS[["unique_id_l", "unique_id_r"]]
PROB = PAIRS["match_probability"]
TRUTH = GOLD.set_index("unique_id")["entity_id"]
LABELLED = ID_COLUMNS.assign(
    match=PAIRS["unique_id_l"].map(TRUTH) == PAIRS["unique_id_r"].map(TRUTH)
)
RESULT = from_pairs(PAIRS, tuples=RECORDS, threshold=0.8)
IS_SINGLE = ~GOLD["entity_id"].duplicated(keep=False)
# Of the 683 links at 0.8, 681 are among the 769 true pairs.
RIGHT = [681 / 683, 681 / 769]


def precision_and_recall(result, gold=GOLD, **options):
    return result.dedup.evaluate(gold, **options)["expected"][:2].tolist()


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Evaluate r.csv against g.csv. Return precision and recall, or else the message."""
    monkeypatch.chdir(tmp_path)

    def run(flags="", result=None, gold=None):
        for name, table in (("r", result), ("g", gold)):
            if table is not None:
                table.to_csv(f"{name}.csv", index=False)
        code = main(shlex.split(f"evaluate r.csv --gold g.csv --format json {flags}"))
        out, message = capsys.readouterr()
        if code:
            return message
        return [json.loads(out)[name]["expected"] for name in ("precision", "recall")]

    return run


@pytest.mark.parametrize("mark", [0, 99999, "solitary"])
def test_a_label_for_alone(mark, command):
    numbers = pd.Series(pd.factorize(GOLD["entity_id"])[0] + 1, dtype=object)
    gold = GOLD.assign(entity_id=numbers.mask(IS_SINGLE, mark))
    own_format = gold.set_axis(["tuple_id", "cluster_id"], axis=1)
    for form in (gold, own_format, gold.set_index("unique_id")["entity_id"]):
        with pytest.raises(DataError, match=r"has no duplicate.*unassigned=") as caught:
            precision_and_recall(RESULT, form)
        assert_close(
            precision_and_recall(
                RESULT, from_labels(form, unassigned=caught.value.options[0].value)
            ),
            RIGHT,
        )
    assert precision_and_recall(RESULT, from_labels(gold, unassigned=[]))[1] < 0.02
    with pytest.raises(DataError, match="has no duplicate"):
        precision_and_recall(own_format)

    for dask in ("", "--dask"):
        assert f"--unassigned {mark}" in command(f"--threshold .8 {dask}", PAIRS, gold)
        assert_close(command(f"--threshold .8 --unassigned {mark} {dask}"), RIGHT)
    assert command("--threshold .8 --unassigned []")[1] < 0.02


def test_a_number_for_alone_in_one_file_may_be_a_cluster_in_the_other(command):
    gold = GOLD.assign(entity_id=np.where(IS_SINGLE, 0, pd.factorize(GOLD["entity_id"])[0] + 1))
    result = RESULT[["tuple_id", "cluster_id"]]
    large = result["cluster_id"].mode()[0]
    result = result.assign(cluster_id=result["cluster_id"].replace({0: large, large: 0}))
    assert "pass --gold-unassigned 0 instead" in command("--unassigned 0", result, gold)
    assert_close(command("--gold-unassigned 0"), RIGHT)
    assert_close(command("--unassigned 0 --gold-unassigned []", gold, result), RIGHT[::-1])


@pytest.mark.parametrize("words", [("kept", "removed"), (0, 1), tuple("abcdefgh")])
def test_categories_are_no_entities(words, command):
    flags = GOLD.assign(entity_id=np.resize(words, len(GOLD)))
    with pytest.raises(DataError, match=rf"only {len(words)} labels for 1,042.*unassigned=\[\]"):
        precision_and_recall(RESULT, flags)
    assert precision_and_recall(RESULT, from_labels(flags, unassigned=[]))[1] < 0.01
    assert "categories" in command("", flags, GOLD)
    assert command("--unassigned []")[0] < 0.01


@pytest.mark.parametrize("name", ["cddb", "chicago", "cora", "dblp_acm", "fake_1000",
                                  "historical_50k", "patstat", "walmart_amazon"])  # fmt: skip
def test_real_gold_standards_and_runaway_clusters_pass(shared_data, name):
    gold = from_labels(shared_data / name / "gold.csv")
    pairs = pdeval.read_table(shared_data / name / "splink_predictions.parquet")
    pdeval.threshold_sweep(pairs, gold, thresholds=0.5)
    for threshold in (0, 0.02, 0.1, 0.5, 0.9, 0.999):
        closure = from_pairs(pairs, tuples=gold, threshold=threshold)
        from_labels(pd.DataFrame({"id": closure["tuple_id"], "cluster": closure["cluster_id"]}))


@pytest.mark.parametrize(("text", "chained"), [("{}", False), ("r{}", False), ("r{}", True)])
def test_a_label_may_point_at_the_record_that_was_kept(text, chained, command):
    ids = GOLD["unique_id"].map(text.format)
    members = ids.groupby(GOLD["entity_id"])
    target = members.shift() if chained else members.transform("first")
    gold = pd.DataFrame({"record_id": ids, "duplicate_of": target.mask(target == ids)})
    result = RESULT.assign(tuple_id=RESULT["tuple_id"].map(text.format))
    assert_close(
        precision_and_recall(result, from_labels(gold, cluster="duplicate_of", unassigned="")),
        RIGHT,
    )
    assert "--unassigned ''" in command("--gold-cluster duplicate_of", result, gold)
    assert_close(command("--gold-cluster duplicate_of --unassigned ''"), RIGHT)


def test_numbers_of_clusters_are_not_taken_for_pointers():
    def clusters(*labels):
        result = from_labels(pd.Series(labels, range(1, len(labels) + 1)), unassigned="")
        return result["cluster_id"].tolist()

    assert clusters(None, 1, None, None) == [0, 0, 1, 2]
    assert clusters(1, 1, None, 2, 2, None) == [0, 0, 1, 2, 2, 3]
    assert clusters(2, 2, 1, 1, None) == [0, 0, 1, 1, 2]
    with pytest.raises(DataError, match="put a letter before each"):
        clusters(None, None, 1, 1, 2, 2)
    assert clusters(None, None, "c1", "c1", "c2", "c2") == [0, 1, 2, 2, 3, 3]
    with pytest.raises(DataError, match="as a table of pairs"):
        clusters(None, 1, 2, None, 4)
    assert from_pairs([(2, 1), (3, 2), (5, 4)])["cluster_id"].tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("seed", range(20))
def test_numbered_clusters_with_blanks_keep_their_meaning(seed):
    rng = np.random.default_rng(seed)
    entity = rng.integers(0, [60, 200, 400, 1000][seed % 4], 300)
    entity = pd.Series(pd.factorize(np.sort(entity) if seed % 3 else entity)[0] + seed % 2)
    blank_share = 0.2 if seed % 5 == 0 else 1
    is_blank = ~entity.duplicated(keep=False) & (rng.random(300) < blank_share)
    result = from_labels(entity.astype("Int64").mask(is_blank), unassigned="")
    assert result["cluster_id"].tolist() == pd.factorize(entity)[0].tolist()


@pytest.mark.parametrize("cell", ["{},{}", "{}; {}", "{} {}", "['{}', '{}']"])
def test_several_ids_in_a_cell(cell, command):
    left = ["A1", "A2", "A3"]
    gold = pd.DataFrame(
        {"id1": left, "id2": [cell.format("B1", "C1"), cell.format("B2", "C2"), "B3"]}
    )
    result = pd.DataFrame({"id1": left, "id2": [cell.format("C1", "B1"), "B2", "B3"]})

    def exploded(table):
        return table.assign(id2=table["id2"].str.findall(r"\w+")).explode("id2")

    for sides in ((result, exploded(gold)), (exploded(result), gold)):
        with pytest.raises(DataError, match=r"several ids.*a row of its own"):
            precision_and_recall(from_pairs(sides[0]), sides[1], missing="singleton")
        assert "several ids" in command("--missing singleton", *sides)
    assert (
        precision_and_recall(from_pairs(exploded(result)), exploded(gold), missing="singleton")[0]
        == 1
    )
    assert command("--missing singleton", exploded(result), exploded(gold))[0] == 1
    assert len(from_pairs(result, tuples=[*left, *result["id2"]])) == 6


def test_ids_and_labels_may_have_commas_and_spaces():
    assert len(from_pairs([("Berg, Anna", "Anna Berg"), ("rec 1", "rec 2"), ("Berg", "Bo")])) == 6
    assert from_labels({1: "1;2", 2: "1;2", 3: "3"})["cluster_id"].nunique() == 2
    with pytest.raises(DataError, match="lists several ids"):
        from_labels({1: "2;3", 2: "1;3", 3: "1;2"})


class TestDistance:
    DISTANCES = ID_COLUMNS.assign(distance=1 - PROB)

    def test_a_gold_standard_shows_it(self, command):
        with pytest.raises(DataError, match="negate it, as in prob='-distance'"):
            from_pairs(self.DISTANCES)
        wrong = from_pairs(self.DISTANCES, prob="distance", threshold=0.2)
        for call in (
            lambda: precision_and_recall(wrong),
            lambda: wrong.dedup.report(GOLD),
            lambda: precision_and_recall(wrong, LABELLED),
            lambda: pdeval.threshold_sweep(self.DISTANCES, GOLD, prob="distance"),
            lambda: pdeval.threshold_sweep(PAIRS.assign(match_probability=1 - PROB), GOLD),
        ):
            with pytest.raises(DataError, match=r"seems to be a distance\. Negate the score"):
                call()
        assert_close(
            precision_and_recall(from_pairs(self.DISTANCES, prob="-distance", threshold=-0.2)),
            RIGHT,
        )
        assert (
            precision_and_recall(from_pairs(self.DISTANCES, prob="+distance", threshold=0.2))[0]
            < 0.1
        )

        for dask in ("", "--dask"):
            message = command(f"--prob distance --threshold .2 {dask}", self.DISTANCES, GOLD)
            assert "--prob=-distance" in message
            assert_close(command(f"--prob=-distance --threshold -0.2 {dask}"), RIGHT)

    @pytest.mark.parametrize("unit", ["pairs", "records"])
    def test_answers_show_it(self, unit):
        def precision(judged_threshold, **options):
            audit = Audit(self.DISTANCES, records=GOLD["unique_id"], **options)
            sheet = audit.sheet(100, unit=unit)
            if unit == "records":
                return audit.estimate(searched(sheet, TRUTH), judged_threshold)["value"][
                    "precision"
                ]
            same = sheet["tuple_a"].map(TRUTH) == sheet["tuple_b"].map(TRUTH)
            return audit.estimate(sheet.assign(correct=same), judged_threshold)["value"][
                "precision"
            ]

        with pytest.raises(DataError, match="seems to be a distance"):
            precision(0.5, prob="distance", floor=0)
        assert precision(-0.2, prob="-distance", threshold=-0.5) > 0.95


@pytest.mark.parametrize(
    ("scores", "threshold"),
    [(100 * PROB, 80), ((100 * PROB).mask(PROB < 0.1, 0), 80), (np.log(PROB), np.log(0.8)),
     (1 + 4 * PROB, 4.2)],
)  # fmt: skip
def test_a_threshold_for_probabilities_on_another_scale(scores, threshold, command):
    pairs = ID_COLUMNS.assign(score=scores)
    for call in (from_pairs, Audit):
        with pytest.raises(DataError, match="on the scale of the scores"):
            call(pairs, prob="score", threshold=0.8)
    assert_close(precision_and_recall(from_pairs(pairs, prob="score", threshold=threshold)), RIGHT)
    for dask in ("", "--dask"):
        assert "on the scale of the scores" in command(
            f"--prob score --threshold .8 {dask}", pairs, GOLD
        )
    assert_close(command(f"--prob score --threshold {threshold}"), RIGHT)


@pytest.mark.parametrize("name", ["prob", "match_probability"])
def test_a_verdict_beside_the_real_score(name, command):
    pairs = ID_COLUMNS.assign(**{name: 1 * (PROB > 0.1)}, score=PROB)
    with pytest.raises(DataError, match=r"a threshold has no effect.*prob='score'"):
        from_pairs(pairs, threshold=0.8)
    assert_close(precision_and_recall(from_pairs(pairs, prob="score", threshold=0.8)), RIGHT)
    assert precision_and_recall(from_pairs(pairs, prob=name, threshold=0.8))[0] < 0.9
    assert "--prob score" in command("--threshold .8", pairs, GOLD)
    assert_close(command("--threshold .8 --prob score"), RIGHT)


def test_a_point_that_may_separate_thousands(tmp_path):
    result = from_labels([0, 1, 2])
    file = tmp_path / "records.csv"

    def income(records):
        return result.dedup.aggregate(records, lambda e: e["income"].max())["expected"].item()

    file.write_text("unique_id;income\n0;9.500\n1;10.500\n2;800\n")
    with pytest.raises(DataError, match="thousands and decimal"):
        income(file)
    assert income(pd.read_csv(file, sep=";", thousands=".", decimal=",")) == 20800
    file.write_text("unique_id;income\n0;9.500\n1;10.5\n2;800\n")
    assert income(file) == 820


def test_a_similarity_just_above_1_is_1():
    pairs = pd.DataFrame({"id1": [1, 3], "id2": [2, 4], "cosine": [1.0000000000000002, 0.6]})
    assert Audit(pairs, prob="cosine").threshold == 0.5
    assert from_pairs(pairs, prob="cosine").dedup.pairs()["prob"].round(9).tolist() == [1, 0.6]


def test_groups_of_table_and_row():
    groups = [((0, 5), (1, 7)), ((1, 2), (2, 3)), ((0, 1), (1, 1), (2, 0))]
    result = from_labels(groups).groupby("cluster_id")["tuple_id"].agg(list).tolist()
    assert result == [[f"{table}-__-{row}" for table, row in group] for group in groups]
    assert from_labels([((0, 1), (1, 1))])["tuple_id"].tolist() == ["0-__-1", "1-__-1"]
    assert from_labels([((0, 5), (1.0, 0.7)), ((3,), (1,))])["tuple_id"].tolist() == [0, 5, 3]


@pytest.mark.parametrize("nesting", ["pairs", "data"])
def test_nested_json_gets_advice_that_works(nesting, tmp_path, capsys):
    rows = PAIRS.to_dict("records")
    file = tmp_path / "pairs.json"
    if nesting == "pairs":
        content = {"version": 1, "pairs": rows}
        flatten = ["pairs"]
        columns = {}
    else:
        content = [{"task": i, "data": row} for i, row in enumerate(rows)]
        flatten = []
        columns = {"id": "data.unique_id", "prob": "data.match_probability"}
    file.write_text(json.dumps(content))
    with pytest.raises(DataError, match="json_normalize") as caught:
        from_pairs(file)
    assert all(repr(key) in str(caught.value) for key in flatten)
    flat = pd.json_normalize(json.loads(file.read_text()), *flatten)
    assert_close(precision_and_recall(from_pairs(flat, threshold=0.8, **columns)), RIGHT)
    assert main(["evaluate", str(file), "--gold", "data/gold.csv"]) == 2
    assert "json_normalize" in capsys.readouterr().err


def test_a_stray_quote_in_a_long_file_ends_the_process(tmp_path):
    rows = [f"a{i},b{i},0.5" for i in range(400_000)]
    rows[200_000] = 'a,"b,0.5'
    (tmp_path / "r.csv").write_text("\n".join(["id1,id2,prob", *rows]))
    words = ["-m", "pdeval", "evaluate", tmp_path / "r.csv", "--gold", "data/gold.csv"]
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and "quote" in done.stderr


def test_a_gold_standard_on_dask_has_any_known_names():
    lazy = dd.from_pandas(RESULT, npartitions=3)
    for gold in (GOLD, GOLD.assign(source_dataset="one"), LABELLED):
        assert_close(
            precision_and_recall(lazy, dd.from_pandas(gold, npartitions=2)),
            precision_and_recall(RESULT, gold),
        )
    with pytest.raises(DataError, match="categories"):
        precision_and_recall(
            lazy, dd.from_pandas(GOLD.assign(entity_id=GOLD.index % 3), npartitions=2)
        )


def test_the_reading_of_a_clustering_gives_its_size(capsys):
    for dask in ([], ["--dask"]):
        assert main(["evaluate", "data/gold.csv", "--gold", "data/gold.csv", *dask]) == 0
        assert capsys.readouterr().err.count("600 clusters, the largest of 9 records") == 2
