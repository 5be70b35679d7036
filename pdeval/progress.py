"""The one line that says what a long call is doing, in a terminal or a notebook.

Code only names its work, with `step`, `shown` or `track`, and these nest. While any is open, a
thread redraws the line from their names and counts, so even a single long step is seen to be
alive. The line appears once the outermost has lasted `DELAY` seconds, and is wiped when that ends.
Nothing is shown in a pipe, for work outside the main thread, or if `TQDM_DISABLE` is set.
"""

import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Arguments = ParamSpec("Arguments")

DELAY = 2.0
INTERVAL = 0.25


@dataclass(eq=False)
class Step:
    """Work under way. Add to `done` as it goes, if it has a `total`."""

    what: str
    total: int | None = None
    done: int = 0
    began: float = field(default_factory=time.monotonic)


# The main thread's steps, outermost first.
_open: list[Step] = []


@contextmanager
def step(what: str, total: int | None = None) -> Iterator[Step]:
    """Name the work of a `with` block, such as "Reading pairs"."""
    this = Step(what, total)
    if threading.current_thread() is not threading.main_thread():
        yield this
        return
    stop = None if _open else _start_drawing()
    _open.append(this)
    try:
        yield this
    finally:
        if stop:
            # An error can leave a loop within unfinished.
            _open.clear()
            stop()
        elif this in _open:
            _open.remove(this)


def shown(what: str) -> Callable[[Callable[Arguments, Item]], Callable[Arguments, Item]]:
    """Make each call of a function a `step`."""

    def decorate(function: Callable[Arguments, Item]) -> Callable[Arguments, Item]:
        @wraps(function)
        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Item:
            with step(what):
                return function(*args, **kwargs)

        return call

    return decorate


def track(items: Iterable[Item], what: str, total: int | None = None) -> Iterator[Item]:
    """Make a loop a `step` that counts its items. `total` is their number, if they have no `len`.

    Write it in the `for` itself, or within a `step`, so that an error ends it too.
    """
    with step(what, len(items) if isinstance(items, Sized) else total) as this:
        for item in items:
            yield item
            this.done += 1


def _start_drawing() -> Callable[[], None]:
    """Start the thread that draws, if anyone can see it, and return what stops it."""
    screen = _screen()
    if screen is None:
        return lambda: None
    ended = threading.Event()

    def draw() -> None:
        pause, drawn = DELAY, False
        # A closed terminal must not spoil the work.
        with suppress(OSError, ValueError):
            while not ended.wait(pause):
                pause = INTERVAL
                if steps := _open.copy():
                    screen.show(_line(steps, screen.width()))
                    drawn = True
            if drawn:
                screen.show("")

    thread = threading.Thread(target=draw, name="pdeval progress", daemon=True)
    thread.start()

    def stop() -> None:
        ended.set()
        thread.join()

    return stop


def _line(steps: list[Step], width: int) -> str:
    """Name the outermost and the innermost step, with a bar for the innermost that counts."""
    now = time.monotonic()
    names = dict.fromkeys([steps[0].what, steps[-1].what])
    title = f"[{tqdm.format_interval(now - steps[0].began)}] {' > '.join(names)}"
    counting = [each for each in steps if (each.total or 0) > 1]
    if not counting:
        return f"{title} ..."[:width]
    last = counting[-1]
    return tqdm.format_meter(
        min(last.done, last.total or 0),
        last.total,
        now - last.began,
        ncols=width,
        prefix=title,
        ascii=True,
        bar_format="{desc} {percentage:3.0f}%|{bar}| {remaining} left",
    )


class _Terminal:
    def __init__(self) -> None:
        self._stream, self._length = sys.stderr, 0

    def width(self) -> int:
        with suppress(OSError, ValueError):
            if columns := os.get_terminal_size(self._stream.fileno()).columns:
                return min(columns - 1, 100)
        return min(shutil.get_terminal_size().columns - 1, 100)

    def show(self, line: str) -> None:
        # The cursor rests at the start, so that a warning overwrites the line.
        self._stream.write(f"\r{line.ljust(self._length)}\r")
        self._stream.flush()
        self._length = len(line)


class _Notebook:
    """A plain output that is updated in place. It needs no widget, and is not red as stderr is."""

    def __init__(self) -> None:
        self._output: Any = None

    def width(self) -> int:
        return 90

    def show(self, line: str) -> None:
        data = {"text/plain": line}
        if self._output is None:
            self._output = sys.modules["IPython.display"].display(data, raw=True, display_id=True)
        else:
            self._output.update(data, raw=True)


def _screen() -> _Terminal | _Notebook | None:
    if os.environ.get("TQDM_DISABLE"):
        return None
    if "IPython.display" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
        return _Notebook()
    # There may be no stderr at all, or a closed one.
    with suppress(AttributeError, ValueError):
        if sys.stderr.isatty():
            return _Terminal()
    return None
