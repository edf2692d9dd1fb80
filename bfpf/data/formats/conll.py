"""CoNLL columns, by character or by word, as records of `text`, `tokens` and `tags`."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import multimode

from ..entities.tags import is_tag
from ..options import Want
from .document import Document
from .textfile import TextFile

SUFFIXES = (".conll", ".conllu", ".bio", ".iob", ".iob2", ".bioes", ".bmes")
_LATIN_PAIR = re.compile("[0-9A-Za-zÀ-ɏ]{2}")
_POSITIONED = re.compile(r"(.)\d+|(.+?)\d")  # a character, and its place in its word


def recognises(file: TextFile, want: Want) -> bool:
    """Whether nearly all of the first lines hold a token and a tag.

    Where only texts are wanted, `S-Pen` may be a word, so there must also be tokens outside any entity.
    """
    rows = [_cells(line) for line in file.head if line.strip() and not _is_comment(line)]
    tags = [next((cell for cell in row[1:] if is_tag(cell)), None) for row in rows]
    has_entity = any(tag and len(tag) > 2 and tag[0].isupper() for tag in tags)
    if want is Want.ENTITIES:
        plausible = has_entity or "O" in tags
    else:
        by_character = all(len(row[0]) == 1 for row in rows)
        plausible = has_entity and ("O" in tags or by_character) or tags.count("O") >= (2 if by_character else 10)
    return plausible and len(rows) > 1 and tags.count(None) <= len(rows) // 10


def read(file: TextFile) -> Document:
    return Document("CoNLL", _sentences(file, _has_positions(file)))


def _has_positions(file: TextFile) -> bool:
    """Whether the tokens are written as in Weibo NER: 科0 技1 的0."""
    tokens = [_cells(line)[0] for line in file.head if line.strip() and not _is_comment(line)]
    positioned = sum(bool(re.fullmatch(r".\d\d?", token)) for token in tokens)
    return (
        len(tokens) > 1 and tokens[0][1:] == "0" and positioned >= 0.9 * len(tokens) and not "".join(tokens).isdigit()
    )


def _sentences(file: TextFile, positioned: bool) -> Iterator[tuple[int, dict[str, object]]]:
    """Each sentence with the number of its first line. The text does not depend on the tags, which may be absent."""
    widths = [len(_cells(line)) for line in file.head if line.strip() and not _is_comment(line)]
    width = min(multimode(widths), default=0)
    content = ((number, line) for number, line in enumerate(file.lines(), 1) if not _is_comment(line))
    for has_text, group in groupby(content, lambda entry: bool(entry[1].strip(" \t"))):
        if not has_text:
            continue
        numbers, rows = zip(*((number, _cells(line)) for number, line in group), strict=True)
        numbered = all(row[0] == str(place) for place, row in enumerate(rows, 1)) and (
            all(len(row) > 1 for row in rows) and not all(len(row) == 2 and is_tag(row[1]) for row in rows)
        )
        if len(rows) == 1 or any(len(row) <= width for row in rows):  # Otherwise it has more columns than the others.
            rows = tuple(_with_whole_token(row, int(numbered), width) for row in rows)
        rows = tuple(row[1:] if numbered else row for row in rows)
        # Of several columns that look like tags, the entities' is the last; a chunk column comes before it.
        columns = range(1, max(map(len, rows)))
        counts = {c: sum(c < len(row) and is_tag(row[c]) for row in rows) for c in reversed(columns)}
        column = max(counts, key=counts.__getitem__, default=1)
        tokens = [_without_position(row[0]) if positioned else row[0] for row in rows]
        tags = [row[column] if column < len(row) else "" for row in rows]
        text = "".join(tokens) if positioned else join(tokens)[0]
        yield numbers[0], {"text": text, "tokens": tokens, "tags": tags, "lines": numbers}


def _with_whole_token(row: list[str], place: int, width: int) -> list[str]:
    """A line with more cells than the others has spaces in its token."""
    end = place + 1 + len(row) - width
    if width < 2 or end <= place + 1 or any(map(is_tag, row[place + 1 : end])) or not any(map(is_tag, row[end:])):
        return row
    return [*row[:place], " ".join(row[place:end]), *row[end:]]


def _without_position(token: str) -> str:
    found = _POSITIONED.fullmatch(token)
    return found[1] or found[2] if found else token


def join(tokens: Sequence[str]) -> tuple[str, list[int]]:
    """The text, and where each token starts. Only words in Latin letters or digits get a space between them."""
    by_word = any(len(token) > 1 for token in tokens)
    text, starts = "", []
    for token in tokens:
        if by_word and _LATIN_PAIR.fullmatch(text[-1:] + token[:1]):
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
