"""Putting a finished folder in the place of an earlier one, so that a kill leaves one of the two whole."""

import ctypes
import os
import shutil
import sys
from pathlib import Path

from .folders import read_json, write_json
from .record import RECORD, model_files, replaceable

RESULT, JOURNAL, _PREVIOUS = "result", "swap.json", "previous"


def swap_in(work: Path, out: Path) -> None:
    """Makes `work/result` the folder `out`. The user's own files in `out` stay, as the very same files."""
    result = work / RESULT
    stale = replaceable(out) if out.exists() else []
    # Replacing the current directory would strand the user's shell, and a mount point cannot be moved at all.
    whole = not out.exists() or not (os.path.ismount(out) or Path.cwd().is_relative_to(out))
    if whole and out.exists():
        try:
            _link_others(out, result, stale)
        except OSError:  # The file system has no hard links.
            whole = False
    write_json(work / f"{JOURNAL}.tmp", {"record": read_json(result / RECORD), "stale": stale, "whole": whole})
    os.replace(work / f"{JOURNAL}.tmp", work / JOURNAL)
    _swap(work, out, stale, whole)
    _tidy(work, out, stale)


def finish_swap(work: Path, out: Path) -> None:
    """Completes a swap that was interrupted, if there is one."""
    if not (work / JOURNAL).exists():
        return
    journal = read_json(work / JOURNAL)
    new, in_place = (read_json(file) if file.exists() else None for file in (work / RESULT / RECORD, out / RECORD))
    if new == journal["record"] != in_place:
        # If the old model is still whole, the user may have worked in its folder since, so it is left alone.
        if journal["whole"] and out.exists():
            (work / JOURNAL).unlink()
            return
        _swap(work, out, journal["stale"], journal["whole"])
    _tidy(work, out, journal["stale"])


def _link_others(out: Path, result: Path, stale: list[str]) -> None:
    def ours(folder: str, names: list[str]) -> list[str]:
        return stale if Path(folder) == out else []

    shutil.copytree(out, result, symlinks=True, ignore=ours, copy_function=os.link, dirs_exist_ok=True)


def _swap(work: Path, out: Path, stale: list[str], whole: bool) -> None:
    result = work / RESULT
    if not whole:
        fresh = read_json(result / RECORD)
        for name in model_files(result):
            shutil.move(result / name, out / name)
        for name in set(stale) - {*fresh, RECORD}:
            (out / name).unlink(missing_ok=True)
        shutil.move(result / RECORD, out / RECORD)
    elif not (out.exists() and _exchange(result, out)):
        if out.exists():
            os.rename(out, work / _PREVIOUS)
        os.rename(result, out)


def _tidy(work: Path, out: Path, stale: list[str]) -> None:
    """Brings over any file that was put into the old folder during the swap, and then removes that folder."""
    for old in (work / RESULT, work / _PREVIOUS):
        for file in list(old.iterdir()) if old.exists() else ():
            if file.name not in stale and not os.path.lexists(out / file.name):
                shutil.move(file, out / file.name)
        shutil.rmtree(old, ignore_errors=True)
    (work / JOURNAL).unlink()


def _exchange(first: Path, second: Path) -> bool:
    """Swaps two folders in one system call, where the system and the file system have one."""
    if sys.platform not in ("linux", "darwin"):
        return False
    library, paths = ctypes.CDLL(None), (os.fsencode(first), os.fsencode(second))
    current_directory, exchange = -100, 2
    if hasattr(library, "renameat2"):
        return library.renameat2(current_directory, paths[0], current_directory, paths[1], exchange) == 0
    return hasattr(library, "renamex_np") and library.renamex_np(*paths, exchange) == 0
