"""Writing a new workbook, and adding columns to a user's own."""

import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from xml.sax.saxutils import escape

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import column_index_from_string, get_column_letter
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.datavalidation import DataValidation

from ...messages import InputError
from ..formats.document import Cell, Document
from .ranges import Parts, extend_ranges, unhidden

MAX_ROWS, MAX_COLUMNS, MAX_CELL = 1_048_576, 16_384, 32_767  # Excel's own limits
MAX_SHEET_BYTES = 10**9
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|(?<=\r)\n|_(?=x[0-9A-Fa-f]{4}_)")
_ROW = re.compile(r"<(\w+:|)row\b([^>]*?)(?:/>|>(.*?)</\1row>)", re.S)
_CELL = re.compile(r"<(\w+:|)c\b([^>]*?)(?:/>|>(.*?)</\1c>)", re.S)
_PLACE = re.compile(r"""\br=["']([A-Z]*)(\d+)""")
_STYLE = re.compile(r""" s=["']\d+["']""")


def _escaped(text: str) -> str:
    """Characters that XML cannot hold, in Excel's own escapes."""
    return _UNSAFE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def write_workbook(
    file: Path, sheets: Mapping[str, Iterable[Sequence[Cell]]], choices: tuple[int, Sequence[str]] | None = None
) -> None:
    """`choices` are a column of the first sheet, counted from 0, and what its drop-down list offers."""
    book = openpyxl.Workbook(write_only=True)
    created = [(book.create_sheet(title), rows) for title, rows in sheets.items()]
    if choices:  # A list that is written into the rule may have only 255 characters, so it goes in a hidden sheet.
        created.append((book.create_sheet("Choices"), [[name] for name in choices[1]]))
        created[-1][0].sheet_state, letter = "hidden", get_column_letter(choices[0] + 1)
        rule = DataValidation("list", f"Choices!$A$1:$A${len(choices[1])}", sqref=f"{letter}2:{letter}{MAX_ROWS}")
        created[0][0].data_validations.append(rule)

    def cell(sheet: object, value: Cell, number: int) -> object:
        if not isinstance(value, str) or not value:
            return None if value == "" else value
        if len(text := _escaped(value)) > MAX_CELL:
            raise InputError(
                f"Row {number} has a cell of over {MAX_CELL:,} characters, Excel's limit. Write .csv or .jsonl."
            )
        written = WriteOnlyCell(sheet, text)
        written.data_type = "s"  # Otherwise a text that starts with = would be a formula.
        return written

    try:
        for sheet, number, row in ((own, *row) for own, rows in created for row in enumerate(rows, 1)):
            if number > MAX_ROWS:
                raise InputError(f"There are over {MAX_ROWS:,} rows, which is Excel's limit. Write .csv or .jsonl.")
            if len(row) > MAX_COLUMNS:
                raise InputError(
                    f"There are over {MAX_COLUMNS:,} columns, which is Excel's limit. Write .csv or .jsonl."
                )
            sheet.append([cell(sheet, value, number) for value in row])
    finally:
        book.save(file)  # This also closes openpyxl's own temporary file.


def check_size(source: Path, sheet_path: str) -> None:
    with zipfile.ZipFile(source) as archive:
        if archive.getinfo(sheet_path).file_size > MAX_SHEET_BYTES:
            raise InputError(f"{source}: the sheet is over 1 GB when unpacked. Write .csv or .jsonl.")


