"""Runs a parsed subcommand, and prints its warnings and errors as lines without a traceback.

Where a message advises a Python argument, such as ``missing='drop'``, it is printed with the
matching flag, ``--missing drop``.
"""

import errno
import sys
import warnings
from argparse import Namespace

from pdeval.cli import commands, reviews, study
from pdeval.cli.output import as_flag
from pdeval.errors import Complaint, MissingExtraError
from pdeval.io.files import refuse_input_as_output

_SUBCOMMANDS = {
    "study": study.study,
    "evaluate": commands.evaluate,
    "sweep": commands.sweep,
    "report": commands.report,
    "audit": reviews.audit,
    "sample": reviews.sample,
    "estimate": reviews.estimate,
}
_INPUT_FILE_FLAGS = ("result", "gold", "pairs", "records", "known", "answers", "decisions")
# These exit codes are the ones that argparse gives for a bad flag, and a shell for Ctrl-C.
_BAD_INPUT = 2
_INTERRUPTED = 130


def run(options: Namespace) -> int:
    """Run the subcommand that `options` name, and return the exit code."""
    if options.command == "audit" and not options.output:
        _set_default_audit_output(options)
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: _print_message("warning", message)
        try:
            input_files = [getattr(options, flag, None) for flag in _INPUT_FILE_FLAGS]
            refuse_input_as_output(getattr(options, "output", None), input_files)
            _SUBCOMMANDS[options.command](options)
        except KeyboardInterrupt:
            return _INTERRUPTED
        except MemoryError:
            advice = "To score large files in parts, use pdeval evaluate --dask."
            _print_message("error", f"Out of memory. {advice}")
            return _BAD_INPUT
        except OSError as error:
            if error.errno == errno.ENOSPC:
                # On a full disk, a library's half-written files fail again as they are cleaned up.
                sys.unraisablehook = lambda _: None
            message = f"{error.filename}: {error.strerror}" if error.filename else error
            _print_message("error", message)
            return _BAD_INPUT
        except (ValueError, MissingExtraError) as error:
            _print_message("error", error)
            return _BAD_INPUT
    return 0


def _set_default_audit_output(options: Namespace) -> None:
    """Name the file for a new worklist or sheet. A recheck gets its name when drawn."""
    if options.worklist is not None:
        options.output = "worklist.xlsx"
    elif not options.answers:
        options.output = "review.xlsx"


def _print_message(severity: str, message: object) -> None:
    text = message.message(as_flag) if isinstance(message, Complaint) else message
    print(f"pdeval: {severity}: {text}", file=sys.stderr)
