"""What must change in a workbook besides its cells when columns or a sheet are added to it."""

import posixpath
import re
import zipfile
from collections.abc import Sequence
from itertools import count
from xml.sax.saxutils import quoteattr

from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.cell_range import CellRange

from ..formats.document import Cell, Document

_BOOK = "xl/workbook.xml"
_SCHEMAS = "http://schemas.openxmlformats.org"
_RANGE = re.compile(r'(<(?:\w+:)?(?:table|autoFilter|sortState)\b[^>]*?\bref=")([A-Z]+\d+:[A-Z]+\d+)')
_COLUMN = re.compile(r"<(?:\w+:)?col\b[^>]*/>")


class Parts:
    """The files in a workbook's archive, with the new content of those that have changed."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.changed: dict[str, str] = {}

    def read(self, name: str) -> str:
        return self.changed.get(name) or self.archive.read(name).decode()

    def tables(self, sheet_path: str) -> list[str]:
        if (relations := get_rels_path(sheet_path)) not in self.archive.namelist():
            return []
        return [own.target for own in get_dependents(self.archive, relations) if own.Type.endswith("/table")]

    def add_sheet(self, title: str, rows: str) -> None:
        book = self.read(_BOOK)
        titles = (title if number == 1 else f"{title} {number}" for number in count(1))
        title = next(own for own in titles if f'name="{own}"'.casefold() not in book.casefold())
        number = 1 + max(map(int, re.findall(r'sheetId="(\d+)"', book)))
        name = f"xl/worksheets/added{number}.xml"
        self.changed[name] = (
            f'<worksheet xmlns="{_SCHEMAS}/spreadsheetml/2006/main"><sheetData>{rows}</sheetData></worksheet>'
        )
        relations = f"{_SCHEMAS}/officeDocument/2006/relationships"
        kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"
        target = posixpath.relpath(name, "xl")
        self._append(
            _BOOK,
            "sheets",
            f'sheet xmlns:r="{relations}" name={quoteattr(title)} sheetId="{number}" r:id="added{number}"',
        )
        self._append(
            get_rels_path(_BOOK),
            "Relationships",
            f'Relationship Id="added{number}" Type="{relations}/worksheet" Target="{target}"',
        )
        self._append("[Content_Types].xml", "Types", f'Override PartName="/{name}" ContentType="{kind}"')

    def _append(self, name: str, parent: str, element: str) -> None:
        self.changed[name] = re.sub(
            rf"</(\w+:|){parent}>", lambda end: f"<{end[1]}{element}/>{end[0]}", self.read(name), count=1
        )


def extend_ranges(
    parts: Parts, xml: str, document: Document, first: int, names: Sequence[Cell]
) -> tuple[str, dict[int, str]]:
    """Takes the new columns into the data's filter or table, or sorting would tear the rows apart.

    Returns the sheet's XML, and the headers that a table needs for the columns between it and the new ones.
    """
    assert document.sheet_path
    last = first + len(names) - 1

    def extended(content: str) -> str:
        def wider(found: re.Match[str]) -> str:
            own = CellRange(found[2])
            own.max_col = last if document.header_row <= own.min_row <= document.header_row + 1 else own.max_col
            return found[1] + own.coord

        return _RANGE.sub(wider, content)

    if not names:
        return xml, {}
    if (filtered := extended(xml)) != xml:  # Excel keeps the filter's range under a hidden name too.
        title = re.escape(document.sheet or "")
        name = rf"""(_FilterDatabase[^>]*>'?{title}'?!\$[A-Z]+\$\d+:\$)[A-Z]+"""
        parts.changed[_BOOK] = re.sub(name, rf"\g<1>{get_column_letter(last)}", parts.read(_BOOK))

    tables = [
        (CellRange(found[2]), path)
        for path in parts.tables(document.sheet_path)
        if (found := _RANGE.search(parts.read(path)))
    ]
    beside = [(own, path) for own, path in tables if own.min_row == document.header_row]
    if len(beside) != 1 or any(own.min_col > beside[0][0].max_col for own, _ in tables):  # Tables cannot overlap.
        return filtered, {}
    (own, path), taken = beside[0], {name.casefold() for name in document.header}
    headers = {}
    for column in range(own.max_col + 1, first):
        header = document.header[column - 1] if column <= len(document.header) else ""
        is_usable = header.strip() and sum(name.casefold() == header.casefold() for name in document.header) == 1
        spare = (f"column {number}" for number in count(column))
        headers[column] = header if is_usable else next(name for name in spare if name not in taken)
        taken.add(headers[column])
    table = extended(parts.read(path))
    start = 1 + max(map(int, re.findall(r'tableColumn\b[^>]*?\bid="(\d+)"', table)), default=0)
    added = [(number, quoteattr(str(name))) for number, name in enumerate([*headers.values(), *names], start)]
    table = re.sub(r'(tableColumns\b[^>]*?\bcount=")\d+', rf"\g<1>{last - own.min_col + 1}", table)
    parts.changed[path] = re.sub(
        r"</(\w+:|)tableColumns>",
        lambda end: "".join(f'<{end[1]}tableColumn id="{number}" name={name}/>' for number, name in added) + end[0],
        table,
    )
    return filtered, headers


def unhidden(xml: str, first: int, last: int) -> str:
    """People hide a sheet's spare columns, and the new ones are among those."""

    def split(found: re.Match[str]) -> str:
        low, high = (int(own[1]) if (own := re.search(rf'\b{end}="(\d+)"', found[0])) else 0 for end in ("min", "max"))
        if not re.search(r'hidden="(1|true)"|width="0(\.0*)?"', found[0]) or high < first or low > last:
            return found[0]
        hidden = ((start, end) for start, end in ((low, first - 1), (last + 1, high)) if start <= end)
        return "".join(
            re.sub(r'\bmax="\d+"', f'max="{end}"', re.sub(r'\bmin="\d+"', f'min="{start}"', found[0]))
            for start, end in hidden
        )

    end = xml.find("sheetData")
    return re.sub(r"<(\w+:|)cols>\s*</\1cols>", "", _COLUMN.sub(split, xml[:end])) + xml[end:]
