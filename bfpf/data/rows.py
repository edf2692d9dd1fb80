"""The records of any source as rows, each with its text found and checked."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, time
from enum import Enum
from functools import partial
from numbers import Number
from uuid import UUID

from ..messages import InputError, listed, log
from .columns import (
    PREDICTED,
    WRITTEN,
    Columns,
    candidates,
    find_columns,
    is_further_label,
    label_columns,
    listed_names,
    may_hold_text,
    normalised,
    text_option,
)
from .examples import Example, TaggedExample, span_as_json
from .formats import conll, label_studio
from .formats.document import Document, Skipped, Uncalculated
from .formats.sources import open_source
from .formats.textfile import MAX_TEXT
from .options import ReadOptions, Source, Want, is_path, source_name

_SURROGATE = re.compile("[\ud800-\udfff]")
_PROSE = re.compile(r"[\u3400-\u9fff].*?[\u3400-\u9fff]|[a-z]+ [a-z]+ [a-z]+")
_SAMPLED_ROWS, _LONG_TEXT = 200, 5
_NO_COLUMNS = Columns(("text",), None, None)


@dataclass(slots=True)
class Row:
    text: str
    pair: str | None
    label: object  # as the file has it, and only where labels are wanted
    number: int
    where: str  # the file and the row, for messages
    record: Mapping[str, object]  # all of its columns
    original: object = None  # the record as its format gave it


@dataclass
class Reader:
    """Iterating yields the rows, and fills in what was learned about the source on the way."""

    source: Source
    want: Want
    options: ReadOptions = ReadOptions()
    keeps_skipped: bool = False  # whether titles and empty rows are yielded too, as rows with no text
    document: Document = field(init=False)
    columns: Columns = field(init=False, default=_NO_COLUMNS)  # of the first row
    seen: dict[str, None] = field(init=False, default_factory=dict)  # every column's name, in order
    used: set[str] = field(init=False, default_factory=set)
    _layouts: dict[tuple[str, ...], Columns | None] = field(init=False, default_factory=dict)
    _unread: dict[str, list[str]] = field(init=False, default_factory=dict)  # what was left out, and in which rows
    _sample: list[Mapping[str, object]] = field(init=False, default_factory=list)

    @property
    def name(self) -> str:
        return source_name(self.source)

    def __iter__(self) -> Iterator[Row]:
        prefix = f"{self.name}, row " if is_path(self.source) else "row "
        with open_source(self.source, self.want, self.options) as self.document:
            for number, record in self.document.records:
                if not isinstance(record, Skipped):
                    row = self._row(record, number, f"{prefix}{number}")
                    row.original = record
                    yield row
                elif self.keeps_skipped:
                    yield Row("", None, None, number, f"{prefix}{number}", {}, record)
        self._require_joined_columns()

    def _require_joined_columns(self) -> None:
        """Any one record may lack some of them, but not the whole file."""
        headers = set(map(normalised, self.seen))
        if not headers or not self.options.demands_text_column or normalised(self.options.text) in headers:
            return
        if missing := [name for name in listed_names(self.options.text) if name not in headers]:
            raise InputError(f"{self.name}: no {listed(missing)} among {listed(list(self.seen))}. Check --text-column.")

    def warn_of_unread_texts(self) -> None:
        """Names the columns that hold prose and were not read, in case one is part of the text or its pair."""
        unread = []
        for name in (name for name in self.seen if name not in self.used and not normalised(name).startswith(WRITTEN)):
            values = Counter(value for record in self._sample if isinstance(value := record.get(name), str) and value)
            prose = sum(count for value, count in values.items() if len(value) >= _LONG_TEXT and _PROSE.search(value))
            if 2 * prose >= len(self._sample) and 2 * len(values) > values.total():
                unread.append(name)
        if unread:
            log.warning(
                f"{self.name}: the text in {listed(unread)} is not read. To read it too, pass --text-column "
                f"{self._joined_with(unread)}. If it is the second text of a pair, use --pair-column."
            )

    def _joined_with(self, others: list[str]) -> str:
        return text_option(name for name in self.seen if name in (*self.columns.texts, *others))

    def leave_out(self, what: str, where: str) -> None:
        """Notes an annotation that is not used, for `warn_of_unread_annotations`."""
        self._unread.setdefault(what, []).append(where)

    def warn_of_unread_annotations(self) -> None:
        for what, places in self._unread.items():
            log.warning(f"{places[0]}: {what} ({len(set(places)):,} such rows).")
        unread = [
            name
            for name in self.seen
            if name not in self.used
            and not normalised(name).startswith(PREDICTED)
            and any(self._is_annotation(name, record.get(name)) for record in self._sample)
        ]
        if unread:
            log.warning(f"{self.name}: the annotations in {listed(unread)} are not read.")

    def _is_annotation(self, name: str, value: object) -> bool:
        if self.want is Want.LABELS and is_further_label(name):
            return bool(value)
        if isinstance(value, str):
            return value.startswith(("[{", "[["))
        return isinstance(value, list) and any(isinstance(item, dict | list) for item in value)

    def log_columns(self) -> None:
        if used := [name for name in self.seen if name in self.used and name != "lines"]:
            unused = [
                name if name.strip() else f"column {place}"
                for place, name in enumerate(self.seen, 1)
                if name not in self.used and (name.strip() or any(record.get(name) for record in self._sample))
            ]
            log.info(f"Columns used: {listed(used, 20)}. Unused: {listed(unused, 20) or 'none'}.")

    def remembered_columns(self) -> dict[str, str]:
        """The columns that a model should look for first, because their names are not the plain ones."""
        label = self.options.label if label_columns(list(self.seen), self.options) else self.columns.label
        is_joined = self.options.demands_text_column and len(listed_names(self.options.text)) > 1
        text = self.options.text if is_joined else self.columns.text  # The first record may lack a joined column.
        names = {"text": text, "pair": self.columns.pair, "label": label}
        plain = ("text", "text_pair", "label", "labels")
        return {role: name for role, name in names.items() if name and normalised(name) not in plain}

    def _row(self, record: object, number: int, where: str) -> Row:
        if isinstance(record, Example):
            label = record.label if record.labels is None else list(record.labels)
            return Row(record.text, record.pair, label, record.row or number, record.where or where, {})
        if not isinstance(record, dict):
            if not isinstance(record, Mapping | tuple | list):
                return Row(as_text(record, where, "text"), None, None, number, where, {})
            record = self._as_mapping(record, where)
        columns = self._columns(record, where)
        if columns is None:
            record = self._with_text(record, where)
            columns = self._columns(record, where) or find_columns(list(record), self.options, False, where)
        if len(self._sample) < _SAMPLED_ROWS:
            self._sample.append(record)
        pair = record[columns.pair] if columns.pair else None
        parts = [as_text(record[name], where, "text") for name in columns.texts]
        text = parts[0] if len(parts) == 1 else "\n".join(dict.fromkeys(filter(None, map(str.strip, parts))))
        if not (text.strip() or pair) and (self.options.is_text_remembered or not self.options.text):
            self._refuse_unread_text(record, where)
        return Row(
            text,
            None if pair is None else as_text(pair, where, "second text"),
            record[columns.label] if columns.label else None,
            number,
            where,
            record,
        )

    def _refuse_unread_text(self, record: Mapping[str, object], where: str) -> None:
        if others := [name for name, cell in record.items() if name not in self.used and may_hold_text(name, cell)]:
            both, alone = self._joined_with(others[:1]), text_option(self.columns.texts)
            raise InputError(
                f"{where}: its only text is in {others[0]!r:.40}, which is not read. Pass --text-column {both} to "
                f"join the columns, or --text-column {alone} to leave such rows out.",
                chinese=f"有的行只在“{others[0]:.40}”里有文本。请加上 --text-column {both} 重新启动。",
            )

    def _columns(self, record: Mapping[str, object], where: str) -> Columns | None:
        """None if the record has no text column. Rows mostly share their keys, so each layout is resolved once."""
        names = tuple(record)
        if names not in self._layouts:
            columns = None
            if candidates("text", names, self.options):
                columns = find_columns(names, self.options, self.want is Want.LABELS, where)
                if self.want is Want.LABELS and not (columns.label or label_columns(names, self.options)):
                    columns = columns._replace(label=label_studio.answer_key(record, columns.text))
                self.columns = columns if self.columns is _NO_COLUMNS or not self.columns.label else self.columns
                self.seen.update(dict.fromkeys(map(str, names)))
                self.options.columns_seen.update(self.seen)
                self.used.update(filter(None, (*columns.texts, columns.pair, columns.label)))
                if self.document.header:
                    self._require_joined_columns()
            self._layouts[names] = columns
        return self._layouts[names]

    def _as_mapping(
        self, record: Mapping[str, object] | tuple[object, ...] | list[object], where: str
    ) -> dict[str, object]:
        if isinstance(record, Mapping):
            return dict(record)
        if isinstance(record, TaggedExample):
            return {"text": record.text, "entities": [span_as_json(record.text, span) for span in record.spans]}
        if self.want is Want.ENTITIES and len(record) == 2:  # as in spaCy: a text, and its spans
            spans = record[1]
            return {"text": record[0], "entities": spans.get("entities", spans) if isinstance(spans, dict) else spans}
        names = ("text", "label") if self.want is Want.LABELS else ("text", "text_pair")
        if len(record) == 3 and self.want is Want.LABELS:
            return dict(zip(("text", "text_pair", "label"), record, strict=True))
        if len(record) != 2:
            raise InputError(
                f'{where}: expected a text or an object such as {{"text": "很好"}}, not {len(record)} values.'
            )
        return dict(zip(names, record, strict=True))

    def _with_text(self, record: dict[str, object], where: str) -> dict[str, object]:
        """Finds the text where annotation tools and token lists keep it."""
        if label_studio.is_task(record):
            try:
                return label_studio.flattened(
                    record, self.want, self.options.label, partial(self.leave_out, where=where)
                )
            except InputError as error:
                raise InputError(f"{where}: {error}") from None
            except (AttributeError, KeyError, TypeError, IndexError) as error:
                raise InputError(
                    f"{where}: `annotations` is not as Label Studio writes it. Export it again."
                ) from error
        if isinstance(record.get("data"), str):  # doccano
            return {"text": record["data"], **{key: value for key, value in record.items() if key != "data"}}
        if isinstance(record.get("tokens"), list):
            return {**record, "text": conll.join(tokens_of(record, where))[0]}
        return record


def newest_annotations(reader: Reader) -> list[Row]:
    """Where an export has a row for each annotation of a task, only the newest is kept, in the place of the first."""
    kept: list[Row] = []
    places: dict[tuple[str, str], int] = {}
    for row in reader:
        task = label_studio.task_id(row.record)
        place = len(kept) if task is None else places.setdefault((str(task), row.text), len(kept))
        if place == len(kept):
            kept.append(row)
        else:
            reader.leave_out(label_studio.EARLIER, row.where)
            kept[place] = max(row, kept[place], key=lambda one: label_studio.recency(one.record))
    return kept


def tokens_of(record: Mapping[str, object], where: str) -> list[str]:
    tokens = record["tokens"]
    if not isinstance(tokens, list) or None in tokens:
        raise InputError(f"{where}: `tokens` must be a list of strings, with no null among them.")
    return [as_text(token, where, "token") for token in tokens]


def as_text(value: object, where: str, role: str) -> str:
    """A cell as the user sees it. A missing value is an empty text."""
    if type(value) is str:
        text = value
    elif value is None or (isinstance(value, float) and value != value):  # pandas marks an empty cell with NaN.
        return ""
    elif isinstance(value, Uncalculated):
        raise InputError(f"{where}: the {role} is a formula with no stored value. Open the file in Excel and save it.")
    elif (
        isinstance(value, str | Number | date | time | Enum | UUID)
        or hasattr(value, "dtype")
        and not getattr(value, "ndim", 0)
    ):
        text = json.dumps(value) if isinstance(value, bool) else str(value)
    else:
        raise InputError(f"{where}: the {role} is a {type(value).__name__}. Give one string.")
    if len(text) > MAX_TEXT:
        raise InputError(f"{where}: the {role} is over {MAX_TEXT:,} characters. Split it.")
    if _SURROGATE.search(text):
        raise InputError(f"{where}: the {role} holds half of a character (a lone surrogate). Remove it.")
    return text
