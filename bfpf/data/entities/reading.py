"""Tagged texts in any supported form, read and checked as spans."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

from ...messages import InputError, listed, log
from .. import checks
from ..columns import normalised
from ..examples import Example, Span, TaggedExample, entity_types
from ..formats import conll, label_studio, verdicts
from ..options import ReadOptions, Source, Want
from ..rows import Reader, Row, as_text, newest_annotations, tokens_of
from ..texts import as_example
from . import countings, mentions, offsets
from .gaps import Rows, refuse_partial_types, without_gaps
from .offsets import Mark
from .tags import BadTag, parse_tag, to_spans

_SPAN_KEYS = ("entities", "spans", "annotations", "result_list", "entity_list", "label", "labels", "实体")
_TAG_KEYS = ("tags", "ner_tags", "labels")


@dataclass(frozen=True)
class Tagged:
    """Every row in order. The spans of a row that is not annotated are None."""

    rows: list[tuple[Example, list[Span] | None]]
    reader: Reader

    @property
    def examples(self) -> list[TaggedExample]:
        return [TaggedExample(row.text, spans) for row, spans in self.rows if spans is not None]

    @property
    def unannotated(self) -> list[Example]:
        return [row for row, spans in self.rows if spans is None]


def read_entities(source: Source, options: ReadOptions, keeps_longest: bool = False) -> Tagged:
    """Entities of different types may overlap. With `keeps_longest`, only the longest of any that do is kept."""
    reader = Reader(source, Want.ENTITIES, options)
    rows = newest_annotations(reader)
    marked, types = _marked(reader, rows)
    marked = countings.from_token_numbers(marked)
    counting = countings.file_counting(marked, options.utf16_offsets)
    closed = _has_closed_tags(rows)

    found: Rows = []
    for row, marks in marked:
        if verdicts.is_rejected(row.record):
            reader.leave_out("the annotation was rejected, so the row is not annotated", row.where)
            spans = None
        elif (tags := _tags(row)) is not None:
            reader.used.update(("tokens", "lines", *_TAG_KEYS))
            spans = _from_tags(row, tags, closed)
        elif marks is not None:
            spans = _located(reader, row, marks, counting)
        else:
            spans = None
        if spans is not None or row.text.strip():
            found.append((as_example(row), spans and _apart(reader, row, _trimmed(row, spans), keeps_longest)))
    reader.warn_of_unread_annotations()
    return Tagged(_annotated_so_far(found, rows, types, options), reader)


def _annotated_so_far(found: Rows, rows: list[Row], types: list[str], options: ReadOptions) -> Rows:
    """A sheet's empty cells and doccano's empty lists may only be untouched. Any other empty list means none."""
    if options.empty_lists:
        return found if options.empty_lists == "none" else [(row, spans or None) for row, spans in found]
    if not types:
        return without_gaps(found, {row.number for row in rows if verdicts.is_doccanos(row.record)})
    filled = {name: [row.number for row in rows if str(row.record.get(name) or "").strip()] for name in types}
    found = without_gaps(found, {row.number for row in rows}.difference(*filled.values()))
    refuse_partial_types(found, filled)
    return found


def _has_closed_tags(rows: list[Row]) -> bool:
    """Whether entities end with a tag of their own. A file in which every tag begins one is refused."""
    tagged = [(row, tags) for row in rows if (tags := _tags(row))]
    roles = Counter(parse_tag(tag)[0] for _, tags in tagged for tag in tags)
    repeated = [
        row
        for row, tags in tagged
        for first, second in pairwise(tags)
        if first == second and parse_tag(first)[0] == "B"
    ]
    if roles.keys() <= {"B", "O"} and len(repeated) > max(1, roles["B"] / 4):
        raise InputError(
            f"{repeated[0].where}: every tag of an entity is B-, and none is I-, so each token would be an entity of "
            "its own. Write I- on all but an entity's first token."
        )
    return bool(roles.keys() & {"E", "S"})


def read_tagged(source: Source, options: ReadOptions, keeps_longest: bool = False) -> list[TaggedExample]:
    return annotated(read_entities(source, options, keeps_longest))


def annotated(found: Tagged) -> list[TaggedExample]:
    if skipped := require_examples(found).unannotated:
        log.warning(
            f"{skipped[0].where}: not annotated, so left out ({len(skipped):,} such rows). "
            'A text with no entities has "entities": [].'
        )
    return found.examples


def read_entity_column(reader: Reader, rows: Sequence[Row], header: str, label: str) -> list[list[Span] | None]:
    """A column's cells quote entities of the type `label`, or list spans. An empty one gives None."""
    column: list[list[Span] | None] = []
    for row in rows:
        cell = row.record.get(header)
        cell = cell.tolist() if hasattr(cell, "tolist") else cell
        with suppress(ValueError):
            cell = json.loads(cell) if isinstance(cell, str) and cell.lstrip().startswith(("[{", '{"')) else cell
        if isinstance(cell, Mapping) or (isinstance(cell, list) and cell and isinstance(cell[0], Mapping | list)):
            typed = (
                cell
                if isinstance(cell, Mapping)
                else [
                    {"label": label, **item} if isinstance(item, Mapping) and "type" not in item else item
                    for item in cell
                ]
            )
            marks = _marks(reader, replace(row, record={"entities": typed})) or []
        elif isinstance(cell, list | tuple) or as_text(cell, row.where, "entity").strip():
            marks = mentions.from_cell(row, label, cell)
        else:
            column.append(None)
            continue
        counting = countings.file_counting([(row, marks)], reader.options.utf16_offsets)
        column.append(_apart(reader, row, _trimmed(row, _located(reader, row, marks, counting)), keeps_longest=False))
    return column


