"""The distribution over clusterings that scored pairs imply."""

import numpy as np

from pdeval.arrays.groups import Ints
from pdeval.arrays.ids import Ids
from pdeval.linking.assignments import assignment_factors
from pdeval.linking.cuts import cut_factors
from pdeval.linking.factors import Factors, to_result
from pdeval.linking.graph import GroupGraph
from pdeval.linking.listing import listed_factors
from pdeval.linking.merges import sure_merges
from pdeval.model.result import Result


def worlds_of(
    tuple_ids: Ids, graph: GroupGraph, forced: Ints, top: float, max_worlds: int
) -> Result:
    """Decide what lies outside the band, and keep the rest open.

    `forced` is each tuple's group of sure matches, and `top` the band's in log odds.
    """
    # Most of an untrimmed table is pairs between parts that nothing can join.
    part = graph.components(graph.in_reach)
    graph = graph.with_links(part[graph.a] == part[graph.b]).contract(forced)
    merged = sure_merges(graph, top)
    graph = graph.contract(merged)
    factor = graph.components(graph.is_open)
    graph = graph.with_links(factor[graph.a] == factor[graph.b])

    large = np.bincount(factor)[factor] > 1
    parts = [Factors.certain(np.flatnonzero(~large)), *listed_factors(graph, factor, max_worlds)]
    large[np.concatenate([part.group for part in parts])] = False
    others = graph.sources_in(factor)[factor] & ~graph.bits
    one_each = (others > 0) & (others & (others - 1) == 0) & (graph.bits & (graph.bits - 1) == 0)
    two_sources = np.bincount(factor, ~one_each)[factor] == 0
    for build, kind in ((assignment_factors, two_sources), (cut_factors, ~two_sources)):
        if (chosen := large & kind).any():
            parts.append(build(graph.among(chosen), max_worlds).within(np.flatnonzero(chosen)))
    return to_result(parts, tuple_ids, merged[forced])
