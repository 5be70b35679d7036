"""Patterns of errors, against a plain count over all pairs."""

import datetime
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from studies import answered, example

import pdeval
from pdeval import DataError
from pdeval.analysis.patterns.states import STATES, field_states
from pdeval.cli import main
from pdeval.sheets.text_diff import differing

# Each word has its family, and its spelling within the family.
WORDS = {
    "Jonathan Smith": (0, 0),
    " JONATHAN,  smith": (0, 0),
    "Jonathon Smith": (0, 1),
    "Beatrix Wu": (1, 0),
    None: None,
    "  ": None,
}
KEY = ["kind", "field", "state"]


def state_of(a, b):
    a, b = WORDS[a], WORDS[b]
    if a is None or b is None:
        return "blank"
    return "equal" if a == b else "similar" if a[0] == b[0] else "different"


def random_job(seed, n_sources=1, n=40):
    rng = np.random.default_rng(seed)
    records = pd.DataFrame({"source_dataset": rng.integers(n_sources, size=n).astype(str)})
    records["unique_id"] = range(n)
    words = np.array(list(WORDS), dtype=object)
    for name in ("name", "other"):
        records[name] = pd.Series(rng.choice(words, n), dtype=object)
    entity = rng.integers(14, size=n)
    cluster = np.where(rng.random(n) < 0.3, rng.integers(16, size=n), entity)
    if n_sources == 1:
        records = records.drop(columns="source_dataset")
    key = records.drop(columns=["name", "other"])
    result, gold = (
        pdeval.from_labels(key.assign(cluster_id=labels), unassigned=[])
        for labels in (cluster, entity)
    )
    return records, result, gold


def count_plainly(pairs, result, gold, state_in):
    """Return each pattern's share and baseline. `state_in` maps a field to a pair's state."""
    counts, totals = Counter(), Counter()
    for i, j in pairs:
        is_linked, is_true = (t["cluster_id"][i] == t["cluster_id"][j] for t in (result, gold))
        kind = ["", "false", "missed", "right"][is_linked + 2 * is_true]
        for field, state in state_in.items():
            if kind and state(i, j) is not None:
                counts[kind, field, state(i, j)] += 1
                totals[kind, field] += 1
    return {
        (kind, field, state): [
            n / totals[kind, field],
            counts["right", field, state] / totals["right", field],
        ]
        for (kind, field, state), n in list(counts.items())
        if kind != "right"
    }


def states_of_fields(records):
    return {
        name: lambda i, j, name=name: state_of(records[name][i], records[name][j])
        for name in ("name", "other")
    }


def assert_counts(table, expected):
    found = table[table["share"] > 0].set_index(KEY)[["share", "baseline"]]
    assert set(found.index) == set(expected)
    np.testing.assert_allclose(found, [expected[key] for key in found.index], rtol=1e-12)
    gaps = (table["share"] - table["baseline"]).round(9).groupby(table["kind"])
    assert gaps.is_monotonic_decreasing.all() and table["kind"].is_monotonic_increasing


