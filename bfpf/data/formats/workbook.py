"""Excel workbooks, read as their cells are shown."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import IO
from xml.etree import ElementTree

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._read_only import ReadOnlyWorksheet
from openpyxl.worksheet.cell_range import CellRange

from ...messages import InputError, listed, log
from ..columns import normalised
from ..options import ReadOptions, Want
from . import table
from .document import COUNTS, Document, Uncalculated
from .table import Cells, Header
from .textfile import TextFile

_TOP_ROWS, _LONG_GAP = 200, 1000
_SAVE_AGAIN = "Save it again as an ordinary Excel workbook (.xlsx)."
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")
_HIDDEN = re.compile(rb"""row(?=\s[^>]*\bhidden=["'](?:1|true))\s[^>]*?\br=["'](\d+)["']""")
_EAST_ASIAN_DATES = dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd")  # openpyxl lacks these built-in ones.


def read(file: TextFile, want: Want, options: ReadOptions) -> Document:
    book = _Book(file, keeps_returns=want is Want.ENTITIES)
    sheets = sorted(book.formulas.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
    named = [sheet for sheet in sheets if options.sheet and normalised(sheet.title) == normalised(options.sheet)]
    if options.sheet and options.requires_sheet and not named:
        titles = listed([sheet.title for sheet in sheets], 20)
        raise InputError(f"{file.name}: no sheet {options.sheet!r:.40} among {titles}. Name one with --sheet.")
    sheets = named or [sheet for sheet in sheets if sheet.title != COUNTS] or sheets
    tops = [list(islice(book.cells(sheet), _TOP_ROWS)) for sheet in sheets]
    found = [(table.find_header(top, options), sheet) for sheet, top in zip(sheets, tops, strict=True)]
    if not any(header for header, _ in found):
        found = [(table.lone_column(top, options), sheet) for sheet, top in zip(sheets, tops, strict=True)]
    headed = [(header, sheet) for header, sheet in found if header]
    if not headed:
        if filled := [top for top in tops if any(any(row) for _, row in top)]:
            raise table.no_header_error(file.name, filled[0])
        return Document("xlsx", [])
    lengths = {sheet.title: top[-1][0] for sheet, top in zip(sheets, tops, strict=True) if top}
    header, sheet = _best(file.name, headed, lengths)
    with opening(file.name), sheet._get_source() as xml:
        merged, hidden = _merged_and_hidden(xml)
    blocks = [block for block in merged if block.min_row > header.row]
    records = table.records(file.name, _filled_down(book.cells(sheet), blocks), header, allows_notes=True)
    return Document("xlsx", records, None, header.names, header.row, sheet.title, sheet._worksheet_path, hidden)


def _best(
    name: str, headed: list[tuple[Header, ReadOnlyWorksheet]], lengths: dict[str, int]
) -> tuple[Header, ReadOnlyWorksheet]:
    """The visible sheet that has rows, and the best header. Two that are as good are ambiguous."""
    ranks = [
        (sheet.sheet_state == "visible", lengths[sheet.title] > header.row, header.score) for header, sheet in headed
    ]
    best = [pair for pair, rank in zip(headed, ranks, strict=True) if rank == max(ranks)]
    if len(best) > 1:
        titles = listed([sheet.title for _, sheet in best], 20)
        raise InputError(f"{name}: the sheets {titles} each hold texts. Name one with --sheet.")
    if others := [sheet.title for header, sheet in headed if header.row and sheet is not best[0][1]]:
        log.warning(f"{name}: {best[0][1].title!r} is read, and not {listed(others)}. --sheet names another.")
    return best[0]


@contextmanager
def opening(name: str) -> Iterator[None]:
    """openpyxl passes on the errors of zipfile, of the XML parser and of its own validation alike."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{name}: not an xlsx workbook, or a damaged, unusual or encrypted one ({error!s:.80}). {_SAVE_AGAIN}"
        ) from error


