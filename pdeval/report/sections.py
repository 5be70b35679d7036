"""The sections that the report against a gold standard and an audit's report have in common.

They are the first paragraph, the chart of thresholds, the match rates and the cluster sizes. In
this file, `world` is the one clustering that the report describes, and a *link* is a pair of
records in the same cluster.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdeval import progress
from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.inputs.job import Job
from pdeval.inputs.subgroups import as_subgroups, read_subgroups
from pdeval.model.result import Result
from pdeval.model.scope import Scope
from pdeval.plot import charts
from pdeval.report.acceptance import Acceptance
from pdeval.report.blocks import Block, Grid, Picture, Section, Text
from pdeval.report.wording import count, percent, shortened, source_name

WITHIN_SOURCES = (
    "Only pairs from different sources count, so duplicates within a source are not judged."
)
NO_RECORDS = (
    "The full list of records was not given. So records that are in no pair may be missing from "
    "the counts of records and clusters, and no match rate is shown."
)
# Untrimmed predictions reach down to 1e-30, which would crowd the useful thresholds off a chart.
_LOWEST_DRAWN_THRESHOLD = 0.001
# If no cluster is larger than this, the sizes are a table and not a chart.
_LARGEST_TABULATED_SIZE = 6
_SHOWN_SUBGROUPS = 20
# With the records hidden, a smaller subgroup's name and figures could identify a person.
_FEWEST_RECORDS_DISCLOSED = 10
_FEWEST_ENTITIES_DISCLOSED = 3
_RATE_HEADINGS = {
    "records": "Records",
    "linked": "Linked",
    "match_rate": "Match rate",
    "falsely_linked": "With a false link",
    "missed": "Wrongly unlinked",
}


@dataclass(frozen=True)
class Layout:
    """The user's arguments that shape either kind of report, as ``df.dedup.report`` takes them."""

    title: str
    by: Any
    hide_records: bool


def subject(world: Result, source: Ints | None, rule: Acceptance, paired_only: bool) -> str:
    """Write the first paragraph, which says what was scored and what a link is.

    `source` has each record's source table, if only the pairs that cross sources count.
    `paired_only` says that `world` lacks the records that are in no pair.
    """
    records = count(world.n_tuples, "record")
    sources = ids.sources(world.tuple_ids)
    n_sources = len(sources[1]) if sources else 1
    if n_sources > 1:
        records += f" of {n_sources} sources"
    if paired_only:
        records += " that are in a pair"
    n_links = int(Scope(source).pairs_within(world.row_cluster, world.n_clusters).sum())
    verb = "is" if n_links == 1 else "are"
    crossing = "" if source is None else " and from different sources"
    return (
        f"A program, the matcher, grouped {records} into {count(world.n_clusters, 'cluster')}."
        f"{rule.sentence} Each cluster is meant to be one entity, such as a person. There {verb} "
        f"{count(n_links, 'link')}: pairs of records in the same cluster{crossing}. A link is "
        "right if it is a true pair, that is, two records of one entity."
    )


def threshold_section(
    sweep: pd.DataFrame, labels: dict[str, str], chosen: float | None, caption: str
) -> Section:
    """Chart the columns of a sweep that `labels` names, and mark the `chosen` threshold.

    The sweep's index holds the thresholds, in rising order.
    """
    text = (
        "The matcher gives a score to each pair that it compares, and the threshold is the lowest "
        "score that is accepted. A higher threshold gives fewer false links, but more missed "
        "links. F1 combines precision and recall in one figure, which is high only if both are "
        "high."
    )
    are_probabilities = sweep.index[0] >= 0 and sweep.index[-1] <= 1
    if are_probabilities and sweep.index[-1] > _LOWEST_DRAWN_THRESHOLD:
        lowest = _LOWEST_DRAWN_THRESHOLD if chosen is None else min(_LOWEST_DRAWN_THRESHOLD, chosen)
        sweep = sweep.loc[lowest:]
    picture = Picture.of(partial(charts.trade_off, sweep, labels, chosen), caption)
    return Section("The choice of threshold", [Text(text), picture])


@progress.shown("Counting match rates")
def rates_section(
    job: Job,
    world: Result,
    layout: Layout,
    rates: Callable[[pd.Series | None], pd.DataFrame],
    quality: Callable[[pd.Series], Mapping[str, list[str]]],
    caveat: str = "",
    entity: Ints | None = None,
) -> Section:
    """Show the share of records that have a link: by source, and by each grouping in `layout.by`.

    Parameters
    ----------
    rates
        Takes a Series from record id to subgroup number, or None for no subgroups, and returns
        the table of `match_rates`.
    quality
        Takes the same Series, and returns further columns as text, such as the precision.
    caveat
        Text to add above each table of subgroups.
    entity
        Each record's true cluster, if that is known.
    """
    subgroup_blocks: list[Block] = []
    source_rates = None
    groupings = layout.by if isinstance(layout.by, list | tuple) else [layout.by]
    for grouping in groupings:
        if grouping is None:
            continue
        by = as_subgroups(grouping, job)
        subgroup, names, pooling_note = _pool_small_subgroups(
            by, world, entity, layout.hide_records
        )
        title = "subgroup" if by.name is None else shortened(str(by.name))
        text = (
            "Where figures differ between subgroups, an analysis of the linked data may be biased. "
            f"A link between two subgroups counts half for each.{caveat}{pooling_note}"
        )
        subgroup_blocks.append(Text(text, f"By {title}"))
        table = rates(subgroup)
        if table.index.nlevels == 1:
            subgroup_blocks.append(_grid(title, names, {**_as_text(table), **quality(subgroup)}))
            continue
        # With several sources, the rates are by source and subgroup, but the quality is not.
        row_names = [f"{source_name(source)}: {names[number]}" for source, number in table.index]
        subgroup_blocks.append(_grid(f"Source: {title}", row_names, _as_text(table)))
        subgroup_blocks.append(_grid(title, names, quality(subgroup)))
        # Adding up the subgroups saves another pass over all records.
        source_rates = table.groupby(level=0, sort=False).sum()
        source_rates["match_rate"] = source_rates["linked"] / source_rates["records"]

    if source_rates is None:
        source_rates = rates(None)
    text = "The match rate is the share of records that have at least one link."
    if "missed" in source_rates:
        text += (
            " A record is wrongly unlinked if it belongs to a true pair, but has no link at all."
        )
    source_names = [source_name(str(source)) for source in source_rates.index]
    source_grid = _grid("Source", source_names, _as_text(source_rates))
    return Section("Which records were linked", [Text(text), source_grid, *subgroup_blocks])


