"""Entities given as strings, since nobody counts offsets by hand."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date

from ...messages import InputError, listed, log
from ..columns import PREDICTED, normalised
from ..examples import Span
from ..labels.printed import is_bracketed, parse_printed
from ..rows import Reader, Row, as_text
from .offsets import Mark, entity_type

_BETWEEN_MENTIONS = re.compile("[、；;\n\r]")
_NO_MENTION = {"", "无", "-", "—", "/", "N/A", "#N/A"}
_NOT_A_TYPE = re.compile(
    r"|(.*[ _])?id|no\.?|index|row|notes?|remarks?|comments?|unnamed.*|.*[序编]号|行号|备注|说明|#|column \d+"
)
_ENOUGH_TO_JUDGE = 3
_WITHIN_A_WORD = re.compile(r"(?<=\d)\.?\d|(?<=\d\.)\d|(?<=[A-Za-zÀ-ɏ])[A-Za-zÀ-ɏ]")
_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:[ T]00:00:00)?")  # as a spreadsheet's date cell is read


def locate(text: str, marks: Iterable[Mark]) -> tuple[list[Span], list[Mark]]:
    """Tags each occurrence of each string, longest first. Also returns the marks whose string is not in the text."""
    spans, missing, taken = [], [], bytearray(len(text))
    for mark in sorted(marks, key=lambda mark: -len(mark.text or "")):
        found = list(_occurrences(mark.text, text)) if mark.text else []
        missing += [] if found else [mark]
        for start, end in found:
            if not any(taken[start:end]):
                taken[start:end] = b"\1" * (end - start)
                spans.append(Span(start, end, mark.label))
    return sorted(spans), missing


def is_whole(text: str, start: int, end: int) -> bool:
    """A string does not match inside a longer number or Latin word."""
    return not (_WITHIN_A_WORD.match(text, start) or _WITHIN_A_WORD.match(text, end))


def _occurrences(string: str, text: str) -> Iterator[tuple[int, int]]:
    start = text.find(string)
    while start >= 0:
        end = start + len(string)
        if found := is_whole(text, start, end):
            yield start, end
        start = text.find(string, end if found else start + 1)


def to_spans(reader: Reader, row: Row, marks: Sequence[Mark]) -> list[Span]:
    types: dict[str | None, str] = {}
    for mark in marks:
        if types.setdefault(mark.text, mark.label) != mark.label:
            both = listed([types[mark.text], mark.label])
            raise InputError(f"{row.where}: {mark.text!r:.60} has two types, {both}. Keep one, or give offsets.")
    spans, missing = locate(row.text, marks)
    if missing:
        but = ", except inside a longer word or number" if (missing[0].text or "\0") in row.text else ""
        raise InputError(
            f"{row.where}: {missing[0].text!r:.60} ({missing[0].label}) is not in the text{but}. Copy it exactly from "
            "the text, with 、 between several."
        )
    tagged = {row.text[start:end] for start, end, _ in spans}
    for mark in (mark for mark in marks if mark.text not in tagged):
        # It stands only inside other entities. It nests there, unless they are of its own type.
        same = [span for span in spans if span.label == mark.label]
        places = _occurrences(mark.text or "", row.text)
        nested = [
            Span(a, b, mark.label) for a, b in places if not any(a < span.end and span.start < b for span in same)
        ]
        spans += nested
        if not nested:
            reader.leave_out(
                f"a {mark.label!r} overlaps another and is left out, since one type cannot nest", row.where
            )
    return spans


def from_cell(row: Row, label: object, cell: object) -> list[Mark]:
    """A list of strings, or one cell that may list several."""
    name = entity_type(label, row.where)
    if isinstance(cell, list | tuple):
        return [Mark(name, text) for item in cell if (text := as_text(item, row.where, "entity").strip())]
    if isinstance(cell, str) and cell not in row.text and is_bracketed(cell.strip() or " "):
        with suppress(ValueError):
            if isinstance(items := parse_printed(cell.strip(), True), list):
                return from_cell(row, label, items)
    parts = [part.strip() for part in _BETWEEN_MENTIONS.split(as_text(cell, row.where, "entity"))]
    # A comma may be inside a name, so it divides only a part that is not in the text as it stands.
    parts = [own.strip() for part in parts for own in ([part] if part in row.text else re.split("[，,]", part))]
    return [Mark(name, _as_spelled(part, row.text)) for part in parts if part not in _NO_MENTION]


def is_plain(string: str) -> bool:
    """Whether `from_cell` reads it as it is from among others."""
    return not (string in _NO_MENTION or _BETWEEN_MENTIONS.search(string) or string.startswith(("[", "{", "(")))


def _as_spelled(cell: str, text: str) -> str:
    """A spreadsheet turns a date that was copied into a cell into a real date, so its spelling is found again."""
    if cell in text or not (found := _DATE.fullmatch(cell)):
        return cell
    year, month, day = map(int, found.groups())
    month_and_day = rf"0?{month}\s*月\s*0?{day}\s*[日号]?|0?{month}[-/.]0?{day}"
    spellings = (
        rf"(?:{year}|{year % 100:02})\s*[年/.-]\s*(?:{month_and_day})|{year}{month:02}{day:02}",
        rf"0?{month}[-/.]0?{day}[-/.]{year}|0?{day}[-/.]0?{month}[-/.]{year}",
        month_and_day,
    )
    hits = (re.search(rf"(?<!\d)(?:{spelling})(?!\d)", text) for spelling in spellings)
    return next((hit[0].strip() for hit in hits if hit), cell)


def type_columns(reader: Reader, rows: Sequence[Row]) -> list[str]:
    """The columns of a table that are entity types, because their cells quote the texts."""
    found, others = [], []
    for name in reader.seen:
        if name in reader.used or _NOT_A_TYPE.fullmatch(normalised(name)):
            continue
        if normalised(name).startswith(PREDICTED):
            continue
        cells = [(row, row.record.get(name)) for row in rows]
        filled = [
            (row, marks) for row, cell in cells if not isinstance(cell, dict) and (marks := _try(row, name, cell))
        ]
        quoting = sum(any(mark.text and mark.text in row.text for mark in marks) for row, marks in filled)
        wordy = any(re.search(r"[^\W\d]", mark.text or "") for _, marks in filled for mark in marks)
        if filled and (2 * quoting >= len(filled) or (wordy and len(filled) < _ENOUGH_TO_JUDGE)):
            found.append(name)
        elif wordy or quoting or any(_DATE.match(mark.text or "") for _, marks in filled for mark in marks):
            others.append(name)
    if found and others:
        log.warning(
            f"{reader.name}: most cells of {listed(others)} are not in their texts, so they are not read as entities."
        )
    return found


def _try(row: Row, name: str, cell: object) -> list[Mark]:
    """A column of some other kind may hold anything."""
    return from_cell(row, name, cell) if isinstance(cell, str | int | date) or _is_strings(cell) else []


def _is_strings(cell: object) -> bool:
    return isinstance(cell, list) and all(isinstance(item, str) for item in cell)
