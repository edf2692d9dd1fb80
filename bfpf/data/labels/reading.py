"""Texts with class labels: one each, or several."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from ...messages import InputError, listed, log
from ..checks import as_known
from ..columns import normalised
from ..examples import Example
from ..formats import verdicts
from ..options import ReadOptions, Source, Want
from ..rows import Reader, Row, newest_annotations
from .cells import BETWEEN_LABELS, NONE_OF_THE_LABELS, Value, read_cells
from .flags import flag_columns, from_flags


@dataclass(frozen=True)
class Labelled:
    """Every row that has a text or a label, in order. Some may have no label yet."""

    rows: list[Example]
    multi_label: bool
    reader: Reader
    records: list[Mapping[str, object]]  # each row's own columns


def read_labelled(source: Source, options: ReadOptions, known: Collection[str] = ()) -> Labelled:
    reader = Reader(source, Want.LABELS, options)
    rows = newest_annotations(reader)
    rows = [_as_settled(reader, row) for row in rows]
    if reader.columns.label and "category_name" in reader.seen:
        verdicts.refuse_verdicts_as_labels(reader.name, [row.record for row in rows], reader.columns.label)
    flags = flag_columns(reader, rows)
    values: list[Value]
    if flags and options.multi_label:
        reader.used.update(flags)
        values = [None if verdicts.is_rejected(row.record) else from_flags(row, flags) for row in rows]
    else:
        values = read_cells(reader, rows, known)
    if rows and not any(value is not None for value in values) and len(flags) > 1:
        log.warning(f"{reader.name}: {listed(flags)} hold only 0 and 1. If each is a label, pass --multi-label.")
    values = _with_empty_lists_read(reader, rows, values)
    multi_label = options.multi_label or any(isinstance(value, tuple) and len(value) != 1 for value in values)
    if not multi_label:
        _refuse_joined_labels(rows, values, known)

    examples, records = [], []
    for row, value in zip(rows, values, strict=True):
        names = (value,) if isinstance(value, str) else value
        label = names[0] if names and not multi_label else None
        if names is not None or row.text.strip() or row.pair:
            examples.append(Example(row.text, row.pair, label, names if multi_label else None, row.number, row.where))
            records.append(row.record)
    reader.warn_of_unread_texts()
    reader.warn_of_unread_annotations()
    return Labelled(examples, multi_label, reader, records)


def read_training(source: Source, options: ReadOptions) -> Labelled:
    found = read_labelled(source, options.for_training())
    if blank := [example for example in found.rows if example.is_blank]:
        log.warning(f"{blank[0].where}: a label without a text, so left out ({len(blank):,} such rows).")
    if found.reader.columns.pair and not any(example.pair for example in found.rows):  # The column is empty.
        found = replace(found, rows=[replace(example, pair=None) for example in found.rows])
    kept = [index for index, example in enumerate(found.rows) if not example.is_blank]
    return replace(found, rows=[found.rows[index] for index in kept], records=[found.records[index] for index in kept])


def read_column(
    reader: Reader, rows: Sequence[Row], header: str, several: bool, known: Collection[str] = ()
) -> list[tuple[str, ...] | None]:
    """The labels in one of a sheet's columns."""
    column = replace(reader, options=replace(reader.options, multi_label=several))
    column.document, cells = reader.document, [replace(row, label=row.record.get(header)) for row in rows]
    values = read_cells(column, cells, known)
    remedy = f"write --target {header}:several"
    if not several:
        _refuse_joined_labels(cells, values, known, remedy)
        if listing := [
            row for row, value in zip(rows, values, strict=True) if isinstance(value, tuple) and len(value) > 1
        ]:
            raise InputError(
                f"{listing[0].where}: {header!r:.40} lists several labels. If a text may have several, {remedy}."
            )
    means_none = (
        several and (reader.options.empty_lists != "unlabelled" or NONE_OF_THE_LABELS in str(row.label))
        for row in cells
    )
    return [
        (value,) if isinstance(value, str) else value if value or kept else None
        for value, kept in zip(values, means_none, strict=True)
    ]


