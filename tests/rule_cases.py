"""For each rule of the long format, a frame that breaks it and a pattern for its error message."""

import pandas as pd
from examples import labels

import pdeval

RESULT = pdeval.datasets.paper_example()[0]


def changed(column, value, rows=(0,)):
    """Return the paper's example with `value` in some rows of one column."""
    values = RESULT[column].astype(object if isinstance(value, str) else float)
    values.iloc[list(rows)] = value
    return RESULT.assign(**{column: values})


BROKEN = {
    "empty": (RESULT.iloc[:0], "empty"),
    "no labels": (RESULT.drop(columns="cluster_id"), "needs the column cluster_id.*from_labels"),
    "no prob": (RESULT.drop(columns="prob"), "factor_id and world_id but no prob"),
    "no worlds": (RESULT.drop(columns=["factor_id", "world_id"]), "prob but no world_id"),
    "null tuple": (changed("tuple_id", None), r"tuple_id may not be null.*1 row"),
    "null factor": (changed("factor_id", None, (0, 1)), r"factor_id may not be null.*2 rows: 1, 4"),
    "null world": (changed("world_id", None), "world_id may not be null"),
    "null prob": (changed("prob", None), "prob may not be null"),
    "null label": (labels([1, None]), r"cluster_id may not be null.*unassigned"),
    "blank label": (labels(["a", "", " "]), r"cluster_id may not be null or blank.*2 rows"),
    "twice": (pd.concat([RESULT, RESULT.iloc[[1, 22]]]), r"only once in a world.*2 tuples: 4, 10"),
    "twice, deterministic": (labels([1, 2, 2, 2], list("aabb")), r"only once.*2 tuples: 'a', 'b'"),
    "two factors": (changed("tuple_id", 1, (6,)), r"only one factor.*1 tuple: 1\."),
    "absent": (RESULT.drop(index=[2, 22]), r"list all of the factor's records.*2 tuples: 2, 10"),
    "above 1": (changed("prob", 1.5), r"between 0 and 1.*1\.5.*normalize"),
    "below 0": (changed("prob", -0.1), r"between 0 and 1.*-0\.1"),
    "text prob": (changed("prob", "high"), r"must be a number.*'high'"),
    "varying": (changed("prob", 0.5), r"same on every row of a world.*1 factor: 1\."),
    "sum": (RESULT.assign(prob=RESULT["prob"] * 0.99999), r"sum to 1.*4 factors: 1, 2, 3, 4"),
    "fraction": (labels([0, 0], [1.5, 2.0]), r"tuple_id must be whole.*1\.5"),
    "huge float": (labels([2.0**53, 1.0]), r"cluster_id must be whole numbers below 2\^53"),
    "dates": (labels(pd.to_datetime(["2020-01-01"])), "cluster_id must hold integers or text"),
    "minus one": (labels([-1, 0, -1]), r"label -1.*2 tuples: 0, 2.*unassigned=-1"),
    "minus one as text": (labels(["-1", "a", "-1"]), "label -1"),
    "sampled": (RESULT.assign(sampled="maybe"), "sampled must be True or False"),
}
