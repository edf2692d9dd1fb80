"""Entities given as strings, since nobody counts offsets by hand."""

import re
from collections.abc import Iterable, Sequence

from ...messages import InputError, listed, log
from ..columns import PREDICTED, normalised
from ..examples import Span
from ..rows import Reader, Row, as_text
from .offsets import Mark, entity_type

_BETWEEN_MENTIONS = re.compile("[、；;\n]")
_NO_MENTION = {"", "无", "-", "—", "/", "N/A", "#N/A"}
_NOT_A_TYPE = re.compile(
    r"|(.*[ _])?id|no\.?|index|row|notes?|remarks?|comments?|unnamed.*|.*[序编]号|行号|备注|说明|#"
)
_ENOUGH_TO_JUDGE = 3


def locate(text: str, marks: Iterable[Mark]) -> tuple[list[Span], list[Mark]]:
    """Tags each occurrence of each string, longest first. Also returns the marks whose string is not in the text."""
    spans, missing, taken = [], [], bytearray(len(text))
    for mark in sorted(marks, key=lambda mark: -len(mark.text or "")):
        found = [hit.span() for hit in re.finditer(re.escape(mark.text), text)] if mark.text else []
        missing += [] if found else [mark]
        for start, end in found:
            if not any(taken[start:end]):
                taken[start:end] = b"\1" * (end - start)
                spans.append(Span(start, end, mark.label))
    return sorted(spans), missing


def to_spans(row: Row, marks: Sequence[Mark]) -> list[Span]:
    types: dict[str | None, str] = {}
    for mark in marks:
        if types.setdefault(mark.text, mark.label) != mark.label:
            both = listed([types[mark.text], mark.label])
            raise InputError(f"{row.where}: {mark.text!r:.60} has two types, {both}. Keep one, or give offsets.")
    spans, missing = locate(row.text, marks)
    if missing:
        raise InputError(
            f"{row.where}: {missing[0].text!r:.60} ({missing[0].label}) is not in the text. Copy it exactly from the "
            "text, with 、 between several."
        )
    return spans


def from_cell(row: Row, label: object, cell: object) -> list[Mark]:
    """A list of strings, or one cell that may list several."""
    name = entity_type(label, row.where)
    if isinstance(cell, list | tuple):
        return [Mark(name, text) for item in cell if (text := as_text(item, row.where, "entity").strip())]
    parts = [part.strip() for part in _BETWEEN_MENTIONS.split(as_text(cell, row.where, "entity"))]
    # A comma may be inside a name, so it divides only a part that is not in the text as it stands.
    parts = [own.strip() for part in parts for own in ([part] if part in row.text else re.split("[，,]", part))]
    return [Mark(name, part) for part in parts if part not in _NO_MENTION]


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
        elif wordy:
            others.append(name)
    if found and others:
        log.warning(
            f"{reader.name}: most cells of {listed(others)} are not in their texts, so they are not read as entities."
        )
    return found


def _try(row: Row, name: str, cell: object) -> list[Mark]:
    """A column of some other kind may hold anything."""
    return from_cell(row, name, cell) if isinstance(cell, str | int) or _is_strings(cell) else []


def _is_strings(cell: object) -> bool:
    return isinstance(cell, list) and all(isinstance(item, str) for item in cell)
