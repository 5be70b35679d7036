"""Drawing an audit's sheet of pairs: a sample of its candidates, and of its look-alikes.

The sheet's seal (see `sheets.seal`) has one of two formats:

- Format 2 is for a plain sample, whose strata follow from the candidates and the number of rows.
- Format 3 is for a sheet with look-alikes, a focus, subgroups, or thresholds below 0.5. Its strata
  are rebuilt from the sizes in the seals: first the runs of listed candidates, then the unlisted
  cells, and last the look-alikes.

A row's `item` is its place in the sample, or for a look-alike its rank in the search. The `frame`
starts with the candidates' fingerprint, and in format 3 it ends with that of the look-alikes.
`review.answers.pairs` reads the sheet back.
"""

from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Array, Bools
from pdeval.errors import DataError, Option
from pdeval.inputs.records import with_fields
from pdeval.model.result import Result
from pdeval.review.design.allocation import Emphasis
from pdeval.review.design.audit_design import AuditDesign
from pdeval.review.design.candidates import Candidates
from pdeval.review.design.lookalike_sample import LookalikeSample
from pdeval.review.design.pair_sample import PairSample
from pdeval.review.design.strata import PairStrata
from pdeval.review.design.threshold_range import EVEN_ODDS
from pdeval.sampling import permanent
from pdeval.sheets import seal

# A seal's note has this word if the strata were split at a threshold, which is the word's value.
SPLIT = "split"
# The links in focus get this share of a sheet, and the look-alikes this share of the rest.
_FOCUS_SHARE = 1 / 2
_LOOKALIKE_SHARE = 1 / 3
# The focus' share of the candidates is worked out as if they had at least this share of the sheet.
# So even if look-alikes fill the sheet, some draws are left for the candidates outside the focus.
_MIN_CANDIDATE_SHARE = 0.6
# On a sheet with look-alikes and no focus, the likely links have this many times their usual mass.
_LINK_WEIGHT = 2
# The pairs that only a threshold below 0.5 links have at most this times the mass of all others.
_MAX_UNLIKELY_MASS = 0.5


def draw_pair_sheet(
    design: AuditDesign, n: int, seed: int, depth: float, focus: Result | float | None, by: Any
) -> pd.DataFrame:
    """Draw a sheet of `n` pairs, with look-alikes from a search of this `depth`.

    The rows are shuffled, and show neither a pair's score nor whether it is a look-alike.
    """
    focus_labels = None if focus is None else design.label_focus(focus)
    lookalikes = design.lookalikes(depth)
    candidates = design.candidates
    note = design.note
    if by is not None:
        subgroups_fingerprint = design.subgroups.add(by)
        candidates = design.subgroups.candidates(subgroups_fingerprint)
        note += f" by={subgroups_fingerprint}"

    n = min(n, candidates.count + len(lookalikes.a))
    n_lookalikes = _count_lookalike_rows(n, len(lookalikes.a), candidates, focus is not None)
    n_candidates = n - n_lookalikes

    mass = candidates.mass
    n_likely_merges = design.tree.merges_at(design.likely_threshold)
    if n_lookalikes and focus is None:
        # Look-alikes measure missed links, so their rows should mostly be taken from the other
        # unlinked pairs. The links must keep enough rows to choose a threshold by.
        mass = np.where(candidates.listed.merge < n_likely_merges, mass * _LINK_WEIGHT, mass)
    is_unlikely_link = _unlikely_links(candidates, n_likely_merges, n_candidates)
    if is_unlikely_link is not None:
        mass = _limit_unlikely_mass(mass, is_unlikely_link)
        note += f" {SPLIT}={EVEN_ODDS}"
    emphasis = Emphasis(
        mass,
        in_focus=None if focus_labels is None else candidates.listed.joined_by(focus_labels),
        focus_share=_FOCUS_SHARE * n / max(n_candidates, _MIN_CANDIDATE_SHARE * n),
        is_unlikely_link=is_unlikely_link,
    )
    sample = design.draw_pairs(candidates, PairStrata.of(candidates, n_candidates, emphasis), seed)
    record_numbers = permanent.record_numbers(design.hashes, seed)
    lookalike_sample = LookalikeSample.draw(lookalikes, n_lookalikes, record_numbers)

    rows, stratum_sizes = _rows_of(sample, lookalike_sample)
    frame = design.fingerprint
    is_plain = not n_lookalikes and focus is None and by is None and is_unlikely_link is None
    if not is_plain:
        note += f" lookalikes={lookalikes.depth:g}"
        frame += seal.fingerprint(stratum_sizes, rows["stratum"].to_numpy(), note)
        frame += lookalikes.fingerprint

    pair_numbers = permanent.pair_numbers(record_numbers, *rows[["a", "b"]].to_numpy().T)
    rows = rows.iloc[np.argsort(groups.scramble(pair_numbers))]
    a, b, stratum, item = rows[["a", "b", "stratum", "item"]].to_numpy().T
    pairs = ids.name_pairs(design.job.tuple_ids, a, b)
    sheet = seal.seal(
        pairs.to_frame(index=False, name=["tuple_a", "tuple_b"]),
        "audit",
        frame,
        stratum=stratum,
        size=stratum_sizes[stratum],
        item=item,
        round=str(seed),
        note=note,
        version=2 if is_plain else 3,
    )
    sheet = sheet.assign(correct=np.full(len(sheet), None))
    return seal.in_order(with_fields(sheet, design.job.records))


