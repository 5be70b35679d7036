"""Data flows one way. `lint-imports` checks the imports; these check the calls."""

import ast
import cProfile
import pstats
import subprocess
import sys
from pathlib import Path

import pytest

import pdeval
from pdeval.cli import main


def test_nothing_calls_back_up_through_the_accessor():
    callers = [
        f"{path.name}:{node.lineno}"
        for path in Path(pdeval.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and node.attr == "dedup"
    ]
    assert callers == []


@pytest.mark.parametrize("way", ["python", "report", "evaluate"])
def test_a_result_is_validated_once_and_joined_once(paper, tmp_path, monkeypatch, way):
    monkeypatch.chdir(tmp_path)
    paper[0].to_csv("result.csv", index=False)
    paper[1].to_csv("gold.csv", index=False)
    with cProfile.Profile() as profile:
        if way == "python":
            paper[0].dedup.report(paper[1], "report.html")
        else:
            assert main([way, "result.csv", "--gold", "gold.csv"]) == 0
    calls = {name: stats[1] for (_, _, name), stats in pstats.Stats(profile).stats.items()}
    assert [calls[name] for name in ("_encode_worlds", "encode_labels", "join_gold")] == [1, 1, 1]


def test_dask_is_imported_only_on_use_and_then_has_the_accessor():
    program = (
        "import sys, pdeval; assert not {'dask', 'scipy.optimize'} & set(sys.modules); "
        "import dask.dataframe as dd; assert dd.DataFrame.dedup is pdeval.DaskDedupAccessor"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
