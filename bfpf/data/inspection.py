"""`bfpf inspect`."""

from collections import Counter
from typing import Required, TypedDict

from ..messages import log
from .checks import check_examples
from .entities.reading import check_entities, read_entities, require_examples
from .examples import Example
from .labels.reading import labels_of, no_label_error, read_training
from .options import ReadOptions, Source
from .rows import Reader
from .texts import length_for

_MOST_COUNTS = 50


class InspectedEntity(TypedDict):
    start: int
    end: int
    label: str
    text: str


class InspectedRow(TypedDict, total=False):
    text: Required[str]
    text_pair: str
    label: str
    labels: list[str]
    entities: list[InspectedEntity]


def inspect(
    data: Source,
    *,
    entities: bool = False,
    multi_label: bool = False,
    max_length: int | None = None,
    text_column: str | None = None,
    pair_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    empty_lists: str | None = None,
    utf16_offsets: bool = False,
) -> list[InspectedRow]:
    """Returns the rows exactly as training will read them, and logs a summary. No model is opened.

    Args:
        data: A path, a list of rows, a dataset or a data frame.
        entities: Read it as `train_ner` does, and not as `train_classifier` does.
        multi_label: Read several labels from a cell such as `价格、油耗`, or from a 0/1 column for each label.
        max_length: The length in tokens above which a text is reported as cut. By default, that of training.
        text_column: The header of the texts, if it is not a usual one.
        pair_column: The header of the second texts.
        label_column: The header of the labels.
        encoding: The file's encoding, if it is not detected correctly.
        sheet: The sheet to read, if a workbook has several.
        empty_lists: What an empty list of labels or entities means: `"none"`, or `"unlabelled"`.
        utf16_offsets: The entities' offsets count an emoji as two, as doccano's do.

    Returns:
        Rows with `text`, `text_pair`, and `label`, `labels` or `entities`. A row that is not labelled has none of
        the last three. They are valid input for training.
    """
    options = ReadOptions(
        text_column,
        pair_column,
        label_column,
        encoding,
        utf16_offsets,
        multi_label,
        sheet=sheet,
        empty_lists=empty_lists,
    )
    return _entities(data, options) if entities else _labels(data, options, max_length)


def _labels(data: Source, options: ReadOptions, max_length: int | None) -> list[InspectedRow]:
    found = read_training(data, options)
    labelled = sum(row.is_labelled for row in found.rows)
    if not found.rows:
        raise no_label_error(found)
    _summarise(found.reader, len(found.rows), labelled, Counter(labels_of(found.rows)))
    check_examples(found.reader.name, found.rows, max_length or length_for(found.rows))
    return [_as_json(row) for row in found.rows]


def _entities(data: Source, options: ReadOptions) -> list[InspectedRow]:
    found = read_entities(data, options.for_training())
    if not found.rows:
        require_examples(found)
    examples = found.examples
    counts = Counter(span.label for example in examples for span in example.spans)
    _summarise(found.reader, len(found.rows), len(examples), counts)
    check_entities(found)
    rows: list[InspectedRow] = []
    for row, spans in found.rows:
        rows.append({"text": row.text})
        if spans is not None:
            rows[-1]["entities"] = [
                {"start": a, "end": b, "label": name, "text": row.text[a:b]} for a, b, name in spans
            ]
    return rows


def _as_json(example: Example) -> InspectedRow:
    row: InspectedRow = {"text": example.text}
    if example.pair is not None:
        row["text_pair"] = example.pair
    if example.label is not None:
        row["label"] = example.label
    if example.labels is not None:
        row["labels"] = list(example.labels)
    return row


def _summarise(reader: Reader, rows: int, labelled: int, counts: Counter[str]) -> None:
    document = reader.document
    about = [document.format, document.encoding, document.sheet and f"sheet {document.sheet!r}"]
    about.append(f"header in row {document.header_row}" if document.header_row > 1 else None)
    log.info(f"{reader.name}: {', '.join(filter(None, about))}.")
    reader.log_columns()
    log.info(f"{rows:,} rows: {labelled:,} labelled and {rows - labelled:,} unlabelled.")
    for label, count in counts.most_common(_MOST_COUNTS):
        log.info(f"{count:>9,}  {label}")
    if len(counts) > _MOST_COUNTS:
        log.info(f"There are {len(counts) - _MOST_COUNTS:,} more labels.")