@pytest.mark.parametrize("n_sources", [1, 2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_shares_equal_a_plain_count(seed, n_sources):
    records, result, gold = random_job(seed, n_sources)
    source = records.get("source_dataset", records["unique_id"])
    pairs = [(i, j) for i, j in combinations(records.index, 2) if source[i] != source[j]]
    table = result.dedup.error_patterns(gold, records[::-1], link_only=n_sources > 1)
    assert list(table) == [*KEY, "share", "baseline"] and table.attrs["sampled"] == []
    assert_counts(table, count_plainly(pairs, result, gold, states_of_fields(records)))


@pytest.mark.parametrize("from_file", [False, True])
def test_labelled_pairs_and_the_matchers_own_columns(tmp_path, from_file):
    records, result, gold = random_job(0)
    rng = np.random.default_rng(0)
    all_pairs = pd.DataFrame(combinations(records.index, 2), columns=["unique_id_l", "unique_id_r"])
    labelled = all_pairs.sample(frac=0.7, random_state=0)
    entity_l, entity_r = (gold["cluster_id"][labelled[side]].to_numpy() for side in labelled)
    scored = all_pairs.sample(frac=0.6, random_state=1)
    scored["match_probability"] = 0.5
    scored[["gamma_name", "match_key"]] = rng.integers(-1, 2, (len(scored), 2))
    by_pair = scored.set_index(["unique_id_l", "unique_id_r"]).astype(str)
    states = states_of_fields(records) | {
        name: lambda i, j, name=name: by_pair[name].get((i, j))
        for name in ("gamma_name", "match_key")
    }
    expected = count_plainly(labelled.to_numpy().tolist(), result, gold, states)
    labelled["match"] = entity_l == entity_r
    if not from_file:
        assert_counts(result.dedup.error_patterns(labelled, records, pairs=scored), expected)
        return
    for name, table in {"r": records, "c": result, "g": labelled, "p": scored}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    flags = [f"--{flag}={tmp_path / flag[0]}.csv" for flag in ("records", "gold", "pairs")]
    assert main(["report", f"{tmp_path}/c.csv", *flags, "-o", f"{tmp_path}/report.html"]) == 0
    assert "Why links go wrong" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_runaway_cluster_is_sampled_with_a_seed_and_says_so():
    n = 100_000
    records = pd.DataFrame({"unique_id": range(n), "town": np.array([*"aab"])[np.arange(n) % 3]})
    result = pdeval.from_labels(pd.Series(0, range(n)), unassigned=[])
    gold = pd.Series(np.arange(n) // 2)
    table = result.dedup.error_patterns(gold, records)
    assert table.attrs["sampled"] == ["false"] and "sample" in table.columns.name
    share = table.set_index("state")["share"]
    assert share["equal"] == pytest.approx(4 / 9 + 1 / 9, abs=0.004)
    pd.testing.assert_frame_equal(result[::-1].dedup.error_patterns(gold[::-1], records), table)


def test_equal_is_what_the_review_page_leaves_unmarked():
    texts = ["(312) 555-1234", "312-555-1234", "3125551234", "1.5", "15", "-15", "van Dyke"]
    texts += ["vanDyke", "VAN-DYKE.", "É", "e\u0301", "E", "ΟΔΟΣ", "οδος", "-", "?", "a&b", "a b"]
    a, b = np.triu_indices(len(texts), 1)
    is_unmarked = [not any(differing(texts[i], texts[j])) for i, j in zip(a, b, strict=True)]
    assert (field_states(pd.Series(texts), a, b) == STATES.index("equal")).tolist() == is_unmarked
    assert sum(is_unmarked) == 8


def test_fields_of_any_type():
    day = datetime.datetime(1981, 3, 28)
    for values in ([60302.0, "60302", None], [day, "1981/03/28", pd.NaT], [[1], [1], None]):
        states = field_states(pd.Series(values, dtype=object), np.array([0, 0]), np.array([1, 2]))
        assert [STATES[state] for state in states] == ["equal", "blank"]


def test_a_full_review_gives_the_gold_standards_shares(tmp_path):
    records, _, gold = random_job(1)
    rng = np.random.default_rng(0)
    pairs = pd.DataFrame(combinations(records.index, 2), columns=["unique_id_l", "unique_id_r"])
    entity_l, entity_r = (gold["cluster_id"][pairs[side]].to_numpy() for side in pairs)
    pairs["match_probability"] = rng.uniform(0.1, np.where(entity_l == entity_r, 1, 0.505))
    pairs["match_key"] = rng.integers(3, size=len(pairs))
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    audit = pdeval.Audit(tmp_path / "pairs.csv", records=records, threshold=0.5)
    truth = gold.set_index(gold["tuple_id"].astype(str))["cluster_id"]
    sheet = answered(audit.sheet(len(pairs)), truth)
    table = audit.error_patterns(sheet, 0.5)
    result = pdeval.from_pairs(pairs, tuples=records, threshold=0.5)
    expected = result.dedup.error_patterns(gold, records, pairs=pairs)
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_names=False)
    assert (table["low"] == table["high"]).all() and "match_key" in set(table["field"])

    (tmp_path / "pairs.csv").unlink()
    with pytest.raises(DataError, match="has changed"):
        audit.error_patterns(sheet, 0.5)
    assert "own columns are left out" in audit.report(sheet, 0.5).html


@pytest.fixture(scope="module")
def planted():
    """The example, in which a quarter of the records lose their town, and their pairs' scores."""
    pairs, records, truth = example()
    is_faulty = np.random.default_rng(0).random(len(records)) < 0.25
    faulty = set(records["unique_id"][is_faulty])
    is_lowered = pairs["unique_id_l"].isin(faulty) | pairs["unique_id_r"].isin(faulty)
    pairs = pairs.assign(match_probability=pairs["match_probability"] * (1 - 0.8 * is_lowered))
    return pairs, records.assign(town=records["town"].mask(is_faulty)), truth


def test_an_audit_weights_its_answers():
    # The 200 doubtful pairs, whose towns are equal, are drawn far more often than the 2,000 others.
    n_pairs = np.array([2000, 200, 100])
    scores = np.repeat([0.02, 0.6, 0.99], n_pairs)
    pairs = [(2 * i, 2 * i + 1, score) for i, score in enumerate(scores)]
    town = np.repeat([None, "Leeds", "York"], 2 * n_pairs)
    audit = pdeval.Audit(
        pairs, records=pd.DataFrame({"id": range(4600), "town": town}), threshold=0.5
    )
    sheet = audit.sheet(100, lookalikes=0, focus=0.5).assign(correct="yes")
    assert sheet["town_a"].isna().mean() < 0.6
    table = audit.error_patterns(sheet, 0.9).set_index("state")
    assert table["share"]["blank"] == pytest.approx(2000 / 2200, abs=0.02)
    assert table["low"]["blank"] < 2000 / 2200 < table["high"]["blank"]


def test_an_audit_names_a_planted_fault(planted):
    pairs, records, truth = planted
    result = pdeval.from_pairs(pairs, tuples=records, threshold=0.8)
    true = result.dedup.error_patterns("data/gold.csv", records).set_index(KEY)
    assert true.loc["missed"].index[0] == ("town", "blank")
    audit = pdeval.Audit(pairs, records=records)
    sheets = [answered(audit.sheet(300, rng=seed), truth) for seed in range(4)]
    tables = [audit.error_patterns(sheet, 0.8) for sheet in sheets]
    missed = pd.concat(table[table["kind"] == "missed"] for table in tables).set_index(KEY)
    assert all(table.query("kind == 'missed'")["field"].iloc[0] == "town" for table in tables)
    assert true["share"][missed.index].between(missed["low"], missed["high"]).mean() > 0.93
    ax = pdeval.plot.error_patterns(tables[0], k=2)
    assert "missed: town is blank" in [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize("hide_records", [False, True])
def test_both_reports_name_the_fault(planted, hide_records):
    pairs, records, truth = planted
    result = pdeval.from_pairs(pairs, tuples=records, threshold=0.8)
    audit = pdeval.Audit(pairs, records=records)
    for report in (
        result.dedup.report(
            "data/gold.csv", records=records, pairs=pairs, hide_records=hide_records
        ),
        audit.report(answered(audit.sheet(300), truth), 0.8, hide_records=hide_records),
    ):
        [section] = [s for s in report.sections if s.heading == "Why links go wrong"]
        texts = [block.text for block in section.blocks if block.kind == "text"]
        unscored, first, *_ = [text for text in texts[1:] if "the missed links" in text]
        assert "does not show which" in unscored
        assert "“town” is blank in one record or both" in first
        examples = [block for block in section.blocks if block.kind == "example"]
        assert bool(examples) != hide_records


def test_chance_makes_no_pattern():
    pairs, records, _ = example()
    result = pdeval.from_pairs(pairs, tuples=records, threshold=0.8)
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.choice(["north", "south", None], (len(records), 30))).add_prefix("f")
    noise["unique_id"] = records["unique_id"]
    table = result.dedup.error_patterns("data/gold.csv", noise)
    assert (table["share"] - table["baseline"]).max() > 0.3
    page = result.dedup.report("data/gold.csv", records=noise).html
    assert page.count("No field clearly sets") == 2


def test_without_fields_the_call_says_what_it_needs():
    pairs, records, _ = example()
    result = pdeval.from_pairs(pairs, tuples=records, threshold=0.8)
    with pytest.raises(DataError, match="records="):
        result.dedup.error_patterns("data/gold.csv")


def test_errors_has_each_sides_labels():
    result = pdeval.from_labels(pd.Series({1: "x", 2: "x", 3: "y", 4: "z"}))
    gold = pd.DataFrame({"unique_id": [5, 3, 2, 1], "entity_id": [7, 2**60 + 1, 2**60 + 1, 7]})
    columns = ["result_cluster_a", "result_cluster_b", "true_entity_a", "true_entity_b"]
    errors = result.dedup.errors(gold, missing="singleton").set_index(["tuple_a", "tuple_b"])
    labels = errors[columns].astype(object).map(lambda label: "none" if pd.isna(label) else label)
    assert labels.loc[1, 2].tolist() == ["x", "x", 7, 2**60 + 1]
    assert labels.loc[2, 3].tolist() == ["x", "y", 2**60 + 1, 2**60 + 1]
    assert labels.loc[1, 5].tolist() == ["x", "none", 7, 7]
    labelled = result.dedup.errors([(1, 2, "no"), (3, 4, "yes")])
    assert labelled["result_cluster_b"].tolist() == ["x", "z"]
    assert labelled["true_entity_a"].isna().all()
