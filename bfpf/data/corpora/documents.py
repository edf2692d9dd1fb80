"""A corpus as a stream of segments: runs of whole sentences, each the A or the B of a next-sentence pair."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import TypedDict

from ...messages import InputError
from ..formats import json_records
from ..formats.textfile import open_file
from ..options import ReadOptions, Source, Want
from ..rows import Reader

PAIR_LENGTH = 192  # tokens; a segment has at most half

_CLOSERS = "”’」』）》】\"')\\]"
_SENTENCE = re.compile(rf".+?(?:(?:[。！？!?]|…{{2,}})+[{_CLOSERS}]*|\.[{_CLOSERS}]*(?=\s+[^a-z\s])|$)", re.S)
_CLAUSE = re.compile(r".+?(?:[，；：、;]+|,(?!\d)|$)", re.S)
_UNIT = re.compile(r"[A-Za-z0-9]{1,24}|\S")  # about one token
_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".parquet")


class Segment(TypedDict):
    text: str
    document: int
    size: int


def split_sentences(paragraph: str) -> list[str]:
    """Closing quotation marks stay with their sentence, and the pieces join to the paragraph."""
    return _SENTENCE.findall(paragraph)


def size(text: str) -> int:
    return len(_UNIT.findall(text))


def as_sources(corpus: Source) -> list[Source]:
    """A path, a list of paths, or one collection of documents (strings, or rows with `text`)."""
    if isinstance(corpus, str | os.PathLike):
        return [corpus]
    items = list(corpus) if isinstance(corpus, Iterator) else corpus
    if isinstance(items, list | tuple) and items and all(map(_is_path, items)):
        return list(items)
    return [items]


def _is_path(item: object) -> bool:
    return isinstance(item, os.PathLike) or (isinstance(item, str) and (os.path.isfile(item) or item.endswith(".txt")))


def documents(sources: list[Source], options: ReadOptions) -> Iterator[Iterable[str]]:
    """Each document's paragraphs. Plain text has a blank line between documents; in a table, a row is one."""
    for source in sources:
        if isinstance(source, str | os.PathLike) and not _holds_rows(source, options):
            with open_file(source, options.encoding) as file:
                stripped = (line.strip() for line in file.lines())
                yield from (paragraphs for has_text, paragraphs in groupby(stripped, bool) if has_text)
        else:
            yield from (row.text.split("\n") for row in Reader(source, Want.TEXTS, options) if row.text.strip())


def _holds_rows(path: str | os.PathLike[str], options: ReadOptions) -> bool:
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file. A corpus is read twice, so it cannot be a pipe or a folder.")
    with open_file(path, options.encoding) as file:
        return file.suffix in _TABLES or json_records.recognises(file)


def segments(sources: list[Source], options: ReadOptions, longest: int) -> Iterator[Segment]:
    for number, paragraphs in enumerate(documents(sources, options)):
        for text in _document_segments(paragraphs, longest):
            yield {"text": text, "document": number, "size": size(text)}


def _document_segments(paragraphs: Iterable[str], longest: int) -> Iterator[str]:
    """A segment closes once it is long enough, whatever comes next, so its length says nothing of its successor."""
    enough = max(1, longest * 2 // 5)
    held, count = "", 0
    for paragraph in paragraphs:
        held += " " if held[-1:].isascii() and held else ""
        for piece in _pieces(paragraph.strip(), longest - enough):
            if size(held) >= enough:
                yield held.strip()
                held, count = "", count + 1
            held += piece
    # A short document still makes one pair, if it can be halved.
    parts = [held] if count else max(split_sentences(held), _CLAUSE.findall(held), key=lambda found: len(found) > 1)
    halves = ("".join(parts[: len(parts) // 2]), "".join(parts[len(parts) // 2 :]))
    yield from (half.strip() for half in halves if half.strip())


def passages(paragraph: str, longest: int) -> Iterator[str]:
    """The paragraph or, if it has more than about `longest` tokens, runs of its sentences that have no more."""
    if len(paragraph) <= longest:
        yield paragraph
        return
    held = ""
    for piece in _pieces(paragraph, longest):
        if size(held + piece) > longest:
            yield held.strip()
            held = ""
        held += piece
    yield held.strip()


def _pieces(paragraph: str, longest: int) -> Iterator[str]:
    """Sentences; one that is too long as its clauses; a clause that is too long in slices."""
    for sentence in split_sentences(paragraph):
        for clause in [sentence] if size(sentence) <= longest else _CLAUSE.findall(sentence):
            cuts = [0, *[unit.start() for unit in _UNIT.finditer(clause)][longest::longest], len(clause)]
            yield from (clause[start:end] for start, end in zip(cuts, cuts[1:], strict=False))
