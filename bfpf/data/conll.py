"""CoNLL columns, by character or by word, as records of `text`, `tokens` and `tags`."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from .tags import is_tag
from .textfile import lines

_SUFFIXES = (".conll", ".conllu", ".bio", ".iob", ".iob2", ".bioes", ".bmes")


def recognises(path: Path) -> bool:
    """By its suffix, or because nearly all of its first lines hold a token and a tag."""
    if path.suffix.lower() in _SUFFIXES:
        return True
    rows = [_cells(line) for line in islice(lines(path), 200) if line.strip() and not _is_comment(line)]
    tags = [next((cell for cell in row[1:] if is_tag(cell)), None) for row in rows]
    in_a_scheme = any(tag and (tag == "O" or len(tag) > 2) and tag[0].isupper() for tag in tags)
    return in_a_scheme and len(rows) > 1 and tags.count(None) <= len(rows) // 10


def read(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each sentence with the number of its first line. The text does not depend on the tags, which may be absent."""
    content = ((number, line) for number, line in enumerate(lines(path), 1) if not _is_comment(line))
    for has_text, group in groupby(content, lambda entry: bool(entry[1].strip(" \t"))):
        if not has_text:
            continue
        numbers, rows = zip(*((number, _cells(line)) for number, line in group), strict=True)
        numbered = all(row[0] == str(place) for place, row in enumerate(rows, 1)) and (
            all(len(row) > 1 for row in rows) and not all(len(row) == 2 and is_tag(row[1]) for row in rows)
        )
        rows = tuple(row[1:] if numbered else row for row in rows)
        # Of several columns that look like tags, the entities' is the last; a chunk column comes before it.
        columns = range(1, max(map(len, rows)))
        counts = {c: sum(c < len(row) and is_tag(row[c]) for row in rows) for c in reversed(columns)}
        column = max(counts, key=counts.__getitem__, default=1)
        tokens = [row[0] for row in rows]
        tags = [row[column] if column < len(row) else "" for row in rows]
        yield numbers[0], {"text": join(tokens)[0], "tokens": tokens, "tags": tags, "lines": numbers}


def join(tokens: Sequence[str]) -> tuple[str, list[int]]:
    """The text, and where each token starts. Only words in Latin letters or digits get a space between them."""
    by_word = any(len(token) > 1 for token in tokens)
    text, starts = "", []
    for token in tokens:
        if by_word and re.fullmatch("[0-9A-Za-zÀ-ɏ]{2}", text[-1:] + token[:1]):
            text += " "
        starts.append(len(text))
        text += token
    return text, starts


def _cells(line: str) -> list[str]:
    line = line.rstrip(" \t")
    cells = [cell.strip(" ") for cell in line.split("\t")] if "\t" in line else re.split(" +", line)
    if cells[0]:
        return [cell for cell in cells if cell]
    rest = [cell for cell in cells if cell]
    return rest if len(rest) > 1 and not is_tag(rest[0]) else [" ", *rest]  # an indent, or a space as token


def _is_comment(line: str) -> bool:
    if line.startswith("-DOCSTART-"):
        return True
    cells = line.split()
    is_token = len(cells) == 1 or (" = " not in line and any(is_tag(cell) for cell in cells[1:]))
    return line.startswith("#") and not is_token
