"""`--by`: the group of each row, which for a column of dates is its day, week or month."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

from ..data.columns import normalised
from ..data.rows import as_text
from ..messages import InputError, listed
from ..targets.base import Sheet
from .dates import DATE_HEADER, RELATIVE, Days, read_days

BLANK, OTHERS, UNDATED = "—", "…", "?"
_PERIODS = ("day", "week", "month")
_MOST_GROUPS, _MOST_PERIODS = 40, 400


class Grouping(NamedTuple):
    column: str
    cells: list[str]  # each row's
    groups: list[str]  # each row's, where the rarer cells are one group
    order: list[str]
    # For a column of dates:
    period: str | None = None
    zone: str | None = None
    partial: Sequence[str] = ()  # the first and the last period, if the sheet covers them only in part


def group_rows(sheet: Sheet, option: str) -> Grouping:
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
    cells = _cells(sheet, header)
    dates = read_days(header, cells, sheet.reader.name)
    dated = sum(map(bool, dates.days))
    if not (period or dated > (0 if DATE_HEADER.search(header) else len(cells) / 2)):
        return _by_value(header, cells)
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


def like_groupings(old: Sheet, groupings: Sequence[Grouping]) -> list[tuple[Grouping, Grouping]]:
    """The earlier sheet's groups beside the new one's. Its dates are other ones, and are not compared."""
    headers = {normalised(name): name for name in old.reader.seen}
    shared = (by for by in groupings if not by.period and normalised(by.column) in headers)
    return [(_by_value(by.column, _cells(old, headers[normalised(by.column)])), by) for by in shared]


def _cells(sheet: Sheet, header: str) -> list[str]:
    rows = zip(sheet.texts, sheet.records, strict=True)
    return [as_text(record.get(header), row.where, header).strip() or BLANK for row, record in rows]


def _by_value(header: str, cells: list[str]) -> Grouping:
    common = dict(Counter(cells).most_common(_MOST_GROUPS))
    groups = [cell if cell in common else OTHERS for cell in cells]
    return Grouping(header, cells, groups, list(dict.fromkeys([*common, *groups])))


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
    return Grouping(header, cells, groups, sorted(set(groups)), period, dates.zone, sorted(partial))


def _period_of(day: date, period: str) -> str:
    """A week is named by its Monday."""
    return (
        day.isoformat()[:7] if period == "month" else (day - timedelta(day.weekday() * (period == "week"))).isoformat()
    )
