"""Plots: ``df.dedup.plot.*`` for a result, and functions for sweeps and estimates."""

from pdeval.plot.accessor import PlotAccessor
from pdeval.plot.charts import strata, sweep

__all__ = ["PlotAccessor", "strata", "sweep"]
