"""JSON Lines, and JSON that holds a list of rows."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from typing import TypeGuard

from ...messages import InputError
from ..columns import candidates, header_score
from ..options import ReadOptions
from .document import Document
from .textfile import TextFile

SUFFIXES = (".json", ".jsonl", ".ndjson")


class TypedNumber(str):
    """A number as it was typed, so that the label 1.50 is not 1.5 and a long id loses no digit."""


# pandas writes an empty cell as NaN.
_DECODER = json.JSONDecoder(parse_int=TypedNumber, parse_float=TypedNumber, parse_constant=lambda _: None)
_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str)
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NOT_DATA = ("```", "//", "#")  # the fence around a chat model's answer, and comments
_BETWEEN_VALUES = re.compile(r"[\s,]*")


def recognises(file: TextFile) -> bool:
    return file.suffix in SUFFIXES or bool(re.match(r'\s*(\[\s*)?\{\s*"', file.read(4096)))


def read(file: TextFile, options: ReadOptions) -> Document:
    start = file.read(4096).lstrip()
    is_array = re.match(r'\[\s*[{"\[\]]' if file.suffix == ".json" else r"\[\s*\{", start)
    is_indented = re.match(r"\{\s*[\r\n]", start)
    values = _values(file.read(), file.name) if is_array or is_indented else _lines(file)
    first, second = next(values, None), next(values, None)
    if first and not second and (rows := _rows_within(first[1], options, bool(is_array))) is not None:
        return Document("JSON", enumerate(rows, 1))
    found = chain(filter(None, (first, second)), values)
    return Document("JSON Lines", _flattened(found) if is_array else found)


def json_line(value: object, keeps_numbers: bool = False) -> str:
    """JSON allows these characters raw, but a terminal obeys some, and some readers take others for line ends.

    `keeps_numbers` is for values that were read from JSON, whose numbers are written again as they were typed.
    """
    text = _as_typed(value) if keeps_numbers else _ENCODER.encode(value)
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _as_typed(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_ENCODER.encode(str(key))}: {_as_typed(own)}" for key, own in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_typed, value)) + "]"
    return value if isinstance(value, TypedNumber) else _ENCODER.encode(None if value != value else value)


def parse(text: str, name: str, first_line: int = 1) -> object:
    with _parsing(name, first_line):
        return _DECODER.decode(text)


@contextmanager
def _parsing(name: str, first_line: int) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, row {first_line + error.lineno - 1}: not valid JSON ({error.msg}, column {error.colno}). "
            "Write one object a line, or one array of objects."
        ) from error
    except RecursionError:
        raise InputError(
            f"{name}, row {first_line}: the JSON is nested too deeply. Write one flat object a line."
        ) from None


def _lines(file: TextFile) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(file.records(), 1):
        if (line := line.strip().removesuffix(",")) and not line.startswith(_NOT_DATA):
            yield number, parse(line, file.name, number)


def _values(text: str, name: str) -> Iterator[tuple[int, object]]:
    """Values that may each span many lines, as `jq` prints them."""
    end = 0
    for number in count(1):
        between = _BETWEEN_VALUES.match(text, end)
        if not between or between.end() == len(text):
            return
        with _parsing(name, 1):
            value, end = _DECODER.raw_decode(text, between.end())
        yield number, value


def _flattened(values: Iterable[tuple[int, object]]) -> Iterator[tuple[int, object]]:
    """The rows of several arrays, as when exports were joined. An array that holds no objects is itself a row."""
    rows = (value if _is_rows(value) else [value] for _, value in values)
    return enumerate(chain.from_iterable(rows), 1)


def _is_rows(value: object) -> TypeGuard[list[dict[str, object]]]:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _rows_within(value: object, options: ReadOptions, is_array: bool) -> list[object] | None:
    """The rows of a file that is one value: an array, an object of columns, or an object around an array."""
    if not isinstance(value, dict):
        return value if is_array and isinstance(value, list) else None
    if text := candidates("text", list(value), options):
        column = value[text[0]]
        if not isinstance(column, list | dict) or not all(isinstance(other, type(column)) for other in value.values()):
            return None
        columns = {name: dict(enumerate(cells)) if isinstance(cells, list) else cells for name, cells in value.items()}
        return [{name: cells.get(index) for name, cells in columns.items()} for index in columns[text[0]]]
    if "tokens" in value or "entities" in value or "annotations" in value or "label" in value:
        return None  # It is one row, whose spans have a `text` too.
    inner = [own for part in value.values() for own in (part.values() if isinstance(part, dict) else [part])]
    arrays = [part for part in inner if _is_rows(part) and header_score(list(part[0]), options)]
    return list(arrays[0]) if len(arrays) == 1 else None
