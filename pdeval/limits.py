"""The limits on size. They are read at each call, so you can raise them on a larger machine.

In an uncertain result, a *factor* is a set of records that is clustered independently of all
others, and a *world* is one of its possible clusterings. An *overall world* takes one world from
each factor. CEAF is a measure that matches clusters to true entities by their overlaps.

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

CERTAIN_STEPS = 2_000_000_000
"""Steps of computation to find the certain decisions of one factor."""

AUDIT_LABELS = 20_000
"""Pairs in an audit's sample. It does not apply to a sample of all candidate pairs."""

AUDIT_RESULTS = 6
"""Clusterings in an audit's `results`. Each one doubles the number of strata of the pairs."""

AUDIT_SUBGROUPS = 2_000
"""Subgroups in an audit's estimate."""

TEXT_BYTES = 1_000_000_000
"""Bytes of a text file or workbook that must be held whole, after decompression.

Plain CSV in UTF-8 is read in batches, and may be larger.
"""

MEMORY_BYTES: int | None = None
"""Memory that a table from a file may need. By default, all that the machine or container has."""

PARQUET_CELLS = 2_000_000_000
"""Rows times columns of a Parquet table that is read into memory."""

SHEET_CELLS = 20_000_000
"""Cells in an xlsx sheet."""

XML_BYTES = 300_000_000
"""Bytes of an RDF alignment."""

# Past these, a figure is bounded or simulated, and the column `error` says how far it may be off.

REACHABLE_TOTALS = 2_000_000
"""Distinct combinations of totals, such as (tp, fp), listed for a min, max or distribution."""

GRID_CELLS = 100_000_000
"""Cells in the grid on which an exact distribution is convolved."""

CEAF_OVERLAPS = 20_000_000
"""Overlaps that CEAF matches over the joint worlds of linked factors."""

CEAF_EXACT_WORLDS = 100_000
"""Overall worlds up to which CEAF is exact, however many overlaps that takes."""

SIMULATION_STEPS = 100_000_000
"""Draws times uncertain factors in a simulated distribution, unless `draws` is given."""

# Past this, a factor that holds only a sample of its worlds gets a smaller sample.

SAMPLED_FACTOR_ROWS = 5_000_000
"""Rows (records times worlds) that `from_pairs` keeps for a factor marked ``sampled``."""

# Past this, a sweep shows only some of its thresholds.

SWEEP_THRESHOLDS = 5_000_000
"""Distinct scores that each get a row of `threshold_sweep`, unless `thresholds` are given."""

# Past this, the patterns of errors are from a seeded sample of the pairs.

PATTERN_PAIRS = 1_000_000
"""False, missed or right links that `error_patterns` lists, of each kind."""

# Work on Dask is cut to these sizes.

PARTITION_ROWS = 1_000_000
"""Rows in one partition."""

IN_MEMORY_ROWS = 30_000_000
"""Rows of Parquet input above which the command line goes through Dask."""

UNSPILLED_ROWS = 3_000_000
"""Rows up to which Dask shuffles in memory, if there is no Dask ``Client``."""
