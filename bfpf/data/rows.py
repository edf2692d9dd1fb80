"""Any supported file, list or dataset as a stream of rows."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..messages import InputError, listed, log
from . import conll, tables
from .examples import Example
from .textfile import MAX_LINE, lines, on_disk, open_text

Source = str | os.PathLike[str] | Iterable[Any]

# The first name wins over the others; two of the others in one file are ambiguous.
_NAMES = {
    "text": ("text", "sentence", "sentence1", "content", "review", "文本", "内容", "句子", "评论", "正文"),
    "pair": ("text_pair", "sentence2", "文本2", "句子2"),
    "label": ("label", "labels", "category", "class", "标签", "类别", "分类"),
}
_NUMBERS_AS_TYPED = json.JSONDecoder(parse_int=str, parse_float=str)


@dataclass(frozen=True)
class Columns:
    """Column names given by the user; the usual ones are found without."""

    text: str | None = None
    pair: str | None = None
    label: str | None = None

    def matches(self, role: str, names: Iterable[str]) -> list[str]:
        chosen = getattr(self, role)
        usual = (chosen.strip().casefold(),) if chosen else _NAMES[role]
        found = [name for name in names if isinstance(name, str) and name.strip().casefold() in usual]
        return [name for name in found if name.strip().casefold() == usual[0]] or found

    def score(self, names: Iterable[str]) -> int:
        return sum(bool(self.matches(role, names)) for role in _NAMES) if self.matches("text", names) else 0

    def value(self, role: str, record: Mapping[str, Any], where: str) -> Any:
        found = self.matches(role, record)
        if len(found) > 1:
            raise InputError(f"{where}: {listed(found)} could each be the {role}. Choose with --{role}-column.")
        if not found and (role == "text" or getattr(self, role)):
            raise InputError(
                f"{where}: no {getattr(self, role) or role!r} among {listed([str(name) for name in record])}. "
                f"Name the column with --{role}-column."
            )
        return record[found[0]] if found else None


@dataclass(frozen=True)
class Row:
    text: str
    pair: str | None
    where: str  # for messages
    record: Mapping[str, Any]  # all its columns; prediction never reads them


def source_name(source: Source) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else "the input"


def read_rows(source: Source, columns: Columns | None = None) -> Iterator[Row]:
    columns = columns or Columns()
    if not isinstance(source, str | os.PathLike):
        for number, record in enumerate(_records(source), 1):
            yield _row(record, f"row {number}", columns)
        return
    with on_disk(Path(source)) as path:
        name = "standard input" if str(source) == "-" else source
        for number, record in _file_records(path, columns):
            yield _row(record, f"{name}, row {number}", columns)


def read_mapping(source: str | os.PathLike[str] | Mapping[str, Any]) -> dict[str, str]:
    """Labels and their words, from a mapping, a JSON object, or lines of a label and its word."""
    if isinstance(source, Mapping):
        entries = list(source.items())
    else:
        with on_disk(Path(source)) as path:
            content = "\n".join(lines(path))
        if content.lstrip().startswith(("{", "[")):
            parsed = _parse_json(content, source)
            entries = list(parsed.items()) if isinstance(parsed, dict) else [(name, name) for name in parsed]
        else:
            entries = _word_lines(content, source)
    words: dict[str, str] = {}
    for label, word in entries:
        if not isinstance(word, str) or not word.strip():
            raise InputError(f'{source_name(source)}: {label!r} needs one word, as in {{"Positive": "好"}}.')
        if words.setdefault(str(label).strip(), word.strip()) != word.strip():
            raise InputError(f"{source_name(source)}: {label!r} has two words. Keep one.")
    return words


def _word_lines(content: str, path: object) -> list[tuple[str, str]]:
    """Each line is a label and its word, or each is a label alone."""
    rows = {
        number: [cell.strip().strip('"') for cell in re.split("\t" if "\t" in line else "[,，;:：=]", line.strip())]
        for number, line in enumerate(content.split("\n"), 1)
        if line.strip(" \t,;")
    }
    has_words = any(len(row) > 1 for row in rows.values())
    for number, row in rows.items():
        if has_words and len(row) < 2:
            raise InputError(f"{path}, row {number}: {row[0]!r} has no word. Write `label<TAB>word`, or remove it.")
    entries = [(row[0], row[has_words] or row[0]) for row in rows.values()]
    return entries[1:] if entries and entries[0][0].casefold() in _NAMES["label"] else entries


def as_text(value: Any, where: str, role: str) -> str:
    if value is None or value != value:  # pandas marks an empty cell with NaN
        return ""
    if isinstance(value, list | tuple | dict | bytes):
        raise InputError(f"{where}: the {role} is a {type(value).__name__}. Give one string.")
    text = json.dumps(value) if isinstance(value, bool) else str(value)
    if len(text) > MAX_LINE:
        raise InputError(f"{where}: the {role} is over {MAX_LINE:,} characters. Split it.")
    if re.search("[\ud800-\udfff]", text):
        raise InputError(f"{where}: the {role} holds half of a character (a lone surrogate). Remove it.")
    return text


def _records(source: Any) -> Iterable[Any]:
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return source.to_dict("records")
    # A dataset stores class labels as numbers, and their names apart.
    kinds = {name: getattr(kind, "feature", kind) for name, kind in (getattr(source, "features", None) or {}).items()}
    named = {name: kind for name, kind in kinds.items() if hasattr(kind, "int2str")}
    if not named:
        return source
    return (
        {**record, **{name: None if record[name] == -1 else kind.int2str(record[name]) for name, kind in named.items()}}
        for record in source
    )


def _row(record: Any, where: str, columns: Columns) -> Row:
    if isinstance(record, Example):
        return Row(record.text, record.pair, record.where or where, {"label": record.label})
    if isinstance(record, str):
        return Row(as_text(record, where, "text"), None, where, {})
    if isinstance(record, tuple | list) and len(record) == 2:
        return Row(as_text(record[0], where, "text"), as_text(record[1], where, "pair"), where, {})
    if not isinstance(record, Mapping):
        raise InputError(f'{where}: expected a text or an object such as {{"text": "很好"}}, not {record!r:.40}.')
    if not columns.matches("text", record):
        record = _with_text(record, where)
    pair = columns.value("pair", record, where)
    text = as_text(columns.value("text", record, where), where, "text")
    return Row(text, None if pair is None else as_text(pair, where, "pair"), where, record)


def _with_text(record: Mapping[str, Any], where: str) -> Mapping[str, Any]:
    """Finds the text where annotation tools and token lists keep it."""
    data = record.get("data")
    if isinstance(data, Mapping):  # Label Studio
        return {**data, **record}
    if isinstance(data, str):  # doccano
        return {**record, "text": data}
    if isinstance(record.get("tokens"), list):
        return {**record, "text": conll.join([as_text(token, where, "token") for token in record["tokens"]])[0]}
    return record


def _file_records(path: Path, columns: Columns) -> Iterable[tuple[int, Any]]:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        return tables.read_workbook(path, columns.score)
    if suffix in (".xls", ".ods", ".docx", ".pdf", ".parquet", ".gz", ".zip"):
        raise InputError(f"{path}: {suffix} files are not read. Save it as .csv, .xlsx or .jsonl.")
    if suffix not in (".csv", ".json", ".jsonl") and conll.recognises(path):
        return conll.read(path)
    if suffix in (".csv", ".tsv"):
        return tables.read_delimited(path, columns.score)
    with open_text(path) as text:
        start = text.read(4096).lstrip()
    if re.match(r'\[\s*[{"\]]' if suffix == ".json" else r'\[\s*\{\s*"', start):
        with open_text(path) as text:
            return enumerate(_parse_json(text.read(), path), 1)
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\{\s*"', start):
        return _json_lines(path)
    if any(tables.has_header(path, mark, columns.score) for mark in "\t,;"):
        return tables.read_delimited(path, columns.score)
    if columns.score(re.split("[\t,]", start.partition("\n")[0])):
        log.warning(f"{path}: read as one text a line, the first included. If it is a table, name it .csv or .tsv.")
    return enumerate(lines(path), 1)


def _json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines(path), 1):
        if line.strip():
            yield number, _parse_json(line, path, number)


def _parse_json(text: str, path: object, first_line: int = 1) -> Any:
    try:
        return _NUMBERS_AS_TYPED.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, row {first_line + error.lineno - 1}: not valid JSON ({error.msg}, column {error.colno}). "
            "Write one object a line, or one array of objects."
        ) from error
