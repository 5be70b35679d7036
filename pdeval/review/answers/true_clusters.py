"""A sample of whole true clusters, from searched sheets of records or from a table of labels.

Each cluster in the sample is one *draw*. The clusters were drawn in one of two ways: by picking
records at random, so that a cluster's chance grows with its size, or all with the same chance.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option
from pdeval.inputs.columns import UNSURE, known_columns, present_ids
from pdeval.inputs.labels import from_labels
from pdeval.inputs.naming import Key, Naming, record_ids
from pdeval.io import names
from pdeval.model.result import Result
from pdeval.model.worlds import locate
from pdeval.review.answers.records import ReviewedRecords
from pdeval.review.design.record_strata import RecordStrata
from pdeval.sampling.results import check_choice

# This member stands for a duplicate that an unsure search may have missed, and that has no id.
UNNAMED_MEMBER = -1


@dataclass(frozen=True, eq=False)
class TrueClusters:
    """The drawn clusters, with one entry in each array for each member of each.

    `member` is a record, or UNNAMED_MEMBER. `is_sure` is false where the reviewer could not tell
    whether the record belongs to the cluster. `is_linked` says whether the result that is being
    judged puts the member with the drawn record. `strata` are those of the drawn records, or None
    if all clusters had the same chance.
    """

    draw: Ints
    member: Ints
    is_sure: Bools
    is_linked: Bools
    strata: RecordStrata | None

    @property
    def weight(self) -> Floats:
        """Each draw's weight, as a multiple of the mean weight."""
        if self.strata is None:
            return np.ones(self.draw.max() + 1)
        return self.strata.relative_weight

    def take(self, is_kept: Bools) -> "TrueClusters":
        """Keep some members."""
        return TrueClusters(
            self.draw[is_kept],
            self.member[is_kept],
            self.is_sure[is_kept],
            self.is_linked[is_kept],
            self.strata,
        )


def from_searches(records: ReviewedRecords, cluster: Ints) -> TrueClusters:
    """Return the clusters that the searches found, beside a result's `cluster` for each record."""
    assert records.are_whole_clusters
    verdicts = records.with_own_record
    unsure_draws = np.flatnonzero(records.search_answer == UNSURE)
    if len(unsure_draws):
        # An unsure search leaves doubt about the drawn record's mates in the result that have no
        # verdict, and about one more duplicate.
        unsure = pd.DataFrame(
            {"draw": unsure_draws, "cluster": cluster[records.drawn[unsure_draws]]}
        )
        nearby = np.flatnonzero(np.isin(cluster, unsure["cluster"]))
        mates = unsure.merge(pd.DataFrame({"member": nearby, "cluster": cluster[nearby]}))
        doubted = pd.concat([mates, unsure.assign(member=UNNAMED_MEMBER)])[["draw", "member"]]
        verdicts = pd.concat([verdicts, doubted.assign(answer=UNSURE)])
        verdicts = verdicts.drop_duplicates(["draw", "member"])
    draw, member, answer = (verdicts[name].to_numpy() for name in ("draw", "member", "answer"))
    is_linked = (cluster[member] == cluster[records.drawn[draw]]) & (member != UNNAMED_MEMBER)
    return TrueClusters(draw, member, answer == 1, is_linked, records.strata).take(answer > 0)


def from_table(
    world: Result, table: pd.DataFrame | pd.Series, design: str | None, naming: Naming
) -> TrueClusters:
    """Read a table with a row for each member of each drawn cluster.

    The clusters are told apart by a column `draw`, or else by their labels. `design` is "size" or
    "uniform", and may be left out if there is a column `draw`.
    """
    if len(table) == 0:
        raise DataError("Nothing is labelled (n = 0)", "Draw a review_sheet and fill it in first.")
    true_labels = None
    if isinstance(table, pd.DataFrame) and known_columns(table, ["draw"]):
        draw, true_labels = _read_draws(table)
        # Rows from a sheet also hold the records' own fields, some of which may look like ids.
        is_from_sheet = {"tuple_id", "duplicates"} <= set(table)
        id_table = table[["tuple_id"]] if is_from_sheet else table
    elif design is None:
        raise DataError(
            "It is not known how the true clusters were drawn",
            "Pass {} if you picked records at random and took their clusters, or {} if every "
            "cluster had the same chance.",
            [Option("design", "size"), Option("design", "uniform")],
        )
    else:
        labelled = _read_labels(table, naming.shared_with(table).id)
        draw = _label_codes(labelled)
        id_table = table if isinstance(table, pd.DataFrame) else labelled
    check_choice("design", design or "size", ("size", "uniform"))

    member = locate(world, record_ids(id_table, naming.shared_with(id_table), world.tuple_ids))
    if true_labels is not None:
        draw = _split_rounds(draw, true_labels, world.row_cluster[member])
    draw, member, _ = groups.count_pairs(draw, member)
    _refuse_overlap(world.tuple_ids, draw, member)
    n_draws = int(draw.max()) + 1
    strata = None if design == "uniform" else RecordStrata.single(n_draws, world.n_tuples)
    # `is_linked` only matters for unsure members, and a table has none.
    all_true = np.ones(len(draw), dtype=bool)
    return TrueClusters(draw, member, is_sure=all_true, is_linked=all_true, strata=strata)


