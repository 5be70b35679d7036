"""Correcting the clusters at a threshold with the reviewers' verdicts.

One wrong yes can join two large clusters. So a verdict is applied only if it is *confirmed*, which
means that it rests on at least two votes. A verdict with a single vote needs no second one as long
as the clusters agree with it anyway.

Corrections affect each other. Suppose that 1-2 is a cluster and 3 is alone, and that the verdicts
are yes on 2-3 and no on 1-3. The clusters agree with the no, until the yes is applied. So verdicts
are applied in turns, until the clusters contradict none, and all that were needed on the way must
be confirmed.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from pdeval.arrays import groups
from pdeval.arrays.groups import Bools, Ints
from pdeval.inputs.columns import UNSURE
from pdeval.inputs.pair_table import Links, PairTable
from pdeval.linking import constraints
from pdeval.review.design.audit_design import AuditDesign
from pdeval.sheets.conflicts import without_conflicts


class Corrections(NamedTuple):
    """The clusters at a threshold, once they obey the verdicts.

    `labels` has each record's cluster. The others have an entry for each verdict: whether the
    uncorrected clusters contradict it, whether the corrected ones do, and whether it was needed but
    is not confirmed. The labels are final only if no verdict is unconfirmed.
    """

    labels: Ints
    was_contradicted: Bools
    is_contradicted: Bools
    is_unconfirmed: Bools


def correct(
    design: AuditDesign,
    threshold: float,
    verdicts: Links,
    is_confirmed: Bools,
    may_ask_again: Bools,
    source_bits: Ints,
) -> Corrections:
    """Apply the confirmed verdicts, and those that can still be confirmed.

    `source_bits` has an entry for each record, including any that only the verdicts name.
    """
    n_records = len(source_bits)
    labels = n_records + np.arange(n_records)
    labels[: design.n_records] = design.label([threshold])[0].labels
    was_contradicted = _contradicts(labels, verdicts)

    records, links = _part_around(verdicts, design, threshold, n_records)
    verdicts = _renumbered(verdicts, records)
    source_bits = source_bits[records]
    is_usable = (verdicts.score != UNSURE) & (is_confirmed | may_ask_again)
    is_applied = is_usable & (is_confirmed | was_contradicted)
    while True:
        cluster = _clusters_obeying(links, verdicts.take(is_applied), source_bits)
        is_contradicted = _contradicts(cluster, verdicts)
        is_needed = is_contradicted & is_usable & ~is_applied
        if not is_needed.any():
            break
        is_applied |= is_needed

    labels[records] = 2 * n_records + cluster
    labels, _ = groups.dense_codes(labels)
    return Corrections(labels, was_contradicted, is_contradicted, is_applied & ~is_confirmed)


def _contradicts(labels: Ints, verdicts: Links) -> Bools:
    is_linked = labels[verdicts.a] == labels[verdicts.b]
    return np.asarray(np.abs(verdicts.score - is_linked) == 1)


def _part_around(
    verdicts: Links, design: AuditDesign, threshold: float, n_records: int
) -> tuple[Ints, Links]:
    """Return the records that links connect to a reviewed one, and the links among them.

    No other record can be affected, and there may be millions of others.
    """
    links = design.bare_links.take(design.bare_links.score >= threshold)
    component = groups.components(links.a, links.b, n_records)
    is_reviewed = np.zeros(n_records, dtype=bool)
    is_reviewed[component[verdicts.a]] = is_reviewed[component[verdicts.b]] = True
    is_affected = is_reviewed[component]
    links = links.take(is_affected[links.a])
    in_order = PairTable(design.job.tuple_ids, links.a, links.b, links.score).links
    records = np.flatnonzero(is_affected)
    return records, _renumbered(in_order, records)


def _renumbered(links: Links, records: Ints) -> Links:
    """Name each end of the links by its position among some records, which keeps their order."""
    return replace(links, a=np.searchsorted(records, links.a), b=np.searchsorted(records, links.b))


def _clusters_obeying(links: Links, verdicts: Links, source_bits: Ints) -> Ints:
    """Link as ``from_pairs(decisions=)`` does, but pass over verdicts that cannot all be true."""
    verdicts = without_conflicts(verdicts, source_bits)
    sure = verdicts.take(verdicts.score != UNSURE)
    links = constraints.overrule(links, replace(sure, score=logit(sure.score)))
    links = constraints.accepted(links, -np.inf, source_bits)
    return groups.components(links.a, links.b, len(source_bits))
