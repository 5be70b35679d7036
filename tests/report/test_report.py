"""A report gives the same figures as the tables, in an order and in words that suit a manager."""

import datetime
import hashlib
import re
import shutil
from pathlib import Path

import lxml.html
import numpy as np
import oracle
import pandas as pd
import pytest
from examples import labels, link_case, random_case, searched
from reports import KINDS, answered, awkward_report

import pdeval
from pdeval import DataError
from pdeval.cli import main
from pdeval.plot.factor import factor_worlds
from pdeval.report.blocks import Picture
from pdeval.report.wording import percent

RECORDS, GOLD, PAIRS = (
    pdeval.read_table(Path(__file__).parents[2] / "data" / f"{name}.csv")
    for name in ("records", "gold", "predictions")
)
ENTITY = GOLD.set_index("unique_id")["entity_id"]
RESULT = pdeval.from_pairs(PAIRS, tuples=RECORDS, threshold=0.5)


@pytest.fixture(autouse=True)
def drawn(monkeypatch):
    """Keep each picture's drawing function in place of its pixels, which are slow."""
    functions = []

    def keep(draw, caption):
        functions.append(draw)
        return Picture("", caption)

    monkeypatch.setattr(Picture, "of", keep)
    return functions


class Page:
    """A parsed report. `answer` has its headline figures, and `terms` its other named values."""

    def __init__(self, report):
        self.root = lxml.html.fromstring(getattr(report, "html", report))
        self.text = self.root.body.text_content()
        self.answer = self.definitions("answer")
        self.terms = self.definitions("terms")

    def definitions(self, css_class):
        entries = self.root.xpath(f"//dl[@class='{css_class}']/div")
        return {entry[0].text: entry[1].text_content() for entry in entries}

    def table(self, corner):
        """Return the table whose first heading is `corner`."""
        [table] = self.root.xpath("//table[thead/tr/th[1] = $corner]", corner=corner)
        header, *rows = ([cell.text for cell in row] for row in table.iter("tr"))
        return pd.DataFrame(rows, columns=header).set_index(corner)

    def examples(self, heading):
        path = "//div[@class='example'][preceding-sibling::h3[1] = $heading]"
        return self.root.xpath(path, heading=heading)

    def pairs(self, heading):
        pairs = []
        for example in self.examples(heading):
            n_id_cells = 2 if example.findtext(".//th") == "source" else 1
            rows = example.xpath("table[1]/tbody/tr")
            pairs.append(
                frozenset("-__-".join(cell.text for cell in row[:n_id_cells]) for row in rows)
            )
        return pairs


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (1, "100%"),
        (0.99949, "99.95%"),
        (0.9996, "99.96%"),
        (0.999951, "99.995%"),
        (1 - 1e-9, "99.9999999%"),
        (0.999, "99.9%"),
        (0.25, "25.0%"),
        (0.0004, "0.04%"),
        (0, "0%"),
    ],
)
def test_only_all_is_a_hundred_percent(share, text):
    assert percent(share) == text


def test_one_false_link_among_many_shows_in_the_answer():
    predicted, gold = np.arange(40_000) // 2, np.arange(40_000) // 2
    gold[0] = -5
    page = Page(labels(predicted).dedup.report(labels(gold)))
    assert list(page.answer.values()) == ["99.995%", "100%", "1", "0", "20,000", "20,001"]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("link_only", [False, True])
