"""Writing rows as .xlsx, .csv or .jsonl. Whatever a user typed stays text, and never becomes a formula."""

import csv
import json
import math
import pickle
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from ...messages import InputError
from ..formats.delimited import protected
from ..formats.document import Cell, Skipped
from ..formats.json_records import TypedNumber, json_line

Record = Mapping[str, object]
Sheets = Mapping[str, Sequence[Sequence[Cell]]]  # the rows of further sheets, by their titles
Heading = Callable[[], dict[str, str]]  # Once all records are read, it gives the keys to write, with their headers.
Item = TypeVar("Item")

_SUFFIXES = (".xlsx", ".csv", ".jsonl")
_EXCEL_DIGITS = 15
_PLAIN_NUMBER = re.compile(
    r"0|-?(?:[1-9]\d{0,8}|(?:0(?!\.0000)|[1-9]\d{0,8})\.\d{0,5}[1-9])", re.A
)  # It reads back as typed.


def check_suffix(out: Path) -> None:
    if out.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{out}: give --out a name that ends in .xlsx, .csv or .jsonl.")


def write_records(
    file: Path,
    records: Iterable[Record | Skipped],
    columns: Sequence[str] | Heading = (),
    sheets: Sheets | None = None,
    choices: tuple[int, Sequence[str]] | None = None,
) -> None:
    """A table's header is a list of `columns`, and then any other keys of the records. Memory stays flat."""
    if file.suffix.lower() == ".jsonl":
        kept = (record for record in records if not isinstance(record, Skipped))
        with file.open("w", encoding="utf-8") as lines, _spooled(kept) as rows:
            names = columns() if callable(columns) else None
            for row in rows:
                named = row if names is None else {names[key]: value for key, value in row.items() if key in names}
                lines.write(json_line(named, keeps_numbers=True) + "\n")
    elif file.suffix.lower() == ".csv":
        with file.open("w", encoding="utf-8-sig", errors="replace", newline="") as stream:  # Excel needs the mark.
            csv.writer(stream).writerows(map(_inert, row) for row in _table(records, columns))
    else:
        from .workbook import write_workbook

        write_workbook(file, {"Sheet": _table(records, columns, has_numbers=True), **(sheets or {})}, choices)


@contextmanager
def _spooled(items: Iterable[Item]) -> Iterator[Iterator[Item]]:
    """Reads all the items into a temporary file, and then gives them again."""
    with tempfile.TemporaryFile() as spool:
        count = 0
        for item in items:
            pickle.dump(item, spool)
            count += 1
        spool.seek(0)
        yield (pickle.load(spool) for _ in range(count))


def is_number(cell: object) -> bool:
    """Whether it can stand in a column of numbers, such as stars. An id such as 007, or a long one, stays text."""
    return not isinstance(cell, str) or not cell or bool(_PLAIN_NUMBER.fullmatch(cell))


def as_number(cell: Cell) -> Cell:
    return json.loads(cell) if cell and isinstance(cell, str) else cell


def _table(
    records: Iterable[Record | Skipped], columns: Sequence[str] | Heading, has_numbers: bool = False
) -> Iterator[list[Cell]]:
    """The header depends on every record, so the records wait in a temporary file."""
    names, worded = dict.fromkeys(() if callable(columns) else columns), set[str]()

    def as_cells(record: Record | Skipped) -> dict[str, Cell] | Skipped:
        if isinstance(record, Skipped):
            return record
        names.update(dict.fromkeys(record))
        cells = {name: _cell(value) for name, value in record.items()}
        worded.update(name for name, cell in cells.items() if not (name in worded or has_numbers and is_number(cell)))
        return cells

    with _spooled(map(as_cells, records)) as rows:
        header = columns() if callable(columns) else {name: name for name in names}
        is_headed = False
        for record in rows:
            if not is_headed and not (isinstance(record, Skipped) and record.above_header):
                is_headed = True
                yield list(header.values())
            if isinstance(record, Skipped):
                yield list(record.cells)
            else:
                yield [record.get(name) if name in worded else as_number(record.get(name)) for name in header]
        if not is_headed:
            yield list(header.values())


def _cell(value: object) -> Cell:
    """A number stays a number unless Excel would round it, as it does an 18-digit id."""
    if isinstance(value, TypedNumber | int) and not isinstance(value, bool):
        digits = str(value)
        if len(digits) > _EXCEL_DIGITS:
            return digits
        return int(digits) if digits.lstrip("-").isdigit() else _cell(float(digits))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple | dict):
        return json_line(value, keeps_numbers=True)
    return value if value is None or isinstance(value, bool) else str(value)


def _inert(cell: Cell) -> Cell:
    return protected(cell) if isinstance(cell, str) else cell
