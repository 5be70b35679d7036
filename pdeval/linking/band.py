"""Deciding the pairs of groups whose combined odds lie outside the band."""

import heapq
from dataclasses import dataclass

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Floats, Ints
from pdeval.convert.pair_table import Links


@dataclass(frozen=True, eq=False)
class GroupGraph:
    """Groups of tuples that are together for good, and the scored pairs between them.

    Joining two groups adds `unscored` to a world's log weight for every pair of their tuples,
    and on top of that the score of the link between them. `bits` marks each group's sources.
    """

    size: Ints
    bits: Ints
    links: Links
    unscored: float

    def contract(self, group: Ints) -> "GroupGraph":
        """Merge the groups that have the same dense code."""
        a, b = group[self.links.a], group[self.links.b]
        apart = a != b
        pair, a, b = groups.nested_codes(np.minimum(a, b)[apart], np.maximum(a, b)[apart])
        count = int(group.max()) + 1
        return GroupGraph(
            groups.sum_by(group, self.size, count),
            groups.sum_by(group, self.bits, count),
            Links(a, b, groups.sum_by(pair, self.links.score[apart], len(a))),
            self.unscored,
        )

    def log_odds(self) -> Floats:
        """Return the combined log odds of each link's two groups."""
        a, b = self.links.a, self.links.b
        odds = self.links.score + self.unscored * (self.size[a] * self.size[b])
        return np.where(self.bits[a] & self.bits[b], -np.inf, odds)


def merge_above(graph: GroupGraph, top: float) -> Ints:
    """Merge the two groups with the highest log odds while these exceed `top`."""
    odds, links = graph.log_odds(), graph.links
    strong = odds > top
    # Only components with a strong link can change.
    component = groups.components(links.a, links.b, len(graph.size))
    near = links.take(np.isin(component[links.a], component[links.a[strong]]))
    neighbours: dict[int, dict[int, float]] = {at: {} for at in np.union1d(near.a, near.b).tolist()}
    for a, b, score in zip(near.a.tolist(), near.b.tolist(), near.score.tolist(), strict=True):
        neighbours[a][b] = neighbours[b][a] = score
    size, bits, unscored = graph.size.tolist(), graph.bits.tolist(), graph.unscored

    # An entry holds the two groups' joint size, which shows when it is out of date.
    joint = graph.size[links.a] + graph.size[links.b]
    queue = list(zip(*(x[strong].tolist() for x in (-odds, links.a, links.b, joint)), strict=True))
    heapq.heapify(queue)
    merged = []
    while queue:
        _, a, b, stamp = heapq.heappop(queue)
        if size[a] + size[b] != stamp or a not in neighbours or b not in neighbours:
            continue
        merged.append((a, b))
        kept = neighbours[a]
        for other, score in neighbours.pop(b).items():
            del neighbours[other][b]
            if other != a:
                kept[other] = neighbours[other][a] = kept.get(other, 0.0) + score
        size[a] += size[b]
        bits[a] |= bits[b]
        for other, score in kept.items():
            combined = score + unscored * (size[a] * size[other])
            if combined > top and not bits[a] & bits[other]:
                entry = (-combined, min(a, other), max(a, other), size[a] + size[other])
                heapq.heappush(queue, entry)
    ends = np.array(merged, dtype=np.int64).reshape(-1, 2)
    return groups.components(ends[:, 0], ends[:, 1], len(size))


def cut_below(graph: GroupGraph, bottom: float) -> Ints:
    """Return each group's factor: what stays connected without the links below `bottom`."""
    odds = graph.log_odds()
    kept = graph.links.take((odds >= bottom) & (odds > -np.inf))
    return groups.components(kept.a, kept.b, len(graph.size))