def test_counts_and_examples_against_all_pairs(seed, link_only):
    result, gold = (link_case(seed) if link_only else random_case(seed))[:2]
    world = result.dedup.most_probable()

    def pairs(frame):
        linked = {frozenset(map(str, pair)) for pair in oracle.pairs_of(oracle.partition_of(frame))}
        return {
            pair
            for pair in linked
            if not link_only or len({id.split("-__-")[0] for id in pair}) > 1
        }

    proposed, true = pairs(world), pairs(gold)
    # Some pairs are scored, and those must be chosen where a wrong cluster has any.
    scored = [(*pair, i / 100) for i, pair in enumerate(sorted(map(sorted, proposed ^ true))[::2])]
    page = Page(result.dedup.report(gold, link_only=link_only, pairs=scored or None))
    kinds = {"False links": (proposed - true, world), "Missed links": (true - proposed, gold)}
    for heading, (wrong, frame) in kinds.items():
        assert page.answer[heading] == str(len(wrong))
        cluster = dict(zip(frame["tuple_id"].astype(str), frame["cluster_id"], strict=True))
        sizes = pd.Series([cluster[min(pair)] for pair in wrong], dtype=object).value_counts()
        shown = page.pairs(heading)
        assert set(shown) <= wrong
        assert [sizes[cluster[min(pair)]] for pair in shown] == sizes.tolist()[:5]
        for pair in shown:
            scored_in_cluster = [
                {a, b} for a, b, _ in scored if {a, b} in wrong and cluster[a] == cluster[min(pair)]
            ]
            assert scored_in_cluster[-1:] in ([], [pair])


def test_ties_are_named(paper):
    page = Page(paper[0].dedup.report(paper[1]))
    assert list(page.answer.values()) == ["100%", "66.7%", "0", "1", "8", "7"]
    assert "Averaged over them, precision is 83.3%" in page.text
    assert page.table("measure").loc["f1", "expected"] == "0.5919"


def test_small_cluster_sizes_are_a_table():
    table = Page(labels([0, 0, 1, 2]).dedup.report(labels([0, 0, 0, 1]))).table(
        "Records in the cluster"
    )
    assert table.reset_index().values.tolist() == [
        ["1", "2", "1"],
        ["2", "1", "0"],
        ["3", "0", "1"],
    ]


def test_nothing_linked_is_no_perfect_precision():
    assert Page(labels([0, 1]).dedup.report(labels([0, 0]))).answer["Precision"] == "n/a"


@pytest.mark.parametrize("kind", KINDS)
def test_the_order_and_the_words_suit_a_manager(kind):
    page = Page(awkward_report(kind))
    of_an_audit = ["What the matcher never proposed", "How the answers were checked"]
    measures = "The matcher's doubt" if kind == "uncertain" else "Further measures"
    assert [heading.text for heading in page.root.iter("h2")] == [
        "What these figures leave out",
        "The choice of threshold",
        "Which records were linked",
        "Cluster sizes",
        "Why links go wrong",
        "The worst errors",
        *(of_an_audit if kind == "audit" else []),
        f"{measures}, for specialists",
        "How this report was made",
    ]
    assert not re.search("factor|world|tuple|semantics", page.text.split("for specialists")[0])
    assert page.terms["Date"] == datetime.date.today().isoformat()
    assert page.terms["Software"] == f"pdeval {pdeval.__version__}"
    assert "a\\u202eb\\x00" in page.text and "first 30 of 42 fields" in page.text


@pytest.mark.parametrize("kind", ["gold", "pairs", "records"])
def test_the_first_page_has_no_name_from_the_api_and_no_figure_from_too_few_answers(kind):
    predictions, entity = "data/predictions.csv", pd.read_csv("data/gold.csv", index_col=0)
    if kind == "gold":
        result = pdeval.from_pairs(predictions, tuples=RECORDS, threshold=0.8)
        report = result.dedup.report("data/gold.csv", records=RECORDS, by="town", missing="drop")
    else:
        audit = pdeval.Audit(predictions, records=RECORDS)
        sheet = answered(audit.sheet(40, unit=kind), entity["entity_id"])
        report = audit.report(sheet, 0.8, by="town")
    page = Page(report)
    assert not re.search(r"[_=]|tick|n/a|blocking|strat", page.text.split("Cluster sizes")[0])
    assert ("Thresholds considered" in page.terms) == (kind == "pairs")
    small = page.table("town").loc["Fijufi", "Precision"]
    assert small.startswith("100%" if kind == "gold" else "too few")


