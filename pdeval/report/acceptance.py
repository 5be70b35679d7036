"""The rule by which a matcher's scored pairs were accepted, so that a report can state it.

The rule is mainly a threshold. A result from `from_pairs` carries it in its *origin*: a dict of
the options that built the result, as text (see io/origin.py). For any other clustering, the
threshold is inferred from the scored pairs, if there is one that gives exactly those clusters.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from pdeval.analysis.matcher_scores import MatcherScores
from pdeval.inputs.pair_table import PairTable
from pdeval.inputs.pairs.direction import SAMPLE
from pdeval.io import names
from pdeval.model.most_probable import most_probable_world
from pdeval.model.result import Result

# These entries of an origin are no options, or have a line of their own in the report.
_NOT_LISTED_AS_OPTIONS = ("pairs", "tuples", "threshold", "closure_added", "set_aside", SAMPLE)


@dataclass(frozen=True)
class Acceptance:
    """How the pairs of a result were accepted.

    Attributes
    ----------
    threshold
        The lowest accepted score. None if it is not known, or if the result used none.
    score_column
        The name of the column that the threshold applies to, if it is known.
    one_to_one
        Whether a record kept at most one link to each source.
    has_decisions
        Whether reviewers' answers overruled the scores.
    is_inferred
        Whether the threshold merely reproduces the clusters, and may not be how they were made.
    """

    threshold: float | None
    score_column: object = None
    one_to_one: bool = False
    has_decisions: bool = False
    is_inferred: bool = False

    @classmethod
    def of(cls, result: Result, origin: Mapping[str, str], pairs: PairTable | None) -> "Acceptance":
        """Take the rule from the result's origin, or else infer it from the scored pairs."""
        # `from_pairs` notes a threshold for one clustering, and a band for an uncertain result.
        is_noted = "threshold" in origin or "band" in origin
        if is_noted or pairs is None or not result.is_certain:
            return cls(
                float(origin["threshold"]) if "threshold" in origin else None,
                origin.get("score"),
                one_to_one="one_to_one" in origin,
                has_decisions="decisions" in origin,
            )
        world = most_probable_world(result)
        inferred = MatcherScores.of(world, pairs).threshold_of(world)
        threshold, one_to_one = inferred or (None, False)
        return cls(threshold, pairs.column, one_to_one, is_inferred=True)

    @property
    def sentence(self) -> str:
        """The rule as a sentence with a leading space, or "" if there is no threshold."""
        if self.threshold is None:
            return ""
        pairs = f"the pairs that it scored {self.threshold} or higher"
        column = self.score_column
        if column is not None and names.usual(column) not in names.PROBABILITY:
            pairs += f" (in {column})"
        if self.one_to_one:
            pairs += ", keeping at most one link from a record to each source"
        if self.has_decisions:
            pairs += ", unless a review decided otherwise"
        if self.is_inferred:
            return f" These are the clusters that result from accepting {pairs}."
        return f" It accepted {pairs}."

    def method(self, origin: Mapping[str, str]) -> dict[str, str]:
        """Return the lines "Threshold" and "Options" for the section on how the report was made."""
        if self.threshold is None and "band" in origin:
            threshold = "none: the probabilities of all pairs were weighed together"
        elif self.threshold is None:
            threshold = "not known"
        elif self.is_inferred:
            threshold = (
                f"{self.threshold}, worked out from the scores: it gives exactly these clusters"
            )
        else:
            threshold = f"{self.threshold}"
        lines = {"Threshold": threshold}

        options = {name: origin[name] for name in origin if name not in _NOT_LISTED_AS_OPTIONS}
        if self.one_to_one:
            options["one_to_one"] = "True"
        if options:
            lines["Options"] = ", ".join(f"{name}={value}" for name, value in options.items())
        return lines
