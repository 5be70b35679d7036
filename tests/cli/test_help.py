"""--help explains every argument, and its examples run."""

import shlex
import shutil
from pathlib import Path

import pytest

import pdeval
from pdeval.cli import main, overviews
from pdeval.cli.parser import build_parser

DATA = Path(__file__).parents[2] / "data"


@pytest.mark.parametrize("command", overviews.SUBCOMMANDS)
def test_every_argument_is_explained(command):
    parser = build_parser()._subparsers._group_actions[0].choices[command]
    assert [action.dest for action in parser._actions if len((action.help or "").split()) < 4] == []
    assert f"  pdeval {command} " in parser.format_help()


@pytest.mark.parametrize("command", overviews.SUBCOMMANDS)
def test_the_examples_run(command, tmp_path, monkeypatch):
    shutil.copytree(DATA, tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    if command == "estimate":
        records = "data/records.csv"
        result = pdeval.from_pairs("data/predictions.csv", tuples=records, threshold=0.8)
        of_pairs = result.dedup.review_sheet(20, rng=0).assign(correct="yes")
        of_records = result.dedup.review_sheet(20, unit="records", rng=0).assign(duplicates="none")
        pdeval.sampling.write_sheet(of_pairs, "review.xlsx")
        pdeval.sampling.write_sheet(of_records, "records.xlsx")
    for example in overviews.SUBCOMMANDS[command].examples.values():
        assert main(shlex.split(example)) == 0
