"""Plots: ``df.dedup.plot.*`` for a result, and functions for sweeps, estimates and errors.

A method of accessor.py reads its inputs, views.py computes a table, and charts.py draws the table.
matplotlib is an optional dependency, and is imported only when something is drawn.
"""

from pdeval.plot.accessor import PlotAccessor
from pdeval.plot.charts import error_patterns, strata, sweep

__all__ = ["PlotAccessor", "error_patterns", "strata", "sweep"]
