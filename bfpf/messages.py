"""Errors, messages and progress bars. All of them go to standard error."""

import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from tqdm import tqdm

Row = TypeVar("Row")


class InputError(ValueError):
    """A problem that the user can fix. The message names the place and the remedy."""

    def __init__(self, message: str, chinese: str | None = None) -> None:
        super().__init__(message)
        self.chinese = chinese  # for the Chinese page


def printable(text: str) -> str:
    """A terminal would obey control characters, and a page would obey those that reverse the text's direction."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", " ", text)


def _make_printable(record: logging.LogRecord) -> bool:
    record.msg = printable(record.getMessage())
    record.args = ()
    return True


class _Handler(logging.Handler):
    """Prints a message, unless the application's own logging set-up is about to print it too."""

    def emit(self, record: logging.LogRecord) -> None:
        printed_by_root = log.propagate and any(
            getattr(handler, "stream", None) in (sys.stderr, sys.stdout) and handler.level <= record.levelno
            for handler in logging.root.handlers
        )
        if is_first_process() and not printed_by_root:
            prefix = "warning: " if record.levelno >= logging.WARNING else ""
            tqdm.write(prefix + record.getMessage(), file=sys.stderr)


log = logging.getLogger("bfpf")
log.addHandler(_Handler())
log.addFilter(_make_printable)
log.setLevel(logging.INFO)


class Stopped(Exception):
    """A person has stopped the work that a `Watcher` follows."""


@dataclass
class Watcher:
    """Follows the bars of one thread's work, for a page that shows its progress and may stop it."""

    stage: str = ""
    done: float = 0.0  # the share of that stage
    is_stopped: bool = False


class _Bar(tqdm):
    """A hidden bar counts too."""

    def __init__(self, description: str, total: float, initial: float) -> None:
        self._stage, form = description, "{l_bar}{bar}| {elapsed}, {remaining} left{postfix}"
        super().__init__(desc=description, total=total, initial=initial, bar_format=form, **_bar_options())
        self.update(0)

    def update(self, n: float = 1) -> None:
        super().update(n)
        self.n += n * self.disable
        if watching := watcher.get():
            watching.stage, watching.done = self._stage, self.n / (self.total or 1)
            if watching.is_stopped:
                raise Stopped


watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_bar: ContextVar[tqdm | None] = ContextVar("bar", default=None)
bars_hidden: ContextVar[bool] = ContextVar("bars_hidden", default=False)  # for a thread that works in the background


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def progress_bar(description: str, total: float, initial: float = 0) -> tqdm:
    """A bar with the time left. Raising the `bfpf` logger's level hides it."""
    return _Bar(description, total, initial)


def _bar_options() -> dict[str, float]:
    is_shown = is_first_process() and log.isEnabledFor(logging.INFO) and not bars_hidden.get()
    return {"mininterval": 0.2 if sys.stderr.isatty() else 20, "maxinterval": 60, "disable": not is_shown}


@contextmanager
def progress(description: str, texts: int) -> Iterator[tqdm]:
    """The one bar of a stage that reads about this many texts. The code that reads them calls `advance`."""
    with progress_bar(description, texts) as bar:
        previous = _bar.set(bar)
        try:
            yield bar
            bar.update(bar.total - bar.n)
        finally:
            _bar.reset(previous)


def progress_count(description: str, rows: Iterable[Row]) -> Iterator[Row]:
    """For a stream whose length is not known. The count appears only if it takes a while."""
    return iter(tqdm(rows, description, unit=" rows", delay=2, **_bar_options()))


@contextmanager
def silenced() -> Iterator[None]:
    """Hides the messages and the bars of work that is only a step in something larger."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def advance(texts: int) -> None:
    """Moves the current stage's bar, if there is one."""
    if (bar := _bar.get()) is not None:
        bar.update(min(texts, bar.total - bar.n))


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(name[:40]) for name in names[:most]) + more
