"""The constraints on clusters: pairs that must link, pairs that must not, and one-to-one linkage.

A link with the score +inf is a *must-link*, and one with -inf is a *cannot-link*. These come from
reviewers' decisions. In a *one-to-one* job, no cluster may hold two records of one source. For that
check each record has one *bit* set for its source, and a cluster has the bits of all its records.
Two clusters may merge only if they share no bit. In any other job, all bits are 0.

At a threshold, links enter greedily from the highest score down, and a link that would break a
constraint is skipped. Take a-b at 0.9, b-c at 0.8 and c-d at 0.7, with a cannot-link a-c. Then a-b
enters, b-c is skipped, and c-d enters.
"""

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Bools, Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option
from pdeval.inputs.checks.sides import refuse_ids_on_both_sides
from pdeval.inputs.pair_table import Links, PairTable, pair_keys
from pdeval.linking.boruvka import descending
from pdeval.linking.closure import closure

# This is the code of the error for must-links that join the records of a cannot-link.
CONTRADICTION = "contradiction"
# The highest code of a source whose bit fits into a signed 64-bit integer.
MOST_SOURCES = 62
# A round is worth its pass over all links only if it settles this share of them.
_MIN_SHARE_PER_ROUND = 0.01


def sources_of(pairs: PairTable) -> Ints:
    """Return each record's source as a code.

    If the ids name no sources, the left side is 0, the right is 1, and a record in no pair gets -1.
    """
    if pairs.sources is not None:
        return pairs.sources[0]
    refuse_ids_on_both_sides(pairs)
    source = np.full(len(pairs.tuple_ids), -1)
    source[pairs.right] = 1
    source[pairs.left] = 0
    return source


def source_bits(pairs: PairTable, one_to_one: bool) -> Ints:
    """Give each record one bit for its source in a one-to-one job, and none in any other."""
    if not one_to_one:
        return np.zeros(len(pairs.tuple_ids), dtype=np.int64)
    source = sources_of(pairs).clip(min=0)
    if source.max() > MOST_SOURCES:
        raise DataError(
            f"A one-to-one job handles at most {MOST_SOURCES + 1} sources, and there are "
            f"{source.max() + 1}",
            "Leave out {}. In Python, you can instead pass the pairs within each source as "
            "non-matches, with decisions=.",
            [Option("one_to_one", True)],
        )
    return 1 << source


def overrule(links: Links, decisions: Links) -> Links:
    """Add the reviewed pairs to the links. A decision replaces the matcher's score for its pair."""
    all_a = np.append(links.a, decisions.a)
    all_b = np.append(links.b, decisions.b)
    pair, a, b = groups.nested_codes(all_a, all_b)
    score = np.empty(len(a))
    score[pair[: len(links.a)]] = links.score
    score[pair[len(links.a) :]] = decisions.score
    return Links(a, b, score)


def forced_groups(links: Links, bits: Ints, tuple_ids: Ids) -> Ints:
    """Return each record's cluster under the must-links, or refuse if they break a constraint."""
    must = links.take(links.score == np.inf)
    if not len(must.a):
        return np.arange(len(tuple_ids))
    group = closure([(must.a, must.b)], len(tuple_ids))
    broken = np.flatnonzero((links.score == -np.inf) & (group[links.a] == group[links.b]))
    if len(broken):
        raise DataError(
            "The answers contain a contradiction: a pair is answered as a non-match, but a chain "
            "of matches joins its two records",
            "Correct one of the answers. If they are a matcher's predictions, so that a no should "
            "not keep two records apart, name their column with {} and pass {}.",
            [Option("prob"), Option("threshold", 1)],
            noun="pair",
            offenders=links.ids_of(tuple_ids, broken),
            check=CONTRADICTION,
        )
    repeats_source = _repeats_source(group, bits)
    if repeats_source.any():
        raise DataError(
            "The answers contain a contradiction: the job is one-to-one, but the matches join "
            "records of one source",
            "Correct one of the answers, or leave out {}.",
            [Option("one_to_one", True)],
            noun="record",
            offenders=tuple_ids.filter(repeats_source),
            check="one_to_one",
        )
    return group


