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
from .records import Record, Sheets, as_number, check_suffix, is_number, write_records

Added = Iterator[tuple[Row, Sequence[object]]]
Names = Callable[[Iterable[str]], dict[int, str]]  # from the file's own headers, those of the new cells, by place
_NEW = "\ud800"  # No text that is read holds half of a character.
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


def write_copy(
    reader: Reader,
    columns: Sequence[str],
    added: Added,
    file: Path,
    sheets: Sheets | None = None,
    if_used: str | None = None,
) -> None:
    """`added` gives each of the reader's rows with its new cells. `sheets` go into a workbook alone.

    The column `if_used` is left out if all its cells are empty.
    """
    unused = {place for place, name in enumerate(columns) if name == if_used}

    def watched() -> Added:
        for row, values in added:
            if unused and values[min(unused)] is not None:
                unused.clear()
            yield row, values

    def names(taken: Iterable[str]) -> dict[int, str]:
        """The columns of an earlier run stay, so these then get a number."""
        known, wanted = set(taken), {place: name for place, name in enumerate(columns) if place not in unused}
        endings = chain([""], (f"_{number}" for number in count(2)))
        end = next(end for end in endings if known.isdisjoint(name + end for name in wanted.values()))
        return {place: name + end for place, name in wanted.items()}

    if _is_workbook_copy(reader.source, file):
        _add_to_workbook(reader, names, watched(), file, sheets)
    else:
        _write_anew(reader, names, watched(), file, sheets)


def _add_to_workbook(reader: Reader, names: Names, added: Added, file: Path, sheets: Sheets | None) -> None:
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
    new = names(document.header)
    cells = {number: [values[place] for place in new] for number, values in cells.items()}
    if document.header_row:
        cells[document.header_row] = list(new.values())
    add_columns(source, document, cells, file, sheets)


def _write_anew(reader: Reader, names: Names, added: Added, file: Path, sheets: Sheets | None) -> None:
    """The new columns' names depend on the keys of every row, so until all are read they go by their places."""
    taken: dict[str, None] = {}

    def record(row: Row, values: Sequence[object]) -> Record | Skipped:
        if isinstance(row.original, Skipped):
            return row.original
        is_own = isinstance(row.original, Mapping) and reader.document.format != "CoNLL"
        own = cast(Record, row.original) if is_own else as_example(row).as_json()
        taken.update(dict.fromkeys(own))
        return {**own, **{f"{_NEW}{place}": value for place, value in enumerate(values)}}

    def heading() -> dict[str, str]:
        own = {key: key for key in chain(unique_names(reader.document.header), taken)}
        return own | {f"{_NEW}{place}": name for place, name in names(own).items()}

    write_records(file, starmap(record, added), heading, sheets)