@pytest.mark.parametrize("kind", KINDS)
def test_hidden_records_leave_no_trace(kind, drawn):
    page = awkward_report(kind, hide_records=True, by="surname", title="Quality").html
    sizes = RECORDS["surname"].value_counts()
    rare = RECORDS.assign(surname=RECORDS["surname"].where(RECORDS["surname"].map(sizes) < 10))
    values = set(rare.iloc[:, 1:].stack().dropna())
    assert "mine" not in page and values.isdisjoint(re.findall(r"[\w-]+", page))
    assert sizes.index[0] in page and factor_worlds not in [draw.func for draw in drawn]


def test_fields_that_differ_are_marked():
    records = pd.DataFrame({"id": [1, 2], "same": "x", "other": ["a", "b"], "gap": ["c", None]})
    [example] = Page(
        labels([0, 0], [1, 2]).dedup.report(labels([0, 1], [1, 2]), records=records)
    ).examples("False links")
    rows = [[cell.text_content() for cell in row] for row in example.iter("tr")]
    assert rows == [
        ["id", "same", "other", "gap"],
        ["1", "x", "a", "c"],
        ["2", "x", "b", "(blank)"],
    ]
    assert [mark.text for mark in example.iter("mark")] == ["a", "c", "b", "(blank)"]


def test_subgroups_are_those_of_the_tables():
    by = RECORDS.set_index("unique_id")["town"].notna()
    page = Page(RESULT.dedup.report(GOLD, records=RECORDS, by=[by.rename("known"), "town"]))
    scores = RESULT.dedup.evaluate(GOLD, by=by)["expected"].unstack()
    rates, table = RESULT.dedup.match_rates(GOLD, by=by), page.table("known")
    for name in ("precision", "recall"):
        assert table[name.capitalize()].tolist() == list(map(percent, scores[name]))
    assert table["Wrongly unlinked"].astype(int).tolist() == rates["missed"].tolist()
    towns = page.table("town")["Records"].astype(int)
    assert (len(towns), towns.sum(), towns["(blank)"]) == (21, len(RECORDS), (~by).sum())


def threshold_chart_lines(drawn):
    ax = drawn[0](None)
    return {line.get_label(): line for line in ax.lines}


def test_the_threshold_is_recorded_and_marked(drawn):
    page = Page(RESULT.sample(frac=1, random_state=0).dedup.report(GOLD, pairs=PAIRS))
    assert page.terms["Threshold"] == "0.5"
    lines = threshold_chart_lines(drawn)
    assert lines["chosen: 0.5"].get_xdata()[0] == 0.5
    for name in ("precision", "recall"):
        assert percent(dict(lines[name].get_xydata())[0.5]) == page.answer[name.capitalize()]


def test_a_changed_result_claims_no_threshold_that_it_lacks():
    edited = RESULT.copy()
    edited.loc[0, "cluster_id"] = edited["cluster_id"].iloc[-1]
    assert Page(edited.dedup.report(GOLD, pairs=PAIRS)).terms["Threshold"] == "not known"


@pytest.mark.parametrize("one_to_one", [False, True])
def test_the_threshold_of_given_clusters_is_worked_out(one_to_one):
    pairs = pd.DataFrame(
        {"id_l": [1, 2, 3, 4], "id_r": [1, 1, 3, 4], "prob": [0.99, 0.95, 0.93, 0.85]}
    )
    pairs = pairs.assign(source_dataset_l="a", source_dataset_r="b")
    clusters = pdeval.from_labels(pdeval.from_pairs(pairs, threshold=0.9, one_to_one=one_to_one))
    terms = Page(clusters.dedup.report(clusters, pairs=pairs)).terms
    assert terms["Threshold"].startswith("0.9, worked out") and ("Options" in terms) == one_to_one


