"""fastText's lines: `__label__好评 屏幕很清楚`."""

import re
from collections.abc import Iterator

from .document import Document
from .textfile import TextFile

_LABEL = re.compile(r"(?:^|\s+)__label__([^\s,]+)(?:\s*,(?=\s))?")


def recognises(file: TextFile) -> bool:
    return bool(_LABEL.search(next((line for line in file.head if line.strip()), "")))


def read(file: TextFile) -> Document:
    return Document("fastText", _records(file))


def _records(file: TextFile) -> Iterator[tuple[int, dict[str, object]]]:
    for number, line in enumerate(file.records(), 1):
        yield number, {"text": _LABEL.sub("", line).strip(), "label": _LABEL.findall(line) or None}
