"""The setting in which the docstrings' examples and the tests run."""

import matplotlib
import pyarrow
import pytest
from matplotlib import pyplot

import pdeval

matplotlib.use("Agg")
# On Python 3.10, Arrow looks for a reference cycle among all objects whenever it parses a CSV,
# even with its signal handlers off. A test run holds so many objects that this dwarfs the tests.
pyarrow.lib.have_signal_refcycle = False


@pytest.fixture(autouse=True)
def _examples(doctest_namespace, monkeypatch, request):
    doctest_namespace["pdeval"] = pdeval
    monkeypatch.chdir(request.config.rootpath)
    yield
    pyplot.close("all")
