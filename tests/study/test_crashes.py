"""A study stays whole if its process is killed, or if two update it at once."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from unittest import mock

import pandas as pd
import pytest
from studies import answered, finish, hand_in, small

import pdeval


@contextmanager
def snapshots(folder, into):
    """Copy the folder just before each write takes effect, which is how a kill would leave it."""
    copies = []
    replace = os.replace

    def copy_and_replace(draft, target):
        copies.append(shutil.copytree(folder, into / f"kill-{len(copies)}"))
        replace(draft, target)

    with mock.patch("os.replace", copy_and_replace):
        yield copies


def outcome(study, status):
    """Return all that a user sees of a study."""
    visible = {
        str(file.relative_to(study.folder)): file.read_bytes()
        for pattern in ("*.csv", "*.html", "to_review/*", "**/*.partial")
        for file in study.folder.glob(pattern)
    }
    due = [sheet.astype(str).to_numpy().tolist() for sheet in status.due]
    return visible, due, status.run, status.round, status.done, status.figures


@pytest.mark.parametrize("step", ["first run", "recheck", "delivery", "next run"])
def test_a_kill_at_each_write(tmp_path, step):
    pairs, records, truth = small(40)
    study = pdeval.Study(tmp_path / "study")

    def act(study):
        if step == "first run":
            return study.add(pairs, records=records, reviewers=["ann", "bo"], n=20)
        if step == "next run":
            return study.add(small(50)[0], records=small(50)[1])
        return study.update()

    if step != "first run":
        hand_in(study, answered(study.add(pairs, records=records, n=20).due[0], truth))
    if step == "delivery":
        hand_in(study, answered(study.update().due[0], truth))
    if step == "next run":
        finish(study, truth)
    with snapshots(study.folder, tmp_path) as killed:
        status = act(study)
    assert len(killed) > 4 and status.done == (step == "delivery")
    for folder in killed:
        resumed = pdeval.Study(folder)
        assert outcome(resumed, act(resumed)) == outcome(study, status)


def test_two_updates_at_once_draw_one_round(study, tmp_path):
    *_, truth = small()
    for sheet in study.update().due:
        hand_in(study, answered(sheet, truth))
    alone = pdeval.Study(shutil.copytree(study.folder, tmp_path / "alone"))
    command = [sys.executable, "-m", "pdeval", "study", study.folder]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0] and outputs[0] == outputs[1]
    pd.testing.assert_frame_equal(pd.concat(study.update().due), pd.concat(alone.update().due))


def test_an_update_waits_for_the_one_that_is_running(study):
    second = threading.Thread(target=pdeval.Study(study.folder).update)
    with study._folder.locked():
        second.start()
        second.join(timeout=1)
        assert second.is_alive()
    second.join()
