"""Texts with a class label each."""

from collections.abc import Iterator, Sequence

from ..messages import InputError, listed, log
from .examples import Example
from .rows import Columns, Source, as_text, read_rows, source_name

MAX_LABEL_LENGTH = 200


def read_labelled(source: Source, columns: Columns) -> Iterator[Example]:
    for row in read_rows(source, columns):
        label = as_text(columns.value("label", row.record, row.where), row.where, "label").strip()
        if not label and (row.text.strip() or row.pair):
            raise InputError(
                f"{row.where}: no label. Give each text one under `label` or `标签`, or name the column with "
                "--label-column. Texts without labels go in --unlabeled."
            )
        if len(label) > MAX_LABEL_LENGTH:
            raise InputError(f"{row.where}: a label of over {MAX_LABEL_LENGTH} characters. Check --label-column.")
        if label:
            yield Example(row.text, row.pair, label, row.where)


def read_training(source: Source, columns: Columns) -> list[Example]:
    examples = list(read_labelled(source, columns))
    if blank := [example for example in examples if example.is_blank]:
        log.warning(f"{blank[0].where}: a label without a text, so left out ({len(blank):,} such rows).")
    return [example for example in examples if not example.is_blank]


def read_labelled_test(source: Source, columns: Columns, known: Sequence[str]) -> list[Example]:
    test = list(read_labelled(source, columns))
    if not test:
        raise InputError(f"{source_name(source)}: no labelled texts to evaluate on.")
    if unseen := sorted(set(labels_of(test)) - set(known)):
        log.warning(f"{source_name(source)}: {listed(unseen)} not seen in training, so those rows count as wrong.")
    return test


def labels_of(examples: Sequence[Example]) -> list[str]:
    return [example.label for example in examples if example.label is not None]
