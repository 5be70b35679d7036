"""The setting in which the docstrings' examples and the tests run."""

import gc
from collections import Counter

import matplotlib
import pyarrow
import pytest
from matplotlib import pyplot

import pdeval

matplotlib.use("Agg")
# On Python 3.10, Arrow looks for a reference cycle among all objects whenever it parses a CSV,
# even with its signal handlers off. A test run holds so many objects that this dwarfs the tests.
pyarrow.lib.have_signal_refcycle = False


def pytest_addoption(parser):
    parser.addoption("--every", type=int, default=1, help="run only every nth case of each test")


def pytest_collection_modifyitems(config, items):
    seen, kept = Counter(), []
    for item in items:
        test = item.nodeid.partition("[")[0]
        if seen[test] % config.getoption("every") == 0:
            kept.append(item)
        seen[test] += 1
    items[:] = kept
    # What is loaded by now stays, and need not be searched for garbage again and again.
    gc.freeze()


@pytest.fixture(autouse=True)
def _examples(doctest_namespace, monkeypatch, request):
    doctest_namespace["pdeval"] = pdeval
    monkeypatch.chdir(request.config.rootpath)
    yield
    pyplot.close("all")
