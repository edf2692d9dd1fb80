"""Entities marked inside their text, as in Rasa's Markdown: `[王芳](人名)搬到[杭州](地名)了`."""

import re
from collections.abc import Iterator

from .document import Document
from .textfile import TextFile

# Rasa may add a synonym after a colon. A Markdown link has a slash, and is left as text.
_MARK = re.compile(r"\[([^\[\]]+)\][(（]([^()（）\[\]/:\s]+)(?::[^()/\[\]]*)?[)）]")


def recognises(file: TextFile) -> bool:
    return any(_MARK.search(line) for line in file.head)


def read(file: TextFile) -> Document:
    return Document("inline entities", _records(file))


def _records(file: TextFile) -> Iterator[tuple[int, dict[str, object]]]:
    for number, line in enumerate(file.lines(), 1):
        entities, removed = [], 0
        for mark in _MARK.finditer(line):
            start = mark.start() - removed
            entities.append({"start": start, "end": start + len(mark[1]), "label": mark[2], "text": mark[1]})
            removed += len(mark[0]) - len(mark[1])
        if line.strip():
            yield number, {"text": _MARK.sub(r"\1", line), "entities": entities}
