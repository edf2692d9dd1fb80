"""`--by`: the group of each row, which for a column of dates is its day, week or month."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..data.columns import normalised
from ..data.dates import DATE_HEADER, RELATIVE, Days, read_days
from ..data.rows import as_text
from ..evaluation.labelled import Column
from ..messages import InputError, listed
from ..targets.base import Sheet, Target
from .aliases import Aliases
from .counting import names_of, unanswered
from .labelled import LabelledSheet

BLANK, OTHERS, UNDATED = "—", "…", "?"
_PERIODS = ("day", "week", "month")
_MOST_GROUPS, _MOST_PERIODS = 40, 400


class Grouping(NamedTuple):
    column: str
    rows: dict[str, np.ndarray]  # marks those of each group, in the order of the groups. The rarer values are one.
    cells: Sequence[str] = ()  # each row's, if the column is the sheet's own, and not one of the model's
    # For a column of dates:
    period: str | None = None  # or "file", where each file is one
    zone: str | None = None
    partial: Sequence[str] = ()  # the first and the last period, if the sheet covers them only in part
    is_guessed: bool = False  # whether the model put some rows in their groups

    @property
    def periods(self) -> dict[str, np.ndarray]:
        return {name: rows for name, rows in self.rows.items() if self.period and name not in (BLANK, UNDATED)}

    def part(self, rows: np.ndarray) -> "Grouping":
        """That of the marked rows. A period that they hold only some of is a partial one."""
        kept = {name: own[rows] for name, own in self.rows.items() if own[rows].any()}
        partial = [
            name for name in kept if name in self.partial or (self.period and kept[name].sum() < self.rows[name].sum())
        ]
        return self._replace(rows=kept, cells=list(compress(self.cells, rows)), partial=partial)


def marked(groups: Sequence[str], order: Iterable[str]) -> dict[str, np.ndarray]:
    numbers = {name: number for number, name in enumerate(order)}
    of_rows = np.array([numbers[group] for group in groups])
    return {name: of_rows == number for name, number in numbers.items()}


def by_answers(labelled: LabelledSheet, column: Column, aliases: Aliases) -> Grouping:
    """A row is in the group of each of its labels, of each of its aspects, or of each of its entities."""
    members: dict[str, list[int]] = {}
    for number in np.unique(labelled.owners).tolist():
        for name in dict.fromkeys(map(column.target.subject, names_of(labelled, column, number, aliases))) or [BLANK]:
            members.setdefault(name, []).append(number)
    repeats = labelled.repeats()
    order = sorted(members, key=lambda name: -repeats[members[name]].sum())
    members[OTHERS] = [number for name in order[_MOST_GROUPS:] for number in members[name]]
    rows = {name: np.isin(labelled.owners, members[name]) for name in (*order[:_MOST_GROUPS], OTHERS) if members[name]}
    return Grouping(column.target.name or column.target.key, rows, is_guessed=bool(unanswered(labelled, column)))


def place_of(columns: Sequence[Target], sheet: Sheet, option: str) -> int | None:
    """That of the model's own column which is named so. A plain model's is `label`, or the sheet's header for it."""
    names = (
        [column.name] if column.name else [column.key, *[sheet.reader.columns.label or ""] * any(sheet.counts())]
        for column in columns
    )
    return next((place for place, own in enumerate(names) if normalised(option) in map(normalised, own)), None)


def group_rows(sheet: Sheet, option: str, aliases: Aliases) -> Grouping:
    """`option` is a header, which may end in `:day`, `:week` or `:month`. By default, the dates' span decides."""
    headers = {normalised(name): name for name in sheet.reader.seen}
    name, period = option, None
    if normalised(option) not in headers and (typed := re.fullmatch(f"(.*)[:：]({'|'.join(_PERIODS)})", option)):
        name, period = typed[1], typed[2]
    if (header := headers.get(normalised(name))) is None:
        raise InputError(
            f"--by {option!r:.40}: {sheet.reader.name} has no such column. It has "
            f"{listed(list(sheet.reader.seen), 30)}.",
            chinese=f"表格里没有“{option:.40}”这一列。",
        )
    cells = cells_of(sheet, header)
    dates = read_days(header, cells, sheet.reader.name)
    dated = sum(map(bool, dates.days))
    if not (period or dated > (0 if DATE_HEADER.search(header) else len(cells) / 2)):
        return _by_value(header, cells, aliases)
    rows = zip(sheet.texts, cells, dates.days, strict=True)
    unread = [(row, cell) for row, cell, day in rows if cell != BLANK and not (day or RELATIVE.search(cell))]
    if len(unread) > dated / 10:
        row, cell = unread[0]
        raise InputError(
            f"{row.where}: {cell!r:.40} in {header!r} is not a date ({len(unread):,} such rows). Write it as "
            "2026-11-03, or empty it.",
            chinese=f"第 {row.row} 行的“{cell:.40}”不是日期。请写成 2026-11-03 的形式，或留空。",
        )
    return _by_period(header, cells, dates, period)


def like_groupings(old: Sheet, groupings: Sequence[Grouping], aliases: Aliases) -> list[tuple[Grouping, Grouping]]:
    """The earlier sheet's groups beside the new one's. Its dates are other ones, and are not compared."""
    headers = {normalised(name): name for name in old.reader.seen}
    shared = (by for by in groupings if by.cells and not by.period and normalised(by.column) in headers)
    return [(_by_value(by.column, cells_of(old, headers[normalised(by.column)]), aliases), by) for by in shared]


def cells_of(sheet: Sheet, header: str) -> list[str]:
    rows = zip(sheet.texts, sheet.records, strict=True)
    return [as_text(record.get(header), row.where, header).strip() or BLANK for row, record in rows]


def _by_value(header: str, cells: list[str], aliases: Aliases) -> Grouping:
    cells = [aliases.get(cell, cell) for cell in cells]
    common = dict(Counter(cells).most_common(_MOST_GROUPS))
    groups = [cell if cell in common else OTHERS for cell in cells]
    return Grouping(header, marked(groups, dict.fromkeys([*common, *groups])), cells)


def _by_period(header: str, cells: list[str], dates: Days, period: str | None) -> Grouping:
    """A cell such as 今天 08:15 does not say when it was written, so such rows are a group of their own."""
    days = sorted(set(filter(None, dates.days)))
    span, are_months = (days[-1] - days[0]).days if days else 0, all(day.day == 1 for day in days)
    period = period or ("month" if are_months or span > 120 else "week" if span > 14 else "day")
    groups = [
        _period_of(day, period) if day else BLANK if cell == BLANK else UNDATED
        for cell, day in zip(cells, dates.days, strict=True)
    ]
    if len(set(groups)) > _MOST_PERIODS:
        raise InputError(
            f"--by {header}: that makes over {_MOST_PERIODS} periods. Choose a longer one, as in {header}:month.",
            chinese=f"按“{header}”会分成 {_MOST_PERIODS} 个以上的时段，请检查其中的年份。",
        )
    ends = () if are_months else ((days[0], -1), (days[-1], 1))
    partial = {
        own for day, step in ends if (own := _period_of(day, period)) == _period_of(day + timedelta(step), period)
    }
    return Grouping(header, marked(groups, sorted(set(groups))), cells, period, dates.zone, sorted(partial))


def _period_of(day: date, period: str) -> str:
    """A week is named by its Monday."""
    return (
        day.isoformat()[:7] if period == "month" else (day - timedelta(day.weekday() * (period == "week"))).isoformat()
    )
