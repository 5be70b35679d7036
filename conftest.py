"""The setting in which the docstrings' examples and the tests run."""

import gc
from collections import Counter
from unittest import mock

import matplotlib
import pyarrow
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import pdeval
from pdeval.report.blocks import Picture

matplotlib.use("Agg")
# On Python 3.10, Arrow looks for a reference cycle among all objects whenever it parses a CSV,
# even with its signal handlers off. A test run holds so many objects that this dwarfs the tests.
pyarrow.lib.have_signal_refcycle = False


def pytest_addoption(parser):
    parser.addoption("--every", type=int, default=1, help="run only every nth test of each file")
    parser.addoption(
        "--all-in-firefox",
        action="store_true",
        help="run every browser test in Firefox too, and not only those marked also_in_firefox",
    )


def pytest_collection_modifyitems(config, items):
    seen, kept = Counter(), []
    for item in items:
        if _is_optional_in_firefox(item) and not config.getoption("all_in_firefox"):
            continue
        if seen[item.path] % config.getoption("every") == 0:
            kept.append(item)
        seen[item.path] += 1
    items[:] = kept
    # What is loaded by now stays, and need not be searched for garbage again and again.
    gc.freeze()


def _is_optional_in_firefox(item):
    is_firefox = hasattr(item, "callspec") and item.callspec.params.get("browser") == "firefox"
    return is_firefox and not item.get_closest_marker("also_in_firefox")


@pytest.fixture(autouse=True, scope="module")
def _unrendered_charts(request):
    """Outside the report's own tests, a report draws its charts but does not render them to PNG."""
    if request.path.is_relative_to(request.config.rootpath / "tests" / "report"):
        yield
        return
    picture_of = Picture.of

    def unrendered(draw, caption):
        with mock.patch.object(Figure, "savefig"):
            return picture_of(draw, caption)

    with mock.patch.object(Picture, "of", unrendered):
        yield


@pytest.fixture(autouse=True, scope="session")
def _no_waiting_for_the_disk():
    """No test cuts the power, so a written file need not have reached the disk."""
    with mock.patch("os.fsync", lambda _: None):
        yield


@pytest.fixture(autouse=True)
def _examples(doctest_namespace, monkeypatch, request):
    doctest_namespace["pdeval"] = pdeval
    monkeypatch.chdir(request.config.rootpath)
    yield
    pyplot.close("all")
