"""Bytes into lines of text."""

import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import charset_normalizer

from ..messages import InputError

MAX_LINE = 1_000_000
_SAMPLE = 1 << 18


@contextmanager
def on_disk(name: str | Path) -> Iterator[Path]:
    """The path of a file that can be read twice. `-` is standard input; it and other pipes are copied to disk."""
    path = Path(name)
    if path.is_file():
        yield path
    elif str(name) == "-" or path.is_fifo():
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "standard input")
            with copy.open("wb") as target:
                shutil.copyfileobj(sys.stdin.buffer if str(name) == "-" else path.open("rb"), target)
            yield copy
    else:
        raise InputError(f"{name}: {'this is a folder' if path.is_dir() else 'no such file'}. Give a file's path.")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    with path.open("rb") as file:
        sample = file.read(_SAMPLE) + file.readline(4 * MAX_LINE)
        if file.read(1) and (whole := re.match(rb'(?s)(?:..)+(?=[\n"])', sample)):
            sample = whole.group()  # an even number of bytes, ending between characters
    found = charset_normalizer.from_bytes(sample, cp_isolation=["utf_8", "utf_16", "gb18030"]).best()
    remedy = f"{path}: not text in UTF-8, UTF-16 or GBK throughout. Save it as UTF-8."
    if found is None:
        raise InputError(remedy)
    try:
        with path.open(encoding=found.encoding) as text:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
    except UnicodeError as error:
        raise InputError(remedy) from error


def lines(path: Path) -> Iterator[str]:
    """Lines without their ends."""
    with open_text(path) as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
            line = line.removesuffix("\n")
            if len(line) > MAX_LINE:
                raise InputError(f"{path}, line {number}: over {MAX_LINE:,} characters. Split it.")
            if "\0" in line:
                raise InputError(f"{path}, line {number}: holds a NUL byte, so it is not plain text. Save it as UTF-8.")
            yield line
