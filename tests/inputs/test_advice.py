"""Whoever does what an error message advises gets the right figure.

Each case has input that is refused with a message that matches a pattern, and then the correction
that the message asks for. COMMANDS run on the command line, and CALLS in Python.

Of the records 1 to 6, the true pairs are 1-2 and 4-5. Unless a case says otherwise, its result
links 1-2 alone, so that precision is 1 and recall 1/2. CSV files are written on one line, with
" / " between the rows. The result is the file r.csv, and the gold standard is g.csv.
"""

import io
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from examples import labels

import pdeval
from pdeval import from_draws, from_labels, from_pairs, sampling
from pdeval.cli import main

# These are precision and recall.
HALF = [1, 0.5]
PERFECT = [1, 1]
IDS = [1, 2, 3, 4, 5, 6]
RESULT = labels([0, 0, 1, 2, 3, 4], IDS)
GOLD = labels([0, 0, 1, 2, 2, 3], IDS)
# The same two, as the default content of r.csv and g.csv.
R = "id,cluster / 1,a / 2,a / 3,b / 4,c / 5,d / 6,e"
G = R.replace("5,d", "5,c")
# Two sources, whose true pairs are x1-y2 and x2-y1.
LINKED = "source_dataset,id,cluster / x,1,a / y,2,a / x,2,b / y,1,b"
SOURCED = "id_l,id_r,source_dataset_l,source_dataset_r"
# The likelier world links 1-2, and the other 4-5.
WORLDS = pd.concat(
    [
        RESULT.assign(world_id=0, prob=0.75),
        labels([0, 1, 2, 3, 3, 4], IDS).assign(world_id=1, prob=0.25),
    ],
    ignore_index=True,
)


def table(rows):
    return pd.read_csv(io.StringIO(rows.replace(" / ", "\n")))


def as_csv(frame):
    return frame.to_csv(index=False)


def figures(result, gold=GOLD, **options):
    scores = result.dedup.evaluate(gold, **options)
    return scores.loc[["precision", "recall"], "most_probable"].tolist()


def case(pattern, flags="", then="", want=HALF, fixed=None, **files):
    """A command that is refused, and that gives the figures `want` once it is corrected.

    `files` and `flags` are the refused input. The correction adds the flags `then`, where {0} is
    the first flag that the message names, and replaces the files in `fixed`.
    """
    return pytest.param(pattern, files, flags, then, fixed or {}, want, id=pattern[:40])


def edit(pattern, bad, good, flags="", want=HALF, file="r", **files):
    """A case whose message asks to change one file, from the content `bad` to `good`."""
    return case(pattern, flags, "", want, {file: good}, **{file: bad}, **files)


def edit_worlds(pattern, bad, good=WORLDS):
    """A case whose message asks to change a result in the long format."""
    return edit(pattern, as_csv(bad), as_csv(good))


