"""Bounds on CEAF that add up over factors, for linked factors with too many joint worlds.

Give each contested gold cluster to one factor, its *holder*, and let only that factor use it. That
is a valid matching in every world, so it is a lower bound.

Now put a *price* on the gold cluster: the most that any other factor could gain from it. Book the
price as won, and let the holder keep only what it gains above the price. No matching can do better,
so that is an upper bound. With a holder that offers 2/3 or 2/5, and a rival that offers at most
1/2, the lower bound is 2/3 or 2/5, and the upper 2/3 or 1/2.
"""

from dataclasses import replace

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Floats
from pdeval.scoring.ceaf.edges import CERTAIN, Edges, factor_of
from pdeval.scoring.tally import Tally


def price_out(tally: Tally, edges: Edges, prob: Floats) -> tuple[Floats, Floats]:
    """Return the lower and the upper bound on each world's similarity, and then on CERTAIN's."""
    count = edges.gold.max(initial=-1) + 1
    gold, owner = groups.dense_codes(edges.gold)[0], factor_of(edges.world, tally)
    # An offer is a world's best edge to a gold cluster, and a bid a factor's expected offer. The
    # highest bidder holds it.
    offer, offer_gold, offer_world = groups.nested_codes(gold, edges.world + 1)
    best = groups.max_by(offer, edges.weight, len(offer_gold))
    bid, bid_gold, bidder = groups.nested_codes(offer_gold, factor_of(offer_world - 1, tally) + 1)
    worth = np.round(np.bincount(bid, best * np.append(prob, 1)[offer_world - 1]), 9)
    holder = bidder[groups.argmax_by(bid_gold, worth, gold.max(initial=-1) + 1)] - 1
    held = holder[gold] == owner
    price = groups.max_by(edges.gold[~held], edges.weight[~held], count)
    edges = edges.take(held)
    charged = replace(edges, weight=edges.weight - price[edges.gold])
    charged = charged.take(charged.weight > 0)
    high = charged.sum_by_world(charged.gains_by_world(), tally)
    high[CERTAIN] += price.sum()
    return edges.sum_by_world(edges.gains_by_world(), tally), high