def _located(reader: Reader, row: Row, marks: list[Mark], counting: offsets.Counting) -> list[Span]:
    spans = [offsets.to_span(row, mark, counting) for mark in marks if mark.start is not None]
    return spans + mentions.to_spans(reader, row, [mark for mark in marks if mark.start is None])


def warn_of_unseen_types(name: str, gold: list[TaggedExample], known: Sequence[str]) -> None:
    if unseen := sorted(set(entity_types(gold)) - set(known)):
        log.warning(f"{name}: {listed(unseen)} not seen in training, so those entities count as missed.")


def require_examples(found: Tagged) -> Tagged:
    if not found.examples:
        raise no_entities_error(found.reader, [row for row, _ in found.rows])
    return found


def no_entities_error(reader: Reader, rows: Sequence[Example]) -> InputError:
    return InputError(
        f"{rows[0].where if rows else reader.name}: no tagged text. Give a column for each type, CoNLL columns, or "
        "rows "
        'such as {"text": "张伟来了", "entities": {"人名": ["张伟"]}}.'
    )


def check_entities(found: Tagged) -> None:
    """The warnings that `bfpf inspect --entities` and training both give."""
    rows = [(row, tuple(spans)) for row, spans in found.rows if spans is not None]
    checks.warn_of_twins(found.reader.name, (span.label for _, spans in rows for span in spans))
    checks.warn_of_disagreement(found.reader.name, [row for row, _ in rows], [spans for _, spans in rows])


def _marked(reader: Reader, rows: list[Row]) -> tuple[list[tuple[Row, list[Mark] | None]], list[str]]:
    """Each row with the entities that it gives, and the types' columns if they came from a column a type."""
    marked: list[tuple[Row, list[Mark] | None]] = []
    prompted: dict[str, list[Mark]] = {}
    subjects = {
        (row.text, mark.text) for row in rows if "result_list" in row.record for mark in _marks(reader, row) or ()
    }
    for row in rows:
        marks = None if _tags(row) is not None else _marks(reader, row)
        if marks and "result_list" in row.record and _asks_for_no_entity(row, marks, subjects):
            reader.leave_out("the prompt asks for a relation or a class, and those are left out", row.where)
            marks = []
        if marks is not None and "result_list" in row.record:  # UIE has a row for each text and type.
            if row.text in prompted:
                prompted[row.text] += marks
                continue
            prompted[row.text] = marks
        marked.append((row, marks))
    if any(marks is not None or _tags(row) is not None for row, marks in marked):
        return marked, []
    if not (types := mentions.type_columns(reader, rows)):
        return marked, []
    reader.used.update(types)
    return [
        (row, [mark for name in types for mark in mentions.from_cell(row, name, row.record.get(name))])
        for row in rows
        if row.text.strip() or any(row.record.get(name) for name in types)
    ], types


def _asks_for_no_entity(row: Row, marks: list[Mark], subjects: set[tuple[str, str | None]]) -> bool:
    """UIE asks for a relation as `王芳的单位`, and gives a class by offsets that lie before the text."""
    prompt = str(row.record.get("prompt"))
    starts = (prompt[:place] for place, character in enumerate(prompt) if character == "的")
    return any((row.text, start) in subjects for start in starts) or all((mark.start or 0) < 0 for mark in marks)


