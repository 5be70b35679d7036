"""`import pdeval` loads little, and still gives every public name, and `.dedup` on every frame.

Each test runs in a new interpreter, as this one has imported everything already.
"""

import pickle
import subprocess
import sys

import pytest

import pdeval

USE_THE_ACCESSOR = """
frame = pandas.DataFrame({"tuple_id": [1, 2], "cluster_id": 0})
assert frame.dedup.describe()["tuples"] == 2
assert pandas.DataFrame.dedup is sys.modules["pdeval"].DedupAccessor
assert "dedup" in dir(frame)
"""


def run(program):
    subprocess.run([sys.executable, "-W", "error", "-c", f"import sys\n{program}"], check=True)


def test_help_and_version_load_no_large_library():
    run("""
import runpy
commands = ["study", "evaluate", "sweep", "report", "audit", "sample", "estimate"]
for arguments in [["--help"], ["--version"], *([command, "--help"] for command in commands)]:
    sys.argv[1:] = arguments
    try:
        runpy.run_module("pdeval", run_name="__main__")
    except SystemExit as exit:
        assert exit.code == 0
assert not {"pandas", "numpy", "pyarrow", "scipy"} & set(sys.modules)
""")


@pytest.mark.parametrize(
    "imports",
    [
        "import pdeval, pandas",
        "import pandas, pdeval",
        "import pdeval.errors; pandas = sys.modules['pandas']",
        # This is how a Dask worker first meets pdeval.
        f"import pickle; pickle.loads({pickle.dumps(pdeval.from_pairs)!r}); import pandas",
    ],
    ids=["pandas last", "pandas first", "pandas by a submodule", "by unpickling"],
)
def test_frames_have_the_accessor_in_any_order_of_imports(imports):
    run(imports + USE_THE_ACCESSOR)


def test_public_names_work_and_the_slowest_libraries_wait_until_they_are_used():
    run("""
import pdeval
assert not hasattr(pdeval, "__wrapped__") and "pandas" not in sys.modules
assert pdeval.sampling.proportion and pdeval.plot.sweep and not hasattr(pdeval, "no_such_name")
assert {"Audit", "sampling", "schemas"} <= set(pdeval.__all__) <= set(dir(pdeval))
assert not {"dask", "pandera", "scipy.optimize"} & set(sys.modules)
import dask.dataframe
assert dask.dataframe.DataFrame.dedup is pdeval.DaskDedupAccessor
from pdeval import *
assert set(pdeval.__all__) <= set(globals())
""")


def test_dask_frames_have_the_accessor_if_dask_came_first():
    run(
        "import dask.dataframe as dd, pdeval; assert dd.DataFrame.dedup is pdeval.DaskDedupAccessor"
    )
