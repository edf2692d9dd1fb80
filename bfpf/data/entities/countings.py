"""What a file's offsets count: characters, UTF-16 units or tokens."""

from collections.abc import Mapping

from ...messages import InputError
from ..formats import conll, verdicts
from ..rows import Row, tokens_of
from .offsets import COUNTINGS, Counting, Mark, follows_emoji

Marked = list[tuple[Row, list[Mark] | None]]


def file_counting(marked: Marked, utf16: bool) -> Counting:
    """By the spans that carry their text, and otherwise by the tool that wrote the file."""
    spans = [(row, mark) for row, marks in marked for mark in marks or () if mark.start is not None]
    is_doccanos = any(verdicts.is_doccanos(row.record) for row, _ in spans)
    has_crlf = any("\r\n" in row.text for row, _ in spans)
    possible = [counting for counting in COUNTINGS if has_crlf or not counting.crlf]
    possible.sort(key=lambda counting: counting.utf16 != (utf16 or is_doccanos))
    for row, mark in (span for span in spans if span[1].text is not None):
        possible = [counting for counting in possible if counting.fits(row.text, mark)] or possible
    for row, mark in (span for span in spans if span[1].text is None):
        if is_doccanos and "\r\n" in row.text[: mark.end] and len({counting.crlf for counting in possible}) > 1:
            raise InputError(
                f"{row.where}: a span follows a Windows line end (CRLF), which doccano may have counted as one "
                "character or as two. If one, replace \\r\\n by \\n in the texts, and otherwise by a space and \\n."
            )
        may_be_doccanos = not (utf16 or is_doccanos) and isinstance(row.record.get("label"), list)
        if may_be_doccanos and follows_emoji(row, mark) and len({counting.utf16 for counting in possible}) > 1:
            raise InputError(
                f"{row.where}: the span {mark.start} to {mark.end} follows an emoji. If it counts that as two, as "
                "doccano does, pass --utf16-offsets. If it counts characters, name the spans' key `entities`."
            )
    return possible[0]


def from_token_numbers(marked: Marked) -> Marked:
    """Where rows have tokens in place of a text, their spans count those tokens, unless they show otherwise."""

    def has_tokens_alone(row: Row) -> bool:
        return (
            isinstance(row.original, Mapping) and "tokens" in row.original and row.original.keys() < row.record.keys()
        )

    spans = [
        (row, mark) for row, marks in marked if has_tokens_alone(row) for mark in marks or () if mark.start is not None
    ]
    for inclusive in (False, True):
        placed = {(row.number, mark): _placed(row, mark, inclusive) for row, mark in spans}
        if all(placed.values()):
            return [
                (row, marks and [placed.get((row.number, mark)) or mark for mark in marks]) for row, marks in marked
            ]
    return marked


def _placed(row: Row, mark: Mark, inclusive: bool) -> Mark | None:
    assert mark.start is not None and mark.end is not None
    tokens, last = tokens_of(row.record, row.where), mark.end - (not inclusive)
    if not 0 <= mark.start <= last < len(tokens):
        return None
    starts = conll.join(tokens)[1]
    placed = Mark(mark.label, mark.text, starts[mark.start], starts[last] + len(tokens[last]))
    if mark.text is None:
        return placed._replace(text=row.text[placed.start : placed.end])
    return placed if Counting().fits(row.text, placed) else None
