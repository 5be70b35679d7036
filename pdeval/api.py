"""The public names of pdeval. Users reach them as ``pdeval.Audit`` and so on: see `__init__.py`."""

from typing import TYPE_CHECKING

from pdeval import alignments, datasets, limits, plot, sampling
from pdeval.accessor.dask_frame import DaskDedupAccessor
from pdeval.accessor.pandas_frame import DedupAccessor
from pdeval.accessor.validation import read_parquet
from pdeval.analysis.comparison import compare_results
from pdeval.analysis.sweep import threshold_sweep
from pdeval.distributed.pairs import from_pairs
from pdeval.distributed.scan import scan_parquet
from pdeval.errors import DataError, TooLargeError
from pdeval.inputs.draws import from_draws
from pdeval.inputs.labels import from_labels
from pdeval.inputs.results import cross
from pdeval.io.tables import read_table
from pdeval.report.page import Report
from pdeval.review.audit import Audit
from pdeval.scoring.distribution import ScoreDistribution
from pdeval.study.status import Status
from pdeval.study.study import Study
from pdeval.version import __version__

# pandera is slow to import, so `pdeval.__getattr__` imports the schemas only when they are used.
if TYPE_CHECKING:
    from pdeval import schemas

__all__ = [
    "Audit",
    "DaskDedupAccessor",
    "DataError",
    "DedupAccessor",
    "Report",
    "ScoreDistribution",
    "Status",
    "Study",
    "TooLargeError",
    "__version__",
    "alignments",
    "compare_results",
    "cross",
    "datasets",
    "from_draws",
    "from_labels",
    "from_pairs",
    "limits",
    "plot",
    "read_parquet",
    "read_table",
    "sampling",
    "scan_parquet",
    "schemas",
    "threshold_sweep",
]
