"""The scores of single worlds."""

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Array
from pdeval.model import ranking
from pdeval.model.gold import Joined
from pdeval.scoring.ceaf.edges import CERTAIN, SIMILARITY
from pdeval.scoring.formula import Increments
from pdeval.scoring.labelled import LabelledCounts
from pdeval.scoring.measures import MEASURES, Measures, choice_for, measure_names
from pdeval.scoring.statistics import ScoreRequest, summarize, tally_worlds
from pdeval.scoring.tables import mark
from pdeval.scoring.tally import Contingency, Tally, world_totals


def world_scores(joined: Joined, k: int | None, measures: Measures) -> pd.DataFrame:
    """Score the most probable overall worlds."""
    result, request = joined.result, ScoreRequest(measure_names(measures, choice_for(joined)))
    count = ranking.count_listed(result, k)
    top = ranking.rank_worlds(result, count)
    statistics = summarize(joined, request)
    place = tally_worlds(result)
    best = place[top.best]
    top = ranking.Ranking(top.log_prob, best[best != CERTAIN], top.changed, place[top.replacement])

    tally = statistics.worlds.tally
    totals = _ranked_totals(tally, top)
    if request.needs_ceaf:
        ceaf = statistics.worlds.ceaf
        totals.update(_ranked_totals(ceaf.tally, top))
        for batch in groups.batches(np.full(count, len(ceaf.linked) + 1), 2_000_000):
            choices = top.choices(tally.world_factor, ceaf.linked, batch)
            totals[SIMILARITY][batch] += ceaf.joint_similarity(choices)
    table = {"prob": np.exp(top.log_prob), "log_prob": top.log_prob}
    for name in request.measures:
        formula = MEASURES[name].formula(statistics.truth)
        source = statistics.worlds.ceaf.tally if SIMILARITY in formula.totals else tally
        table[name] = Increments(formula, source).scores(totals, count)
    return mark(pd.DataFrame(table).rename_axis("world_id"), statistics.pairs)


def _ranked_totals(tally: Tally, top: ranking.Ranking) -> dict[str, Array]:
    replaced = top.best[tally.world_factor[top.replacement]]
    return {
        name: groups.sum_by(
            top.changed, values[top.replacement] - values[replaced], len(top.log_prob)
        )
        + values[top.best].sum()
        + tally.constant[name]
        for name, values in tally.totals.items()
    }


def factor_scores(joined: Joined) -> pd.DataFrame:
    """Count each world's pairs against the part of the gold standard within its factor."""
    result, scope, gold = joined.result, joined.scope, joined.tuple_gold
    if scope.labelled is None:
        overlaps = Contingency.of(result, gold, joined.gold_size, result.n_tuples, scope)
        totals = world_totals(result, overlaps, ["tp", "fp"])
        piece, factor, _ = groups.nested_codes(result.tuple_factor, gold)
        true_pairs = groups.sum_by(factor, scope.pairs_within(piece, len(factor)), result.n_factors)
    else:
        counts = LabelledCounts(result, scope)
        totals, true_pairs = counts.world_totals, counts.true_by_factor()
    table = {
        "factor_id": ids.to_series(result.factor_ids.take(result.world_factor)),
        "world_id": ids.to_series(result.world_ids),
        "prob": result.world_prob,
        **totals,
        "fn": true_pairs[result.world_factor] - totals["tp"],
    }
    return mark(pd.DataFrame(table), scope.describe())
