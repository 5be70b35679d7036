"""Sheets that earlier releases wrote give the figures that they gave then.

The files are drawn from the example in data/, and answered from its synthetic truth.
"""

from pathlib import Path

import pytest
from examples import assert_close

import pdeval
from pdeval import sampling

FILES = Path(__file__).parent / "files"


def stored(name):
    return pdeval.read_table(FILES / f"sheet_{name}.xlsx")


@pytest.fixture
def result():
    pairs, records = (pdeval.read_table(f"data/{name}.csv") for name in ("predictions", "records"))
    return pdeval.from_pairs(pairs, tuples=records, threshold=0.1)


def test_format_1(result, paper):
    assert_close(result.dedup.estimate(stored("1_pairs")), [[0.766667, 0.580376, 0.898747]], 1e-6)
    assert_close(paper[0].dedup.estimate(stored("1_stratified_pairs")), [[0.5] * 3])
    assert_close(
        result.dedup.estimate(stored("1_records"))[:6],
        [
            [0.834371, 0.512214, 0.952763],
            [0.954416, 0.668741, 0.992617],
            [0.890365, 0.580104, 0.972282],
            [0.923574, 0.796516, 0.975255],
            [0.986831, 0.874271, 0.998309],
            [0.954156, 0.833584, 0.986648],
        ],
        1e-6,
    )
    share = sampling.estimate(stored("1_items"))
    assert_close([share.value, share.low, share.high], [0.75, 0.539861, 0.901028], 1e-6)
    gap = sampling.estimate_difference(stored("1_difference"))
    assert_close([gap.difference, gap.low, gap.high], [-0.220459, -0.323591, -0.080385], 1e-6)