def test_no_match_rate_is_given_without_the_unpaired_records():
    split, result = [(1, 2, "yes"), (3, 4, "no")], pdeval.from_pairs([(1, 2), (3, 4)])
    assert "Match rate" not in Page(result.dedup.report(split)).text
    page = Page(result.dedup.report(split, records=pd.DataFrame({"id": range(10)})))
    assert page.table("Source").loc["all", "Match rate"] == "40.0%"
    assert (page.answer["Precision"], page.pairs("False links")) == ("50.0%", [{"3", "4"}])


class TestAudit:
    AUDIT = pdeval.Audit(PAIRS, records=RECORDS)

    def test_a_sample_gives_the_estimates_and_its_own_errors(self, drawn):
        sheet = answered(self.AUDIT.sheet(200), ENTITY)
        page = Page(self.AUDIT.report(sheet, 0.55, confidence_level=0.9))
        table = self.AUDIT.estimate(sheet, 0.55, confidence_level=0.9)
        for label, name in (("Precision", "precision"), ("Candidate recall", "candidate_recall")):
            assert page.answer[label] == "{} ({} to {})".format(*map(percent, table.loc[name]))
        assert page.answer["False links"] == "{:.0f} ({:.0f} to {:.0f})".format(*table.loc["fp"])
        assert "Recall" not in page.answer and "blocking" in page.text and "90% conf" in page.text
        n_lookalikes = table.attrs["lookalikes"]
        candidates = self.AUDIT.n_candidates + n_lookalikes
        assert page.terms["Sample of pairs"].startswith(f"200 of {candidates:,} candidates")
        assert "chosen: 0.55" in threshold_chart_lines(drawn)
        errors = pdeval.from_pairs(PAIRS, tuples=GOLD, threshold=0.55).dedup.errors(GOLD)
        for heading, kind in (("False links", "false"), ("Missed links", "unreachable")):
            wrong = errors.loc[errors["kind"] == kind, ["tuple_a", "tuple_b"]].astype(str)
            assert set() < set(page.pairs(heading)) <= set(map(frozenset, wrong.to_numpy()))

    def test_a_whole_review_gives_the_true_counts(self):
        pairs = answered(self.AUDIT.sheet(5000), ENTITY)
        records = searched(self.AUDIT.sheet(5000, unit="records"), ENTITY)
        tp, fp, fn = RESULT.dedup.evaluate(GOLD, measures=["tp", "fp", "fn"])["expected"].astype(
            int
        )
        lacking = pairs["correct"].sum() - tp
        answer = Page(self.AUDIT.report(pairs, 0.5)).answer
        assert answer["Missed links among candidates"] == f"{lacking} ({lacking} to {lacking})"
        for sheets in ([pairs, records], records):
            answer = Page(self.AUDIT.report(sheets, RESULT)).answer
            value, low, high = map(int, re.findall(r"\d+", answer["Missed links"]))
            assert low < value == fn < high and answer["False links"].startswith(f"{fp} ")
            assert answer["Recall"].startswith(percent(tp / (tp + fn)))

    def test_what_the_sample_cannot_tell_is_said(self):
        sheet = self.AUDIT.sheet(50).assign(correct=["?"] * 3 + ["yes"] * 47)
        text = Page(self.AUDIT.report(sheet, labels([0, 0], [1, 2]))).text
        assert "could not decide 3 pairs" in text and "could not reach 1 link" in text


