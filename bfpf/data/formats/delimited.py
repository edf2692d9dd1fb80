"""CSV and TSV."""

import csv
from collections.abc import Iterable, Iterator

from ...messages import InputError, log
from ..options import ReadOptions
from . import table
from .document import Document
from .table import Cells, Header
from .textfile import MAX_TEXT, TextFile


def read(file: TextFile, options: ReadOptions) -> Document:
    delimiter, header = find_header(file, ",;\t|，" if file.suffix == ".csv" else "\t,;", options)
    top = _top(file, delimiter)
    if not header and not any("".join(row).strip() for _, row in top):
        return Document("CSV", [])
    if not (header := header or table.lone_column(top, options)):
        raise table.no_header_error(file.name, top)
    quoted = delimiter != "\t" or _quotes_are_sound(file)
    cells = _warn_of_merged_rows(file.name, _cells(file, delimiter, quoted), delimiter, len(header.names))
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
    """Each of the first lines on its own, which is enough to find a header."""
    csv.field_size_limit(max(2 * MAX_TEXT, csv.field_size_limit()))
    lines = (line[:MAX_TEXT] for line in file.head)
    return [(number, next(csv.reader([line], delimiter=delimiter))) for number, line in enumerate(lines, 1)]


def _cells(file: TextFile, delimiter: str, quoted: bool) -> Iterator[Cells]:
    # Where a space follows every delimiter, a quoted cell opens after it.
    spaced = all(f"{delimiter} " in line for line in file.head[:5]) and any(
        f'{delimiter} "' in line for line in file.head
    )
    reader = csv.reader(
        (line + "\n" for line in file.records()),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=spaced,
        strict=True,
    )
    start = 1
    try:
        for row in reader:
            yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{file.name}, row {start}: a quotation mark is out of place, or a cell is too long ({error}). "
            'Quote the cell and double each " in it.'
        ) from error


def _quotes_are_sound(file: TextFile) -> bool:
    """Spreadsheets quote the cells of a TSV file, but people and scripts leave quotation marks as text."""
    try:
        return not any("\t" in cell and "\n" in cell for _, row in _cells(file, "\t", True) for cell in row)
    except InputError:
        return False


def _warn_of_merged_rows(name: str, cells: Iterable[Cells], delimiter: str, width: int) -> Iterator[Cells]:
    """Two stray quotation marks make one cell of all the rows between them."""
    warned = width < 2
    for number, row in cells:
        for cell in row:
            if (
                not warned
                and "\n" in cell
                and all(line.count(delimiter) == width - 1 for line in cell.split("\n")[1:-1] or cell.split("\n")[:1])
            ):
                log.warning(
                    f"{name}, row {number}: a cell holds lines that look like rows. If a quotation mark is astray, "
                    'remove it, or quote its cell and double each " in it.'
                )
                warned = True
        yield number, row
