"""The sums that one choice per factor can reach, built by merging factors two at a time.

Factors that offer {0, 1} and {0, 1} merge into one *node* that offers {0, 1, 2}. Equal sums become
one point, so the list often stays far shorter than the number of worlds.
"""

from collections.abc import Callable

import numpy as np

from pdeval import limits
from pdeval.arrays import groups
from pdeval.arrays.groups import Array, Floats, Ints

Points = tuple[Ints, list[Array], Floats]


def distinct(node: Ints, columns: list[Array], prob: Floats) -> Points:
    """Merge the points of a node that are equal."""
    order = np.lexsort((*columns, node))
    keys = [values[order] for values in (node, *columns)]
    starts = np.flatnonzero(np.any([groups.run_starts(values) for values in keys], axis=0))
    node, *columns = (values[starts] for values in keys)
    return node, columns, np.add.reduceat(prob[order], starts)


def reachable(
    points: Points, thin: Callable[[Ints, list[Array], Floats], Points] = distinct
) -> tuple[list[Array], Floats] | None:
    """Add up the nodes, calling `thin` after every round; None once there are too many points."""
    node, columns, prob = thin(*points)
    while node[-1] > 0:
        if node[-1] % 2 == 0:
            # The odd node out gets a partner that adds nothing.
            node, prob = np.append(node, node[-1] + 1), np.append(prob, 1)
            columns = [np.append(values, 0) for values in columns]
        sizes = np.bincount(node)
        start, products = groups.offsets(sizes), sizes[::2] * sizes[1::2]
        if products.sum() > limits.REACHABLE_TOTALS:
            return None
        node = groups.owners(products)
        left, right = np.divmod(groups.ranges(0, products), sizes[1::2][node])
        left, right = left + start[2 * node], right + start[2 * node + 1]
        columns = [values[left] + values[right] for values in columns]
        node, columns, prob = thin(node, columns, prob[left] * prob[right])
    return columns, prob