# fmt: off
COMMANDS = [
    # Columns.
    case("no column 'key'.*with --id", "--id key", "--id id"),
    case("No column is called.*with --id", then="--id who", r=R.replace("id", "who")),
    case("No column is called.*with --gold-id", then="--gold-id who", g=G.replace("id", "who")),
    case("not known by name.*--id and --cluster", then="--cluster c", r=R.replace("cluster", "c")),
    case("not known by name.*--left and --right", then="--left p --right q", r="p,q / 1,2"),
    case("mean the same.*with --prob", then="--prob prob --threshold .5",
         r="id1,id2,prob,match / 1,2,.9,1 / 4,5,.1,1"),
    case("ids could be in any.*--id", then="--id TID",
         r="TID,cluster,id / 1,a,6 / 2,a,5 / 3,b,4 / 4,c,3 / 5,d,2 / 6,e,1"),
    case("could be in id_l or in TID_l", "--prob none", "{0}", r="id_l,id_r,TID_l,TID_r / 3,6,1,2"),
    case("could be in id_l or in TID_l", "--prob none", "{1}", r="id_l,id_r,TID_l,TID_r / 1,2,3,6"),
    case("add a header", fixed={"r": R}, r=R[13:]),
    edit("id may not be null.*a row of totals", f"{R} / ,6", R),
    # Scores and answers.
    case("not recognize.*every pair is a match", then="{0}", r="id1,id2,year / 1,2,1999"),
    case("not recognize.*--gold-prob none", "--missing singleton", "{0}",
         g="id1,id2,why / 1,2,typo / 4,5,moved"),
    case("Answers in 'v'.*v=YES,NO", "--prob v", "--prob v=L,N", r="id1,id2,v / 1,2,L / 4,5,N"),
    case("as in v=YES,NO,UNSURE.*Put /", "--prob v=L,N", "--prob v=L,N/P",
         r="id1,id2,v / 1,2,L / 4,5,P"),
    case("must have a comma", "--prob v=L,N,P,Q", "--prob v=L,N/P", r="id1,id2,v / 1,2,L / 4,5,P"),
    edit("needs a score in", "id1,id2,prob / 1,2,1 / 4,5,", "id1,id2,prob / 1,2,1 / 4,5,0"),
    edit("needs an answer in", "id1,id2,match / 1,2,y / 4,5,", "id1,id2,match / 1,2,y / 4,5,no"),
    edit("Answer each of them", "id1,id2,match / 1,2,y / 4,5,?", "id1,id2,match / 1,2,y / 4,5,no"),
    case("match must lie between", "--threshold 50", "{0}", r="id1,id2,match / 1,2,95 / 4,5,2"),
    edit("divide them by 100", "id1,id2,probability / 1,2,95 / 4,5,2",
         "id1,id2,probability / 1,2,.95 / 4,5,.02"),
    case("not probabilities, pass --threshold", then="--threshold 5",
         r="id1,id2,prob / 1,2,9 / 4,5,-3"),
    case("is on another scale", "--threshold 3", "{0}",
         r="id1,id2,prob,match_weight / 1,2,.99,6.6 / 4,5,.8,2"),
    case("must be a number, not NaN", "--threshold nan", "--threshold .5",
         r="id1,id2,prob / 1,2,.9"),
    case("threshold needs a score.*with --prob", "--threshold .5 --prob none", "--prob s",
         r="id1,id2,s / 1,2,.9 / 4,5,.1"),
    case("Set --max-worlds", "--max-worlds 0", "--max-worlds 9", r="id1,id2,prob / 1,2,.9"),
    edit("the highest", "id1,id2,prob / 1,2,.9 / 2,1,.4", "id1,id2,prob / 1,2,.9 / 2,1,.9"),
    case("a no should not keep two records apart", then="--prob match {0}", want=[1 / 3, 0.5],
         r="id1,id2,match / 1,2,1 / 2,3,1 / 1,3,0"),
    edit("is the truth or just a field, drop", "id1,id2,confidence,label / 1,2,.9,1 / 1,3,.6,0",
         "id1,id2,confidence / 1,2,.9 / 1,3,.6", "--prob confidence --threshold .7"),
    edit("a cluster of its own", "id1,id2", as_csv(labels(IDS, IDS)), want=[1, 0]),
    # Labels.
    case("label -1.*no duplicate", then="{0}", r=re.sub(r",[b-e]\b", ",-1", R)),
    case("label -1.*ordinary", then="{1}", r=R.replace(",a", ",-1")),
    case("no value.*ordinary", then="{1}", r=R.replace(",a", ",Other")),
    case("cluster_id may not be null.*no duplicate", then="{0}", r=re.sub(r",[b-e]\b", ",", R)),
    edit("Correct the formula", R.replace("3,b", "3,#N/A"), R),
    edit("add a column source_dataset", "id,cluster / 1,a / 2,a / 2,b / 1,c",
         LINKED.replace("y,1,b", "y,1,c"), g=LINKED),
    edit("merge the table with itself", "id,cluster / 1,a / 2,a / 2,b / 3,b",
         as_csv(pd.merge(*[table("id,cluster / 1,a / 2,a / 2,b / 3,b")] * 2, on="cluster",
                       suffixes=("_l", "_r"))), want=[1 / 3, 0.5]),
    case("swap the arguments", fixed={"r": as_csv(WORLDS), "g": G}, r=G, g=as_csv(WORLDS)),
    # Ids on one side only.
    case("must be in the gold standard", then="{0}", g=G.replace(" / 3,b", "")),
    case("must be in the gold standard", then="{1}", g=G.replace(" / 5,c", ""), want=PERFECT),
    case("must be in the result", then="{0}", r="id,cluster / 1,a / 2,a"),
    case("must be in the result", then="{1}", r="id,cluster / 1,a / 2,a", want=PERFECT),
    edit("share no id.*Write the ids the same way", R.replace("/ ", "/ r"), R),
    case("share no id.*--sources", then="--sources x y", r="id1,id2 / 1,2", g=LINKED),
    edit("Pass all the records", "id / 1 / 3", G, "--records a.csv", file="a", r="id1,id2 / 1,2"),
    case("only the shared ids", "--records a.csv", "{0}", PERFECT, r="id1,id2 / 1,2",
         a="id / 1 / 2"),
    # Gold pairs.
    case("lists every duplicate", then="{0}", g="id1,id2 / 1,2 / 4,5"),
    edit("labelled pair a row", "id1,id2", "id1,id2 / 1,2 / 4,5", "--missing singleton", file="g"),
    edit("rename the column to match", "id1,id2,prob / 1,2,.9 / 4,5,1 / 1,3,.1",
         "id1,id2,match / 1,2,.9 / 4,5,1 / 1,3,.1", file="g"),
    edit("Correct one of the answers", "id1,id2,match / 1,2,1 / 2,3,1 / 1,3,0 / 4,5,1",
         "id1,id2,match / 1,2,1 / 2,3,0 / 1,3,0 / 4,5,1", "--missing singleton", file="g"),
    edit("Every row needs an answer", "id1,id2,match / 1,2,1 / 1,3,0 / 4,5,",
         "id1,id2,match / 1,2,1 / 1,3,0 / 4,5,yes", file="g"),
    edit("repeat a question", "id1,id2,match / 1,2,1 / 1,3,0 / 4,5,1 / 5,4,0",
         "id1,id2,match / 1,2,1 / 1,3,0 / 4,5,1 / 5,4,1", file="g"),
    # Sources.
    case("only one probability", "--threshold .5", "{0}",
         r="id1,id2,prob / 1,2,.9 / 2,1,.1", g=LINKED.replace("x", "a").replace("y", "b")),
    case("seem to link two tables", then="{0}", want=PERFECT,
         r="ltable_id,rtable_id / 1,2 / 2,1", g=LINKED.replace("x", "a").replace("y", "b")),
    case("seem to link two tables", then="{1}", r="ltable_id,rtable_id / 1,2 / 2,1"),
    case("seem to name the records' sources", then="{0}", want=PERFECT,
         r="id_l,id_r,db_l,db_r / 1,2,x,y / 2,1,x,y", g=LINKED),
    case("seem to name the records' sources", then="{1}",
         r="id_l,id_r,db_l,db_r / 1,2,x,y / 2,1,x,y"),
    case("write their ids differently", "--records g.csv", "{0}", r="id1,id2 / 1,2",
         g=LINKED + " / x,3,c"),
    case("name their sources", "--sources p q", "--sources x y", r=f"{SOURCED} / 1,2,x,y",
         g=LINKED),
    edit("both sides or none", "id_l,id_r,source_dataset_l / 1,2,x", f"{SOURCED} / 1,2,x,y",
         g=LINKED),
    edit("not clear which side", "id1,id2 / 1,2 / 2,1", f"{SOURCED} / 1,2,x,y / 2,1,x,y",
         "--missing singleton", file="g", r=LINKED.replace("y,1,b", "y,1,c")),
    edit("these pairs do not", "id1,id2 / 1,2 / 2,1", f"{SOURCED} / 1,2,x,y / 2,1,x,y",
         "--missing singleton", file="g", r=LINKED.replace("y,1,b", "y,1,c") + " / z,1,d"),
    edit("give it a column source_dataset", "id,cluster / 1,a / 2,a",
         "source_dataset,id,cluster / a,1,a / b,2,a / a,2,b / b,1,c", "--missing singleton",
         g="ltable_id,rtable_id / 1,2 / 2,1"),
    case("an id may be on one side only", "--one-to-one --missing singleton", "{0}", PERFECT,
         r="id1,id2 / 1,2 / 2,3", g="id1,id2 / 1,2 / 2,3"),
    edit("matches join records of one source", f"{SOURCED},match / 1,2,x,y,1 / 1,1,x,y,1",
         f"{SOURCED},match / 1,2,x,y,1 / 1,1,x,y,0", "--one-to-one", g=LINKED),
    case("tables of records share ids", "--records a.csv --records b.csv", "--sources x y",
         r="id1,id2 / 1,2", a="id / 1 / 2", b="id / 1 / 2", g=LINKED),
    case("not clear which table", "--records a.csv --records b.csv",
         fixed={"a": "id,source_dataset / 1,x / 2,x", "b": "id,source_dataset / 1,y / 2,y"},
         r=f"{SOURCED} / 1,2,x,y", a="id / 1 / 2", b="id / 1 / 2", g=LINKED),
    case("seem to be swapped", "--records x.csv --records y.csv",
         fixed={"x": "id,n / 1,Al / 2,Bo", "y": "id,n / 1,Bob / 2,Ali"},
         y="id,n / 1,Al / 2,Bo", x="id,n / 1,Bob / 2,Ali",
         r=f"{SOURCED},n_l,n_r / 1,2,x,y,Al,Ali", g=LINKED),
    case("Several columns could be the id", "--records a.csv", "--id id", r="id_l,id_r / 1,2",
         a=as_csv(pd.DataFrame({"id": IDS, "rec_id": IDS[::-1]}))),
    # The long format.
    edit_worlds("Give these rows an id", WORLDS.assign(tuple_id=[None, *WORLDS["tuple_id"][1:]])),
    edit_worlds("Correct these cells", WORLDS.assign(prob=["high", *WORLDS["prob"][1:]])),
    edit_worlds("divide them by the sum over their factor", WORLDS.assign(prob=WORLDS["prob"] * 4)),
    edit_worlds("sampled must be True or False", WORLDS.assign(sampled="maybe")),
    edit_worlds("a cluster of its own", WORLDS[:-1]),
    edit_worlds("Add the missing worlds", WORLDS[:6]),
    edit_worlds("them into one factor", WORLDS.assign(factor_id=WORLDS["world_id"], prob=1)),
    edit_worlds("tuple_a, tuple_b and prob", WORLDS[:2].assign(prob=[0.9, 0.8]),
         table("tuple_a,tuple_b,prob / 1,2,.9")),
    # Draws.
    case("No draw is left.*number of draws", "--burn-in 100", "--burn-in 1",
         r="iteration,1,2,3,4,5,6 / 100,1,2,3,4,4,6 / 200,1,1,3,4,5,6"),
    edit("add a column named chain", "draw,1,2,3,4,5,6" + " / 1,1,1,3,4,5,6" * 2,
         "chain,draw,1,2,3,4,5,6 / 1,1,1,1,3,4,5,6 / 2,1,1,1,3,4,5,6"),
    edit("of a draw is ambiguous", "draw,1,2,3,4,5,6 / 1,1,1,-1,-1,5,6",
         "draw,1,2,3,4,5,6 / 1,1,1,3,4,5,6"),
]
# fmt: on


