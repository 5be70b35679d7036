"""Running a subcommand, and saying what went wrong in the command line's own terms."""

import errno
import io
import sys
import warnings
from collections.abc import Sequence

from pdeval.cli.output import as_flag
from pdeval.cli.parser import build_parser
from pdeval.cli.reviews import audit
from pdeval.errors import Complaint, MissingExtraError
from pdeval.io.files import refuse_input_as_output

_INPUTS = ("result", "gold", "pairs", "records", "known", "answers", "decisions")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand, and return the exit code: 2 for bad input."""
    for stream in (sys.stdout, sys.stderr):
        # Windows gives a pipe its code page, which lacks most of the world's letters.
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    options = build_parser().parse_args(argv)
    if options.action is audit and not options.output:
        if options.worklist is not None:
            options.output = "worklist.xlsx"
        elif not options.answers:
            options.output = "review.xlsx"
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: _say("warning", message)
        try:
            inputs = [getattr(options, name, None) for name in _INPUTS]
            refuse_input_as_output(getattr(options, "output", None), inputs)
            options.action(options)
        except KeyboardInterrupt:
            return 130
        except MemoryError:
            _say(
                "error", "Out of memory. Large files can be scored in parts, with evaluate --dask."
            )
            return 2
        except (ValueError, OSError, MissingExtraError) as error:
            named = isinstance(error, OSError) and error.filename
            if getattr(error, "errno", None) == errno.ENOSPC:
                # A library's half-written files fail once more as they are cleaned up.
                sys.unraisablehook = lambda _: None
            _say("error", f"{error.filename}: {error.strerror}" if named else error)  # type: ignore[union-attr]
            return 2
    return 0


def _say(kind: str, message: object) -> None:
    text = message.spell(as_flag) if isinstance(message, Complaint) else message
    print(f"pdeval: {kind}: {text}", file=sys.stderr)
