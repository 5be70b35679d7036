"""The pairs whose answers would mend a result the most."""

import pandas as pd

from pdeval.io.tables import Table
from pdeval.model.result import Result
from pdeval.review.audit_plan import Plan


def worklist(plan: Plan, n: int, result: Result | float, known: Table | None) -> pd.DataFrame:
    """Write the sheet."""
    raise NotImplementedError
