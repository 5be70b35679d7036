"""Review of one given result: ``df.dedup.review_sheet`` and ``df.dedup.estimate``.

Unlike an audit, this needs no scores. It judges the result's most probable *world*, which for a
deterministic result is simply its clustering. A sheet of pairs is a sample of that world's links,
and gives precision alone. A sheet of records, or a table of true clusters, gives all measures.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from pdeval import limits
from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Ints
from pdeval.errors import DataError, Option, refuse_above, renaming_columns
from pdeval.inputs.job import Job
from pdeval.inputs.pairs.forms import is_pairs
from pdeval.inputs.records import with_fields
from pdeval.io.tables import Table, as_frame
from pdeval.model import marginals
from pdeval.model.factorize import joinable
from pdeval.model.most_probable import most_probable_world
from pdeval.model.result import Result
from pdeval.model.scope import Scope
from pdeval.model.worlds import Seed, locate
from pdeval.report import caveats
from pdeval.review.answers import true_clusters
from pdeval.review.answers.record_reading import read_record_sheets
from pdeval.review.design.record_lists import ClusterMates
from pdeval.review.design.record_sample import RecordSample
from pdeval.review.design.results import judged_world
from pdeval.review.estimators import leakage, unlisted_duplicates
from pdeval.review.estimators.intervals import COLUMNS
from pdeval.review.estimators.records import RecordEstimator
from pdeval.review.estimators.reviewer_errors import with_provisional_error_rate
from pdeval.review.estimators.whole_clusters import scores_of_clusters
from pdeval.sampling import permanent
from pdeval.sampling.designs import ONE_STRATUM, Allocation, as_sheet, draw
from pdeval.sampling.estimates import estimate
from pdeval.sampling.intervals import check_labels
from pdeval.sampling.results import Level, check_choice
from pdeval.sampling.strata import read_strata
from pdeval.scoring.tables import mark
from pdeval.sheets.reading import Sheets, read_sheets
from pdeval.sheets.rechecks import PairVotes
from pdeval.sheets.seal import fingerprint, in_order

_DEFAULT_STRATUM_EDGES = (0.5, 0.9, 0.99)
_USE_SAME_RESULT = (
    "Estimate with the result that the sheet was drawn from, as it was before any answers were "
    "applied to it."
)


def review_sheet(
    job: Job,
    n: int,
    unit: str,
    strata: str | Sequence[float] | None,
    allocation: Allocation,
    rng: Seed,
    candidates: bool,
) -> pd.DataFrame:
    """Draw pairs or records for review. The arguments are those of ``df.dedup.review_sheet``."""
    check_choice("unit", unit, ("pairs", "records"))
    n = check_labels(n)
    refuse_above(limits.OUTPUT_ROWS, n, "The sheet would have {} rows", "Draw a smaller sample.")
    if strata is None and allocation != "proportional":
        rule = (
            f"The allocation {allocation!r} divides the sample among strata, but no strata were "
            "given"
        )
        raise DataError(rule, "Leave it out, or pass {}.", [Option("strata", "prob")])
    source = job.source
    world = most_probable_world(job.clusters)
    if unit == "records":
        if strata is not None:
            raise DataError(
                "Only pairs are stratified, not records", "Pass {}.", [Option("unit", "pairs")]
            )
        return _record_sheet(job, world, n, rng, candidates)
    if candidates:
        raise DataError(
            "Only records have candidates to list, and this is a sheet of pairs",
            "Pass {}.",
            [Option("unit", "records")],
        )

    generator = np.random.default_rng(rng)
    n_links = _count_links(world, source)
    if n_links == 0:
        raise DataError(
            "The most probable world proposes no pair: each record is a cluster of its own",
            "Review with {} instead.",
            [Option("unit", "records")],
        )
    if strata is None:
        numbers = generator.choice(n_links, min(n, n_links), replace=False)
        sheet = _sheet_of_numbered_links(world, source, numbers, n_links)
    else:
        pairs = marginals.links_of(world, source)
        a, b = (locate(world, ids.as_ids(pairs[side], side)) for side in ("tuple_a", "tuple_b"))
        pairs["prob"] = marginals.pair_prob(job.clusters, a, b)
        stratum = _probability_bands(pairs["prob"], strata)
        sheet = draw(pairs, n, strata=stratum, allocation=allocation, rng=generator)
        sheet = sheet.drop(columns="prob").reset_index(drop=True)
    return in_order(with_fields(sheet, job.records))


def estimate_result(job: Job, labelled: Table, design: str | None, level: Level) -> pd.DataFrame:
    """Estimate the most probable world's scores from filled sheets, or from whole true clusters.

    `design` says how the true clusters were drawn: by "size", or "uniform".
    """
    # A Series holds the labels of whole clusters, and is no sheet.
    sheets = read_sheets([] if isinstance(labelled, pd.Series) else labelled, job.naming)
    has_pairs = any(is_pairs(part.table, part.naming) for part in sheets.of_pairs.parts)
    if sheets.of_entities or (sheets.rechecks and not sheets.of_records):
        raise DataError(
            f"A {'sheet of entities' if sheets.of_entities else 'recheck'} is part of an audit",
            "Read it with {}.",
            [Option("audit", call="Audit.estimate()")],
        )
    if (sheets.of_records and design not in (None, "size")) or (has_pairs and design):
        raise DataError(
            "A sheet holds its own design, which says how it was drawn",
            "Leave out {}.",
            [Option("design")],
        )
    if sheets.of_records and sheets.of_pairs:
        raise DataError(
            "These are sheets of records and of pairs, which cannot be combined here",
            "Pass each kind by itself.",
        )

    if has_pairs:
        return _estimate_from_pairs(job, most_probable_world(job.clusters), sheets, level)
    world = judged_world(job.clusters)
    if sheets.of_records:
        table = _estimate_from_records(job, world, sheets, level)
    else:
        job.require_all_records("A sample of true clusters stands for")
        labels = sheets.table if sheets else as_frame(labelled)
        with renaming_columns("In the labels", "Name its columns tuple_id and cluster_id."):
            sample = true_clusters.from_table(world, labels, design, job.naming)
        all_records = np.ones(world.n_tuples, dtype=bool)
        n_links = groups.count_mates([world.row_cluster], job.source)
        table = scores_of_clusters(
            sample, world.row_cluster, job.source, level, all_records, n_links
        )
    return mark(table, Scope(job.source).describe())


def _count_links(world: Result, source: Ints | None) -> int:
    return int(Scope(source).pairs_within(world.row_cluster, world.n_clusters).sum())


def _record_sheet(job: Job, world: Result, n: int, rng: Seed, candidates: bool) -> pd.DataFrame:
    job.require_all_records("A sheet of records stands for")
    sample = RecordSample(world.tuple_ids, n, permanent.as_seed(rng))
    if not candidates:
        return sample.plain_sheet(job.records)
    # A record's mates in the most probable world come first, and then its mates in any world.
    lists = [ClusterMates(world.row_cluster), ClusterMates(joinable(job.clusters))]
    return sample.candidate_sheet(lists, None, job.records)


def _sheet_of_numbered_links(
    world: Result, source: Ints | None, numbers: Ints, n_links: int
) -> pd.DataFrame:
    """Write the sheet of the links with some numbers, without listing all `n_links` of them.

    The records are lined up cluster by cluster, in an order that depends on their ids alone. The
    links are then numbered record by record, each record taking its links to the earlier records
    of its cluster. In the cluster [a b c], link 0 is a-b, link 1 is a-c, and link 2 is b-c.
    """
    by_id = ids.order(world.tuple_ids)
    cluster, order = groups.sort_with_order(pd.factorize(world.row_cluster[by_id])[0])
    line = by_id[order]
    first_partner = groups.offsets(np.bincount(cluster))[cluster]
    end_of_partners = np.arange(len(line))
    if source is not None:
        # The ids of one source start alike, so its records lie side by side. A record's partners
        # then end where the records of its own source begin.
        starts_source = groups.run_starts(source[line]) | groups.run_starts(cluster)
        end_of_partners = np.maximum.accumulate(np.where(starts_source, end_of_partners, 0))
    first_number = groups.offsets(end_of_partners - first_partner)
    b = np.searchsorted(first_number, numbers, side="right") - 1
    a = first_partner[b] + numbers - first_number[b]
    pairs = pd.DataFrame(
        {
            "tuple_a": ids.to_series(world.tuple_ids.take(line[a])),
            "tuple_b": ids.to_series(world.tuple_ids.take(line[b])),
        }
    )
    # If some links within sources are left out, the same clusters give another set of links.
    described_by: list[object] = [ids.sort_keys(world.tuple_ids)[line], cluster]
    if n_links != _count_links(world, None):
        described_by.append(n_links)
    stratum = np.zeros_like(numbers)
    frame = fingerprint(*described_by)
    return as_sheet(pairs, frame, numbers, stratum, pd.Index([ONE_STRATUM]), np.array([n_links]))


def _probability_bands(prob: pd.Series, strata: str | Sequence[float]) -> pd.Series:
    """Name the band that each probability lies in. `strata` is "prob", or the bands' edges."""
    if isinstance(strata, str):
        check_choice("strata", strata, ("prob",))
    inner_edges = _DEFAULT_STRATUM_EDGES if isinstance(strata, str) else strata
    edges = sorted({0, 1, *inner_edges})
    if edges[0] != 0 or edges[-1] != 1:
        raise ValueError(f"The edges in strata must lie between 0 and 1, not {strata}.")
    names = [f"prob {low:g} to {high:g}" for low, high in pairwise(edges)]
    # The rounding keeps a sum such as 0.9000000000000001 in the band that ends at 0.9.
    return pd.cut(prob.round(12), edges, labels=names, include_lowest=True).astype(str)


