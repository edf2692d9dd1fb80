"""Tagged texts in any supported form, read and checked as spans."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from ..messages import InputError, listed, log
from .conll import join
from .examples import Span, TaggedExample, entity_types
from .rows import Columns, Row, Source, read_rows, source_name
from .tags import BadTag, parse_tag, to_spans

_SPAN_KEYS = ("entities", "spans", "annotations", "label", "labels")
_TAG_KEYS = ("tags", "ner_tags", "labels")


def read_tagged(source: Source, columns: Columns, skip_nested: bool = False) -> list[TaggedExample]:
    """With `skip_nested`, a row whose spans overlap is left out instead of refused."""
    rows = list(read_rows(source, columns))
    closed = any(parse_tag(tag)[0] in ("E", "S") for row in rows for tag in _tags(row) or ())
    examples, unmarked, nested = [], [], []
    for row in rows:
        spans = _from_tags(row, closed) if _tags(row) is not None else _from_spans(row)
        if spans is None:
            unmarked += [row] if row.text.strip() else []
        elif overlap := _overlap(spans := _trimmed(row, spans)):
            nested.append(f"{row.where}: {overlap}")
        else:
            examples.append(TaggedExample(row.text, spans))
    if nested and not (skip_nested and examples):
        raise InputError(f"{nested[0]}. Keep one; nested entities are not supported.")
    if nested:
        log.warning(f"{nested[0]}, so the row is left out ({len(nested):,} such rows).")
    if not examples:
        raise InputError(
            f"{unmarked[0].where if unmarked else source_name(source)}: no tagged text. Give CoNLL columns, or rows "
            'such as {"text": "张伟来了", "entities": [{"start": 0, "end": 2, "label": "PER"}]}.'
        )
    if unmarked:
        log.warning(
            f"{unmarked[0].where}: not annotated, so left out ({len(unmarked):,} such rows). "
            'A text with no entities has "entities": [].'
        )
    return examples


def read_tagged_test(source: Source, columns: Columns, known: Sequence[str]) -> list[TaggedExample]:
    gold = read_tagged(source, columns)
    if unseen := sorted(set(entity_types(gold)) - set(known)):
        log.warning(f"{source_name(source)}: {listed(unseen)} not seen in training, so those entities count as missed.")
    return gold


def _tags(row: Row) -> list[str] | None:
    found = next((row.record[key] for key in _TAG_KEYS if isinstance(row.record.get(key), list)), None)
    return None if found is None or "tokens" not in row.record else [str(tag) for tag in found]


def _from_tags(row: Row, closed: bool) -> list[Span]:
    tokens, tags = [str(token) for token in row.record["tokens"]], _tags(row) or []
    if len(tokens) != len(tags):
        raise InputError(f"{row.where}: {len(tokens)} tokens and {len(tags)} tags. Give one tag a token.")
    text, starts = join(tokens)
    if text != row.text:  # the row has its own text, spaced in its own way
        starts, done = [], 0
        for token in tokens:
            starts.append(row.text.find(token, done))
            done = starts[-1] + len(token)
        if -1 in starts:
            raise InputError(f"{row.where}: the tokens are not those of the text. Leave out `text`.")
    try:
        return [Span(starts[a], starts[b - 1] + len(tokens[b - 1]), label) for a, b, label in to_spans(tags, closed)]
    except BadTag as error:
        lines = row.record.get("lines")
        where = f"{row.where.rpartition(' ')[0]} {lines[error.place]}" if lines else row.where
        raise InputError(f"{where}: {error}. Mend the tag of {tokens[error.place]!r}.") from None


def _from_spans(row: Row) -> list[Span] | None:
    record = {str(name).strip().casefold(): value for name, value in row.record.items()}
    key = next((key for key in _SPAN_KEYS if record.get(key) not in (None, "")), None)
    if key is None:
        return [] if "annotation_id" in record else None  # Label Studio's short form omits an empty list
    try:
        marks = json.loads(record[key]) if isinstance(record[key], str) else record[key]
        if isinstance(marks, Mapping):  # CLUENER, whose ends are inclusive
            return [
                _span(row, start, _offset(end) + 1, label, text)
                for label, texts in marks.items()
                for text, places in texts.items()
                for start, end in places
            ]
        if key == "annotations" and all("result" in mark for mark in marks):  # Label Studio: the last one counts
            done = [mark for mark in marks if not mark.get("was_cancelled")]
            if not done:
                return None
            marks = [result["value"] for result in done[-1]["result"] if "start" in result.get("value", ())]
        return list(_listed_spans(row, marks))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        form = "`label`, and whole numbers for `start` and `end`"
        raise InputError(f"{row.where}: `{key}` is not a list of spans with {form}.") from error


def _listed_spans(row: Row, marks: Any) -> Iterator[Span]:
    for mark in marks:
        if isinstance(mark, Mapping):
            start, end = (mark[key] if key in mark else mark[f"{key}_offset"] for key in ("start", "end"))
            labels = mark.get("labels") or [mark["label"] if "label" in mark else mark["type"]]
            yield from (_span(row, start, end, label, mark.get("text")) for label in labels)
        else:
            start, end, label = mark
            yield _span(row, start, end, label, None)


def _offset(value: Any) -> int:
    if not float(value).is_integer():
        raise ValueError(value)
    return int(float(value))


def _span(row: Row, start: Any, end: Any, label: Any, text: str | None) -> Span:
    start, end, label = _offset(start), _offset(end), str(label).strip()
    if text is not None and row.text[start:end] != text:
        # Tools that run in a browser count an emoji as two.
        before, inside = (row.text.encode("utf-16-le")[2 * a : 2 * b] for a, b in ((0, start), (start, end)))
        if inside == text.encode("utf-16-le"):
            start = len(before.decode("utf-16-le"))
            end = start + len(text)
        elif row.text[start:end].strip() != text.strip():
            raise InputError(
                f"{row.where}: {start} to {end} is {row.text[start:end]!r}, not {text!r}. "
                "Offsets count characters from 0, and the end is exclusive."
            )
    if not 0 <= start < end <= len(row.text) or not row.text[start:end].strip() or not label:
        raise InputError(
            f"{row.where}: the span {start} to {end} ({label!r}) is empty, unlabelled or outside the text's "
            f"{len(row.text)} characters. Mend or remove it."
        )
    return Span(start, end, label)


def _trimmed(row: Row, spans: list[Span]) -> list[Span]:
    """Sorted, and without the white space that a selection often takes along."""
    trimmed = set()
    for start, end, label in spans:
        if inside := row.text[start:end].strip():
            start = row.text.index(inside, start)
            trimmed.add(Span(start, start + len(inside), label))
    return sorted(trimmed)


def _overlap(spans: list[Span]) -> str | None:
    for first, second in pairwise(spans):
        if second.start < first.end:
            return f"the spans {first.start} to {first.end} and {second.start} to {second.end} overlap"
    return None
