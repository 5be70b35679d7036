"""Every example in the README and the manual runs, and prints what it says."""

import doctest
import inspect
import re
import shlex
import shutil
from glob import glob
from pathlib import Path

import pytest

import pdeval
from pdeval.cli import main
from pdeval.scoring.measures import MEASURES

ROOT = Path(__file__).parents[1]
# A build of the site leaves copies of some pages in docs/generated.
PAGES = [
    ROOT / "README.md",
    *sorted(set(ROOT.glob("docs/**/*.md")) - set(ROOT.glob("docs/generated/*.md"))),
]


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def expand_wildcards(words):
    """Replace each pattern by the files that it matches, as a shell does."""
    return [expanded for word in words for expanded in sorted(glob(word)) or [word]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, capsys):
    """Run a page's blocks in order. An `output` block is what the last command printed."""
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    names = {}
    printed = ""
    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", read(page), re.DOTALL | re.MULTILINE):
        if kind == "python":
            exec(block, names)
        elif kind == "pycon":
            test = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
            runner = doctest.DocTestRunner(
                optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
            )
            assert runner.run(test, clear_globs=False).failed == 0
            names = test.globs
        elif kind == "sh":
            for command in re.split(r"\n| && ", block.strip()):
                program, *words = expand_wildcards(shlex.split(command, comments=True))
                if program == "cp":
                    for file in words[:-1]:
                        shutil.copy(file, words[-1])
                elif program == "pdeval":
                    capsys.readouterr()
                    assert main(words) == 0
                    printed = capsys.readouterr().out
        elif kind == "output":
            assert printed.split() == block.split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(file).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_manual_names_every_measure_limit_and_public_name():
    assert [name for name in MEASURES if f"`{name}`" not in read("docs/measures.md")] == []
    assert all(measure.source in read("docs/measures.md") for measure in MEASURES.values())
    for name, value in vars(pdeval.limits).items():
        row = f"| `{name}` | {f'{value:,}' if isinstance(value, int) else 'None'} |"
        assert not name.isupper() or row in read("docs/scale.md")
    public = [*pdeval.__all__, *pdeval.sampling.__all__, *pdeval.alignments.__all__]
    classes = pdeval.Study, pdeval.Audit, pdeval.Report, pdeval.DedupAccessor
    for accessor in (*classes, pdeval.plot.PlotAccessor):
        methods = inspect.getmembers(accessor, inspect.isfunction)
        methods = {name: method for name, method in methods if not name.startswith("_")}
        assert all(">>>" in method.__doc__ for method in methods.values())
        public += methods
    assert [name for name in public if not re.search(rf"[`.]{name}\b", read("docs/api.md"))] == []
