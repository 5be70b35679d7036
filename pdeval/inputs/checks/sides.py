"""Whether the left and the right ids of a table of pairs are of one table, or of two.

Two tables are often both numbered 1, 2, 3 and so on. If their pairs are read as those of one table,
the left 7 and the right 7 become one record, and the links chain into large false clusters. So
pairs without sources are refused if they show signs of linking two tables:

- Proof: the columns are named for two tables, or an id paired with itself is no sure match.
- A short side: the ids on one side end far earlier than those on the other.
- Ids change sides: many ids are on both sides, and few are on the same side twice. In one table,
  an id that is in several pairs would repeat its side about as often as it changes it.

The last two signs do not count if the lower id is always on the same side, because that is how
matchers write the pairs of one table. The checks read `PairBatches`, and so serve Dask too.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Array, Bools, Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import SHOWN_OFFENDERS, DataError, Option
from pdeval.inputs.pair_table import PairBatches, PairTable, count_distinct_pairs

# Sources with these names say themselves which of them is on the left.
LEFT_AND_RIGHT = {("a", "b"), ("l", "r"), ("left", "right"), ("ltable", "rtable")}
_ADD_SOURCES = "Add the columns source_dataset_l and source_dataset_r to the pairs that lack them."
_MANY_PAIRS = 100
# A short side counts only if more than this many pairs have both their ids within its range.
_FEW_PAIRS_IN_RANGE = 20


def refuse_two_tables(
    pairs: PairBatches, fix: str | None = None, by_shape: bool = True, call: str = "{}"
) -> None:
    """Refuse pairs that seem to link two tables that share ids.

    Without `by_shape`, only proof counts, since pairs that were picked for review may lie in any
    way. `fix` replaces the usual advice, and `call` shows in which call that advice applies.
    """
    excerpt = pairs.excerpt
    if excerpt.origin == "sources" or not excerpt.n_rows:
        return
    is_left, is_right = side_marks(pairs)
    is_on_both = is_left & is_right
    if not is_on_both.any():
        return
    is_proven = excerpt.origin == "two tables" or _doubts_a_self_pair(pairs)
    if is_proven or (by_shape and _look_like_two_tables(pairs, is_left, is_right)):
        options = [Option("sources", ("a", "b"), call), Option("sources", False, call)]
        raise DataError(
            "These pairs seem to link two tables that are numbered alike, so the same id on the "
            "left and on the right may stand for two different records",
            fix
            or (
                "If the pairs do link two tables, pass {}. If both columns are ids of one table, "
                "pass {}."
            ),
            [] if fix else options,
            noun="id",
            offenders=lowest_ids(pairs, is_on_both),
            count=int(is_on_both.sum()),
        )


def refuse_ids_on_both_sides(pairs: PairBatches) -> None:
    """Refuse an id that is on both sides, where the sides are to stand for two sources."""
    is_left, is_right = side_marks(pairs)
    is_on_both = is_left & is_right
    if is_on_both.any():
        raise DataError(
            "When two tables are linked and the pairs have no source columns, an id may be on one "
            "side only",
            "Add source_dataset_l and source_dataset_r, or pass {}.",
            [Option("sources", ("a", "b"))],
            noun="id",
            offenders=lowest_ids(pairs, is_on_both),
            count=int(is_on_both.sum()),
        )


def side_marks(pairs: PairBatches, above: float | None = None) -> tuple[Bools, Bools]:
    """Mark the ids that are on the left, and those on the right, of the pairs `above` a score."""
    is_left = np.zeros(pairs.n_ids, dtype=bool)
    is_right = np.zeros(pairs.n_ids, dtype=bool)
    for left, right in _codes_above(pairs, above):
        is_left[left] = True
        is_right[right] = True
    return is_left, is_right


def marked_ids(pairs: PairBatches, is_marked: Bools) -> Iterator[Ids]:
    """Yield the ids whose codes are marked, in batches."""
    start = 0
    for batch in pairs.id_batches():
        yield batch.filter(is_marked[start : start + len(batch)])
        start += len(batch)


def lowest_ids(pairs: PairBatches, is_marked: Bools) -> Ids:
    """Return as many of the marked ids as a message shows, in the type that the pairs gave them."""
    id_type = pairs.excerpt.tuple_ids.type
    lowest = [
        batch.cast(id_type).sort()[:SHOWN_OFFENDERS] for batch in marked_ids(pairs, is_marked)
    ]
    return pa.concat_arrays(lowest).sort()


def _codes_above(pairs: PairBatches, above: float | None) -> Iterator[tuple[Array, Array]]:
    for left, right, score in pairs.row_batches():
        if above is None:
            yield left, right
        else:
            is_above = score > above
            yield left.compress(is_above), right.compress(is_above)


def _doubts_a_self_pair(pairs: PairBatches) -> bool:
    """Tell whether an id that is paired with itself scores less than a sure match."""
    excerpt = pairs.excerpt
    if excerpt.score is None:
        return False
    sure_score = 1 if excerpt.has_probabilities else excerpt.score.max()
    return not all(
        np.allclose(score[left == right], sure_score, rtol=1e-6)
        for left, right, score in pairs.row_batches()
    )


def _look_like_two_tables(pairs: PairBatches, is_left: Bools, is_right: Bools) -> bool:
    has_a_sign = _has_a_short_side(pairs, is_left, is_right)
    has_a_sign = has_a_sign or _ids_change_sides(pairs, is_left, is_right)
    if not has_a_sign and pairs.excerpt.score is not None:
        # A record of two tables may be in many unlikely pairs, but is in few of the likelier half.
        median = _median_score(pairs)
        has_a_sign = _ids_change_sides(pairs, *side_marks(pairs, median), above=median)
    return has_a_sign and not _has_one_direction(_count_directions(pairs))


def _has_a_short_side(pairs: PairBatches, is_left: Bools, is_right: Bools) -> bool:
    """Tell whether the numbers on one side end before half of all numbers in the pairs do."""
    if ids.is_text(pairs.excerpt.tuple_ids):
        return False

    def numbers(is_marked: Bools) -> Iterator[Ints]:
        batches = marked_ids(pairs, is_marked)
        return (batch.cast(pa.int64()).to_numpy() for batch in batches if len(batch))

    end = min(max(int(batch.max()) for batch in numbers(side)) for side in (is_left, is_right))
    is_paired = is_left | is_right
    n_below_end = sum(np.count_nonzero(batch < end) for batch in numbers(is_paired))
    if n_below_end >= is_paired.sum() / 2:
        return False
    if sum(len(rows.left) for rows in pairs.row_batches()) < _MANY_PAIRS:
        return False
    directions = _count_directions(pairs, highest_id=end)
    return directions[0].sum() > _FEW_PAIRS_IN_RANGE and not _has_one_direction(directions)


def _count_directions(pairs: PairBatches, highest_id: int | None = None) -> Ints:
    """Count the rows whose left id is lower than, equal to, and higher than their right id.

    The first row of the result compares the ids by value, and the second compares them as text.
    With `highest_id`, only pairs of numbers up to that one count.
    """
    counts = np.zeros((2, 3), dtype=np.int64)
    id_type = pairs.excerpt.tuple_ids.type
    for left, right in pairs.side_batches():
        left, right = left.cast(id_type), right.cast(id_type)
        if highest_id is not None:
            is_in_range = pc.less_equal(pc.max_element_wise(left, right), highest_id)
            left, right = left.filter(is_in_range), right.filter(is_in_range)
        for row, compared_as in enumerate((id_type, ids.TEXT)):
            sides = left.cast(compared_as), right.cast(compared_as)
            counts[row] += [test(*sides).true_count for test in (pc.less, pc.equal, pc.greater)]
    return counts


def _has_one_direction(directions: Ints) -> bool:
    """Tell from `_count_directions` whether the lower id is always on the same side."""
    return any(
        (n_lower == 0 or n_higher == 0) and n_lower + n_higher > n_equal
        for n_lower, n_equal, n_higher in directions
    )


def _ids_change_sides(
    pairs: PairBatches, is_left: Bools, is_right: Bools, above: float | None = None
) -> bool:
    """Tell whether ids change sides far more often than they repeat one, in the pairs `above`."""
    n_left = np.count_nonzero(is_left)
    n_right = np.count_nonzero(is_right)
    n_on_both = np.count_nonzero(is_left & is_right)

    def are_many_on_both(n_pairs: int) -> bool:
        n_repeats = 2 * n_pairs - n_left - n_right
        # Among many pairs, a smaller share on both sides is already no accident.
        least_share = 0.6 if n_pairs < _MANY_PAIRS else 0.2
        return bool(n_on_both > 3 * (n_repeats + 1) and n_on_both >= least_share * n_pairs)

    n_pairs = 0
    for left, right in _codes_above(pairs, above):
        # More pairs only add repeats, so the first rows often show that the answer is no.
        first_rows = slice(n_left + n_right + _MANY_PAIRS)
        n_first = count_distinct_pairs(left[first_rows], right[first_rows], directed=True)
        if n_pairs + n_first >= _MANY_PAIRS and not are_many_on_both(n_pairs + n_first):
            return False
        n_pairs += count_distinct_pairs(left, right, directed=True)
    if not are_many_on_both(n_pairs):
        return False

    # The ids of one table change sides too if its pairs are listed both ways, or form one chain.
    n_undirected = sum(count_distinct_pairs(*codes) for codes in _codes_above(pairs, above))
    n_both_ways = 2 * (n_pairs - n_undirected)
    if n_both_ways > n_pairs / 2:
        return False
    n_paired_ids = n_left + n_right - n_on_both
    if n_paired_ids != n_pairs + 1:
        return True
    left, right = map(np.concatenate, zip(*_codes_above(pairs, above), strict=True))
    component = groups.components(left, right, pairs.n_ids)
    return bool(np.bincount(component).max() < n_paired_ids)


def _median_score(pairs: PairBatches) -> float:
    """Return the lower median of all scores, without holding them all at once."""
    batch_medians = [
        np.quantile(rows.score, 0.5, method="lower")
        for rows in pairs.row_batches()
        if len(rows.score)
    ]
    # The median lies between those of the batches, so only the scores in that range are needed.
    lowest, highest = min(batch_medians), max(batch_medians)
    if lowest == highest:
        return float(lowest)
    n_rows = n_below = 0
    in_range = []
    for _, _, score in pairs.row_batches():
        n_rows += len(score)
        n_below += int(np.count_nonzero(score < lowest))
        in_range.append(score[(score >= lowest) & (score <= highest)])
    return float(np.sort(np.concatenate(in_range))[(n_rows - 1) // 2 - n_below])


def with_sources(
    pairs: PairTable, tuple_ids: Ids, sources: list[str], are_linked: Callable[[Ints, Ints], Bools]
) -> PairTable:
    """Give pairs without sources the two `sources` of a job, and work out which is on the left.

    `tuple_ids` are the job's ids, and `are_linked` tells which pairs of their codes the job links.
    """
    if len(sources) != 2:
        raise DataError("The result's ids name their sources, and these pairs do not", _ADD_SOURCES)
    readings = [pairs.with_sources(left, 1 - left, pa.array(sources)) for left in (0, 1)]
    positions = [ids.find(reading.tuple_ids, tuple_ids) for reading in readings]
    # Each of these has a row for each of the two readings.
    a = np.stack([positions[row][reading.a] for row, reading in enumerate(readings)])
    b = np.stack([positions[row][reading.b] for row, reading in enumerate(readings)])
    n_known_ids = (a >= 0).sum(axis=1) + (b >= 0).sum(axis=1)
    if min(n_known_ids) == 0:
        return readings[int(np.argmax(n_known_ids))]

    # The sources' names may favour one reading, and so may the links. They must not disagree.
    favoured = {0} if tuple(sources) in LEFT_AND_RIGHT else set()
    is_known = (a >= 0) & (b >= 0)
    is_linked = are_linked(a[is_known], b[is_known])
    n_linked = np.bincount(np.nonzero(is_known)[0], is_linked, minlength=len(readings))
    if max(n_linked) >= 10 * min(n_linked) + 3:
        favoured.add(int(np.argmax(n_linked)))
    if len(favoured) == 1:
        return readings[favoured.pop()]
    raise DataError(
        "Some pairs have no source columns, and it is not clear which side of them belongs to "
        f"which of the sources {sources}",
        _ADD_SOURCES,
    )