def add_columns(
    source: Path,
    document: Document,
    added: Mapping[int, Sequence[Cell]],
    target: Path,
    sheets: Mapping[str, Sequence[Sequence[Cell]]] | None = None,
) -> None:
    """Copies a workbook with cells added to some rows of one sheet, after its last column that holds anything.

    The sheet's XML is edited and all else is copied as it is. Loading and saving with openpyxl would drop charts,
    pictures and the stored values of formulas. `sheets` are new ones, by their titles.
    """
    assert document.sheet_path
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as copy:
        xml = original.read(document.sheet_path).decode()
        first, count = _first_free_column(xml, added), max(map(len, added.values()), default=0)
        if first + count > MAX_COLUMNS:
            raise InputError("The sheet has no room for more columns. Write .csv or .jsonl.")
        parts = Parts(original)
        xml, headers = extend_ranges(parts, xml, document, first, added.get(document.header_row, ()))
        xml = unhidden(xml, first, first + count - 1)
        for title, rows in (sheets or {}).items():
            parts.add_sheet(title, "".join(_new_row(number, row) for number, row in enumerate(rows, 1)))
        for name in dict.fromkeys([*original.namelist(), *parts.changed]):
            with copy.open(name, "w") as written:
                if name == document.sheet_path:
                    for piece in _with_cells(xml, added, first, count, document.header_row, headers):
                        written.write(piece.encode())
                elif name in parts.changed:
                    written.write(parts.changed[name].encode())
                else:
                    with original.open(name) as content:
                        shutil.copyfileobj(content, written)


def _first_free_column(xml: str, rows: Mapping[int, object]) -> int:
    """A merged block is in the way only if it reaches the rows that get new cells, which a title does not."""
    filled = (column for row in _ROW.finditer(xml) for column, cell in _cells(row) if cell[3])
    blocks = map(CellRange, re.findall(r'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)', xml))
    merged = (own.max_col for own in blocks if any(row in rows for row in range(own.min_row, own.max_row + 1)))
    return 1 + max(chain(filled, merged), default=0)


def _new_row(number: int, row: Sequence[Cell]) -> str:
    places = (f' r="{get_column_letter(column)}{number}"' for column in range(1, len(row) + 1))
    cells = (_cell("", place, value) for place, value in zip(places, row, strict=True) if value is not None)
    return f'<row r="{number}">{"".join(cells)}</row>'


def _with_cells(
    xml: str, added: Mapping[int, Sequence[Cell]], first: int, count: int, header_row: int, headers: Mapping[int, str]
) -> Iterator[str]:
    """`headers` are for columns before `first` that a table has taken in."""

    def widened(size: re.Match[str]) -> str:
        last = max(column_index_from_string(size[2]), first + count - 1)
        return f"{size[1]}A1:{get_column_letter(last)}{max(int(size[3]), *added, 1)}"

    xml = re.sub(r'(dimension ref=")(?:\w+:)?([A-Z]+)(\d+)', widened, xml, count=1)
    done = number = 0
    for row in _ROW.finditer(xml):
        number = int(place[2]) if (place := _PLACE.search(row[2])) else number + 1
        if number not in added:
            continue
        old = dict(_cells(row))
        cells = {column: cell[0] for column, cell in old.items()}
        for column, value in chain(headers.items() if number == header_row else (), enumerate(added[number], first)):
            # A new cell keeps the format of the empty one that it replaces, and a header takes its neighbour's.
            like = old.get(first - 1 if number == header_row else column)
            style = found[0] if like and (found := _STYLE.search(like[2])) else ""
            if value is not None:
                cells[column] = _cell(row[1], f' r="{get_column_letter(column)}{number}"{style}', value)
        attributes = re.sub(r' spans="[^"]*"', "", row[2])
        content = "".join(cells[column] for column in sorted(cells))
        yield f"{xml[done : row.start()]}<{row[1]}row{attributes}>{content}</{row[1]}row>"
        done = row.end()
    yield xml[done:]


def _cells(row: re.Match[str]) -> Iterator[tuple[int, re.Match[str]]]:
    column = 0
    for cell in _CELL.finditer(row[3] or ""):
        column = column_index_from_string(place[1]) if (place := _PLACE.search(cell[2])) else column + 1
        yield column, cell


def _cell(prefix: str, attributes: str, value: Cell) -> str:
    if isinstance(value, str):
        text = escape(_escaped(value[:MAX_CELL]))
        kind, content = "inlineStr", f'<{prefix}is><{prefix}t xml:space="preserve">{text}</{prefix}t></{prefix}is>'
    else:
        kind, content = "b" if isinstance(value, bool) else "n", f"<{prefix}v>{value * 1 if value else 0}</{prefix}v>"
    return f'<{prefix}c{attributes} t="{kind}">{content}</{prefix}c>'
