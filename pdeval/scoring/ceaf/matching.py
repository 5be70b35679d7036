"""Maximum-weight matching in a large, sparse bipartite graph."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from pdeval.arrays import groups
from pdeval.arrays.groups import Bools, Floats, Ints

# SciPy's solver takes time quadratic in the nodes of one call.
_BATCH_EDGES = 1500
_TINY = 1e-15


def matching_gains(a: Ints, b: Ints, weight: Floats) -> Floats:
    """Share the best matching's weight out over the edges, so that it adds up by component."""
    gain, weight = fold_leaves(a, b, weight, np.ones(len(a), dtype=bool))
    left = np.flatnonzero(weight > 0)
    if len(left) == 0:
        return gain
    a, b = groups.dense_codes(a[left])[0], groups.dense_codes(b[left])[0]
    rows = int(a.max()) + 1
    component = groups.components(a, rows + b, rows + int(b.max()) + 1)[a]
    _, order = groups.sort_with_order(component)
    sizes = np.bincount(component)
    start = groups.offsets(sizes)
    for batch in groups.batches(sizes, _BATCH_EDGES):
        edges = order[start[batch.start] : start[batch.stop]]
        matched = left[edges[_solve(a[edges], b[edges], weight[left[edges]])]]
        gain[matched] += weight[matched]
    return gain


def fold_leaves(a: Ints, b: Ints, weight: Floats, onto_b: Bools) -> tuple[Floats, Floats]:
    """Bank the edges that end in a leaf; return the gains, and the weights that are left.

    A node can always have its heaviest leaf, so its other edges are worth only what they add to
    that. Repeating this solves any forest. `onto_b` marks edges that may be folded onto `b`.

    On the path p-q-r-s with weights 2, 5, 4, the leaf s banks 4 and leaves q-r worth 1. The leaf p
    banks 2 and leaves it worth nothing. The total is 6, as for the best matching, p-q and r-s.
    """
    gain, weight = np.zeros(len(a)), weight.copy()
    live = np.arange(len(a))
    while len(live):
        before = len(live)
        for leaf, hub, allowed in ((b, a, None), (a, b, onto_b)):
            leaves, hubs = leaf[live], hub[live]
            single = np.bincount(leaves)[leaves] == 1
            pendant = np.flatnonzero(single if allowed is None else single & allowed[live])
            banked = groups.max_by(hubs[pendant], weight[live[pendant]], hubs.max(initial=0) + 1)
            heaviest = pendant[weight[live[pendant]] == banked[hubs[pendant]]]
            claimed_by = np.full(len(banked), -1)
            claimed_by[hubs[heaviest]] = live[heaviest]
            gain[claimed_by[claimed_by >= 0]] += banked[claimed_by >= 0]
            weight[live] -= banked[hubs]
            live = live[weight[live] > _TINY]
        # A long chain sheds two edges a round; the solver is quicker there.
        if before - len(live) <= before // 1000:
            break
    return gain, np.where(weight > _TINY, weight, 0)


def _solve(a: Ints, b: Ints, weight: Floats) -> Bools:
    """Mark the edges of a best matching."""
    a, b = groups.dense_codes(a)[0], groups.dense_codes(b)[0]
    if a.max() > b.max():
        a, b = b, a
    rows, columns = int(a.max()) + 1, int(b.max()) + 1
    # A spare column for each row lets it stay unmatched. Whole-number costs keep the solver's
    # sums exact; with fractions it can cycle for ever on near ties.
    spare = np.arange(rows)
    cost = np.round((2 - np.append(weight, np.zeros(rows))) * 2.0**40)
    where = np.append(a, spare).astype(np.int32), np.append(b, columns + spare).astype(np.int32)
    graph = sparse.csr_matrix((cost, where), shape=(rows, columns + rows))
    return csgraph.min_weight_full_bipartite_matching(graph)[1][a] == b
