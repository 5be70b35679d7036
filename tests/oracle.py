"""Answers by brute force, written from the definitions. A partition is a set of frozensets."""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment


def partition_of(frame):
    clusters = defaultdict(set)
    for tuple_id, label in zip(frame["tuple_id"], frame["cluster_id"], strict=True):
        clusters[label].add(tuple_id)
    return frozenset(map(frozenset, clusters.values()))


def all_worlds(frame):
    """Map every overall world to its probability."""
    if "prob" not in frame:
        return {partition_of(frame): 1.0}
    factors = defaultdict(lambda: defaultdict(float))
    for (factor, _), rows in frame.groupby([frame.get("factor_id", 0 * frame["prob"]), "world_id"]):
        if rows["prob"].iloc[0] > 0:
            factors[factor][partition_of(rows)] += rows["prob"].iloc[0]
    return {
        frozenset().union(*(part for part, _ in choice)): math.prod(prob for _, prob in choice)
        for choice in itertools.product(*(worlds.items() for worlds in factors.values()))
    }


def pairs_of(partition):
    return {pair for cluster in partition for pair in itertools.combinations(sorted(cluster), 2)}


@dataclass
class Scope:
    """Which pairs count: all, or those across sources, among the labelled, and half in focus."""

    link_only: bool = False
    labelled: dict | None = None
    focus: set | None = None

    def count(self, pairs):
        pairs = [(a, b) for a, b in pairs if not self.link_only or a[0] != b[0]]
        pairs = [pair for pair in pairs if self.labelled is None or pair in self.labelled]
        return len(pairs) if self.focus is None else sum(len(self.focus & {*p}) / 2 for p in pairs)

    def true_pairs(self, gold):
        if self.labelled is None:
            return pairs_of(gold)
        return {pair for pair in all_pairs(gold) if self.labelled.get(pair)}

    def members(self, partition):
        everyone = set().union(*partition)
        return everyone if self.focus is None else everyone & self.focus


EVERYTHING = Scope()


def all_pairs(partition):
    return pairs_of([set().union(*partition)])


def scores(found, gold, undefined=1.0, scope=EVERYTHING):
    """Every measure of one partition. `undefined` is the value of 0/0."""

    def share(part, whole):
        return part / whole if whole else undefined

    def mean(a, b):
        return 0.0 if a == 0 or b == 0 else 2 * a * b / (a + b)

    def overlaps(cluster, others):
        return [len(cluster & other) for other in others if cluster & other]

    def entropy(sizes):
        return -sum(size / n * math.log(size / n) for size in sizes)

    def muc(keys, others):
        kept = sum(len(key) - len(overlaps(key, others)) for key in keys)
        return share(kept, sum(len(key) - 1 for key in keys))

    def lea(keys, others):
        def resolved(key):
            if len(key) == 1:
                return key in others
            return sum(math.comb(size, 2) for size in overlaps(key, others)) / math.comb(
                len(key), 2
            )

        return share(sum(len(key) * resolved(key) for key in keys), n)

    def bcubed(keys, others):
        own, other = ({t: c for c in side for t in c} for side in (keys, others))
        members = scope.members(gold)
        return share(sum(len(own[t] & other[t]) / len(own[t]) for t in members), len(members))

    n = sum(map(len, gold))
    proposed, true = pairs_of(found), scope.true_pairs(gold)
    tp, fp, fn = map(scope.count, (proposed & true, proposed - true, true - proposed))
    tn = scope.count(all_pairs(gold) - proposed - true)
    cells = [size for cluster in found for size in overlaps(cluster, gold)]
    dice = np.array([[2 * len(a & b) / (len(a) + len(b)) for b in gold] for a in found])
    matched = dice[linear_sum_assignment(dice, maximize=True)].sum() if n else 0
    h_found, h_gold, h_both = entropy(map(len, found)), entropy(map(len, gold)), entropy(cells)
    information = h_found + h_gold - h_both
    information = information if abs(information) > 1e-12 else 0.0

    out = {}
    for prefix, (precision, recall) in {
        "": (share(tp, tp + fp), share(tp, tp + fn)),
        "bcubed_": (bcubed(found, gold), bcubed(gold, found)),
        "cluster_": (share(len(found & gold), len(found)), share(len(found & gold), len(gold))),
        "muc_": (muc(found, gold), muc(gold, found)),
        "lea_": (lea(found, gold), lea(gold, found)),
        "ceaf_": (share(matched, len(found)), share(matched, len(gold))),
    }.items():
        out[f"{prefix}precision"], out[f"{prefix}recall"] = precision, recall
        out[f"{prefix}f1"] = mean(precision, recall)
    homogeneity, completeness = share(information, h_gold), share(information, h_found)
    return out | {
        "false_decisions": fp + fn,
        "twi": share(math.sqrt(len(found) * len(gold)), len(cells)),
        "rand": share(tp + tn, tp + fp + fn + tn),
        "adjusted_rand": share(
            2 * (tp * tn - fn * fp), (tp + fn) * (fn + tn) + (tp + fp) * (fp + tn)
        ),
        "fowlkes_mallows": 0.0 if out["f1"] == 0 else math.sqrt(out["precision"] * out["recall"]),
        "homogeneity": homogeneity,
        "completeness": completeness,
        "v_measure": mean(homogeneity, completeness),
        "variation_of_information": h_both - information if n else undefined,
        "merge_distance": (len(cells) - len(found)) + (len(cells) - len(gold)),
        "n_clusters": len(found),
        "pair_coverage": 1.0,
        "tuple_coverage": 1.0,
        "tp": tp,
        "fp": fp,
        "fn": fn,
        "tn": tn,
        "specificity": share(tn, tn + fp),
        "npv": share(tn, tn + fn),
    }