class TestCommandLine:
    @pytest.fixture(autouse=True)
    def run(self, tmp_path, monkeypatch, capsys):
        shutil.copytree("data", tmp_path, dirs_exist_ok=True)
        monkeypatch.chdir(tmp_path)
        sheet = pdeval.Audit(PAIRS, records=RECORDS).sheet(100)
        pdeval.sampling.write_sheet(answered(sheet, ENTITY), "review.xlsx")

        def call(command, code=0):
            assert main(command.split()) == code
            self.printed = "".join(capsys.readouterr())
            return None if code else Page(Path("report.html").read_text(encoding="utf-8"))

        return call

    def test_report(self, run):
        RESULT.to_csv("clusters.csv", index=False)
        expected = Page(RESULT.dedup.report(GOLD))
        for result in ("predictions.csv --threshold 0.5", "clusters.csv --pairs predictions.csv"):
            page = run(f"report {result} --gold gold.csv --records records.csv --by town")
            assert page.answer == expected.answer and page.answer["Recall"] in self.printed
            assert page.terms["Threshold"].startswith("0.5") and len(page.table("town")) == 21
            checksum = hashlib.sha256(Path("predictions.csv").read_bytes()).hexdigest()[:16]
            assert page.terms["Scored pairs"] == f"predictions.csv (SHA-256 {checksum}...)"

    def test_audit_shows_the_fields_of_the_sheet(self, run):
        command = "audit predictions.csv --answers review.xlsx -o report.html --at 0.9"
        page = run(command)
        assert page.terms["Threshold"] == "0.9" and "review.xlsx" in page.terms["Reviewed sheets"]
        assert "surname" in page.text and "Match rate" not in page.text
        assert "surname" not in run(f"{command} --hide-records").text

    def test_a_report_never_replaces_a_sheet(self, run):
        before = Path("review.xlsx").read_bytes()
        run("audit predictions.csv --answers review.xlsx -o review.xlsx", 2)
        run("report predictions.csv --gold gold.csv -o review.xlsx", 2)
        with pytest.raises(DataError, match="html"):
            pdeval.Audit(PAIRS).report("review.xlsx", 0.5, "review.xlsx")
        assert Path("review.xlsx").read_bytes() == before

    @pytest.mark.parametrize(
        ("command", "message"),
        [
            ("audit predictions.csv -o report.html --title Quality", "--answers"),
            ("audit predictions.csv --recheck", "--answers"),
            ("audit predictions.csv --answers review.xlsx --hide-records", "-o report.html"),
            ("report predictions.csv --gold gold.csv --by town", "--records"),
            ("report predictions.csv --gold gold.csv --records records.csv --by age", "'born'"),
            ("report predictions.csv --gold gold.csv --pairs predictions.csv", "Leave out --pairs"),
        ],
    )
    def test_flags_that_do_not_fit(self, run, command, message):
        run(command, 2)
        assert message in self.printed


CHAIN = [("a", "b", 0.9), ("b", "c", 0.85), ("c", "d", 0.6), ("e", "f", 0.2)]


def captions(page):
    return " ".join(example.findtext("p") for example in page.root.xpath("//div[@class='example']"))


def test_the_threshold_is_worked_out_before_records_are_dropped():
    plain = pdeval.from_labels(pdeval.from_pairs(PAIRS, tuples=RECORDS, threshold=0.8))
    page = Page(plain.dedup.report(GOLD[GOLD["unique_id"] % 5 == 0], pairs=PAIRS, missing="drop"))
    assert page.terms["Threshold"].startswith("0.8,") and "leaves out 834 records" in page.text
    assert "the clusters that result from accepting" in page.text


def test_without_the_unpaired_records_there_is_no_match_rate():
    paired = pdeval.from_pairs(PAIRS, threshold=0.8)
    assert "Match rate" not in Page(paired.dedup.report([(1, 141, "yes")])).text
    assert "1,042 records" in Page(paired.dedup.report(GOLD, missing="drop")).text
    with pytest.raises(DataError, match=r"subgroups.*all records"):
        paired.dedup.report([(1, 141, "yes")], by=ENTITY % 2)


