"""A quick cut of benchmarks/intervals.py."""

import intervals
from examples import splink_set

import pdeval


def test_default_intervals_cover_and_the_normal_ones_do_not():
    coverage = intervals.simulate(rates=(0.95, 0.999), labels=(30,), repeats=4000)["coverage"]
    normal = coverage.index.get_level_values("method") == "normal"
    assert coverage[~normal].min() >= 0.94
    assert coverage[normal].max() < 0.5


def test_review_of_real_output_holds_the_full_score(shared_data):
    pairs, gold = splink_set(shared_data, "cddb")
    result = pdeval.from_pairs(pairs, tuples=gold, threshold=0.5)
    assert intervals.review(result, gold, repeats=100)["coverage"].min() >= 0.94
