"""Texts with class labels: one each, or several."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from ...messages import InputError, listed, log
from ..checks import canonical
from ..examples import Example
from ..options import ReadOptions, Source, Want
from ..rows import Reader, Row, last_annotations
from .cells import BETWEEN_LABELS, Value, read_cells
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
    rows = last_annotations(reader)
    flags = flag_columns(reader, rows)
    values: list[Value]
    if flags and options.multi_label:
        reader.used.update(flags)
        values = [from_flags(row, flags) for row in rows]
    else:
        values = read_cells(reader, rows, known)
    if rows and not any(value is not None for value in values) and len(flags) > 1:
        log.warning(f"{reader.name}: {listed(flags)} hold only 0 and 1. If each is a label, pass --multi-label.")
    sizes = {len(value) for value in values if isinstance(value, tuple)}
    multi_label = options.multi_label or bool(sizes - {1})
    if multi_label and not options.multi_label and max(sizes) < 2:
        empty = next(row for row, value in zip(rows, values, strict=True) if value == ())
        log.warning(
            f"{empty.where}: an empty list means none of the labels, so the task is multi-label. If such rows are "
            "only not labelled yet, write null in place of []."
        )
    if not multi_label:
        _warn_of_joined_labels(rows, values)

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


def read_labelled_test(source: Source, options: ReadOptions, known: Sequence[str]) -> list[Example]:
    """The labelled rows of a test file. `options.multi_label` says which kind of task the model has."""
    return labelled_test(read_labelled(source, options, known), known)


def labelled_test(found: Labelled, known: Sequence[str]) -> list[Example]:
    test = [example for example in found.rows if example.is_labelled]
    if not test:
        raise no_label_error(found)
    if found.multi_label and not found.reader.options.multi_label:
        several = next(example for example in test if len(example.all_labels) != 1)
        raise InputError(
            f"{several.where}: a list of {len(several.all_labels)} labels, but the model gives one a text."
        )
    if unlabelled := [example for example in found.rows if not example.is_labelled]:
        log.warning(f"{unlabelled[0].where}: no label, so it is not scored ({len(unlabelled):,} such rows).")
    # One file may write as 1.0 the number that another writes as 1.
    numbers = {canonical(label): label for label in known if re.fullmatch(r"[\d.]+", label)}
    test = [
        replace(row, label=numbers.get(canonical(row.label), row.label))
        if row.label and row.label not in known
        else row
        for row in test
    ]
    if unseen := sorted(set(labels_of(test)) - set(known)):
        log.warning(f"{found.reader.name}: {listed(unseen)} not seen in training, so those rows count as wrong.")
    return test


def no_label_error(found: Labelled) -> InputError:
    if not found.rows:
        return InputError(f"{found.reader.name}: no labelled texts.")
    others = [name for name in found.reader.seen if name not in found.reader.used]
    return InputError(
        f"{found.rows[0].where}: no label, and no other row has one. Give labels under `label` or `标签`, or name "
        f"their column with --label-column.{f' The other columns are {listed(others)}.' if others else ''}"
    )


def labels_of(examples: Sequence[Example]) -> list[str]:
    return [label for example in examples for label in example.all_labels]


def _warn_of_joined_labels(rows: Sequence[Row], values: Sequence[object]) -> None:
    labels = {value for value in values if isinstance(value, str)}
    joined = {
        label
        for label in labels
        if len(parts := BETWEEN_LABELS.split(label)) > 1
        and (re.search("[、┋]", label) or any(part.strip() in labels for part in parts))
    }
    if joined:
        row, label = next((row, value) for row, value in zip(rows, values, strict=True) if value in joined)
        log.warning(f"{row.where}: {label!r} is read as one label. If it lists several, pass --multi-label.")