class _Book:
    def __init__(self, file: TextFile, keeps_returns: bool) -> None:
        self.file, self._keeps_returns = file, keeps_returns
        self.formulas = self._open(data_only=False)

    @cached_property
    def values(self) -> openpyxl.Workbook:
        """The stored results of formulas. A workbook with no formula is parsed only once."""
        return self._open(data_only=True)

    def _open(self, data_only: bool) -> openpyxl.Workbook:
        """`load_workbook` would also validate the styles and the properties, which exporters often write wrongly."""
        with opening(self.file.name), warnings.catch_warnings(action="ignore"):  # It warns of what it leaves out.
            reader = ExcelReader(self.file.binary, read_only=True, data_only=data_only, keep_links=False)
            for read_part in (reader.read_manifest, reader.read_strings, reader.read_workbook, reader.read_worksheets):
                read_part()
            book, self._formats = reader.wb, _number_formats(reader)
        book._date_formats = {style for style, code in self._formats.items() if is_date_format(code)}
        book._timedelta_formats = {style for style, code in self._formats.items() if is_timedelta_format(code)}
        if not book.worksheets:
            raise InputError(f"{self.file.name}: no sheet can be read. It may be in Strict Open XML. {_SAVE_AGAIN}")
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some writers record a wrong size.
        return book

    def cells(self, sheet: ReadOnlyWorksheet) -> Iterator[Cells]:
        results, filled, last = None, 0, None
        with opening(self.file.name):
            for number, row in enumerate(sheet.iter_rows(), 1):
                if results is None and any(cell.data_type == "f" for cell in row):
                    results = self.values[sheet.title].iter_rows(min_row=number)
                stored = row if results is None else next(results)
                shown = [self._shown(cell, result) for cell, result in zip(row, stored, strict=True)]
                if number - filled == _LONG_GAP and last is None:
                    with sheet._get_source() as xml:
                        last = _last_row_with_a_value(xml)
                if last is not None and number > last:
                    return
                if any(shown):  # Empty rows count only between rows that hold something.
                    yield from ((empty, [""] * len(shown)) for empty in range(filled + 1, number))
                    yield number, shown
                    filled = number

    def _shown(self, cell: ReadOnlyCell, stored: ReadOnlyCell) -> str:
        value = stored.value
        if value is None:
            return Uncalculated("=") if cell.data_type == "f" and stored.data_type != "str" else ""
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, int | float) and value % 1 == 0:
            code = self._formats.get(cell._style_id, "")
            return str(int(value)).zfill(len(code) if re.fullmatch("0+", code) else 0)
        if not isinstance(value, str):
            return str(value).removesuffix(" 00:00:00")
        # Excel keeps the carriage return of a pasted line end and does not show it. An entity's offsets count it.
        return unescape(value if self._keeps_returns else re.sub("(?<!_x005F)_x000D_\n", "\n", value))


def _number_formats(reader: ExcelReader) -> dict[int, str]:
    """Each cell style's."""
    if "xl/styles.xml" not in reader.valid_files:
        return {}
    styles = ElementTree.fromstring(reader.archive.read("xl/styles.xml"))
    own = {int(code.get("numFmtId", 0)): code.get("formatCode", "") for code in styles.iterfind("{*}numFmts/*")}
    codes = BUILTIN_FORMATS | _EAST_ASIAN_DATES | own
    return dict(enumerate(codes.get(int(style.get("numFmtId", 0)), "") for style in styles.iterfind("{*}cellXfs/*")))


def _merged_and_hidden(xml: IO[bytes]) -> tuple[list[CellRange], set[int]]:
    """The merged blocks of several rows, and the hidden rows. openpyxl gives neither for a sheet that it streams."""
    merged, hidden, rest = set[bytes](), set[bytes](), b""
    while chunk := xml.read(1 << 22):
        merged.update(_MERGED.findall(chunk := rest + chunk))
        hidden.update(_HIDDEN.findall(chunk) if b"hidden=" in chunk else ())
        rest = chunk[-500:]
    blocks = (CellRange(name.decode()) for name in sorted(merged))
    return [block for block in blocks if block.max_row > block.min_row], set(map(int, hidden))


def _filled_down(cells: Iterable[Cells], blocks: list[CellRange]) -> Iterator[Cells]:
    """A merged block's value is stored in its first cell, and is shown for all of its rows."""
    starting = defaultdict(list)
    for block in blocks:
        starting[block.min_row].append(block)
    shown: dict[int, tuple[int, str]] = {}  # for a column, the last row of its current block, and the value
    for number, row in cells:
        for block in starting.get(number, ()):
            shown[block.min_col - 1] = block.max_row, row[block.min_col - 1] if block.min_col <= len(row) else ""
        for column, (last, value) in shown.items() if any(row) else ():
            if number <= last:
                row += [""] * (column + 1 - len(row))
                row[column] = value
        yield number, row


def _last_row_with_a_value(xml: IO[bytes]) -> int | None:
    """Formatting can run a million rows past the data. Searching the XML is far quicker than parsing those rows."""
    last, rest, mark = 0, b"", b'row r="'
    while chunk := xml.read(1 << 22):
        chunk = rest + chunk
        if mark not in chunk:
            return None
        end = max(chunk.rfind(tag) for tag in (b"/v>", b":v>", b"is>", b"/f>"))
        if end >= 0 and (start := chunk.rfind(mark, 0, end)) >= 0:
            last = int(chunk[start:].split(b'"', 2)[1])
        rest = chunk[chunk.rfind(mark) :]
    return last
