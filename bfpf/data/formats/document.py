"""What every format's reader returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass
class Document:
    """`records` are numbered as the user's editor numbers them. Each is a text, a tuple or a mapping of columns."""

    format: str
    records: Iterable[tuple[int, object]]
    encoding: str | None = None
    header: list[str] = field(default_factory=list)  # a table's column names
    header_row: int = 0  # 0 if the table has no header
    sheet: str | None = None


class Uncalculated(str):
    """A formula with no stored value. It is an error only in a column that is read."""