def _estimate_from_pairs(job: Job, world: Result, sheets: Sheets, level: Level) -> pd.DataFrame:
    """Estimate precision, after checking that the sheets were drawn from this world's links."""
    n_drawn_from = int(read_strata(sheets).size.sum())
    answers = sheets.answers(job)
    a, b = locate(world, answers.tuple_ids)[answers.rows[["a", "b"]].to_numpy().T]
    is_no_link = (world.row_cluster[a] != world.row_cluster[b]) | (a == b)
    if is_no_link.any():
        raise DataError(
            "The sheet's pairs must be links of the result's most probable world (its likeliest "
            "clustering)",
            _USE_SAME_RESULT,
            noun="pair",
            offenders=ids.name_pairs(world.tuple_ids, a[is_no_link], b[is_no_link]),
        )
    source = _source_of_draw(job, world, n_drawn_from)
    precision = estimate(sheets, confidence_level=level.confidence)
    index = pd.Index(["precision"], name="measure")
    table = pd.DataFrame([[precision.value, precision.low, precision.high]], index, COLUMNS)
    return mark(table, Scope(source).describe())


def _source_of_draw(job: Job, world: Result, n_drawn_from: int) -> Ints | None:
    """Tell by their number whether a sheet was drawn from all links, or from those across sources.

    The estimate is for the links that were drawn from, whichever count in the job.
    """
    possible = [job.source, None]
    if job.sources is not None:
        possible.append(job.sources[0])
    for source in possible:
        if _count_links(world, source) == n_drawn_from:
            return source
    raise DataError(
        f"The sheet was drawn from {n_drawn_from:,} pairs, but the most probable world has "
        f"{_count_links(world, job.source):,}",
        _USE_SAME_RESULT,
    )


def _estimate_from_records(job: Job, world: Result, sheets: Sheets, level: Level) -> pd.DataFrame:
    records = read_record_sheets(PairVotes(sheets, job), job)
    leakage.refuse_leaked_records(world, records)
    if not sheets.rechecks:
        records = with_provisional_error_rate(records)
    records = unlisted_duplicates.add_implied_duplicates(records)
    [table] = RecordEstimator(records, job.source, level).scores(world.row_cluster)
    if unlisted_duplicates.are_lists_short(records):
        table = unlisted_duplicates.as_upper_bounds(table)
        table.attrs["caveats"] = [caveats.AT_MOST]
    return table
