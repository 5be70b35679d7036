"""Every limit on size. They are read at each call, so a larger machine can raise them.

Examples
--------
>>> import pdeval
>>> pdeval.limits.OUTPUT_ROWS
50000000
"""

# Past these, a call is refused with a TooLargeError.

OUTPUT_ROWS = 50_000_000
"""Rows in a frame that a call builds: pairs, worlds, samples, errors."""

LISTED_WORLDS = 2_000_000
"""Overall worlds that `worlds` and `world_scores` list."""

CERTAIN_STEPS = 5_000_000_000
"""Steps that the certain decisions of one factor may take."""

TABLE_BYTES = 4_000_000_000
"""Bytes of one table in memory, after decompression."""

SHEET_CELLS = 20_000_000
"""Cells in an xlsx sheet."""

ALIGNMENT_BYTES = 1_000_000_000
"""Bytes of an alignment file, after entity expansion."""

# Past these, a figure is bounded or simulated, and `error` says by how much.

REACHABLE_TOTALS = 2_000_000
"""Combinations of totals that are listed for an extreme or a distribution."""

GRID_CELLS = 60_000_000
"""Cells in the grid on which an exact distribution is convolved."""

CEAF_OVERLAPS = 20_000_000
"""Overlaps that CEAF matches over the joint worlds of linked factors."""

CEAF_EXACT_WORLDS = 100_000
"""Overall worlds up to which CEAF is exact, however many overlaps that takes."""

SIMULATION_STEPS = 100_000_000
"""Draws times uncertain factors in a simulated distribution, unless `draws` is given."""
