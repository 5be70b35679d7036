"""The public `from_pairs`: the in-memory one, extended to take Dask frames."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import pandas as pd

from pdeval.distributed.excerpts import is_lazy
from pdeval.distributed.linking import link_parts
from pdeval.distributed.read import member_tables, read_parts
from pdeval.inputs.naming import Naming
from pdeval.linking import pairs as in_memory
from pdeval.progress import shown

_Arguments = ParamSpec("_Arguments")
# A longer list of `tuples` is a list of ids, and not of tables.
_MOST_TABLES = 1000
_ON_DASK = """\
If `pairs` or `tuples` is a Dask frame, the result is a Dask frame too. It has the same clusters or
worlds as in pandas, but they are numbered differently. It is built at once, and kept on the current
``Client`` or else in Dask's ``temporary-directory``. Each set of records that are connected by
links must fit in memory.

"""


@shown("Building a result from pairs")
def _on_dask(pairs: Any, tuples: Any, decisions: Any, **options: Any) -> Any:
    column_options = {
        name: options.pop(name) for name in ("id", "left", "right", "prob", "sources")
    }
    parts = read_parts(pairs, tuples, Naming.of(**column_options), **options)
    return link_parts(parts, decisions.compute() if is_lazy(decisions) else decisions)[0]


def _also_on_dask(call: Callable[_Arguments, pd.DataFrame]) -> Callable[_Arguments, pd.DataFrame]:
    """Wrap `from_pairs`, so that its signature and its docstring are written only once."""
    signature = inspect.signature(call)

    @wraps(call, assigned=("__name__", "__qualname__", "__annotations__"))
    def wrapper(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> pd.DataFrame:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        tables = [
            bound.arguments["pairs"],
            *member_tables(bound.arguments["tuples"])[:_MOST_TABLES],
        ]
        return _on_dask(**bound.arguments) if any(map(is_lazy, tables)) else call(*args, **kwargs)

    wrapper.__doc__ = (inspect.getdoc(call) or "").replace("Parameters", _ON_DASK + "Parameters", 1)
    return wrapper


from_pairs = _also_on_dask(in_memory.from_pairs)
