"""Permanent random numbers: each record and pair has one for good, given the seed.

Taking the items with the smallest numbers is a simple random sample. Unlike fresh draws, two such
samples of overlapping sets overlap as much as they can, so answers carry over from one to the next.

Stored sheets are checked by drawing them again. These numbers may therefore never change, and do
not come from NumPy's generators, which may.
"""

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Hashes, Ints
from pdeval.model.worlds import Seed


def as_seed(rng: Seed) -> int:
    """Return a whole number as it is, and draw one from anything else."""
    if isinstance(rng, int | np.integer) and rng >= 0:
        return int(rng)
    return int(np.random.default_rng(rng).integers(2**32))


def record_numbers(hashes: Hashes, seed: int) -> Hashes:
    """Return each record's number."""
    numbers = np.empty_like(hashes)
    for part in groups.slices(len(hashes)):
        numbers[part] = groups.scramble(groups.scramble(hashes[part], seed))
    return numbers


def pair_numbers(numbers: Hashes, a: Ints, b: Ints) -> Hashes:
    """Return each pair's number from those of the records, whichever of the two comes first."""
    return groups.scramble(numbers[a] + numbers[b])


def smallest(numbers: Hashes, count: int) -> Ints:
    """Return the positions of the `count` smallest numbers, from the smallest up."""
    count = min(count, len(numbers))
    taken = np.argpartition(numbers, count - 1)[:count]
    return taken[np.argsort(numbers[taken])]