def test_causes_agree_with_the_threshold():
    rivals, truth = [(1, 1, 0.9), (1, 2, 0.85)], [(1, 2, "yes"), (1, 1, "no")]
    result = pdeval.from_pairs(rivals, sources=("a", "b"), threshold=0.5, one_to_one=True)
    page = Page(result.dedup.report(truth, pairs=rivals))
    assert "0.85, but a better link" in captions(page) and "at most one link" in page.text
    result = pdeval.from_pairs(CHAIN, threshold=0.8, decisions=[("e", "f", "yes")])
    page = Page(result.dedup.report([("e", "f", "no"), ("c", "d", "yes")], pairs=CHAIN))
    assert "0.2, but other links or reviewers' decisions" in captions(page)
    assert "0.6, too little" in captions(page) and "unless a review" in page.text
    page = Page(pdeval.from_pairs(CHAIN).dedup.report([("e", "f", "yes")], pairs=CHAIN))
    assert captions(page) == "The matcher gave this pair a score of 0.2."


def test_other_clusters_or_other_scores_get_no_mark(drawn):
    result = pdeval.from_pairs(CHAIN, threshold=0.8)
    gold = labels([0, 0, 1, 1, 2, 2], list("abcdef"))
    halved = [(a, b, score / 2) for a, b, score in CHAIN]
    assert "No threshold is marked" in Page(result.dedup.report(gold, pairs=halved)).text
    assert not any("chosen" in label for label in threshold_chart_lines(drawn))
    result["cluster_id"] = result["cluster_id"].to_numpy()[[0, 1, 3, 2, 4, 5]]
    assert Page(result.dedup.report(gold)).terms["Threshold"] == "not known"


def test_further_measures_count_the_same_records_as_the_rest():
    result, gold = pdeval.from_pairs(CHAIN, threshold=0.8), pdeval.from_pairs(["ab", "cd", "ef"])
    records = pd.DataFrame({"id": list("abcdefghi")})
    twi = Page(result.dedup.report(gold, records=records)).terms["twi"]
    assert twi.startswith(f"{(7 * 6) ** 0.5 / 8:.4f}")  # 7 and 6 clusters, with 8 overlaps
    assert "twi" not in Page(result.dedup.report(gold)).terms
    assert "f1" in Page(result.dedup.report(gold, measures=pd.Index(["f1", "recall"]))).terms


def test_an_audit_claims_no_recall_that_it_could_not_see():
    trimmed = pdeval.Audit(PAIRS[PAIRS["match_probability"] >= 0.5])
    page = Page(trimmed.report(answered(trimmed.sheet(50), ENTITY), 0.5))
    assert page.answer["Candidate recall"] == page.answer["Missed links"] == "not measured"
    assert "may be lower than candidate recall" in page.text
    assert "scored 0.555 or more" in page.terms["Candidates"]
    records = pd.DataFrame({"id": list("abcdef"), "kind": list("xxxxyy")})
    audit = pdeval.Audit(CHAIN, records=records)
    sheet = audit.sheet(9)
    page = Page(audit.report(sheet.assign(correct="no"), 0.5))
    assert page.answer["Candidate recall"] == "not measured"
    page = Page(audit.report(sheet.assign(correct=sheet["tuple_a"] != "e"), 0.8, by="kind"))
    assert page.table("kind")["Candidate recall"].str[:5].tolist() == ["50.0%", "not m"]


def test_errors_come_first_where_the_matcher_was_surest():
    scored = [(0, 1, 0.6), (2, 3, 0.9), (4, 5, 0.4), (6, 7, 0.1)]
    result = pdeval.from_pairs(scored, threshold=0.5)
    for gold in (labels([0, 1, 2, 3, 4, 4, 5, 5]), [(a, b, score < 0.5) for a, b, score in scored]):
        page = Page(result.dedup.report(gold, pairs=scored))
        assert page.pairs("False links") == [{"2", "3"}, {"0", "1"}]
        assert page.pairs("Missed links") == [{"6", "7"}, {"4", "5"}]


def test_an_example_of_a_link_job_crosses_sources():
    names = ["a-__-1", "a-__-2", "b-__-1", "b-__-2"]
    page = Page(labels([0] * 4, names).dedup.report(labels([0, 1, 2, 3], names), link_only=True))
    assert page.pairs("False links") == [{"a-__-1", "b-__-1"}]
