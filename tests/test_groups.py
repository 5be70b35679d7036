"""The sorting kernel, whose shortcuts depend on the width of the values."""

import numpy as np
import pytest

from pdeval.arrays import groups


@pytest.mark.parametrize("bits", [3, 20, 50, 51, 52, 60, 63])
def test_sort_and_codes_equal_numpys(bits):
    rng = np.random.default_rng(bits)
    values = rng.choice(rng.integers(-(2**bits), max(2**bits - 9, 1), 300), 3000) + rng.integers(
        0, 9, 3000
    )
    ordered, order = groups.sort_with_order(values)
    np.testing.assert_array_equal(
        [ordered, order], [np.sort(values), values.argsort(kind="stable")]
    )
    codes, distinct = groups.dense_codes(values)
    np.testing.assert_array_equal(distinct, np.unique(values))
    np.testing.assert_array_equal(distinct[codes], values)
