"""The rows of a report: those of several files as one sheet, their stars, and those since a date."""

import re
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from datetime import date
from itertools import combinations
from pathlib import Path
from statistics import median_low

import numpy as np

from ..data.columns import normalised
from ..data.dates import DATE_HEADER, read_days
from ..messages import InputError, listed
from ..targets.base import Sheet
from ..targets.ratings import Rating, rating_in
from .grouping import BLANK, Grouping, cells_of, marked

FILES = "file"  # the name of the grouping by file
_OWN_WORDS, _MOST_SHARED = 12, 0.2  # Two people seldom write the same text of this length.


def joined(sheets: Sequence[Sheet]) -> Sheet:
    """A column that some of the files lack is empty in their rows."""
    long = [
        {
            repr(sorted(record.items()))
            for row, record in zip(own.texts, own.records, strict=True)
            if len(row.text) >= _OWN_WORDS
        }
        for own in sheets
    ]
    for first, second in combinations(range(len(sheets)), 2):
        if (shared := len(long[first] & long[second])) > _MOST_SHARED * min(len(long[first]), len(long[second])):
            raise InputError(
                f"{sheets[first].reader.name} and {sheets[second].reader.name} have {shared:,} rows in common, which "
                "would be counted twice. Give each row in one file."
            )
    reader, headers = copy(sheets[-1].reader), {normalised(name): name for own in sheets for name in own.reader.seen}
    reader.seen, spelled = (
        dict.fromkeys(headers.values()),
        {name: headers[normalised(name)] for own in sheets for name in own.reader.seen},
    )
    answers = {name: [answer for own in sheets for answer in own.answers[name]] for name in sheets[0].answers}
    return Sheet(
        [row for own in sheets for row in own.texts],
        answers,
        [target.fitted(answers[target.name]) for target in sheets[0].targets],
        reader,
        [{spelled.get(name, name): cell for name, cell in record.items()} for own in sheets for record in own.records],
    )


def in_order_of_time(sheets: list[Sheet]) -> list[Sheet]:
    """By their middle dates if each has one column of them, since a shell puts 10月 before 8月. Otherwise as given."""
    middles = []
    for sheet in sheets if len(sheets) > 1 else ():
        with suppress(InputError, ValueError):
            [header] = filter(DATE_HEADER.search, sheet.reader.seen)
            middles.append(median_low(filter(None, read_days(header, cells_of(sheet, header), "").days)))
    is_dated = len(middles) == len(sheets)
    return [sheets[place] for place in sorted(range(len(sheets)), key=middles.__getitem__)] if is_dated else sheets


def by_file(sheets: Sequence[Sheet]) -> Grouping:
    """Each is a period."""
    stems = [Path(own.reader.name).stem for own in sheets]
    names = [stem if stems.count(stem) == 1 else f"{stem} ({number})" for number, stem in enumerate(stems, 1)]
    files = [name for name, own in zip(names, sheets, strict=True) for _ in own.texts]
    return Grouping(FILES, marked(files, names), files, period=FILES)


def rating_column(sheet: Sheet) -> str | None:
    """The model's own, if the sheet has stars in it."""
    return next((target.name for target in sheet.targets if isinstance(target, Rating) and target.labels), None)


def ratings_of(sheet: Sheet, option: str) -> np.ndarray:
    """Each row's stars, which are NaN where it has none."""
    if (header := next((name for name in sheet.reader.seen if normalised(name) == normalised(option)), None)) is None:
        raise InputError(
            f"--rating {option!r:.40}: {sheet.reader.name} has no such column. It has "
            f"{listed(list(sheet.reader.seen), 30)}."
        )
    cells = cells_of(sheet, header)
    values = {cell: np.nan if cell == BLANK else rating_in(cell) for cell in set(cells)}
    for row, cell in ((row, cell) for row, cell in zip(sheet.texts, cells, strict=True) if values[cell] is None):
        raise InputError(
            f"{row.where}: {cell!r:.40} in {header!r} is not a rating, such as 4. Correct it, or empty it."
        )
    return np.array([values[cell] for cell in cells], float)


def as_day(since: object) -> date | None:
    """A file of that name wins."""
    if isinstance(since, date):
        return date(since.year, since.month, since.day)
    is_like_one = isinstance(since, str) and re.match(r"\d{4}\D?\d", since) and not re.search("[a-z]", since, re.I)
    return read_days("date", [str(since)], "--since").days[0] if is_like_one and not Path(str(since)).exists() else None


def before_and_since(sheet: Sheet, day: date, groupings: Sequence[Grouping]) -> tuple[np.ndarray, np.ndarray]:
    """Marks the rows of each. A row with no date is in neither."""
    name, seen = sheet.reader.name, list(sheet.reader.seen)
    headers = [by.column for by in groupings if by.period not in (None, FILES)][:1] or list(
        filter(DATE_HEADER.search, seen)
    )
    if len(headers) != 1:
        raise InputError(f"--since {day}: name the column of dates in --by. {name} has {listed(seen, 30)}.")
    days = read_days(headers[0], cells_of(sheet, headers[0]), name).days
    before, since = (
        np.array([own is not None and (own >= day) == is_later for own in days]) for is_later in (False, True)
    )
    if not (before.any() and since.any()):
        raise InputError(f"--since {day}: no row of {name} is {'from that day on' if before.any() else 'earlier'}.")
    return before, since
