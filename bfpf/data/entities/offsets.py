"""Spans given by offsets, in the spellings and the ways of counting that annotation tools use."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from ...messages import InputError
from ..examples import Span
from ..formats.verdicts import is_rejected
from ..rows import Row, as_text

_SUFFIXES = ("", "_offset", "_idx", "_pos", "_index", "_char", "offset")
_STARTS = (*(f"start{suffix}" for suffix in _SUFFIXES), "begin")
_ENDS = tuple(f"end{suffix}" for suffix in _SUFFIXES)
_TYPES = ("labels", "label", "type", "label_type", "entity_type", "entity_group", "tag", "category", "entity")
_TEXTS = ("text", "entity", "entity_text", "mention", "name")
_LONGEST_TYPE = 200
_SPACE = re.compile(r"\s|\\n")  # Label Studio spells out a line break.


class Mark(NamedTuple):
    """An entity as the file gives it. It has offsets, its text, or both."""

    label: str
    text: str | None
    start: int | None = None
    end: int | None = None


class Counting(NamedTuple):
    inclusive: bool = False
    utf16: bool = False  # Tools that run in a browser count an emoji as two,
    crlf: bool = False  # and some count a Windows line end as one.

    def span(self, text: str, mark: Mark) -> Span | None:
        """None if the offsets fall outside the text, or inside a character."""
        assert mark.start is not None and mark.end is not None
        start, end = mark.start, mark.end + self.inclusive
        counted = text.replace("\r\n", "\n") if self.crlf else text
        if self.utf16 and 0 <= start < end:
            units = counted.encode("utf-16-le")
            try:
                start, end = (
                    len(units[: 2 * n].decode("utf-16-le")) if 2 * n <= len(units) else -1 for n in (start, end)
                )
            except UnicodeDecodeError:
                return None
        if not 0 <= start < end <= len(counted):
            return None
        if self.crlf:
            places = [found.start() for found in re.finditer(r"\r\n|.|\Z", text, re.S)]
            start, end = places[start], places[end]
        return Span(start, end, mark.label)

    def fits(self, text: str, mark: Mark) -> bool:
        """A tool may copy a span's text as the page showed it, with other white space."""
        if self.crlf and "\r\n" not in text:
            return self._replace(crlf=False).fits(text, mark)
        span = self.span(text, mark)
        return span is not None and _SPACE.sub("", text[span.start : span.end]) == _SPACE.sub("", mark.text or "")


COUNTINGS = [Counting(inclusive, utf16, crlf) for crlf, inclusive, utf16 in product((False, True), repeat=3)]


def parse_marks(items: Sequence[Any], where: str, default_type: object = None) -> list[Mark]:
    """Raises KeyError, TypeError or ValueError if an item is not a span."""
    marks = []
    for item in items:
        if isinstance(item, Mapping) and is_rejected(item):
            continue
        if isinstance(item, Mapping):
            marks += _from_mapping({str(key).casefold(): value for key, value in item.items()}, where, default_type)
        elif isinstance(item, str):
            raise TypeError(item)
        elif len(item) == 2:
            marks.append(Mark(entity_type(item[1], where), as_text(item[0], where, "entity")))
        else:
            start, end, label = item
            marks.append(Mark(entity_type(label, where), None, whole_number(start), whole_number(end)))
    return marks


def _from_mapping(item: Mapping[str, Any], where: str, default_type: object) -> list[Mark]:
    type_key = next((key for key in _TYPES if key in item), None)
    labels = item[type_key] if type_key else default_type
    start, end = (next((item[key] for key in keys if key in item), None) for keys in (_STARTS, _ENDS))
    # Rasa's `value` may be a synonym, so it counts only where there is nothing else to go by.
    keys = _TEXTS if start is not None else (*_TEXTS, "value", "word")
    text = next(
        (as_text(item[key], where, "entity") for key in keys if key != type_key and item.get(key) is not None), None
    )
    offsets = () if start is None and end is None and text is not None else (whole_number(start), whole_number(end))
    several = labels if type_key == "labels" and isinstance(labels, list) and labels else [labels]
    return [Mark(entity_type(label, where), text, *offsets) for label in several]


def whole_number(value: Any) -> int:
    if not float(value).is_integer():
        raise ValueError(value)
    return int(float(value))


def entity_type(value: object, where: str) -> str:
    label = "" if isinstance(value, list | dict) else as_text(value, where, "entity type").strip()
    if not 0 < len(label) <= _LONGEST_TYPE or re.match(r"""[\[{(]\s*['"]""", label):
        raise InputError(
            f'{where}: an entity has no usable type. Give each one a short string, such as "label": "人名".'
        )
    return label


def to_span(row: Row, mark: Mark, usual: Counting) -> Span:
    fitting = (own for own in (usual, *COUNTINGS) if mark.text is None or own.fits(row.text, mark))
    if not (counting := next(fitting, None)):
        raise InputError(
            f"{row.where}: {mark.start} to {mark.end} is {row.text[mark.start : mark.end]!r:.60}, not "
            f"{mark.text!r:.60}. Offsets count characters from 0, and the end is exclusive."
        )
    span = counting.span(row.text, mark)
    if span is None or not row.text[span.start : span.end].strip():
        in_browser = " If the offsets count an emoji as two, pass --utf16-offsets." if follows_emoji(row, mark) else ""
        raise InputError(
            f"{row.where}: the span {mark.start} to {mark.end} ({mark.label!r}) is empty or outside the text's "
            f"{len(row.text)} characters. Correct or remove it.{in_browser}"
        )
    return span


def follows_emoji(row: Row, mark: Mark) -> bool:
    """Whether the span's meaning depends on counting characters or UTF-16 units."""
    return max(row.text[: mark.end], default=" ") > "\uffff"
