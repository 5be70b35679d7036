"""The subcommand ``pdeval study``, which wraps `Study.add` and `Study.update`."""

import json
import shlex
from argparse import Namespace
from pathlib import Path

from pdeval.cli.inputs import records_of, typed_flags
from pdeval.study.options import READING
from pdeval.study.study import Study

_OPTIONS = ("reviewers", "n", "count", "worklist", "by", "threshold", "min_precision", "title")
_JSON_KEYS = ("run", "round", "done", "owed", "problems", "threshold", "results")


def study(options: Namespace) -> None:
    """Run ``pdeval study``: add a run or change options if any flag says so, and then update."""
    arguments = typed_flags(options, *_OPTIONS, *READING, "hide_records")
    if options.source is not None:
        arguments["id"] = (options.source, options.id)
    if options.by == ["none"]:
        arguments["by"] = []
    if options.records:
        arguments["records"] = records_of(options)
    if options.add is not None:
        arguments["pairs"] = Path(options.add)
    the_study = Study(options.folder)
    status = the_study.add(**arguments) if arguments else the_study.update()

    if options.format == "json":
        figures = {
            measure: dict(zip(("value", "low", "high"), row, strict=True))
            for measure, row in status.figures.items()
        }
        facts = {key: getattr(status, key) for key in _JSON_KEYS}
        print(json.dumps({**facts, "figures": figures, "remarks": status.remarks}, indent=2))
    else:
        print(status.describe(f"run: pdeval study {shlex.quote(options.folder)}"))