def _as_text(rates: pd.DataFrame) -> dict[str, list[str]]:
    """Write the columns of a table of match rates as text, under their headings."""
    columns = {}
    for name, heading in _RATE_HEADINGS.items():
        if name in rates:
            write = percent if name == "match_rate" else count
            columns[heading] = [write(value) for value in rates[name]]
    return columns


def _grid(first_heading: str, row_names: list[str], columns: Mapping[str, list[str]]) -> Grid:
    return Grid([first_heading, *columns], list(zip(row_names, *columns.values(), strict=True)))


def _pool_small_subgroups(
    by: pd.Series, world: Result, entity: Ints | None, hide_records: bool
) -> tuple[pd.Series, list[str], str]:
    """Merge the subgroups that get no row of their own into a last one, "(all others)".

    Return a Series from record id to row number, the rows' names, and a sentence on the pooling.
    """
    subgroup, labels = read_subgroups(by, world.tuple_ids)
    sizes = np.bincount(subgroup)
    size_rank = np.argsort(np.argsort(-sizes, kind="stable"))
    # Pooling a single subgroup would save no row.
    has_own_row = (size_rank < _SHOWN_SUBGROUPS) | (len(sizes) == _SHOWN_SUBGROUPS + 1)
    if hide_records:
        has_own_row &= _may_be_disclosed(subgroup, world, entity)
        # The pool must be large enough too: its figures are shown, and also follow from the total
        # less the other rows. So it takes in the smallest remaining subgroup until it is.
        while has_own_row.any() and not has_own_row.all():
            zero_if_pooled = has_own_row[subgroup].astype(np.int64)
            if _may_be_disclosed(zero_if_pooled, world, entity)[0]:
                break
            has_own_row[np.where(has_own_row, sizes, np.inf).argmin()] = False

    row_of_subgroup = np.where(has_own_row, np.cumsum(has_own_row) - 1, has_own_row.sum())
    row_names = [shortened(str(label)) for label in labels[has_own_row]]
    note = ""
    if n_pooled := (~has_own_row).sum():
        row_names.append("(all others)")
        note = f" The last row pools the smallest subgroups: {n_pooled:,} of {len(sizes):,}."
    record_ids = pd.Index(ids.to_series(world.tuple_ids), name="tuple_id")
    return pd.Series(row_of_subgroup[subgroup], record_ids), row_names, note


def _may_be_disclosed(subgroup: Ints, world: Result, entity: Ints | None) -> Bools:
    """Tell which subgroups have enough records, clusters and true entities to identify nobody."""
    is_large = np.bincount(subgroup) >= _FEWEST_RECORDS_DISCLOSED
    for cluster in (world.row_cluster, entity):
        if cluster is not None:
            # There is one entry for each cluster that has a record in a subgroup.
            subgroup_of_entry, _, _ = groups.count_pairs(subgroup, cluster)
            is_large &= np.bincount(subgroup_of_entry) >= _FEWEST_ENTITIES_DISCLOSED
    return is_large


def sizes_section(world: Result, true_sizes: Ints | None, has_all_records: bool) -> Section:
    """Show how many clusters there are of each size, beside the true clusters if they are known."""
    sizes = {"found": world.cluster_size}
    caption = f"The largest cluster has {count(int(world.cluster_size.max()), 'record')}"
    if true_sizes is not None:
        sizes["in truth"] = true_sizes
        caption += f", and the largest true one {true_sizes.max():,}"
    caption += ". A cluster far larger than is plausible points to a chain of false links."
    if not has_all_records:
        caption += " Records that are in no pair may be missing."

    largest = max(cluster_sizes.max() for cluster_sizes in sizes.values())
    if largest > _LARGEST_TABULATED_SIZE:
        return Section("Cluster sizes", [Picture.of(partial(charts.cluster_sizes, sizes), caption)])
    columns = {}
    for name, cluster_sizes in sizes.items():
        n_clusters_by_size = np.bincount(cluster_sizes, minlength=largest + 1)[1:].tolist()
        columns[f"Clusters {name}"] = [count(n_clusters) for n_clusters in n_clusters_by_size]
    row_names = [str(size) for size in range(1, largest + 1)]
    return Section(
        "Cluster sizes", [Text(caption), _grid("Records in the cluster", row_names, columns)]
    )
