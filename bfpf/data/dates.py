"""The days in a column of dates. dateutil reads the spellings, and what it would have to guess is settled here."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from dateutil import parser

from ..messages import InputError

DATE_HEADER = re.compile("日期|[時时][間间](?!段)|月份|(?<!up)date|time|_at$", re.I)
RELATIVE = re.compile(r"刚刚|剛剛|[今昨前]\s*[天日]|[^\d\s]前$|^(?:星期|周)|\bago$|today|yesterday|just now", re.I)
_RESPELLED = (
    (r"\(?(?:星期|周)[一二三四五六日天]\)?|[上下中]午|早上|晚上|凌晨|\([^()]*\)$|\d\d?\s*[时点].*", " "),
    (r"^(\d\d)\s*年", r"20\1年"),
    (r"^((?:19|20)\d\d)(?:\s*[年./-]\s*|(?=\d\d$))(\d{1,2})\s*(?:月份?)?$", r"\1-\2-1"),
    (r"\s*[年月]\s*", "-"),
    (r"[日号]", " "),
    (r"(?:GMT|UTC)\s*(?=[+-]\d)", " "),  # dateutil would read GMT+8 as eight hours behind.
)
_LIKE_A_DATE = re.compile(
    r"\d+[-/]\d+[-/]\d|\d{4}\.\d+\.\d|\d+\.\d+\.\d{4}|\d\d?[-/]\d\d?\s+\d\d?:|(?:19|20)\d{6}(?:\d{6})?(?:[\sT]|$)"
    r"|(?=.*\d{4}|.*\d\W+\w+\W+\d).*(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)",
    re.I,
)
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)(?:[-/.]\d{4}|[-/]\d\d)(?!\d)")
_NO_YEAR = 4  # a leap year that no sheet has
_FARTHEST = timedelta(100)  # A date with no year is at most this far from the row beside it.


class Days(NamedTuple):
    days: list[date | None]  # each cell's
    zone: str | None  # in which they are counted, if any cell names one


def read_days(header: str, cells: Sequence[str], file: str) -> Days:
    plain = {cell: unicodedata.normalize("NFKC", cell) for cell in cells if 0 < len(cell) <= 60}
    day_first, is_dated = _is_day_first(header, list(plain.values()), file), bool(DATE_HEADER.search(header))
    moments = {cell: moment for cell, text in plain.items() if (moment := _moment(text, day_first, is_dated))}
    # Programs write 0001-01-01 or 9999-12-31 where there is no date.
    moments = {cell: moment for cell, moment in moments.items() if moment.year == _NO_YEAR or 1900 < moment.year < 2200}
    zoned = {cell: moment for cell, moment in moments.items() if moment.tzinfo and moment.year > 1970}
    # Times that all name one zone were written for people there. UTC is how a program stores anyone's.
    if len(offsets := {moment.utcoffset() for moment in zoned.values()}) > 1 or not all(offsets):
        zoned = {cell: moment.astimezone() for cell, moment in zoned.items()}
    names = sorted({f"UTC{moment.isoformat()[-6:]}" for moment in zoned.values()})
    days = {cell: moment.date() for cell, moment in (moments | zoned).items()}
    return Days(_with_years(header, list(map(days.get, cells)), file), " / ".join(names) or None)


def _is_day_first(header: str, cells: Sequence[str], file: str) -> bool:
    starts = [found for cell in cells if (found := _YEAR_LAST.match(cell))]
    pairs = [(int(found[1]), int(found[2])) for found in starts]
    day_first, month_first = any(first > 12 for first, _ in pairs), any(second > 12 for _, second in pairs)
    short = [found for found in starts if int(found[1]) > 12 and not re.search(r"\d{4}", found[0])]  # as 26/11/03 is
    is_unclear = short or (day_first == month_first and any(first != second for first, second in pairs))
    if is_unclear and (DATE_HEADER.search(header) or any(re.search(r"\d{4}", found[0]) for found in starts)):
        raise InputError(
            f"{file}: in {header!r}, a date such as {(short or starts)[0][0]} can be read in two ways. Write the "
            "year first, in full.",
            chinese=f"“{header}”中的日期分不清月和日，请把完整的年份写在最前面。",
        )
    return day_first


def _moment(cell: str, day_first: bool, is_dated: bool) -> datetime | None:
    """Numbers, and spellings such as 1-5 or 2.10.1, are dates only under a header that says so."""
    with suppress(ValueError, OverflowError):
        if is_dated and re.fullmatch(r"[3-6]\d{4}(\.\d+)?", cell):  # A spreadsheet counts days.
            return datetime(1899, 12, 30) + timedelta(float(cell))
        if is_dated and re.fullmatch(r"[12]\d{9}(\d{3}|\.\d+)?", cell):  # A database counts seconds, or thousandths.
            return datetime.fromtimestamp(int(cell[:10]), UTC)
        if re.fullmatch(r"\d{4}-\d\d-\d\d.*", cell):  # This is the usual one, and far quicker so.
            with suppress(ValueError):
                return datetime.fromisoformat(cell)
        if (
            not (is_dated or re.search(r"月|(?<!\d)(?:19|20)\d\d(?!\d\d$)", cell))
            or re.fullmatch(r"\d+\.\d+", cell)
            and not is_dated
        ):
            return None
        is_month_and_day = re.match(
            r"\d\d?\s*月\s*\d|0\d[-/]\d\d$|1[0-2][-/][0-3]\d$", cell
        )  # Others, such as 1-3日, are ranges.
        for pattern, replacement in _RESPELLED:
            cell = re.sub(pattern, replacement, cell).strip()
        if is_month_and_day or _LIKE_A_DATE.match(cell):
            day_first = day_first and bool(_YEAR_LAST.match(cell))  # It would swap those after a year too.
            return parser.parse(cell, default=datetime(_NO_YEAR, 1, 1), dayfirst=day_first, tzinfos=_zone)
    return None


def _zone(name: str | None, offset: int | None) -> int | None:
    """A name such as CST is ambiguous, so the time stands as it is written."""
    return offset


def _with_years(header: str, days: list[date | None], file: str) -> list[date | None]:
    """A date with no year takes the one that puts it nearest to the row beside it, outward from a row that has one."""
    if not any(day and day.year == _NO_YEAR for day in days):
        return days
    today = date.today()
    if (first := next((place for place, day in enumerate(days) if day and day.year != _NO_YEAR), None)) is None:
        return [day and max(own for own in _in_years(day, today) if own <= today) for day in days]
    for places in (range(first, len(days)), range(first, -1, -1)):
        beside = days[first] or today
        for place in places:
            if (day := days[place]) and day.year == _NO_YEAR:
                distances = {own: abs(own - beside) for own in _in_years(day, beside)}
                if distances[day := min(distances, key=distances.__getitem__)] > _FARTHEST:
                    raise InputError(
                        f"{file}: in {header!r}, {day.month}月{day.day}日 has no year, and the rows beside it do not "
                        "tell which. Write the year, or sort the rows by date.",
                        chinese=f"“{header}”中的“{day.month}月{day.day}日”没有年份，请补上。",
                    )
            days[place], beside = day, day or beside
    return days


def _in_years(day: date, near: date) -> list[date]:
    dates = []
    for year in range(near.year - 8, near.year + 2):
        with suppress(ValueError):  # February may have no 29th.
            dates.append(day.replace(year=year))
    return dates
