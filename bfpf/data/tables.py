"""CSV, TSV and xlsx files as a header and numbered rows of text."""

import csv
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ..messages import InputError, listed, log
from .textfile import MAX_LINE, lines

Cells = Iterator[tuple[int, list[str]]]
Records = Iterator[tuple[int, dict[str, Any]]]
HeaderScore = Callable[[Iterable[str]], int]  # how many known columns a row names

_HEADER_WITHIN = 30


def has_header(path: Path, delimiter: str, score: HeaderScore) -> bool:
    return _find_header(_split(path, delimiter), score)[0] > 1


def read_delimited(path: Path, score: HeaderScore) -> Records:
    delimiters = ",;\t|" if path.suffix.lower() == ".csv" else "\t,;"
    headers = {mark: _find_header(_split(path, mark), score) for mark in delimiters}
    delimiter = max(headers, key=lambda mark: headers[mark][0])
    quoted = delimiter != "\t" or _quotes_are_sound(path)
    return _records(path, _cells(path, delimiter, quoted), headers[delimiter])


def read_workbook(path: Path, score: HeaderScore) -> Records:
    import openpyxl

    with path.open("rb") as file:
        try:
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        except (zipfile.BadZipFile, KeyError, OSError) as error:
            raise InputError(f"{path}: not an xlsx workbook. Save it again as .xlsx or .csv.") from error
        headers = [_find_header(_sheet_cells(sheet), score) for sheet in sheets]
        best = max(range(len(sheets)), key=lambda index: headers[index][0])
        if sum(header[0] > 0 for header in headers) > 1:
            log.warning(f"{path}: several sheets hold texts. Only {sheets[best].title!r} is read.")
        yield from _records(path, _sheet_cells(sheets[best]), headers[best])


def _split(path: Path, delimiter: str) -> Cells:
    """Each line on its own, which is enough to find a header."""
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    return ((number, next(csv.reader([line], delimiter=delimiter))) for number, line in enumerate(lines(path), 1))


def _cells(path: Path, delimiter: str, quoted: bool) -> Cells:
    reader = csv.reader(
        (line + "\n" for line in lines(path)),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        strict=True,
    )
    start = 1
    try:
        for row in reader:
            yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f'{path}, row {start}: a quotation mark is out of place ({error}). Quote the cell and double each " in it.'
        ) from error


def _quotes_are_sound(path: Path) -> bool:
    """Spreadsheets quote the cells of a TSV file; people and scripts leave quotation marks as text."""
    try:
        return not any("\t" in cell and "\n" in cell for _, row in _cells(path, "\t", True) for cell in row)
    except InputError:
        return False


def _sheet_cells(sheet: Any) -> Cells:
    sheet.reset_dimensions()  # some writers record a wrong size
    return ((number, [_shown(cell) for cell in row]) for number, row in enumerate(sheet.iter_rows(), 1))


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and value == int(value):
        return str(int(value)).zfill(len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0)
    return "" if value is None else str(value)


def _find_header(cells: Cells, score: HeaderScore) -> tuple[int, int, list[str]]:
    """The score, number and cells of the first best row near the top."""
    top = [(score(row), number, row) for number, row in islice(cells, _HEADER_WITHIN) if any(row)]
    return max(top, key=lambda found: found[0], default=(0, 0, []))


def _records(path: Path, cells: Cells, header: tuple[int, int, list[str]]) -> Records:
    score, header_number, names = header
    if not names:
        return
    if not score:
        raise InputError(
            f"{path}, row {header_number}: no text column among {listed(names)}. "
            "Add a header row such as `text,label`, or name the column with --text-column."
        )
    for number, row in cells:
        blank = not any(cell.strip() for cell in row) and not len(names) == len(row) == 1
        if number <= header_number or blank or row == names:
            continue
        if any(cell.strip() for cell in row[len(names) :]):
            raise InputError(
                f"{path}, row {number}: {len(row)} cells under a header of {len(names)}. "
                "Quote any text that holds the separator."
            )
        record: dict[str, Any] = {}
        for name, cell in zip(names, row + [""] * len(names), strict=False):
            while name in record:  # kept apart, so that a repeated text or label column is reported
                name += " "
            record[name] = cell
        yield number, record