def labelled_test(found: Labelled, known: Sequence[str]) -> list[Example]:
    test = [example for example in found.rows if example.is_labelled]
    if not test:
        raise no_label_error(found.reader, found.rows)
    if found.multi_label and not found.reader.options.multi_label:
        several = next(example for example in test if len(example.all_labels) != 1)
        raise InputError(
            f"{several.where}: a list of {len(several.all_labels)} labels, but the model gives one a text."
        )
    if unlabelled := [example for example in found.rows if not example.is_labelled]:
        log.warning(f"{unlabelled[0].where}: no label, so it is not scored ({len(unlabelled):,} such rows).")
    spelled = as_known(set(labels_of(test)), known).__getitem__
    test = [
        replace(row, label=row.label and spelled(row.label), labels=row.labels and tuple(map(spelled, row.labels)))
        for row in test
    ]
    if unseen := sorted(set(labels_of(test)) - set(known)):
        log.warning(f"{found.reader.name}: {listed(unseen)} not seen in training, so those rows count as wrong.")
    return test


def no_label_error(reader: Reader, rows: Sequence[Example]) -> InputError:
    if not rows:
        return InputError(f"{reader.name}: no labelled texts.")
    others = [name for name in reader.seen if name not in reader.used]
    return InputError(
        f"{rows[0].where}: no label, and no other row has one. Give labels under `label` or `标签`, or name "
        f"their column with --label-column.{f' The other columns are {listed(others)}.' if others else ''}"
    )


def labels_of(examples: Sequence[Example]) -> list[str]:
    return [label for example in examples for label in example.all_labels]


def _as_settled(reader: Reader, row: Row) -> Row:
    """A label that was rejected, or on which people differ, is no label."""
    if verdicts.is_rejected(row.record):
        reader.leave_out("the label was rejected, so the row is unlabelled", row.where)
        return replace(row, label=None)
    if (answers := verdicts.responses(row.record, reader.columns.label)) is None:
        return row
    if len({frozenset(map(str, answer)) if isinstance(answer, list) else str(answer) for answer in answers}) > 1:
        reader.leave_out("the annotators disagree, so the row is unlabelled", row.where)
        answers = []
    return replace(row, label=answers[0] if answers else None)


def _with_empty_lists_read(reader: Reader, rows: Sequence[Row], values: list[Value]) -> list[Value]:
    """An empty list means none of the labels where a text may have several. Otherwise nobody has labelled the row."""
    options, empty = reader.options, [row for row, value in zip(rows, values, strict=True) if value == ()]
    if not empty or reader.document.format == "Python objects" and not empty[0].record:
        return values
    has_several = any(isinstance(value, tuple) and len(value) > 1 for value in values)
    if options.empty_lists or (verdicts.is_doccanos(empty[0].record) and has_several):
        means_none = verdicts.empty_means_none(options, empty[0].where, len(empty))
    elif verdicts.is_doccanos(empty[0].record):
        means_none = False
    else:
        means_none = has_several or options.multi_label or normalised(reader.columns.label) == "labels"
    return values if means_none else [value or None for value in values]


def _refuse_joined_labels(
    rows: Sequence[Row], values: Sequence[Value], known: Collection[str], remedy: str = "pass --multi-label"
) -> None:
    """`物流、配送` may be one label's name, but not if `物流` is also a label, or is listed with another elsewhere."""
    labels = {value for value in values if isinstance(value, str)}
    parts = {label: {part.strip() for part in BETWEEN_LABELS.split(label)} - {""} for label in labels}
    # A comma or a semicolon is also at home inside a name, as in 是，已解决.
    uses = Counter(name for label, names in parts.items() if re.search("[、┋#]", label) for name in names)
    joined = {
        label
        for label in labels - set(known)
        if len(parts[label]) > 1 and any(name in labels or uses[name] > 1 for name in parts[label])
    }
    if joined:
        row, label = next((row, value) for row, value in zip(rows, values, strict=True) if value in joined)
        raise InputError(
            f"{row.where}: {label!r} seems to list several labels. If it does, {remedy}. If it is one label, "
            "write its name without that mark."
        )
