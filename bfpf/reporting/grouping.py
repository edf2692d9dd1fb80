"""`--by`: the group of each row, which for a column of dates is its day, week or month."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from ..data.columns import normalised
from ..data.rows import as_text
from ..messages import InputError, listed
from ..targets.base import Sheet

BLANK, OTHERS = "—", "…"
_PERIODS = ("day", "week", "month")
_MOST_GROUPS, _MOST_PERIODS = 40, 400
_DATE_HEADER = re.compile("日期|時間|时间|月份|date|time|_at$", re.I)
_TIME = r"(?:[\sT]*(?:\(?(?:星期|周).\)?)?\s*(?:[上下]午)?\s*(?:\d{1,2}[:时点].*)?)"
_YEAR_FIRST = re.compile(rf"(\d{{4}})\s*[-/.年]\s*(\d{{1,2}})(?:\s*[-/.月]\s*(\d{{1,2}})\s*[日号]?|月份?)?{_TIME}")
_COMPACT = re.compile(rf"((?:19|20)\d\d)(\d\d)(\d\d)(?:\d{{6}})?{_TIME}")
_YEAR_LAST = re.compile(rf"(\d{{1,2}})[-/.](\d{{1,2}})[-/.](\d{{4}}){_TIME}")
_NO_YEAR = re.compile(rf"(?:(\d\d)年)?(\d{{1,2}})月(\d{{1,2}})[日号]?{_TIME}")


class Grouping(NamedTuple):
    column: str
    groups: list[str]  # each row's
    order: list[str]
    period: str | None = None  # for a column of dates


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
    cells = [
        as_text(record.get(header), row.where, header).strip()
        for row, record in zip(sheet.texts, sheet.records, strict=True)
    ]
    dates = _read_dates(header, [cell for cell in dict.fromkeys(cells) if cell], sheet.reader.name)
    is_dated = sum(bool(dates.get(cell)) for cell in cells) > (0 if _DATE_HEADER.search(header) else len(cells) / 2)
    if not (is_dated or period):
        common = [group for group, _ in Counter(cell or BLANK for cell in cells).most_common(_MOST_GROUPS)]
        groups = [group if (group := cell or BLANK) in common else OTHERS for cell in cells]
        return Grouping(header, groups, common + [OTHERS] * (OTHERS in groups and OTHERS not in common))
    if unread := [(row, cell) for row, cell in zip(sheet.texts, cells, strict=True) if cell and not dates[cell]]:
        row, cell = unread[0]
        raise InputError(
            f"{row.where}: {cell!r:.40} in {header!r} is not a date ({len(unread):,} such rows). Write it as "
            "2026-11-03, or empty it.",
            chinese=f"第 {row.row} 行的“{cell:.40}”不是日期。请写成 2026-11-03 的形式，或留空。",
        )
    days = [day for day in dates.values() if day]
    span = (max(days) - min(days)).days if days else 0
    period = period or ("month" if all(day.day == 1 for day in days) or span > 120 else "week" if span > 14 else "day")
    groups = [_period_of(day, period) if (day := dates.get(cell)) else BLANK for cell in cells]
    if len(set(groups)) > _MOST_PERIODS:
        raise InputError(
            f"--by {option}: that makes over {_MOST_PERIODS} periods. Choose a longer one, as in {header}:month."
        )
    return Grouping(header, groups, sorted(set(groups)), period)


def _period_of(day: date, period: str) -> str:
    """A week is named by its Monday."""
    return (
        day.isoformat()[:7] if period == "month" else (day - timedelta(day.weekday() * (period == "week"))).isoformat()
    )


def _read_dates(header: str, cells: Sequence[str], file: str) -> dict[str, date | None]:
    plain = {cell: unicodedata.normalize("NFKC", cell) for cell in cells}
    pairs = [(int(parts[1]), int(parts[2])) for cell in plain.values() if (parts := _YEAR_LAST.fullmatch(cell))]
    day_first, month_first = any(first > 12 for first, _ in pairs), any(second > 12 for _, second in pairs)
    if day_first == month_first and any(first != second for first, second in pairs):
        raise InputError(
            f"{file}: in {header!r}, a date such as 3/4/2026 could have its day or its month first. Write the year "
            "first.",
            chinese=f"“{header}”中的日期分不清月和日，请把年份写在最前面。",
        )
    years = Counter(parts[1] for cell in plain.values() if (parts := _YEAR_FIRST.fullmatch(cell)))
    year = int(years.most_common(1)[0][0]) if years else None
    return {cell: _read_date(text, day_first, year, bool(_DATE_HEADER.search(header))) for cell, text in plain.items()}


def _read_date(cell: str, day_first: bool, usual_year: int | None, may_be_a_number: bool) -> date | None:
    with suppress(ValueError, OverflowError):
        if (parts := _YEAR_FIRST.fullmatch(cell) or _COMPACT.fullmatch(cell)) and (
            parts[3] or may_be_a_number or "." not in cell
        ):
            return date(int(parts[1]), int(parts[2]), int(parts[3] or 1))
        if parts := _YEAR_LAST.fullmatch(cell):
            return date(int(parts[3]), int(parts[1 + day_first]), int(parts[2 - day_first]))
        if parts := _NO_YEAR.fullmatch(cell):  # With no year anywhere, it is the latest such day that has been.
            month, day, today = int(parts[2]), int(parts[3]), date.today()
            latest = today.year - ((month, day) > (today.month, today.day))
            return date(2000 + int(parts[1]) if parts[1] else usual_year or latest, month, day)
        if may_be_a_number and re.fullmatch(r"[3-6]\d{4}(\.\d+)?", cell):  # A spreadsheet counts days.
            return date(1899, 12, 30) + timedelta(int(float(cell)))
        if may_be_a_number and re.fullmatch(r"[12]\d{9}(\d{3})?", cell):  # A database counts seconds, or thousandths.
            return datetime.fromtimestamp(int(cell[:10]), UTC).astimezone().date()
    return None
