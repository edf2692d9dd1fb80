"""The rows that a report's page holds, so that a click on any figure shows its texts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from .contents import name_of
from .counting import names_of
from .subject import Subject

Tag = tuple[str, ...]  # something that a row may have: ("label", column, label), ("group", column, group) and so on
_MOST_BYTES, _LONGEST, _FOR_A_CELL = 6_000_000, 400, 3


class PageRows(NamedTuple):
    tags: dict[Tag, int]
    # Each is its text, its number in its file, its stars, and its tags. A tag is a number, or that with a span.
    rows: list[tuple[str, int, float | None, list[int | tuple[int, ...]]]]
    is_whole: bool


def page_rows(subject: Subject) -> PageRows:
    """If they do not all fit, each cell of a table has a few first, and the others are a random sample."""
    sheet, tags, seen = subject.new, dict[Tag, int](), Counter[tuple[int, int]]()
    of_rows: list[list[int]] = [[] for _ in sheet.owners]
    members = [
        (("group", by.column, group), np.flatnonzero(rows).tolist())
        for by in subject.groupings
        for group, rows in by.rows.items()
    ]
    for tag, rows in [
        *members,
        *((("issue", str(number)), issue.rows) for number, issue in enumerate(subject.issues or ())),
    ]:
        for row in rows:
            of_rows[row].append(tags.setdefault(tag, len(tags)))
    of_texts = {
        number: [(tags.setdefault(tag, len(tags)), *span) for tag, span in _tags(subject, number)]
        for number in np.unique(sheet.owners).tolist()
    }

    first, others, owners = list[int](), list[int](), sheet.owners.tolist()
    for row in np.random.default_rng(0).permutation(len(owners)).tolist():
        cells = list(product([-1, *(own[0] for own in of_texts[owners[row]])], [-1, *of_rows[row]]))
        is_needed = any(seen[cell] < _FOR_A_CELL for cell in cells)
        seen.update(cells if is_needed else ())
        (first if is_needed else others).append(row)
    kept, room = {}, _MOST_BYTES
    for row in (*first, *others):
        text, stars = sheet.texts[owners[row]], np.nan if subject.stars is None else subject.stars[row]
        whole = text.text if text.pair is None else f"{text.text} ｜ {text.pair}"
        shown = whole[:_LONGEST] + "…" * (len(whole) > _LONGEST)
        own: list[int | tuple[int, ...]] = [
            *of_rows[row],
            *(one if one[1:] else one[0] for one in of_texts[owners[row]]),
        ]
        if (room := room - len(shown.encode(errors="replace")) - 20 - len(str(own))) < 0:
            break
        kept[row] = shown, sheet.sheet.texts[row].row, None if np.isnan(stars) else float(stars), own
    return PageRows(tags, [kept[row] for row in sorted(kept)], len(kept) == len(owners))


def _tags(subject: Subject, number: int) -> Iterator[tuple[Tag, Sequence[int]]]:
    """A text's, each with the span that says it, if there is one."""
    sheet = subject.new
    for column in sheet.columns:
        name, answer = name_of(column), column.final(number)
        if column.target.by_token:
            for (start, end, label), text in zip(answer, names_of(sheet, column, number, subject.aliases), strict=True):
                yield from ((("label", name, label), (start, end)), (("entity", name, text), (start, end)))
        else:
            yield from ((("label", name, label), column.clause(label, number)) for label in answer)
    for column in subject.complaint_sheet.columns if subject.complaint_sheet else ():
        yield from ((("complaint", label), column.clause(label, number)) for label in column.final(number))
