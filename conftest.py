"""The setting in which the docstrings' examples and the tests run."""

import matplotlib
import pytest
from matplotlib import pyplot

import pdeval

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _examples(doctest_namespace, monkeypatch, request):
    doctest_namespace["pdeval"] = pdeval
    monkeypatch.chdir(request.config.rootpath)
    yield
    pyplot.close("all")
