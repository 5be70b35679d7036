"""From pairs to a result."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Floats
from pdeval.arrays.ids import Ids
from pdeval.convert.pair_table import (
    Links,
    PairTable,
    Sources,
    as_table,
    check_threshold,
    read_decisions,
    read_pairs,
    read_tuples,
    to_links,
)
from pdeval.convert.records import require_same_sources
from pdeval.convert.sides import all_cross_sources, refuse_two_tables
from pdeval.convert.source_tables import one_table, refuse_swapped
from pdeval.errors import DataError, DataWarning, Option, warn
from pdeval.io import names, origin
from pdeval.linking import constraints
from pdeval.linking.graph import SUREST, GroupGraph
from pdeval.linking.link_model import worlds_of
from pdeval.model.result import label_frame
from pdeval.model.worlds import Seed


def from_pairs(
    pairs: Any,
    *,
    tuples: Any = None,
    left: Hashable = None,
    right: Hashable = None,
    prob: Hashable = None,
    threshold: float | None = None,
    one_to_one: bool = False,
    decisions: Any = None,
    band: tuple[float, float] = (0.01, 0.99),
    unscored: float = 0.4,
    max_worlds: int = 1000,
    rng: Seed = 0,
    sources: Sources = None,
) -> pd.DataFrame:
    """Build a result from a matcher's pairs.

    Pairs with probabilities give a distribution over clusterings that keeps the matcher's doubt,
    and that the ids do not affect. Plain pairs, labelled pairs and pairs cut at a `threshold` give
    their transitive closure.

    Parameters
    ----------
    pairs : pandas.DataFrame, pandas.MultiIndex, pandas.Series or list
        A table with two ids and perhaps a score in each row::

            unique_id_l  unique_id_r  match_probability
                      1            2               0.98

        or recordlinkage's MultiIndex of pairs, or a Series of scores or of 0/1 predictions on one,
        or a list of ``(a, b)`` or ``(a, b, probability)``.
    tuples : sequence or pandas.DataFrame, optional
        The ids of all records, so that those in no pair are part of the result.
    left, right, prob : str, optional
        The columns; by default they are found by name. ``prob=False`` takes every pair as a match.
    threshold : float, optional
        Link the pairs whose score, on any scale, is at least this. Under `one_to_one` or
        `decisions`, links enter from the highest score down unless they break those.
    one_to_one : bool, default False
        Allow no two records of one source in a cluster.
    decisions : pandas.DataFrame, optional
        Reviewed pairs, with a column ``match`` or ``correct``. No world goes against them,
        whereas a matcher's 1.0 or 0.0 gives way in a conflict.
    band : (float, float), default (0.01, 0.99)
        Groups of records more likely than the top to belong together are merged for good, unless
        they have a close rival. Those less likely than the bottom are cut. ``(0, 1)`` decides
        nothing.
    unscored : float, default 0.4
        The probability assumed for two records in a cluster that the matcher did not score.
    max_worlds : int, default 1000
        A factor with more worlds gets at most this many of them, and is marked ``sampled``.
    rng : int or numpy.random.Generator, default 0
        It has no effect, as nothing is drawn at random.
    sources : (str, str) or False, optional
        Names for the left and right side, when they are ids of two different tables and the
        pairs have no ``source_dataset_l`` and ``source_dataset_r``. False says that they are
        ids of one table, for pairs that would be refused because they look like two.

    Returns
    -------
    pandas.DataFrame
        A result in the long format. Its ``attrs`` note the input and the options, for the report.

    Examples
    --------
    >>> import pdeval
    >>> pdeval.from_pairs([("a", "b", 0.75)], tuples=["a", "b", "c"])
      tuple_id  factor_id  world_id  cluster_id  prob  sampled
    0        a          0         0           0  0.75    False
    1        b          0         0           0  0.75    False
    2        a          0         1           0  0.25    False
    3        b          0         1           1  0.25    False
    4        c          1         0           0  1.00    False
    """
    _check_options(band, unscored, max_worlds)
    table, answers, tuple_ids, _ = read_inputs(
        pairs, (left, right, prob), decisions, tuples, sources
    )
    made = {
        "pairs": origin.describe(pairs),
        "tuples": None if tuples is None else "given",
        "score": table.column,
        "threshold": threshold,
        "one_to_one": one_to_one or None,
        "decisions": None if answers is None else len(answers.left),
    }
    links = to_links(table, tuple_ids)
    if threshold is None and table.column == names.PREDICTED and prob is None:
        threshold = 1
    if threshold is None:
        _check_probabilities(links, tuple_ids)
        links = replace(links, score=_log_odds(links.score, table))
    elif table.score is None:
        raise DataError(
            "threshold needs a score for each pair", "Name its column with {}.", [Option("prob")]
        )
    else:
        check_threshold(threshold, table)
        # Infinite scores are kept for sure decisions.
        links = replace(links, score=np.nan_to_num(links.score))
    scored = table.score is not None and not (table.labelled and np.isinf(links.score).all())
    if answers is not None:
        reviewed = to_links(answers, tuple_ids)
        links = constraints.overrule(links, replace(reviewed, score=logit(reviewed.score)))

    bits = constraints.source_bits(tuple_ids, table, one_to_one)
    forced = constraints.forced_groups(links, bits, tuple_ids)
    if threshold is not None:
        links = constraints.accepted(links, threshold, bits)
        clusters = groups.components(links.a, links.b, len(tuple_ids))
        return origin.stamp(label_frame(tuple_ids, clusters), made)
    if not scored:
        return origin.stamp(label_frame(tuple_ids, forced), made)
    if not one_to_one:
        _suggest_one_to_one(table)
    bottom, top, default = logit([*band, unscored])
    size, excess = np.ones(len(tuple_ids), dtype=np.int64), links.score - default
    graph = GroupGraph(size, bits, links.a, links.b, excess, links.score, default, bottom)
    result = worlds_of(tuple_ids, graph, forced, top, int(max_worlds))
    frame = result.to_frame()
    made |= {"band": tuple(map(float, band)), "unscored": unscored, "max_worlds": max_worlds}
    return origin.stamp(frame if "sampled" in frame else frame.assign(sampled=False), made)


def _log_odds(prob: Floats, table: PairTable) -> Floats:
    """Return log odds, which are infinite only for sure answers and for plain pairs."""
    if table.labelled or table.score is None:
        return logit(prob)
    return logit(prob).clip(-SUREST, SUREST)


def _check_options(band: tuple[float, float], unscored: float, max_worlds: int) -> None:
    if np.shape(band) != (2,) or not 0 <= band[0] <= band[1] <= 1:
        raise ValueError(f"band must be (bottom, top) with 0 <= bottom <= top <= 1, not {band}.")
    if not 0 < unscored < 1:
        raise ValueError(f"unscored must lie strictly between 0 and 1, not {unscored}.")
    if max_worlds < 1 or max_worlds % 1 != 0:
        fix = "Set {} to a whole number from 1 up."
        raise DataError(f"A factor cannot keep {max_worlds} worlds", fix, [Option("max_worlds")])


def read_inputs(
    pairs: Any,
    columns: tuple[Hashable, Hashable, Hashable],
    decisions: Any,
    tuples: Any,
    sources: Sources,
) -> tuple[PairTable, PairTable | None, Ids, Any]:
    """Return the pairs, the decisions, every id once, and `tuples` with any source tables stacked.

    The ids are in the order of their text, which is the same for 7 and "7".
    """
    pairs = as_table(pairs, columns[0])
    table = read_pairs(pairs, *columns, sources)
    id = columns[0].removesuffix("_l") if isinstance(columns[0], str) else None
    tuples = one_table(tuples, ids.concat(table.left, table.right), sources, id)
    extra = None if tuples is None else read_tuples(tuples)
    if table.origin == "sources" and extra is not None and ids.has_sources(extra):
        # Pairs that name one source keep it, if the records have several.
        table = table if ids.has_sources(table.left) else read_pairs(pairs, *columns, sources, True)
    refuse_two_tables(table)
    known = ids.concat(table.left, table.right).unique()
    if extra is not None:
        lacks_source = isinstance(tuples, pd.DataFrame) and ids.has_sources(known)
        extra = read_tuples(tuples, True) if lacks_source else extra
        require_same_sources(known, extra)
        if isinstance(tuples, pd.DataFrame):
            refuse_swapped(pairs, table.left, tuples, extra)
        known = ids.concat(known, extra).unique()
    answers = None
    if decisions is not None:
        answers = read_decisions(decisions, sources, ids.has_sources(known))
        decided = ids.concat(answers.left, answers.right)
        require_same_sources(known, decided, "decisions")
        known = ids.concat(known, decided).unique()
    if len(known) == 0:
        raise DataError("There are no pairs and no tuples", "Pass the records' ids as tuples=.")
    return table, answers, known.take(ids.text_order(known)), tuples


def _check_probabilities(links: Links, tuple_ids: Ids) -> None:
    if len(outside := np.flatnonzero((links.score < 0) | (links.score > 1))):
        raise DataError(
            "A pair's probability must be between 0 and 1",
            "For a score on another scale, pass {}.",
            [Option("threshold")],
            noun="pair",
            offenders=links.spell(tuple_ids, outside),
        )


def _suggest_one_to_one(table: PairTable) -> None:
    if all_cross_sources(table):
        advice = DataWarning(
            "Every scored pair crosses sources",
            "If no source has duplicates of its own, pass {}.",
            [Option("one_to_one", True)],
        )
        warn(advice)