def accepted(links: Links, threshold: float, bits: Ints) -> Links:
    """Return the links at or above `threshold` that enter without breaking a constraint."""
    cannot = links.take(links.score == -np.inf)
    is_high_enough = (links.score >= threshold) & (links.score > -np.inf)
    if not is_high_enough.all():
        links = links.take(is_high_enough)
    if not len(cannot.a) and not bits.any():
        return links

    # The order matters only in the clusters that would break a constraint if all links entered.
    cluster = closure([(links.a, links.b)], len(bits))
    broken = cannot.take(cluster[cannot.a] == cluster[cannot.b])
    has_conflict = np.zeros(len(bits), dtype=bool)
    has_conflict[cluster[broken.a]] = True
    has_conflict[cluster[_repeats_source(cluster, bits)]] = True
    queue = np.flatnonzero(has_conflict[cluster][links.a])
    queue = queue[descending(links.score[queue])]

    enters = np.ones(len(links.a), dtype=bool)
    enters[queue] = _enter_in_rounds(links.a[queue], links.b[queue], broken.a, broken.b, bits)
    return links.take(enters)


def _enter_in_rounds(a: Ints, b: Ints, cannot_a: Ints, cannot_b: Ints, bits: Ints) -> Bools:
    """Mark the links (a, b) that enter, if they are tried in the order given.

    A link that comes first at both of its clusters need not wait for any other link, so all of
    these enter at once, round after round. If few do, as along a chain, the rest go one by one.
    The ends of the links and cannot-links are records at first, and clusters from then on.
    """
    enters = np.ones(len(a), dtype=bool)
    waiting = np.arange(len(a))
    rounds_pay = True
    while True:
        is_forbidden = (bits[a] & bits[b]) != 0
        if len(cannot_a):
            is_forbidden |= np.isin(pair_keys(a, b), pair_keys(cannot_a, cannot_b))
        enters[waiting[is_forbidden & (a != b)]] = False
        undecided = np.flatnonzero(~is_forbidden & (a != b))
        waiting, a, b = waiting[undecided], a[undecided], b[undecided]

        # Only the clusters that still have links go on, under new numbers.
        has_link = np.zeros(len(bits), dtype=bool)
        has_link[a] = True
        has_link[b] = True
        renumbered = np.cumsum(has_link) - 1
        still_matters = has_link[cannot_a] & has_link[cannot_b]
        cannot_a = renumbered[cannot_a[still_matters]]
        cannot_b = renumbered[cannot_b[still_matters]]
        a, b = renumbered[a], renumbered[b]
        bits = bits[has_link]
        if not rounds_pay or not len(a):
            enters[waiting] = _enter_one_by_one(a, b, cannot_a, cannot_b, bits)
            return enters

        first_link = np.minimum(groups.first_by(a, len(bits)), groups.first_by(b, len(bits)))
        link = np.arange(len(a))
        entering = np.flatnonzero((first_link[a] == link) & (first_link[b] == link))
        rounds_pay = len(entering) > _MIN_SHARE_PER_ROUND * len(a)
        merged_into = np.arange(len(bits))
        merged_into[b[entering]] = a[entering]
        bits[a[entering]] |= bits[b[entering]]
        a, b = merged_into[a], merged_into[b]
        cannot_a, cannot_b = merged_into[cannot_a], merged_into[cannot_b]


def _enter_one_by_one(a: Ints, b: Ints, cannot_a: Ints, cannot_b: Ints, bits: Ints) -> Bools:
    """Do what `_enter_in_rounds` does, by union-find in a plain loop."""
    root = {node: node for node in range(len(bits))}
    # These three describe whole clusters, and are looked up by a cluster's root.
    members = {node: [node] for node in root}
    cluster_bits = bits.tolist()
    excluded: dict[int, list[int]] = {node: [] for node in root}
    for node_a, node_b in zip(cannot_a.tolist(), cannot_b.tolist(), strict=True):
        excluded[node_a].append(node_b)
        excluded[node_b].append(node_a)

    enters = np.ones(len(a), dtype=bool)
    for link, (node_a, node_b) in enumerate(zip(a.tolist(), b.tolist(), strict=True)):
        small, large = root[node_a], root[node_b]
        if small == large:
            continue
        if len(members[small]) > len(members[large]):
            small, large = large, small
        shares_source = cluster_bits[small] & cluster_bits[large]
        if shares_source or any(root[node] == large for node in excluded[small]):
            enters[link] = False
            continue
        root.update(dict.fromkeys(members[small], large))
        members[large] += members.pop(small)
        excluded[large] += excluded.pop(small)
        cluster_bits[large] |= cluster_bits[small]
    return enters


def _repeats_source(cluster: Ints, bits: Ints) -> Bools:
    """Mark the records that share their cluster with another record of their source."""
    source, _ = groups.dense_codes(bits)
    return (groups.count_mates([cluster, source]) > 0) & (bits > 0)