def _rows_of(sample: PairSample, lookalikes: LookalikeSample) -> tuple[pd.DataFrame, Array]:
    """Put two samples end to end, the look-alikes last. Also return the sizes of all strata."""
    n_candidate_strata = len(sample.strata.size)
    rows = {
        "a": np.append(sample.a, lookalikes.a),
        "b": np.append(sample.b, lookalikes.b),
        "stratum": np.append(sample.stratum, n_candidate_strata + lookalikes.stratum),
        "item": np.append(np.arange(len(sample.a)), lookalikes.rank),
    }
    return pd.DataFrame(rows), np.append(sample.strata.size, lookalikes.size)


def _count_lookalike_rows(n: int, n_found: int, candidates: Candidates, has_focus: bool) -> int:
    """Decide how many of a sheet's `n` rows are drawn from the `n_found` look-alikes."""
    share = _LOOKALIKE_SHARE * (1 - _FOCUS_SHARE) if has_focus else _LOOKALIKE_SHARE
    n_beyond_candidates = n - candidates.count
    n_rows = min(max(round(n * share), n_beyond_candidates, 1), n_found)
    n_cells = candidates.n_cells
    if candidates.subgroup is None:
        # On a sheet of only a few rows, one row for each cell of candidates comes first.
        return max(min(n_rows, n - n_cells), 0)
    if n_rows and n - n_rows < n_cells:
        raise DataError(
            f"The candidates fall into {n_cells:,} groups, and each group needs at least one "
            f"sampled pair. After the look-alikes, only {n - n_rows:,} of the {n:,} pairs are "
            "left for them",
            "Raise {}, merge some subgroups, or pass {}.",
            [Option("n"), Option("lookalikes", 0)],
        )
    return n_rows


def _unlikely_links(candidates: Candidates, n_likely_merges: int, n: int) -> Bools | None:
    """Mark the listed pairs that only a threshold below 0.5 links, so that they get own strata.

    In a stratum that they shared with likelier pairs, they would be credited with those pairs' rate
    of true answers, and a low threshold would look better than it is. Return None if there are no
    such pairs, or if `n` draws are too few for the further strata.
    """
    merge = candidates.listed.merge
    is_unlikely = (merge >= n_likely_merges) & (merge < len(candidates.tree.level))
    # Each cell may be split in two, and a focus may split it once more. Every part needs a draw.
    has_enough_draws = n >= min(3 * candidates.n_cells, candidates.count)
    return is_unlikely if is_unlikely.any() and has_enough_draws else None


def _limit_unlikely_mass(mass: Array, is_unlikely: Bools) -> Array:
    """Lower the masses of the unlikely links, so that they do not take most of the draws."""
    unlikely_mass = mass.sum(dtype=np.int64, where=is_unlikely)
    allowed_mass = _MAX_UNLIKELY_MASS * mass.sum(dtype=np.int64, where=~is_unlikely)
    if not 0 < allowed_mass < unlikely_mass:
        return mass
    lowered = mass.copy()
    lowered[is_unlikely] = np.ceil(mass[is_unlikely] * np.float32(allowed_mass / unlikely_mass))
    return lowered