@pytest.mark.parametrize(("pattern", "files", "flags", "then", "fixed", "want"), COMMANDS)
def test_on_the_command_line(
    pattern, files, flags, then, fixed, want, tmp_path, monkeypatch, capsys
):
    def run(files, flags):
        for name, rows in files.items():
            Path(f"{name}.csv").write_text(rows.replace(" / ", "\n"))
        code = main(shlex.split(f"evaluate r.csv --gold g.csv --format json {flags}"))
        return code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    code, _, message = run({"r": R, "g": G, **files}, flags)
    assert code == 2 and re.search(pattern, message), message
    # The advice must be in the command line's terms, unless it says that it is for Python.
    for sentence in re.split(r"\. ", message):
        assert "Python" in sentence or not re.search(r"\w\(|\w=[(\s]|\bfrom_\w+", sentence)
    flags_in_message = re.findall(
        r"--one-table|--sources \w+ \w+(?=[.,])|--[a-z-]+[ =](?:'[^']*'|(?!and |or |if )[-\w]+)",
        message,
    )
    # A flag that the advice names takes the place of its earlier value.
    advised = then.format(*flags_in_message)
    kept = [
        flag for flag in re.split(" (?=--)", flags) if flag.split(" ")[0] not in advised.split()
    ]
    code, out, message = run(fixed, f"{' '.join(kept)} {advised}")
    assert code == 0, message
    assert pd.DataFrame(json.loads(out)).iloc[0, :2].tolist() == pytest.approx(want)


