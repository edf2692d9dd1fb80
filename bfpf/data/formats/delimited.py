"""CSV and TSV."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from ...messages import InputError
from ..options import ReadOptions
from . import table
from .document import Document
from .table import Cells, Header
from .textfile import MAX_TEXT, TextFile

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?([eE][-+]?\d+)?|-")


def protected(cell: str) -> str:
    """A spreadsheet shows a cell that starts with an apostrophe as text, and not as a formula."""
    bare = cell.lstrip("'")
    return f"'{cell}" if _FORMULA.match(bare) and not _NUMBER.fullmatch(bare) else cell


def unprotected(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and protected(cell) != cell else cell


def read(file: TextFile, options: ReadOptions) -> Document:
    delimiter, header = find_header(file, ",;\t|，" if file.suffix == ".csv" else "\t,;", options)
    top = _top(file, delimiter)
    if not header and not any("".join(row).strip() for _, row in top):
        return Document("CSV", [])
    if not (header := header or table.lone_column(top, options)):
        raise table.no_header_error(file.name, top)
    quoted = delimiter != "\t" or _quotes_are_sound(file)
    _refuse_a_short_header(file.name, top, header)
    cells = _without_merged_rows(file.name, _cells(file, delimiter, quoted), delimiter, top, len(header.names))
    records = table.records(file.name, cells, header)
    return Document("TSV" if delimiter == "\t" else "CSV", records, header=header.names, header_row=header.row)


def find_header(file: TextFile, delimiters: str, options: ReadOptions) -> tuple[str, Header | None]:
    """The delimiter that gives the best header."""
    headers = {mark: table.find_header(_top(file, mark), options) for mark in delimiters}
    if not (typed := headers.get("，")) or typed.score < 2:  # Texts are full of Chinese commas.
        headers.pop("，", None)

    def rank(mark: str) -> tuple[float, int]:
        header = headers[mark]
        return (header.score, len(header.names)) if header else (0, sum(mark in line for line in file.head))

    best = max(headers, key=rank)
    return best, headers[best]


def _top(file: TextFile, delimiter: str) -> list[Cells]:
    """The first rows. If a quotation mark is astray, each line on its own is enough to find a header."""
    csv.field_size_limit(max(2 * MAX_TEXT, csv.field_size_limit()))
    lines = [line[:MAX_TEXT] for line in file.head]
    reader = partial(csv.reader, delimiter=delimiter, skipinitialspace=_is_spaced(file, delimiter))
    with suppress(csv.Error):
        return list(enumerate(reader((line + "\n" for line in lines), strict=True), 1))
    return [(number, next(reader([line]))) for number, line in enumerate(lines, 1)]


def _is_spaced(file: TextFile, delimiter: str) -> bool:
    """Whether a space follows the delimiters, as people type them."""
    lines = [line.rstrip(delimiter) for line in file.head if delimiter in line.rstrip(delimiter)][:5]
    return delimiter != "\t" and bool(lines) and all(f"{delimiter} " in line for line in lines)


def _refuse_a_short_header(name: str, top: list[Cells], header: Header) -> None:
    rows = [row for number, row in top if number > header.row and "".join(row).strip()]
    widths, named = set(map(len, rows)), len(header.names)
    if len(rows) > 1 and len(widths) == 1 and any("".join(row[named:]).strip() for row in rows):
        raise InputError(
            f"{name}, row {header.row}: the header names {named} columns, and every row has {widths.pop()} cells. Add "
            "the missing name to the header."
        )


def _cells(file: TextFile, delimiter: str, quoted: bool) -> Iterator[Cells]:
    reader = csv.reader(
        file.records(keep_ends=True),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=_is_spaced(file, delimiter),
        strict=True,
    )
    number = 0  # Rows are numbered as a spreadsheet shows them, and a cell may hold line breaks.
    try:
        for number, row in enumerate(reader, 1):
            yield number, list(map(unprotected, row)) if delimiter == "," and "'" in "".join(row) else row
    except csv.Error as error:
        raise InputError(
            f"{file.name}, row {number + 1}: a quotation mark is out of place, or a cell is too long ({error}). "
            'Quote the cell and double each " in it.'
        ) from error


def _quotes_are_sound(file: TextFile) -> bool:
    """Spreadsheets quote the cells of a TSV file, but people and scripts leave quotation marks as text."""
    try:
        return not any("\t" in cell and "\n" in cell for _, row in _cells(file, "\t", True) for cell in row)
    except InputError:
        return False


def _without_merged_rows(
    name: str, cells: Iterable[Cells], delimiter: str, top: list[Cells], width: int
) -> Iterator[Cells]:
    """Two stray quotation marks make one cell of all the rows between them.

    Its lines are taken for rows if they have a row's cells, and are many or end as another row does.
    """
    endings = {row[-1] for _, row in top if len(row) == width and row[-1]}
    for number, row in cells:
        for first, *others, _ in (cell.splitlines() for cell in row if width > 1 and "\n" in cell.strip()):
            ends_a_row = delimiter in first and first.rpartition(delimiter)[2] in endings
            are_rows = all(line.count(delimiter) == width - 1 for line in others or [first])
            if are_rows and (ends_a_row or len(others) > 1):
                raise InputError(
                    f"{name}, row {number}: a cell holds lines that look like rows. If a quotation mark is astray, "
                    'remove it, or quote its cell and double each " in it. If it is right, save the file as .xlsx.'
                )
        yield number, row
