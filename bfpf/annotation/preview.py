"""A sheet's first rows, with a guess at what each of its columns holds."""

import csv
import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TypedDict

import openpyxl

from ..data.columns import WRITTEN, normalised
from ..data.dates import DATE_HEADER
from ..data.formats.document import COUNTS
from ..data.formats.sources import open_source
from ..data.formats.textfile import open_file
from ..data.options import ReadOptions, Want
from ..data.rows import Reader
from ..messages import InputError, silenced
from ..targets.ratings import rating_in

Columns = Mapping[str, Sequence[str]]  # under each header, its first cells

_SAMPLED, _SHOWN, _LONGEST_SHOWN = 1000, 5, 120
_MOST_CLASSES, _LONGEST_ANSWER = 100, 40
_STARS = re.compile("星|评级|評級|评分|評分|打分|满意度|rating|stars?|score", re.I)
_TITLE = re.compile("标题|標題|title|subject", re.I)


class Offer(TypedDict):
    """A column that may hold answers."""

    name: str
    kind: str
    examples: list[str]
    is_begun: bool  # whether people have filled only some of it


class Preview(TypedDict):
    headers: list[str]
    rows: list[list[str]]
    sheets: list[str]  # of a workbook
    sheet: str | None
    text: list[str]
    is_text_sure: bool
    date: str | None
    stars: str | None
    offers: list[Offer]


def preview(file: Path, reading: ReadOptions) -> Preview:
    """Where a command would refuse the file as ambiguous, this takes its first sheet and its longest column."""
    sheets = _sheets(file)
    with silenced():
        try:
            (reader, columns), is_sure = _read(file, reading), True
        except InputError as refusal:
            reading = replace(reading, sheet=reading.sheet or next(iter(sheets), None))
            (reader, columns), is_sure = _read_anyhow(file, reading, refusal), False
    others = {
        name: [cell for cell in cells if cell]
        for name, cells in columns.items()
        if name not in reader.columns.texts and not normalised(name).startswith(WRITTEN)
    }
    date = next((name for name, cells in others.items() if DATE_HEADER.search(name) and cells), None)
    stars = next((name for name, cells in others.items() if _STARS.search(name) and _are_ratings(cells)), None)
    texts = columns[reader.columns.texts[0]] if reader.columns.texts[0] in columns else next(iter(columns.values()))
    offers = [_offer(name, columns[name], texts) for name in others if name not in (date, stars)]
    return Preview(
        headers=list(columns),
        rows=[[cell[:_LONGEST_SHOWN] for cell in row] for row in islice(zip(*columns.values(), strict=True), _SHOWN)],
        sheets=sheets,
        sheet=reader.document.sheet,
        text=[name for name in columns if name in reader.columns.texts or (name in others and _TITLE.fullmatch(name))],
        is_text_sure=is_sure,
        date=date,
        stars=stars,
        offers=[offer for offer in offers if offer],
    )


def _read(file: Path, reading: ReadOptions) -> tuple[Reader, Columns]:
    """The rows are read apart from their texts, since a row may have its only text in a column that is not chosen."""
    reader = Reader(file, Want.TEXTS, reading)
    with closing(iter(reader)) as rows:  # type: ignore[type-var]
        if next(rows, None) is None:
            raise InputError(f"{file.name}: no texts to label.", chinese=f"{file.name} 里没有文本。")
    with open_source(file, Want.TEXTS, reading) as document:
        every = (record for _, record in document.records if isinstance(record, Mapping | str))
        records = [own if isinstance(own, Mapping) else {"text": own} for own in islice(every, _SAMPLED)]
    headers = dict.fromkeys(name for record in records for name in record if str(name).strip())
    return reader, {str(name): [str(record.get(name) or "").strip() for record in records] for name in headers}


def _read_anyhow(file: Path, reading: ReadOptions, refusal: InputError) -> tuple[Reader, Columns]:
    header, *rows = _plain_rows(file, reading) or [[]]
    lengths = [
        sum(len(re.findall(r"\D", row[place])) for row in rows if place < len(row)) for place in range(len(header))
    ]
    longest = [name for _, name in sorted(zip(lengths, header, strict=True), reverse=True) if name]
    for text in (reading.text, *longest[:1]):
        try:
            return _read(file, replace(reading, text=text))
        except InputError:
            continue
    raise refusal


def _plain_rows(file: Path, reading: ReadOptions) -> list[list[str]]:
    """From the first of the widest rows on, which is under any title."""
    if reading.sheet:
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            rows = list(islice(book[reading.sheet].values, 50)) if reading.sheet in book else []
    else:
        with open_file(file, reading.encoding) as lines:
            rows = list(csv.reader(islice(lines.lines(), 50), delimiter="\t" if file.suffix == ".tsv" else ","))
    cells = [[str(cell or "").strip() for cell in row] for row in rows]
    widths = [sum(map(bool, row)) for row in cells]
    return cells[widths.index(max(widths)) :] if cells else []


def _sheets(file: Path) -> list[str]:
    """A damaged workbook has none, and reading it then says what is wrong."""
    if file.suffix.lower() not in (".xlsx", ".xlsm"):
        return []
    try:
        with file.open("rb") as content, closing(openpyxl.load_workbook(content, read_only=True)) as book:
            return [own.title for own in book.worksheets if own.sheet_state == "visible" and own.title != COUNTS]
    except Exception:  # openpyxl passes on the errors of several libraries.
        return []


def _are_ratings(cells: Sequence[str]) -> bool:
    return len(set(cells)) > 1 and all(rating_in(cell) is not None for cell in set(cells))


def _offer(name: str, column: Sequence[str], texts: Sequence[str]) -> Offer | None:
    """Answers are short, and they repeat. Entities stand in their texts."""
    cells = [(re.split("[、，,;；]", cell), text) for cell, text in zip(column, texts, strict=True) if cell]
    parts = [part for own, _ in cells for part in own]
    names = list(dict.fromkeys(parts))
    if not 2 <= len(names) <= min(_MOST_CLASSES, len(parts) / 2) or max(map(len, names)) > _LONGEST_ANSWER:
        return None
    is_of_aspects = all(part == "无" or re.fullmatch(r"\D+[:：].+", part) for part in names)
    are_named = all(part == "无" or part in text for own, text in cells for part in own)
    kind = (
        "aspects" if is_of_aspects else "entities" if are_named else "several" if len(parts) > len(cells) else "label"
    )
    return Offer(name=name, kind=kind, examples=names[:4], is_begun=2 * len(cells) < len(texts))