def advised_option(error, position=0):
    """Return an argument that the error advises, as a dict of keywords."""
    return {error.options[position].name: error.options[position].value}


def fix(pattern, call, bad, good, want=HALF):
    """A call that refuses `bad`, and returns `want` for `good` or for `good(error)`."""
    return pytest.param(pattern, call, bad, good, want, id=pattern[:40])


def of_pairs(pairs=((1, 2),), **options):
    return figures(from_pairs(pairs, **options))


def with_options(options):
    return of_pairs(**options)


def as_gold(gold):
    return figures(RESULT, gold, missing="singleton")


def by_group(options):
    return RESULT.dedup.match_rates(**options)["linked"].tolist()[:2]


def errors_with(records):
    return RESULT.dedup.errors(GOLD, **records)["n_a"].tolist()


def estimated(sheet):
    return [sampling.estimate(sheet).value]


def recall_of(sheet):
    return [RESULT.dedup.estimate(sheet).loc["recall", "value"]]


def known(answers):
    audit = pdeval.Audit([(1, 2, 0.9), (1, 3, 0.8)], records=IDS)
    sheet = audit.sheet(3, known=answers).set_index(["tuple_a", "tuple_b"])
    return sheet.loc[[(1, 2), (1, 3)], "correct"].tolist()


