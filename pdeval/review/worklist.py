"""The worklist: a sheet of the pairs whose answers would correct a result the most.

It is no random sample, and gives no estimate. This module works out the result's merges, as any
known answers would leave them. `worklist_ranking` then says what each possible question is worth.

A score of plus or minus infinity stands for a known yes or no. The sheet has format 4, with one
stratum, in which a row's `item` is its rank.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import logit

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.errors import within
from pdeval.inputs.columns import UNSURE
from pdeval.inputs.job import Job
from pdeval.inputs.pair_table import Links, PairTable
from pdeval.inputs.records import with_fields
from pdeval.io import names
from pdeval.io.tables import Table
from pdeval.linking import constraints
from pdeval.linking.merge_tree import MergeTree
from pdeval.model.result import Result
from pdeval.review.design.audit_design import AuditDesign
from pdeval.review.design.candidates import probability_by_rank
from pdeval.review.design.results import counted_sources
from pdeval.review.worklist_ranking import Questions
from pdeval.sheets import seal
from pdeval.sheets.conflicts import refuse_conflicts
from pdeval.sheets.known import known_answers

# The score of a link that the matcher did not score: below all others, and yet no known "no".
_UNSCORED = np.finfo(float).min
# Match weights are clipped to this, so that their odds stay finite.
_MAX_MATCH_WEIGHT = 1000


def make_worklist(
    design: AuditDesign, n: int, result: Result | float, known: Table | None
) -> pd.DataFrame:
    """Lay out the `n` pairs that are worth the most."""
    job, ranked = rank_pairs(design, result, known)
    pairs = ids.name_pairs(job.tuple_ids, ranked.a[:n], ranked.b[:n])
    table = pairs.to_frame(index=False, name=["tuple_a", "tuple_b"])
    return seal.in_order(with_fields(as_worklist(table, design.options["one_to_one"]), job.records))


def as_worklist(pairs: pd.DataFrame, one_to_one: bool = False) -> pd.DataFrame:
    """Seal pairs that are no random sample, and add a blank column for the answers."""
    sheet = seal.seal(
        pairs,
        seal.WORKLIST,
        seal.WORKLIST,
        stratum=np.zeros(len(pairs), dtype=np.int64),
        size=0,
        item=np.arange(len(pairs)),
        round=seal.fingerprint(pairs.astype(str).to_numpy().tolist()),
        # The review page warns of a yes to two partners, if it knows that only one is allowed.
        note="one_to_one=True" if one_to_one else "",
        version=4,
    )
    return sheet.assign(correct=np.full(len(sheet), None))


def rank_pairs(
    design: AuditDesign, result: Result | float, known: Table | None
) -> tuple[Job, Links]:
    """Return the pairs that could correct a result, the best first, with their worth as `score`.

    The job that comes with them also has the records that only the result or `known` names.
    """
    answers = known_answers([] if known is None else known, design.job)
    job = design.job.adding(answers.tuple_ids, "known answers", in_order=True)
    if isinstance(result, Result):
        [judged] = design.label([result], job)
        job = judged.job
    else:
        job.scored.check_threshold(result)
    scored = job.scored
    links = scored.links.finite()
    source = counted_sources(job)
    source_bits = constraints.source_bits(scored, design.options["one_to_one"])
    if isinstance(result, Result):
        links = _connect_clusters(links, judged.labels, source)

    answered = answers.pairs().among(job.tuple_ids).links
    sure = answered.take(answered.score != UNSURE)
    if len(sure.a):
        links = constraints.overrule(links, replace(sure, score=logit(sure.score)))
    with within("In the known answers"):
        refuse_conflicts(answers, source_bits[ids.find(answers.tuple_ids, job.tuple_ids)])
    forced_group = constraints.forced_groups(links, source_bits, job.tuple_ids)

    is_settled = np.isinf(links.score)
    if isinstance(result, Result):
        tree = _tree_of_clustering(links, judged.labels)
        # A corrected result remembers the records of its decisions, but not their pairs. So any
        # link between two of them counts as settled, unless the known answers say more.
        is_decided = result.marks.are_decided(job.tuple_ids)
        is_decided[answered.a] = is_decided[answered.b] = False
        is_settled |= is_decided[links.a] & is_decided[links.b]
    elif not len(answers.tuple_ids) and result >= design.threshold:
        tree = design.tree.down_to(result)
    else:
        tree = MergeTree.of(constraints.accepted(links, result, source_bits), len(job.tuple_ids))
    questions = Questions.of(links, tree, source)

    may_ask = (links.score >= design.floor) & _is_yes_possible(links, forced_group, source_bits)
    may_ask |= questions.is_merge[questions.of_link]
    may_ask &= answered.find(links.a, links.b) < 0
    asked = questions.best_links(may_ask, is_settled)
    if not len(asked):
        return job, links.take(asked)

    if isinstance(result, Result):
        threshold = questions.implied_threshold(asked, source_bits)
    else:
        threshold = result
    log_odds, threshold_log_odds = _log_odds(links.score, threshold, scored)
    worth = questions.worth(asked, log_odds, threshold_log_odds, source_bits)
    return job, replace(links.take(asked), score=worth).take(np.argsort(-worth, kind="stable"))


def _tree_of_clustering(links: Links, labels: Ints) -> MergeTree:
    """Return the merges that form a clustering, once the known answers have overruled it."""
    is_relevant = (labels[links.a] == labels[links.b]) | np.isinf(links.score)
    no_source_bits = np.zeros_like(labels)
    accepted = constraints.accepted(links.take(is_relevant), -np.inf, no_source_bits)
    return MergeTree.of(accepted, len(labels))


def _is_yes_possible(links: Links, forced_group: Ints, source_bits: Ints) -> Bools:
    """Mark the links for which a yes could be applied.

    `forced_group` labels the records that the known answers join. In a one-to-one job, two such
    groups cannot be joined if both have a record from the same source.
    """
    sources_in_group = groups.sum_by(forced_group, source_bits, len(source_bits))[forced_group]
    return np.asarray((sources_in_group[links.a] & sources_in_group[links.b]) == 0)


def _connect_clusters(links: Links, labels: Ints, source: Ints | None) -> Links:
    """Add unscored links to the clusters that their scored links do not hold together.

    Each record that is cut off is linked to its cluster's *hub*, which is the first record there.
    """
    inside = links.take(labels[links.a] == labels[links.b])
    component = groups.components(inside.a, inside.b, len(labels))
    hub = groups.first_by(labels, labels.max() + 1)[labels]
    if source is not None:
        # In a link job the pair should cross sources. So the records of the hub's own source get a
        # second hub, from another source, if the cluster has one.
        of_other_source = np.flatnonzero(source != source[hub])
        second_hub = hub.copy()
        second_hub[hub[of_other_source]] = of_other_source
        hub = np.where(source == source[hub], second_hub[hub], hub)
    cut_off = np.flatnonzero(component != component[hub])
    if not len(cut_off):
        return links
    a, b = np.sort([cut_off, hub[cut_off]], axis=0)
    # Where the matcher has scored such a pair, its score stays.
    return constraints.overrule(Links(a, b, np.full(len(a), _UNSCORED)), links)


def _log_odds(link_scores: Floats, threshold: float, pairs: PairTable) -> tuple[Floats, float]:
    """Turn some links' scores and a threshold, which are on the scale of `pairs`, into log odds."""
    score = np.append(link_scores, threshold)
    if pairs.has_probabilities:
        log_odds = logit(score.clip(0, 1))
        # A matcher's 0 or 1 is a rounded score, and is put just beyond its other scores.
        finite = log_odds[np.isfinite(log_odds)]
        log_odds = log_odds.clip(finite.min(initial=0) - 1, finite.max(initial=0) + 1)
    elif names.usual(pairs.column) == "match_weight":
        log_odds = score.clip(-_MAX_MATCH_WEIGHT, _MAX_MATCH_WEIGHT) * np.log(2)
    else:
        log_odds = logit(probability_by_rank(score, np.sort(pairs.links.score), threshold))
    of_links, of_threshold = log_odds[:-1], log_odds[-1]
    of_links[link_scores <= _UNSCORED] = -np.inf
    of_links[link_scores == np.inf] = np.inf
    return of_links, of_threshold
