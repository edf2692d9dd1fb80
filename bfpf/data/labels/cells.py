"""From the cells of a label column to the labels' names. A structure that is not understood is refused."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from ...messages import InputError, log
from ..rows import Reader, Row, as_text
from .printed import is_bracketed, parse_printed

Value = str | tuple[str, ...] | None  # one label, a list of them, or none yet

MAX_LABEL_LENGTH = 200
NONE_OF_THE_LABELS = "无"  # In a cell, this is an empty list, where an empty cell is not labelled yet.
BETWEEN_LABELS = re.compile(
    r"[、，,；;|｜┋\n\r]|(?<=[^\s#、，,；;])(?<!\b[CF])#(?=[^\s#、，,；;])"
)  # as doccano joins them
_SPREADSHEET_ERRORS = {"#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#DIV/0!", "#SPILL!", "#CALC!"}
_BINARY = re.compile(r"([01])(?:\.0*)?|(true)|false", re.I)


class _Leaf(str):
    """The last step of a path in a taxonomy. It is the label's name unless another path ends in the same step."""

    path: str


def read_cells(reader: Reader, rows: Sequence[Row], known: Collection[str] = ()) -> list[Value]:
    """`known` are the labels of a model that the rows will be compared with."""
    seen: dict[str, Value] = {}  # Few cells are distinct.

    def value_of(row: Row, expects_list: bool) -> Value:
        if type(row.label) is not str or "choices" in row.record:
            return _value(reader, row, expects_list)
        if row.label not in seen:
            seen[row.label] = _value(reader, row, expects_list)
        return seen[row.label]

    values = [value_of(row, reader.options.multi_label) for row in rows]
    if not any(type(value) is tuple for value in values):
        return values
    values = [  # Among lists, `[其他]` is one too.
        _value(reader, row, True) if isinstance(value, str) and value.startswith("[") else value
        for row, value in zip(rows, values, strict=True)
    ]
    if rows[0].record:
        values = _as_positions(reader.name, values)
    return _named_by_path(values, known)


def _value(reader: Reader, row: Row, expects_list: bool) -> Value:
    value = parsed_cell(row.label, row.where, expects_list)
    if not isinstance(value, list | tuple | set | frozenset | Mapping):
        if not reader.options.multi_label:
            return _name(value, row.where)
        parts = BETWEEN_LABELS.split(as_text(value, row.where, "label"))
        names = tuple(filter(None, (_name(part, row.where) for part in parts)))
        return () if names == (NONE_OF_THE_LABELS,) else names or None
    names = tuple(_names(value, row.where))
    choices = parsed_cell(row.record.get("choices"), row.where, True) if reader.columns.label != "choices" else None
    if not isinstance(choices, list) or not all(name.isdecimal() for name in names):
        return names
    reader.used.add("choices")  # PaddleNLP's UTC gives the labels as places in this list.
    if any(int(name) >= len(choices) for name in names):
        raise InputError(f"{row.where}: a label is past the end of `choices`. They count from 0.")
    return tuple(_names([choices[int(name)] for name in names], row.where))


def parsed_cell(value: object, where: str, expects_list: bool = True) -> object:
    """A list or a mapping that was printed into a cell is one again."""
    if getattr(value, "ndim", 0) and hasattr(value, "tolist"):
        return value.tolist()
    if not isinstance(value, str) or not (cell := value.strip()) or not is_bracketed(cell):
        return value
    try:
        return parse_printed(cell, expects_list)
    except ValueError:
        raise InputError(
            f"{where}: the label {cell!r:.60} looks like a list or a mapping, but not a whole one. "
            "Write the names alone, with 、 between several."
        ) from None


def _names(value: Collection[object], where: str) -> list[str]:
    if not isinstance(value, Mapping):
        names: list[str] = []
        for item in sorted(value, key=str) if isinstance(value, set | frozenset) else value:
            item = parsed_cell(item, where, False) if isinstance(item, str) and "'" in item else item
            names += _names(item, where) if isinstance(item, Mapping) else filter(None, [_name(item, where)])
        return names
    if isinstance(choices := value.get("choices"), list):  # Label Studio's short forms
        return _names(choices, where)
    if isinstance(paths := value.get("taxonomy"), list) and all(isinstance(path, list) and path for path in paths):
        return [_leaf(_names(path, where) or [""]) for path in paths]
    marks = [_BINARY.fullmatch(str(mark)) for mark in value.values()]
    if not all(marks):
        raise InputError(f"{where}: the label is a mapping, {dict(value)!r:.60}. Give a name, or a list of names.")
    return _names([name for name, mark in zip(value, marks, strict=True) if _is_one(mark)], where)


def _is_one(mark: re.Match[str] | None) -> bool:
    return bool(mark and (mark[1] == "1" or mark[2]))


def _leaf(steps: list[str]) -> _Leaf:
    leaf = _Leaf(steps[-1])
    leaf.path = "/".join(steps)
    return leaf


def _name(value: object, where: str) -> str | None:
    label = as_text(value, where, "label").strip()
    if len(label) > MAX_LABEL_LENGTH:
        raise InputError(f"{where}: a label of over {MAX_LABEL_LENGTH} characters. Check --label-column.")
    return None if not label or label in _SPREADSHEET_ERRORS else label


def _as_positions(name: str, values: list[Value]) -> list[Value]:
    """Lists of 0 and 1 mark the labels that apply. As lists of names, they could not repeat one or all be the same."""
    lists = {value for value in values if isinstance(value, tuple) and value}
    lengths, marks = set(map(len, lists)), {mark for value in lists for mark in value}
    if min(lengths, default=0) < 2:
        return values
    if len(lengths) == 1 and all(re.fullmatch(r"[01](\.\d*)?", mark) for mark in marks):
        if not all(map(_BINARY.fullmatch, marks)):
            raise InputError(f"{name}: the labels are lists of scores. Give the labels' names, or lists of 0 and 1.")
    elif not all(map(_BINARY.fullmatch, marks)):
        return values
    if len(lengths) > 1:
        raise InputError(
            f"{name}: the labels are lists of 0 and 1, but not all of one length. Give each label a place."
        )
    log.warning(f"{name}: the labels are lists of 0 and 1, so each label is named by its position, counting from 0.")
    return [
        tuple(str(place) for place, mark in enumerate(value) if _is_one(_BINARY.fullmatch(mark)))
        if isinstance(value, tuple)
        else value
        for value in values
    ]


def _named_by_path(values: list[Value], known: Collection[str]) -> list[Value]:
    """Also drops a name that a list repeats."""
    leaves = {own.path: own for value in values if isinstance(value, tuple) for own in value if isinstance(own, _Leaf)}
    counts = Counter(leaves.values())

    def name(own: str) -> str:
        if not isinstance(own, _Leaf):
            return own
        return own.path if own.path in known or (counts[own] > 1 and own not in known) else own[:]

    return [tuple(dict.fromkeys(map(name, value))) if isinstance(value, tuple) else value for value in values]


def label_cell(labels: Sequence[str]) -> str:
    """A text's labels as one cell of a table."""
    return "、".join(labels) or NONE_OF_THE_LABELS