def linked_recall(typed):
    result = from_labels(table(LINKED.replace("y,1,b", "y,1,c")))
    sheet = result.dedup.review_sheet(4, unit="records", rng=0)
    mates = {"x-__-1": typed, "y-__-2": "x-__-1", "x-__-2": "y-__-1", "y-__-1": "x-__-2"}
    filled = sheet.assign(duplicates=sheet["tuple_id"].map(mates))
    return [result.dedup.estimate(filled).loc["recall", "value"]]


WITH_NAMES = pd.DataFrame({"id": IDS, "n": list("uvwxyz")})
REGION = pd.DataFrame({"id": IDS, "region": list("nnnsss")})
BY_ID = REGION.set_index("id")["region"]
ANSWERS = table("id1,id2,match,prediction / 1,2,1,0 / 1,3,0,0")
CHAIN = pd.DataFrame({"iteration": [1], "linkageStructure": [[[1, 2], [3], [4], [5], [6]]]})
TWO_WAYS = table("ltable_id,rtable_id / 1,2 / 2,1 / 4,5")
# Two triangles of one table, whose ids change sides as those of two tables do.
SHAPED = table("id1,id2 / 1,2 / 2,3 / 3,1 / 4,5 / 5,6 / 6,4")
ZINGG = table("z_cluster,id,z_isMatch / a,1,1 / a,2,1 / b,4,1 / b,5,1")
MANY = pd.DataFrame({"id_l": 0, "id_r": 0, "source_dataset_l": 0, "source_dataset_r": range(1, 64)})
# Sheets of all pairs and of all records, so that the estimates are exact.
PAIRS = labels([0, 0, 0, 1, 1, 2], IDS).dedup.review_sheet(4, rng=0)
PAIRS["correct"] = np.where((PAIRS["tuple_a"] + PAIRS["tuple_b"]) % 3 == 0, "yes", "no")
RECORDS = RESULT.dedup.review_sheet(6, unit="records", rng=0)
RECORDS["duplicates"] = RECORDS["tuple_id"].map({1: "2", 2: "1", 4: "5", 5: "4"}).fillna("none")
BARE = RECORDS.drop(columns="pdeval_design")