def _read_draws(table: pd.DataFrame) -> tuple[Ints, Ints | None]:
    """Return each row's draw as a code, and its true label as a code if the table has labels."""
    draw_column = known_columns(table, ["draw"])[0]
    draw = ids.encode(present_ids(table[draw_column], "draw"))[0]
    label_columns = known_columns(table, names.CLUSTER)
    if len(label_columns) == 1:
        # Indexed by the row's number, so that an error names the rows.
        labels = pd.Series(table[label_columns[0]].array, pd.RangeIndex(1, len(table) + 1))
        return draw, _label_codes(_read_labels(labels))
    if len(draw) == draw.max() + 1:
        raise DataError(
            "Each draw has only one row, so this may be a sheet of records whose column "
            "'duplicates' was renamed or deleted",
            "If it is a sheet of records, give that column its name back. If no drawn record has "
            "a duplicate, add a column cluster_id with a different label for each record.",
        )
    return draw, None


def _read_labels(table: pd.DataFrame | pd.Series, id: Key = None) -> pd.DataFrame:
    try:
        return from_labels(table, id=id)
    except DataError as error:
        if not any(option.name == "unassigned" for option in error.options):
            raise
        # The usual advice is to read a blank label as "alone". Here a blank may mean "not
        # reviewed", and reading that as "alone" would call nearly every link false.
        fix = (
            "Leave out the rows of the records that were not reviewed. Give a record that was "
            "reviewed, and has no duplicate, a label of its own."
        )
        raise replace(error, fix=fix, options=()) from None


def _label_codes(labelled: pd.DataFrame) -> Ints:
    return ids.encode(ids.as_ids(labelled["cluster_id"], ""))[0]


def _split_rounds(draw: Ints, true_labels: Ints, result_labels: Ints) -> Ints:
    """Tell draws apart by their true labels, since several rounds may each count from 1."""
    split_draw = groups.nested_codes(draw, true_labels)[0]
    was_split = split_draw.max() > draw.max()
    # If rounds were put end to end, each of their draws is one run of rows.
    are_rounds = np.count_nonzero(groups.run_starts(draw)) == split_draw.max() + 1
    mates_in_both = groups.count_mates([true_labels, result_labels])
    labels_match_result = all(
        np.array_equal(groups.count_mates([labels]), mates_in_both)
        for labels in (true_labels, result_labels)
    )
    if was_split and not are_rounds and labels_match_result:
        raise DataError(
            "Each draw must be one true cluster, but some draws have several labels. These labels "
            "may be the result's, and not the true ones",
            "If the labels are the result's, drop that column. If the table combines several "
            "rounds of sampling, give every draw a number of its own.",
        )
    return split_draw


def _refuse_overlap(tuple_ids: Ids, draw: Ints, member: Ints) -> None:
    """Refuse draws that share a record but list different clusters."""
    hash_of_draw = groups.sum_by(draw, groups.scramble(member), draw.max(initial=0) + 1)
    cluster = groups.hash_codes(hash_of_draw)[0][draw]
    # A record comes up here once for each distinct cluster that lists it.
    records = groups.count_pairs(member, cluster)[0]
    in_several = np.unique(records[~groups.run_starts(records)])
    if len(in_several):
        raise DataError(
            "Draws that share a record must list the same true cluster",
            "List the whole cluster under each of these draws.",
            noun="id",
            offenders=tuple_ids.take(in_several),
        )
