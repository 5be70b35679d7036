import shutil
from unittest import mock

import pytest
from studies import finish, small

import pdeval
from pdeval.report.blocks import Picture
from pdeval.study import inbox


def without_charts():
    return mock.patch.object(Picture, "of", lambda _, caption: Picture("", caption))


@pytest.fixture(autouse=True, scope="module")
def _no_charts():
    """Every round writes a report, and drawing its charts would take most of these tests' time."""
    with without_charts():
        yield


@pytest.fixture(autouse=True, scope="module")
def _answers_parsed_once(request):
    """Every update parses every file of answers. Only the inbox's own tests need that repeated."""
    if request.path.name == "test_inbox.py":
        yield
        return
    read_file, parsed = inbox._read_file, {}

    def read_once(file):
        key = file.name, file.read_bytes()
        if key not in parsed:
            parsed[key] = read_file(file)
        return parsed[key].copy()

    with mock.patch.object(inbox, "_read_file", read_once):
        yield


@pytest.fixture
def study(tmp_path):
    """A study of a small job, with two reviewers who have not answered yet."""
    pairs, records, _ = small()
    study = pdeval.Study(tmp_path / "study")
    study.add(pairs, records=records, reviewers=["ann", "bo"], n=60)
    return study


@pytest.fixture(scope="session")
def _finished(tmp_path_factory):
    pairs, records, truth = small()
    study = pdeval.Study(tmp_path_factory.mktemp("finished") / "study")
    with without_charts():
        study.add(pairs, records=records, reviewers=["ann", "bo"], n=60)
        _, rounds = finish(study, truth)
    return study.folder, rounds


@pytest.fixture
def finished(_finished, tmp_path):
    """The same study once it is done, with right answers. It has been moved."""
    return pdeval.Study(shutil.copytree(_finished[0], tmp_path / "finished"))


@pytest.fixture
def finished_rounds(_finished):
    return _finished[1]
