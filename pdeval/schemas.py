"""The long format as pandera schemas, for use in pipelines.

They apply the same rules as every pdeval call, and pandera's environment variables do not
switch them off.

Examples
--------
>>> import pdeval
>>> result, gold = pdeval.datasets.paper_example()
>>> pdeval.schemas.long_format.validate(result).shape
(23, 5)
>>> pdeval.schemas.deterministic.validate(gold).shape
(10, 2)
"""

from collections.abc import Callable
from typing import Any

import pandas as pd
import pandera.pandas as pa
from pandera.config import ValidationDepth, config_context

from pdeval.errors import SHOWN_OFFENDERS
from pdeval.model.encode import encode
from pdeval.model.gold import encode_gold

__all__ = ["deterministic", "long_format"]


class _AlwaysOn(pa.DataFrameSchema):
    @classmethod
    def get_backend(cls, *args: Any, **kwargs: Any) -> Any:
        # pandera registers its backends by exact class.
        return pa.DataFrameSchema.get_backend(*args, **kwargs)

    def validate(self, *args: Any, **kwargs: Any) -> Any:
        with config_context(
            validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA
        ):
            return super().validate(*args, **kwargs)


def _column(description: str, required: bool = True) -> pa.Column:
    return pa.Column(None, nullable=False, required=required, description=description)


def _rules(check: Callable[[pd.DataFrame], object]) -> pa.Check:
    # A broken rule raises a DataError, whose message pandera passes on.
    return pa.Check(
        lambda frame: bool(check(frame)), name="pdeval_rules", n_failure_cases=SHOWN_OFFENDERS
    )


_LABELS = {
    "tuple_id": _column("A record: an integer or text."),
    "cluster_id": _column("The record's cluster, local to its factor and world."),
}

deterministic = _AlwaysOn(_LABELS, checks=_rules(encode_gold), name="deterministic")
"""One clustering: a deterministic result or a gold standard."""

long_format = _AlwaysOn(
    {
        **_LABELS,
        "factor_id": _column("An independent part of the result.", required=False),
        "world_id": _column("One possible clustering of the factor.", required=False),
        "prob": _column("The world's probability within its factor.", required=False),
        "sampled": _column("Whether the factor's worlds are a sample.", required=False),
    },
    checks=_rules(encode),
    name="long_format",
)
"""Any result: deterministic, one factor, or factorized."""