def masses(worlds, facts_of):
    """Map each fact that some world has to the mass of the worlds for it and against it."""
    held = [(facts_of(world), prob) for world, prob in worlds.items()]
    return {
        fact: (
            sum(p for has, p in held if fact in has),
            sum(p for has, p in held if fact not in has),
        )
        for fact in set().union(*(has for has, _ in held))
    }


def certain(worlds, gold, eps, basis="pairs", scope=EVERYTHING):
    slack, true, count = eps * (1 + 1e-6), scope.true_pairs(gold), scope.count
    clusters = frozenset(c for c, (_, against) in masses(worlds, set).items() if against <= slack)
    covered, everyone = frozenset().union(*clusters), frozenset().union(*gold)
    cut_gold = frozenset(cluster & covered for cluster in gold) - {frozenset()}
    undefined = math.nan if everyone - covered else 1.0
    out = scores(clusters, cut_gold, undefined, scope)
    out["undecided"] = len(everyone - covered)
    out["tuple_coverage"] = len(scope.members(clusters)) / len(scope.members(gold))
    decided = count(scope.true_pairs(cut_gold))
    out["pair_coverage"] = decided / count(true) if count(true) else undefined
    if basis == "clusters":
        return out
    pairs = masses(worlds, pairs_of)
    matches = {pair for pair, (_, against) in pairs.items() if against <= slack}
    undecided = {pair for pair, sides in pairs.items() if min(sides) > slack}
    apart = all_pairs(gold) - matches - undecided
    tp, fp, fn, tn = map(count, (matches & true, matches - true, apart & true, apart - true))
    ratios = {
        "precision": (tp, tp + fp),
        "recall": (tp, tp + fn),
        "f1": (2 * tp, 2 * tp + fp + fn),
        "specificity": (tn, tn + fp),
        "npv": (tn, tn + fn),
        "pair_coverage": (tp + fn, count(true)),
    }
    undefined = math.nan if count(undecided) else 1.0
    out |= {name: part / whole if whole else undefined for name, (part, whole) in ratios.items()}
    counts = {"tp": tp, "fp": fp, "fn": fn, "tn": tn, "false_decisions": fp + fn}
    return out | counts | {"undecided": count(undecided)}


def world_table(frame, gold, scope=EVERYTHING):
    truth, worlds = partition_of(gold), all_worlds(frame).items()
    return pd.DataFrame([{"prob": p, **scores(w, truth, scope=scope)} for w, p in worlds])


def evaluate(frame, gold, eps=0, scope=EVERYTHING):
    table = world_table(frame, gold, scope)
    prob = table.pop("prob")
    return pd.DataFrame(
        {
            "most_probable": table[prob >= prob.max() * (1 - 1e-9)].mean(),
            "certain": pd.Series(certain(all_worlds(frame), partition_of(gold), eps, scope=scope)),
            "min": table.min(),
            "expected": table.mul(prob, axis=0).sum(),
            "max": table.max(),
        }
    )


def partitions(items):
    if not items:
        yield frozenset()
        return
    first, *rest = items
    for partition in partitions(rest):
        yield partition | {frozenset([first])}
        for cluster in partition:
            yield partition - {cluster} | {cluster | {first}}


def link_model(scored, tuples, unscored=0.4, source=None):
    """Map each connected partition to its probability, given {(a, b): p} with a < b.

    A p of 0 is a law. The weights are fitted one at a time, until none moves.
    """

    def connected(cluster):
        reached = {min(cluster)}
        for _ in cluster:
            reached |= {t for t in cluster for r in reached if (min(t, r), max(t, r)) in scored}
        return reached == cluster

    def logit(p):
        return math.log(p / (1 - p))

    worlds = {}
    for partition in filter(lambda clusters: all(map(connected, clusters)), partitions([*tuples])):
        pairs = pairs_of(partition)
        if not any(
            scored.get((a, b)) == 0 or (source and source[a] == source[b]) for a, b in pairs
        ):
            worlds[partition] = pairs
    made = {pair: np.array([pair in pairs for pairs in worlds.values()]) for pair in scored}
    weight = {pair: logit(p) for pair, p in scored.items() if p}
    log_weight = logit(unscored) * np.array([len(pairs - set(scored)) for pairs in worlds.values()])
    log_weight += sum(weight[pair] * made[pair] for pair in weight)
    crowded = {t for partition in worlds for c in partition if len(c) > 2 for t in c}
    for _ in tuples:
        crowded |= {t for pair in weight if crowded & set(pair) for t in pair}
    moved = 1
    while moved > 1e-12:
        moved = 0
        for pair in filter(crowded.issuperset, weight):
            mass, own = np.exp(log_weight), logit(scored[pair])
            wanted = weight[pair] + own - math.log(mass[made[pair]].sum() / mass[~made[pair]].sum())
            step = np.clip(wanted, min(own, 0), max(own, 0)) - weight[pair]
            weight[pair] += step
            log_weight += step * made[pair]
            moved = max(moved, abs(step))
    return dict(zip(worlds, np.exp(log_weight) / np.exp(log_weight).sum(), strict=True))


def assert_same_worlds(frame, wanted):
    found = all_worlds(frame)
    assert found.keys() == wanted.keys()
    assert max(abs(found[world] - wanted[world]) for world in wanted) < 1e-9