def _marks(reader: Reader, row: Row) -> list[Mark] | None:
    names = {normalised(name): name for name, value in row.record.items() if _may_hold_spans(value)}
    key = next((names[key] for key in _SPAN_KEYS if key in names), None)
    if label_studio.is_annotated(row.record) and key is None:
        key = label_studio.answer_key(row.record, reader.columns.text)
        if not (key and _may_hold_spans(row.record[key])):
            return []
    if key is None:
        return None
    reader.used.update((key, "prompt"))
    value = row.record[key]
    try:
        return _parsed(reader, row, json.loads(value) if isinstance(value, str) else value)
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        form = "`label`, and whole numbers for `start` and `end`"
        raise InputError(f"{row.where}: `{key}` is not a list of spans with {form}.") from error


def _may_hold_spans(value: object) -> bool:
    return isinstance(value, list | tuple | dict) or (isinstance(value, str) and value.lstrip()[:1] in ("[", "{"))


def _parsed(reader: Reader, row: Row, value: Any) -> list[Mark] | None:
    if not isinstance(value, Mapping):
        if value and all(isinstance(item, Mapping) and "result" in item for item in value):
            entities = label_studio.flattened(
                {"data": {}, "annotations": value}, Want.ENTITIES, None, partial(reader.leave_out, where=row.where)
            ).get("entities")
            return None if entities is None else _parsed(reader, row, entities)
        return offsets.parse_marks(value, row.where, row.record.get("prompt"))
    marks = []
    for label, found in value.items():
        if isinstance(found, Mapping):  # CLUENER gives each string's places.
            marks += [
                Mark(offsets.entity_type(label, row.where), text, *map(offsets.whole_number, place))
                for text, places in found.items()
                for place in places or ()
            ]
        else:
            marks += mentions.from_cell(row, label, found)
    return marks


def _tags(row: Row) -> list[str] | None:
    if "tokens" not in row.record:
        return None
    found = next((value for key in _TAG_KEYS if isinstance(value := row.record.get(key), list)), None)
    return None if found is None else [str(tag) for tag in found]


def _from_tags(row: Row, tags: list[str], closed: bool) -> list[Span]:
    tokens = tokens_of(row.record, row.where)
    if len(tokens) != len(tags):
        raise InputError(f"{row.where}: {len(tokens)} tokens and {len(tags)} tags. Give one tag a token.")
    text, starts = conll.join(tokens)
    if text != row.text:  # The row has its own text, spaced in its own way.
        starts, done = [], 0
        for token in tokens:
            starts.append(row.text.find(token, done))
            done = starts[-1] + len(token)
        if -1 in starts:
            raise InputError(f"{row.where}: the tokens are not those of the text. Leave out `text`.")
    try:
        found = to_spans(tags, closed)
    except BadTag as error:
        lines = row.record.get("lines")
        where = f"{row.where.rpartition(' ')[0]} {lines[error.place]}" if isinstance(lines, tuple) else row.where
        raise InputError(f"{where}: {error}. Correct the tag of {tokens[error.place]!r}.") from None
    return [
        Span(starts[a], starts[b - 1] + len(tokens[b - 1]), offsets.entity_type(label, row.where))
        for a, b, label in found
    ]


def _trimmed(row: Row, spans: list[Span]) -> list[Span]:
    """Sorted, and without the white space that a selection often takes along."""
    trimmed = set()
    for start, end, label in spans:
        if inside := row.text[start:end].strip():
            start = row.text.index(inside, start)
            trimmed.add(Span(start, start + len(inside), label))
    return sorted(trimmed)


def _apart(reader: Reader, row: Row, spans: list[Span], keeps_longest: bool) -> list[Span]:
    ordered = spans if keeps_longest else sorted(spans, key=lambda span: span.label)
    clashes = ((a, b) for a, b in pairwise(ordered) if b.start < a.end and (keeps_longest or a.label == b.label))
    if not (overlap := next(clashes, None)):
        return spans
    if not keeps_longest:
        places = " and ".join(f"{span.start} to {span.end}" for span in overlap)
        raise InputError(
            f"{row.where}: the spans {places} overlap. Keep one, since only entities of different types can nest."
        )
    reader.leave_out("of the spans that overlap, the longest is kept", row.where)
    kept: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start - span.end):
        kept += [span] * all(span.end <= other.start or other.end <= span.start for other in kept)
    return sorted(kept)
