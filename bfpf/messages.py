"""Errors, notes and progress bars. All of them go to standard error."""

import logging
import os
import sys
from typing import Any

from tqdm import tqdm


class InputError(ValueError):
    """Something the user can mend. The message names the place and the remedy."""


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if _first_process():
            prefix = "warning: " if record.levelno >= logging.WARNING else ""
            tqdm.write(prefix + record.getMessage(), file=sys.stderr)


log = logging.getLogger("bfpf")
log.addHandler(_Handler())
log.setLevel(logging.INFO)


def _first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def progress(description: str, total: float, **options: Any) -> tqdm:
    """A bar with the time left. Raising the `bfpf` logger's level hides it."""
    return tqdm(
        desc=description,
        total=total,
        bar_format="{l_bar}{bar}| {elapsed}, {remaining} left{postfix}",
        mininterval=0.2 if sys.stderr.isatty() else 20,
        maxinterval=60,
        disable=not (_first_process() and log.isEnabledFor(logging.INFO)),
        **options,
    )


def listed(names: list[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(name[:40]) for name in names[:most]) + more