# fmt: off
CALLS = [
    # Pairs and records.
    fix("must be a table, a MultiIndex or a list", of_pairs, 12, [(1, 2)]),
    fix(r"only \(a, b\), or only", of_pairs, [(1, 2), (4, 5, 0)], [(1, 2, 1), (4, 5, 0)]),
    fix("id must be one column", with_options, {"id": ["id"]}, {"id": "id"}),
    fix("sources must be two names", with_options, {"sources": "x"}, {"sources": False}),
    fix("ids as tuples=", with_options, {"pairs": []}, {"pairs": [], "tuples": IDS}, [1, 0]),
    fix(r"pass \[\] as the pairs", with_options, {"pairs": table("id1,id2"), "tuples": IDS},
         {"pairs": [], "tuples": IDS}, [1, 0]),
    fix("Pass its .index", with_options, {"tuples": BY_ID}, {"tuples": BY_ID.index}),
    fix("must be given as a list of ids", with_options, {"tuples": 6}, {"tuples": IDS}),
    fix("band must be", with_options, {"band": (1, 0)}, {"band": (0, 1)}),
    fix("unscored must lie", with_options, {"unscored": 0}, {"unscored": 0.1}),
    fix("Leave out one_to_one", lambda o: [from_pairs(MANY, **o)["cluster_id"].nunique()],
         {"one_to_one": True}, {}, [1]),
    fix("Add a line of column names", lambda t: [from_pairs(t)["cluster_id"].nunique()],
         table("r1,r2 / r3,r4"), table("id1,id2 / r1,r2 / r3,r4"), [2]),
    fix("are copies, drop them", errors_with, {"records": pd.concat([WITH_NAMES, WITH_NAMES])},
         {"records": WITH_NAMES}, ["x"]),
    fix("Rename those fields", errors_with, {"records": WITH_NAMES.assign(tuple=0)},
         {"records": WITH_NAMES.assign(row=0)}, ["x"]),
    fix("the index or in the column", errors_with,
         {"records": WITH_NAMES.rename(columns={"id": "key"})},
         lambda e: {"records": WITH_NAMES.rename(columns={"id": "key"}), **advised_option(e)},
         ["x"]),
    # Labels, worlds and draws.
    fix("a table, a Series or a list", lambda d: figures(from_labels(d)), 1, RESULT),
    fix("most_probable", lambda d: figures(from_labels(d)), WORLDS, WORLDS.dedup.most_probable()),
    fix("itself as the gold standard",
         lambda convert: as_gold(from_labels(ZINGG) if convert else ZINGG), True, False),
    fix("normalize", figures, WORLDS.assign(prob=WORLDS["prob"] / 2),
         WORLDS.assign(prob=WORLDS["prob"] / 2).dedup.normalize()),
    fix("finite and not negative", lambda w: figures(w.dedup.normalize()),
         WORLDS.assign(prob=-WORLDS["prob"]), WORLDS),
    fix("weight above 0", lambda w: figures(w.dedup.normalize()), WORLDS.assign(prob=0), WORLDS),
    fix("combine them into one factor", lambda parts: figures(pdeval.cross(*parts)),
         [RESULT[:2], RESULT[1:]], [RESULT]),
    fix("Give each draw a row", lambda d: figures(from_draws(d), labels([0, 0, 1, 1])),
         [1, 1, 2, 3], [[1, 1, 2, 3]]),
    fix("from 0 up", lambda n: figures(from_draws(CHAIN, burn_in=n)), -1, 0),
    fix("at least one result", lambda parts: figures(pdeval.cross(*parts)), [], [RESULT]),
    fix("needs its iteration", lambda d: figures(from_draws(d)), CHAIN.iloc[:, 1:], CHAIN),
    fix("lists of lists", lambda d: figures(from_draws(d)), CHAIN.astype(str), CHAIN),
    # A gold standard in a call that has no keywords for it.
    fix(r"from_labels\(table, id=, cluster=\)", as_gold, GOLD.set_axis(["a", "b"], axis=1),
         from_labels(GOLD.set_axis(["a", "b"], axis=1), id="a", cluster="b")),
    fix("tuple_a, tuple_b and match, put yes or no", as_gold, table("id1,id2,v / 1,2,L / 1,3,N"),
         table("tuple_a,tuple_b,match / 1,2,yes / 1,3,no"), PERFECT),
    fix("keep only the two id columns", as_gold, table("id1,id2,year / 1,2,1999 / 4,5,2001"),
         table("id1,id2 / 1,2 / 4,5")),
    fix(r"from_labels\(data, unassigned=-1\)", as_gold, labels([0, 0, -1, 1, 1, -1], IDS),
         lambda e: from_labels(labels([0, 0, -1, 1, 1, -1], IDS), **advised_option(e))),
    fix("most_probable", as_gold, WORLDS, WORLDS.dedup.most_probable(), PERFECT),
    fix(r"from_pairs\(pairs, sources=False\)", as_gold, SHAPED,
         lambda e: from_pairs(SHAPED, **advised_option(e, 1)), [1, 1 / 6]),
    fix("rename them to id_l and id_r", as_gold, TWO_WAYS,
         TWO_WAYS.set_axis(["id_l", "id_r"], axis=1)),
    fix(r"from_pairs\(pairs, sources=\)", lambda r: figures(r, table(LINKED)),
         from_pairs([(1, 2)]),
         from_pairs([(1, 2)], sources=("x", "y"))),
    fix("missing must be", lambda m: figures(RESULT, missing=m), "alone", "singleton"),
    # Subgroups: both records that are linked are in the north.
    fix("pass records=", by_group, {"by": "region"}, {"by": "region", "records": REGION}, [2, 0]),
    fix("Their fields are", by_group, {"by": "area", "records": REGION},
         {"by": "region", "records": REGION}, [2, 0]),
    fix("one more column", by_group, {"by": REGION.assign(n=1)}, {"by": BY_ID}, [2, 0]),
    fix("Index it by", by_group, {"by": list(BY_ID)}, {"by": BY_ID}, [2, 0]),
    fix("fillna", by_group, {"by": BY_ID.where(BY_ID == "n")},
         {"by": BY_ID.where(BY_ID == "n").fillna("unknown")}, [2, 0]),
    fix("rename_axis", by_group, {"by": BY_ID.set_axis(range(6))}, {"by": BY_ID}, [2, 0]),
    fix("its values to text", by_group, {"by": BY_ID.map(list)}, {"by": BY_ID.map(list).map(str)},
         [2, 0]),
    # Sheets.
    fix("Pass the filled sheet", estimated, 4, PAIRS, [0.5]),
    fix("pass all its parts", estimated, PAIRS[:3], [PAIRS[:3], PAIRS[3:]], [0.5]),
    fix("Restore the rows", estimated, PAIRS.assign(tuple_b=6), PAIRS, [0.5]),
    fix("were added or edited", estimated, pd.concat([PAIRS, PAIRS[:1].assign(pdeval_design="")]),
         PAIRS, [0.5]),
    fix("Keep one", estimated, PAIRS.assign(**{"Pdeval design": ""}), PAIRS, [0.5]),
    fix("name those in a column reviewed_by", estimated,
         pd.concat([PAIRS, PAIRS.assign(correct="no")]),
         pd.concat([PAIRS.assign(reviewed_by="ann"), PAIRS.assign(correct="no", reviewed_by="bo"),
                    PAIRS.assign(correct="yes", reviewed_by="cy")]), [0.5]),
    fix("Decide what its duplicates are", recall_of,
         pd.concat([RECORDS, RECORDS.assign(duplicates="none")]), pd.concat([RECORDS] * 2), [0.5]),
    fix("every draw from 1 up", recall_of, BARE[BARE["draw"] != 2], BARE, [0.5]),
    fix("must have its pdeval_design", recall_of,
         BARE.assign(tuple_b=2, correct=1), RECORDS, [0.5]),
    fix("as in x-__-2 or y-__-2", linked_recall, "2", "y-__-2", [0.5]),
    fix("known answers share no id", known, [("01", "02", 1)], [(1, 2, 1), (1, 3, 0)],
         ["yes", "no"]),
    fix("records that are gone", known, [(1, 2, 1), (1, 3, 0), (1, 9, 0)], [(1, 2, 1), (1, 3, 0)],
         ["yes", "no"]),
    fix("and drop the others", known, ANSWERS,
         ANSWERS.iloc[:, :3].set_axis(["tuple_a", "tuple_b", "match"], axis=1), ["yes", "no"]),
]
# fmt: on


@pytest.mark.parametrize(("pattern", "call", "bad", "good", "want"), CALLS)
def test_in_python(pattern, call, bad, good, want):
    with pytest.raises(ValueError, match=pattern) as caught:
        call(bad)
    assert call(good(caught.value) if callable(good) else good) == pytest.approx(want)


def test_a_sheet_is_written_under_another_name(tmp_path):
    (tmp_path / "broken.xlsx").write_text("notes")
    sampling.write_sheet(PAIRS, tmp_path / "filled.xlsx")
    for name, advice in [
        ("sheet.csv", "Rename"),
        ("broken.xlsx", "Choose another name"),
        ("filled.xlsx", "Choose another name"),
    ]:
        with pytest.raises((ValueError, FileExistsError), match=advice):
            sampling.write_sheet(PAIRS.assign(correct="yes"), tmp_path / name)
    sampling.write_sheet(PAIRS.assign(correct="yes"), tmp_path / "other.xlsx")
    assert estimated(tmp_path / "other.xlsx") + estimated(tmp_path / "filled.xlsx") == [1, 0.5]
