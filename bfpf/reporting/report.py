"""`bfpf report`."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np

from ..answers.reviewed import sources_of
from ..data.options import ReadOptions, Reviewed, Source, is_path
from ..inference.model import Model
from ..inference.predictor import Predictor
from ..messages import InputError, log
from ..options import RuledReading, read_options, with_options
from ..storage.folders import Name
from ..storage.saving import new_file
from ..targets.base import Sheet
from ..targets.kinds import columns_of
from ..targets.reading import is_chinese, read_beside, require_another
from ..tasks.loading import load_model
from .aliases import Aliases, read_aliases
from .contents import Report, contents
from .grouping import by_answers, group_rows, place_of
from .labelled import label_sheet
from .markup import without_markup
from .page import report_page
from .privacy import without_texts
from .remarks import basis, notes
from .rows import page_rows
from .sheets import as_day, before_and_since, by_file, in_order_of_time, joined, rating_column, ratings_of
from .subject import Subject, issues_in, time_of
from .wording import wording
from .workbook import write_tables


@with_options
def report(
    model: Name | Predictor,
    data: Source | Sequence[Name],
    *,
    by: str | Sequence[str] | None = None,
    since: Source | date | None = None,
    rating: str | None = None,
    aliases: Name | Aliases | None = None,
    reviewed: Reviewed = None,
    html: Name | None = None,
    out: Name | None = None,
    language: str | None = None,
    no_texts: bool = False,
    **options: Unpack[RuledReading],
) -> Report:
    """Says what to fix first, what a sheet holds, what has changed and what is new, as `bfpf report` does.

    Args:
        model: A trained model or its export, or what `load` returned.
        data: The sheet, or a file for each period, in order if undated. A person's answer wins over the model's.
        by: Columns to break the shares down by, the model's own among them. One of dates gives a history, and may end
            in `:day`, `:week` or `:month`.
        since: An earlier sheet to compare with, or a date such as 2026-11-01, at which the sheet is divided.
        rating: The column of stars, from which each complaint's cost is found. By default, the model's own rating.
        aliases: A table, each of whose rows has a name and then the others that are to be counted as it.
        reviewed: Files of people's answers. With an audit among them, the shares are corrected and have intervals.
        html: A file to write the report to, as one page with charts.
        out: An .xlsx file to write its tables to.
        language: `"zh"` or `"en"`. By default, that of the sheet's headers.
        no_texts: Leave every text out, so that the report can go to people who may not read the sheet.
    """
    for option, file, suffixes in (("--html", html, (".html", ".htm")), ("--out", out, (".xlsx",))):
        if file is not None and Path(file).suffix.lower() not in suffixes:
            raise InputError(f"{file}: give {option} a name that ends in {suffixes[0]}.")
    if language not in (None, "zh", "en"):
        raise InputError(f"--language must be zh or en, not {language!r:.20}.")
    sources, day = (
        data if isinstance(data, list | tuple) and data and all(map(_is_file, data)) else [data],
        as_day(since),
    )
    earlier, table = None if day else since, aliases if is_path(aliases) else None
    with ExitStack() as stack:
        inputs = [*sources, earlier, table, options["rules"], *sources_of(reviewed)]
        page, tables = (None if file is None else stack.enter_context(new_file(file, inputs)) for file in (html, out))
        predictor = load_model(model, "give a report", options["base"], options["rules"])
        reading = predictor.read_options(read_options(options))
        sheets = in_order_of_time([_read(source, predictor, reading) for source in sources])  # type: ignore[arg-type]
        old = None if earlier is None else read_beside(earlier, predictor.targets, reading.for_other_file())  # type: ignore[arg-type]
        asked = _Asked(
            [by] if isinstance(by, str) else list(by or ()), day, rating, read_aliases(aliases), reviewed, no_texts
        )
        result = contents(subject := _subject(predictor, sheets, old, asked))
        result = without_texts(result) if no_texts else result
        chinese = language == "zh" if language else is_chinese(sheets[-1].reader, predictor.targets)
        if page:
            page.write_text(report_page(result, None if no_texts else page_rows(subject), chinese), encoding="utf-8")
        if tables:
            write_tables(result, chinese, tables)
    say = wording(False)
    bases = {name: basis(column, say)[1] for name, column in result["columns"].items()}
    are_alike = len(set(bases.values())) == 1
    for note in [*notes(result, say), *(set(bases.values()) if are_alike else map(": ".join, bases.items()))]:
        log.info(note)
    for file in filter(None, (html, out)):
        log.info(f"Saved to {file}")
    return result


class _Asked(NamedTuple):
    by: list[str]
    day: date | None
    rating: str | None
    aliases: Aliases
    reviewed: Reviewed
    no_texts: bool


def _is_file(item: object) -> bool:
    """A list of strings is one of texts, unless they are named as tables are."""
    is_named_so = isinstance(item, str) and re.search(r"\.(csv|tsv|xlsx|jsonl?|txt|parquet|gz)$|^-$", item, re.I)
    return isinstance(item, os.PathLike) or bool(is_named_so) or (isinstance(item, str) and os.path.isfile(item))


def _read(source: Source, model: Model, reading: ReadOptions) -> Sheet:
    if not (sheet := read_beside(source, model.targets, reading)).texts:
        raise InputError(f"{sheet.reader.name}: no texts to report on.")
    return sheet


def _subject(model: Model, sheets: Sequence[Sheet], earlier: Sheet | None, asked: _Asked) -> Subject:
    """Whatever can be refused is, before any text is labelled."""
    rows, names = sheets[0] if len(sheets) == 1 else joined(sheets), [Path(own.reader.name).name for own in sheets]
    places = {option: place_of(columns_of(model.targets), rows, option) for option in asked.by}
    groupings = {option: group_rows(rows, option, asked.aliases) for option, place in places.items() if place is None}
    if len(sheets) > 1 and not any(by.period for by in groupings.values()):
        groupings[""] = by_file(sheets)
    headers = [by.column for by in groupings.values()]
    if twice := next((header for header in headers if headers.count(header) > 1), None):
        raise InputError(f"--by: the rows would be grouped by {twice!r:.40} in two ways. Leave one out.")
    if asked.no_texts and (quoted := {rows.reader.columns.text, rows.reader.columns.pair}.intersection(headers)):
        raise InputError(f"--by {quoted.pop()}: its groups would be texts, which --no-texts leaves out.")
    rating = asked.rating or rating_column(rows)
    stars = ratings_of(rows, rating) if rating else None
    if earlier is not None:
        require_another(earlier, rows)
    halves = before_and_since(rows, asked.day, list(groupings.values())) if asked.day else ()

    # A form or a note may have come in with any one period.
    time, compared = time_of(list(groupings.values())), [earlier.texts, rows.texts] if earlier else []
    parts = [*halves, *(time.periods.values() if time and not earlier else ())]
    plain = without_markup(*compared, *([rows.texts[place] for place in np.flatnonzero(own)] for own in parts))
    new = label_sheet(model, rows, asked.reviewed, plain)
    old = label_sheet(model, earlier, asked.reviewed, plain) if earlier else None
    if halves:
        old, new, stars = new.part(halves[0]), new.part(halves[1]), None if stars is None else stars[halves[1]]
        groupings = {option: by.part(halves[1]) for option, by in groupings.items()}
    groupings |= {
        option: by_answers(new, new.columns[place], asked.aliases)
        for option, place in places.items()
        if place is not None
    }
    since = Path(earlier.reader.name).name if earlier else asked.day.isoformat() if asked.day else None
    in_order = [groupings[option] for option in dict.fromkeys(["", *asked.by]) if option in groupings]
    title, hidden = names[0] if len(names) == 1 else f"{names[0]} … {names[-1]}", sum(own.hidden_rows for own in sheets)
    return Subject(
        (title, since), model.id, new, in_order, old, issues_in(new, old, time), rating, stars, asked.aliases, hidden
    )
