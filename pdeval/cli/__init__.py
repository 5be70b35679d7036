"""The command ``pdeval``.

`main` parses the arguments with parser.py, and hands them to run.py. That calls the subcommand's
function, in commands.py, reviews.py or study.py. Throughout this folder, `options` is argparse's
namespace of the parsed flags.
"""

import io
import sys
from collections.abc import Sequence

from pdeval.cli.parser import build_parser

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand, and return the exit code: 2 for bad input."""
    _allow_any_character_in_output()
    options = build_parser().parse_args(argv)
    # This imports pandas, which --help, --version and a mistyped flag need not wait for.
    from pdeval.cli.run import run

    return run(options)


def _allow_any_character_in_output() -> None:
    """Write UTF-8 to pipes and files, and escape the characters that a terminal cannot show."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would give a pipe its code page, which lacks most of the world's letters.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
