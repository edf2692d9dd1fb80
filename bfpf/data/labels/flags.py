"""Several labels a text, given as a column of marks such as 0 and 1 for each label."""

from collections import Counter
from collections.abc import Sequence

from ...messages import InputError, listed, log
from ..columns import PREDICTED, is_nameless, label_columns, normalised
from ..rows import Reader, Row

# Each way of filling in a column has its marks for yes and for no.
_WAYS = (("1 1.0", "0 0.0"), ("true", "false"), ("yes y", "no n"), ("是", "否"), ("√ ✓", "×"))
_YES = {mark for yes, _ in _WAYS for mark in yes.split()}
_WAY_OF = {mark: number for number, way in enumerate(_WAYS) for marks in way for mark in marks.split()}


def flag_columns(reader: Reader, rows: Sequence[Row]) -> list[str]:
    """In a table with no label column, the columns that the user named, or else those that hold only marks."""
    if reader.columns.label:
        return []
    if named := label_columns(list(reader.seen), reader.options):
        for row, name in ((row, name) for row in rows for name in named):
            if (mark := _mark(row, name)) and mark not in _WAY_OF:
                raise InputError(f"{row.where}: {name!r} holds {mark!r:.40}. Write 1 where the label applies, or 0.")
        return named
    ways: dict[str, frozenset[int]] = {}
    for name in reader.seen:
        if name in reader.used or is_nameless(name) or normalised(name).startswith(PREDICTED):
            continue
        marks = [mark for row in rows if (mark := _mark(row, name))]
        strays = [mark for mark in marks if mark not in _WAY_OF]
        if marks and not strays:
            ways[name] = frozenset(map(_WAY_OF.__getitem__, marks))
        elif strays and 3 * len(strays) <= len(marks) and reader.options.multi_label:
            where = next(row.where for row in rows if _mark(row, name) == strays[0])
            raise InputError(
                f"{where}: {name!r} holds {strays[0]!r:.40} among marks such as 0 and 1. Correct it or, if that column "
                "is no label, name the label columns in --label-column, between commas."
            )
    return _filled_alike(reader.name, ways) if reader.options.multi_label else list(ways)


def _filled_alike(source: str, ways: dict[str, frozenset[int]]) -> list[str]:
    """A column of 是 and 否 among columns of 0 and 1 probably answers some other question."""
    counts = Counter(way for own in ways.values() for way in own).most_common(1)
    unlike = [name for name, own in ways.items() if counts[0][0] not in own]
    problem = f"{source}: {listed(unlike)} is filled in unlike the other columns of marks"
    if unlike and 2 * len(unlike) >= len(ways):
        raise InputError(f"{problem}. Name the label columns in --label-column, between commas.")
    if unlike:
        log.warning(f"{problem}, and is not read as a label. --label-column names the label columns, between commas.")
    return [name for name in ways if name not in unlike]


def _mark(row: Row, name: str) -> str:
    value = row.record.get(name)
    return "" if value is None or value != value else str(value).strip().casefold()


def from_flags(row: Row, flags: Sequence[str]) -> tuple[str, ...] | None:
    marks = {name.strip(): _mark(row, name) for name in flags}
    return tuple(name for name, mark in marks.items() if mark in _YES) if any(marks.values()) else None
