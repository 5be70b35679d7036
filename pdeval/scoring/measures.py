"""The table of measures. A new measure is one more row of `MEASURES`.

A measure is a formula in two kinds of counts. Names in capitals, such as TP, are the *totals* of
`tally.TOTALS`, which differ between the possible clusterings of a result. ``g`` holds the totals of
the gold standard, which do not: ``g.pairs`` is the number of true pairs. Arithmetic on the totals
only builds a `Formula`, which is evaluated later. docs/measures.md cites the sources in full.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from pdeval.errors import DataError, Option
from pdeval.model.joined import Joined
from pdeval.scoring.formula import Formula, Shape, Sum
from pdeval.scoring.tally import GoldTotals

Measures = str | Iterable[str] | None

# ratio(x, y) is x / y, and ratio(x) is just x. The others are sqrt(x) / y and x / sqrt(y).
ratio = partial(Formula, Shape.RATIO)
root_over = partial(Formula, Shape.ROOT_OVER)
over_root = partial(Formula, Shape.OVER_ROOT)

# The pairs within clusters that are true, those that are false, and all of them.
TP = Sum({"tp": 1})
FP = Sum({"fp": 1})
PROPOSED = TP + FP
# The clusters, their non-empty intersections with gold clusters, and those equal to a gold cluster.
CLUSTERS = Sum({"clusters": 1})
OVERLAPS = Sum({"overlaps": 1})
EXACT = Sum({"exact": 1})
# Sums over the records, which give these scores when divided by the number of records.
BCUBED_P = Sum({"bcubed_precision": 1})
BCUBED_R = Sum({"bcubed_recall": 1})
LEA_P = Sum({"lea_precision": 1})
LEA_R = Sum({"lea_recall": 1})
# The weight of CEAF's best matching of clusters to gold clusters.
SIMILARITY = Sum({"similarity": 1})
# The entropy of the result and the two conditional entropies, times the number of records.
ENTROPY = Sum({"entropy": 1})
GOLD_GIVEN_RESULT = Sum({"entropy_of_gold_given_result": 1})
RESULT_GIVEN_GOLD = Sum({"entropy_of_result_given_gold": 1})


@dataclass(frozen=True)
class Measure:
    """A measure: its meaning in plain words, its formula given the gold standard, its source."""

    meaning: str
    formula: Callable[[GoldTotals], Formula]
    source: str = ""


def _one_minus(numerator: Sum, denominator: Sum | float) -> Formula:
    return ratio(denominator - numerator, denominator)


def _harmonic(precision: Sum, recall: Sum, g: GoldTotals) -> Formula:
    if g.in_focus == 0:
        # Without any records, the score is 0/0.
        return ratio(0 * precision, 0 * recall)
    return Formula(Shape.HARMONIC, precision * (1 / g.in_focus), recall * (1 / g.in_focus))


def _true_negatives(g: GoldTotals) -> Sum:
    return g.all_pairs - g.pairs - FP


def _f1(g: GoldTotals) -> Formula:
    return ratio(2 * TP, PROPOSED + g.pairs)


def _adjusted_rand(g: GoldTotals) -> Formula:
    # The usual numerator and denominator are multiplied by 2 * all_pairs, to stay whole numbers.
    chance = 2 * g.pairs * PROPOSED
    return ratio(2 * g.all_pairs * TP - chance, g.all_pairs * (PROPOSED + g.pairs) - chance)


MEASURES = {
    "precision": Measure(
        "the share of proposed pairs that are true",
        lambda g: ratio(TP, PROPOSED),
        "Panse and Ritter 2012",
    ),
    "recall": Measure(
        "the share of true pairs that are proposed",
        lambda g: ratio(TP, g.pairs),
        "Panse and Ritter 2012",
    ),
    "f1": Measure(
        "the harmonic mean of pairwise precision and recall", _f1, "Panse and Ritter 2012"
    ),
    "false_decisions": Measure(
        "the number of false pairs plus missed pairs",
        lambda g: ratio(FP + g.pairs - TP),
        "Panse and Ritter 2012",
    ),
    "tp": Measure("the number of true pairs that are proposed", lambda g: ratio(TP)),
    "fp": Measure("the number of false pairs that are proposed", lambda g: ratio(FP)),
    "fn": Measure("the number of true pairs that are missed", lambda g: ratio(g.pairs - TP)),
    "tn": Measure(
        "the number of false pairs that are kept apart", lambda g: ratio(_true_negatives(g))
    ),
    "specificity": Measure(
        "the share of false pairs that are kept apart",
        lambda g: ratio(_true_negatives(g), g.all_pairs - g.pairs),
    ),
    "npv": Measure(
        "the share of the pairs that are kept apart that are false",
        lambda g: ratio(_true_negatives(g), g.all_pairs - PROPOSED),
    ),
    "twi": Measure(
        "the Talburt-Wang index, which falls as the two clusterings cut each other into pieces",
        lambda g: root_over(CLUSTERS * g.clusters, OVERLAPS),
        "Talburt 2011",
    ),
    "rand": Measure(
        "the share of all pairs that are rightly joined or rightly kept apart",
        lambda g: _one_minus(FP + g.pairs - TP, g.all_pairs),
        "Hubert and Arabie 1985",
    ),
    "adjusted_rand": Measure(
        "agreement on pairs, scaled so that chance gives 0",
        _adjusted_rand,
        "Hubert and Arabie 1985",
    ),
    "fowlkes_mallows": Measure(
        "the geometric mean of pairwise precision and recall",
        lambda g: over_root(TP, PROPOSED * g.pairs) if g.pairs else _f1(g),
        "Fowlkes and Mallows 1983",
    ),
    "bcubed_precision": Measure(
        "the share of a record's cluster that truly belongs with it, averaged over records",
        lambda g: ratio(BCUBED_P, g.in_focus),
        "Bagga and Baldwin 1998",
    ),
    "bcubed_recall": Measure(
        "the share of a record's true cluster that is found with it, averaged over records",
        lambda g: ratio(BCUBED_R, g.in_focus),
        "Bagga and Baldwin 1998",
    ),
    "bcubed_f1": Measure(
        "the harmonic mean of precision and recall per record, so large clusters do not dominate",
        lambda g: _harmonic(BCUBED_P, BCUBED_R, g),
        "Bagga and Baldwin 1998",
    ),
    "cluster_precision": Measure(
        "the share of clusters that are exactly right",
        lambda g: ratio(EXACT, CLUSTERS),
        "Menestrina et al. 2010",
    ),
    "cluster_recall": Measure(
        "the share of true clusters that are found exactly",
        lambda g: ratio(EXACT, g.clusters),
        "Menestrina et al. 2010",
    ),
    "cluster_f1": Measure(
        "the harmonic mean of cluster precision and recall",
        lambda g: ratio(2 * EXACT, CLUSTERS + g.clusters),
        "Menestrina et al. 2010",
    ),
    "muc_precision": Measure(
        "the share of the links that are right, counting only the fewest links that hold each "
        "cluster together",
        lambda g: ratio(g.tuples - OVERLAPS, g.tuples - CLUSTERS),
        "Vilain et al. 1995",
    ),
    "muc_recall": Measure(
        "the share of the true links that are found, counting only the fewest links that hold each "
        "true cluster together",
        lambda g: ratio(g.tuples - OVERLAPS, g.tuples - g.clusters),
        "Vilain et al. 1995",
    ),
    "muc_f1": Measure(
        "the harmonic mean of MUC precision and recall",
        lambda g: ratio(2 * (g.tuples - OVERLAPS), 2 * g.tuples - g.clusters - CLUSTERS),
        "Vilain et al. 1995",
    ),
    "lea_precision": Measure(
        "the share of each cluster's pairs that are true, weighted by its size",
        lambda g: ratio(LEA_P, g.tuples),
        "Moosavi and Strube 2016",
    ),
    "lea_recall": Measure(
        "the share of each true cluster's pairs that are found, weighted by its size",
        lambda g: ratio(LEA_R, g.tuples),
        "Moosavi and Strube 2016",
    ),
    "lea_f1": Measure(
        "the harmonic mean of LEA precision and recall",
        lambda g: _harmonic(LEA_P, LEA_R, g),
        "Moosavi and Strube 2016",
    ),
    "ceaf_precision": Measure(
        "how similar the average cluster is to its one-to-one partner in the gold standard",
        lambda g: ratio(SIMILARITY, CLUSTERS),
        "Luo 2005",
    ),
    "ceaf_recall": Measure(
        "how similar the average true cluster is to its one-to-one partner in the result",
        lambda g: ratio(SIMILARITY, g.clusters),
        "Luo 2005",
    ),
    "ceaf_f1": Measure(
        "the harmonic mean of CEAF precision and recall",
        lambda g: ratio(2 * SIMILARITY, CLUSTERS + g.clusters),
        "Luo 2005",
    ),
    "homogeneity": Measure(
        "how far each cluster holds one entity only",
        lambda g: _one_minus(GOLD_GIVEN_RESULT, g.entropy),
        "Rosenberg and Hirschberg 2007",
    ),
    "completeness": Measure(
        "how far each entity lies in one cluster only",
        lambda g: _one_minus(RESULT_GIVEN_GOLD, ENTROPY),
        "Rosenberg and Hirschberg 2007",
    ),
    "v_measure": Measure(
        "the harmonic mean of homogeneity and completeness",
        lambda g: _one_minus(GOLD_GIVEN_RESULT + RESULT_GIVEN_GOLD, ENTROPY + g.entropy),
        "Rosenberg and Hirschberg 2007",
    ),
    "variation_of_information": Measure(
        "the information, in nats, that the two clusterings do not share",
        lambda g: ratio(GOLD_GIVEN_RESULT + RESULT_GIVEN_GOLD, g.tuples),
        "Meila 2007",
    ),
    "merge_distance": Measure(
        "the number of splits and merges that turn the result into the gold standard",
        lambda g: ratio(2 * OVERLAPS - CLUSTERS - g.clusters),
        "Menestrina et al. 2010",
    ),
    "n_clusters": Measure("the number of clusters", lambda g: ratio(CLUSTERS)),
    # These two are 1 in any single clustering. `tables` computes their certain scores itself.
    "pair_coverage": Measure("the share of true pairs that are decided", lambda g: ratio(1)),
    "tuple_coverage": Measure("the share of records in certain clusters", lambda g: ratio(1)),
}

DEFAULT = (
    "precision",
    "recall",
    "f1",
    "twi",
    "bcubed_f1",
    "adjusted_rand",
    "pair_coverage",
    "tuple_coverage",
)
# These count pairs or clusters, and so do not belong on a scale from 0 to 1.
COUNTS = ("tp", "fp", "fn", "tn", "n_clusters", "lost")

# The measures that follow from counts of pairs. Those of decisions can also be computed when some
# pairs are undecided. Those of matches need no true negatives, and so no unpaired records.
OF_TRUE_NEGATIVES = ("tn", "specificity", "npv")
_OF_MATCHES = ("precision", "recall", "f1", "false_decisions", "tp", "fp", "fn", "pair_coverage")
OF_DECISIONS = (*_OF_MATCHES, *OF_TRUE_NEGATIVES)
OF_PAIRS = (*OF_DECISIONS, "rand", "adjusted_rand", "fowlkes_mallows")


class Choice(NamedTuple):
    """The measures that some kind of input allows, and the parts of the error for any other."""

    measures: tuple[str, ...]
    rule: str = ""
    fix: str = ""
    options: tuple[Option, ...] = ()


ANY = Choice(tuple(MEASURES))
ON_LABELLED_PAIRS = Choice(
    OF_PAIRS,
    "is a measure of clusters, and labelled pairs give no true clusters",
    f"Choose from {', '.join(OF_PAIRS)}.",
)
WITHOUT_RECORDS = Choice(
    (*_OF_MATCHES, "fowlkes_mallows", "muc_precision", "muc_recall", "muc_f1", "merge_distance"),
    "depends on the records that are in no pair, and a table of pairs does not list those records",
    "Pass all records with {}.",
    (Option("records", call="from_pairs(pairs, tuples=records)"),),
)


def measure_names(measures: Measures, choice: Choice = ANY) -> list[str]:
    """Resolve None, "all", one name or several to a list of names that `choice` allows."""
    if measures is None:
        # Labelled pairs allow adjusted Rand too, but readers take it for a measure of clusterings.
        return [name for name in DEFAULT if choice is ANY or name in _OF_MATCHES]
    names = [measures] if isinstance(measures, str) else list(dict.fromkeys(measures))
    if names == ["all"]:
        return [name for name in MEASURES if name in choice.measures]
    unknown = [name for name in names if name not in MEASURES]
    if unknown or not names:
        problem = f"Unknown measure {unknown[0]!r}" if unknown else "No measure was named"
        raise ValueError(f"{problem}. Choose from {', '.join(MEASURES)}, or 'all'.")
    for name in names:
        if name not in choice.measures:
            raise DataError(f"{name} {choice.rule}", choice.fix, choice.options)
    return names


def choice_for(joined: Joined) -> Choice:
    """Return the measures that a result and its gold standard allow."""
    if joined.scope.labelled is not None:
        return ON_LABELLED_PAIRS
    return ANY if joined.has_all_records else WITHOUT_RECORDS


def totals_for(names: Iterable[str]) -> list[str]:
    """Return the names of the totals that these measures read."""
    # Which totals a formula reads does not depend on the gold standard, so any will do.
    any_truth = GoldTotals(tuples=2, pairs=1, clusters=1, entropy=0.0, all_pairs=1, in_focus=2)
    return sorted({total for name in names for total in MEASURES[name].formula(any_truth).totals})
