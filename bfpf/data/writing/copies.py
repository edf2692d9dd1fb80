"""A copy of the user's file with columns added."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, count, starmap
from pathlib import Path
from typing import cast

from ...messages import InputError
from ..formats.document import Cell, Skipped
from ..formats.table import unique_names
from ..options import Source
from ..rows import Reader, Row
from ..texts import as_example
from .records import Record, Sheets, as_number, check_suffix, is_number, spooled, write_records

Added = Iterator[tuple[Row, Sequence[object]]]
_WORKBOOKS = (".xlsx", ".xlsm")


def check_copy(data: Source, out: Path) -> None:
    if not _is_workbook_copy(data, out):
        check_suffix(out)
    elif (suffix := Path(str(data)).suffix).lower() != out.suffix.lower():
        raise InputError(f"{out}: a copy of {data} must end in {suffix} too.")


def workbook_suffix(source: Path) -> str:
    """That of a copy of it as a workbook, which keeps any macros."""
    return ".xlsm" if source.suffix.lower() == ".xlsm" else ".xlsx"


def _is_workbook_copy(data: Source, out: Path) -> bool:
    return isinstance(data, str | os.PathLike) and {Path(data).suffix.lower(), out.suffix.lower()} <= set(_WORKBOOKS)


def write_copy(reader: Reader, columns: Sequence[str], added: Added, file: Path, sheets: Sheets | None = None) -> None:
    """`added` gives each of the reader's rows with its new cells. `sheets` go into a workbook alone."""

    def names(taken: Iterable[str]) -> list[str]:
        """The columns of an earlier run stay, so these then get a number."""
        known, endings = set(taken), chain([""], (f"_{number}" for number in count(2)))
        return next(own for own in ([name + end for name in columns] for end in endings) if known.isdisjoint(own))

    write = _add_to_workbook if _is_workbook_copy(reader.source, file) else _write_anew
    write(reader, names, added, file, sheets)


def _add_to_workbook(
    reader: Reader, names: Callable[[Iterable[str]], list[str]], added: Added, file: Path, sheets: Sheets | None
) -> None:
    from .workbook import add_columns, check_size

    first, document, source = next(added, None), reader.document, Path(str(reader.source))
    if not document.sheet_path:
        raise InputError(f"{source}: the workbook is empty.")
    check_size(source, document.sheet_path)
    rows = chain([first] if first else [], added)
    cells = {row.number: cast(list[Cell], list(values)) for row, values in rows if row.record}
    for place, column in enumerate(zip(*cells.values(), strict=True)):
        for values in cells.values() if all(map(is_number, column)) else ():
            values[place] = as_number(values[place])
    if document.header_row:
        cells[document.header_row] = list(names(document.header))
    add_columns(source, document, cells, file, sheets)


def _write_anew(
    reader: Reader, names: Callable[[Iterable[str]], list[str]], added: Added, file: Path, sheets: Sheets | None
) -> None:
    """The new columns' names depend on the keys of every row, so the rows wait in a temporary file."""
    taken: set[str] = set()

    def entry(row: Row, values: Sequence[object]) -> tuple[Record, Sequence[object]] | Skipped:
        if isinstance(row.original, Skipped):
            return row.original
        texts = as_example(row).as_json()
        own = row.original if isinstance(row.original, Mapping) and reader.document.format != "CoNLL" else texts
        taken.update(own)
        return dict(own), values

    with spooled(starmap(entry, added)) as entries:
        header = unique_names(reader.document.header)
        new = names(chain(header, taken))
        records = (
            own if isinstance(own, Skipped) else {**own[0], **dict(zip(new, own[1], strict=True))} for own in entries
        )
        write_records(file, records, header, new, sheets)
