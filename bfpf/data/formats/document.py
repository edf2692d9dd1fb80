"""What every format's reader returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

COUNTS = "Counts 统计"  # the title of the sheet of counts that is added to a workbook
Cell = str | int | float | bool | None


@dataclass
class Document:
    """`records` are numbered as the user's editor numbers them. Each is a text, a tuple or a mapping."""

    format: str
    records: Iterable[tuple[int, object]]
    encoding: str | None = None
    header: list[str] = field(default_factory=list)  # a table's column names
    header_row: int = 0  # 0 if the table has no header
    sheet: str | None = None
    sheet_path: str | None = None  # within the workbook's archive
    hidden_rows: set[int] = field(default_factory=set)  # by a filter, or by hand


class Skipped(NamedTuple):
    """A row of a table that is not a record: a title, an empty row or a repeated header."""

    cells: list[str]
    above_header: bool = False


class Uncalculated(str):
    """A formula with no stored value. It is an error only in a column that is read."""
