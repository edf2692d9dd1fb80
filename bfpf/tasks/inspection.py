"""`bfpf inspect`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Required, TypedDict, Unpack, cast

from ..data.checks import warn_of_cut_texts
from ..data.entities.reading import no_entities_error
from ..data.labels.reading import no_label_error
from ..data.options import Source
from ..data.texts import length_for
from ..messages import log
from ..options import LabelReading, read_options, with_options
from ..targets.base import Sheet
from ..targets.entities import Entities
from ..targets.kinds import entity_targets
from ..targets.labels import OneLabel, SeveralLabels
from ..targets.reading import read_sheet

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


@with_options
def inspect(
    data: Source,
    *,
    targets: str | Sequence[str] | None = None,
    entities: bool = False,
    multi_label: bool = False,
    max_length: int | None = None,
    empty_lists: str | None = None,
    utf16_offsets: bool = False,
    **options: Unpack[LabelReading],
) -> list[InspectedRow]:
    """Returns the rows exactly as training will read them, and logs a summary. No model is opened.

    Args:
        data: A path, a list of rows, a dataset or a data frame.
        targets: Read these columns, as `train_model` does. Each row then has their answers under their names.
        entities: Read it as `train_ner` does, and not as `train_classifier` does.
        multi_label: Read several labels from a cell such as `价格、油耗`, or from a 0/1 column for each label.
        max_length: The length in tokens above which a text is reported as cut. By default, that of training.
        empty_lists: What an empty list of labels or entities means: `"none"`, or `"unlabelled"`.
        utf16_offsets: The entities' offsets count an emoji as two, as doccano's do.

    Returns:
        Rows with `text`, `text_pair`, and `label`, `labels` or `entities`. A row that is not labelled has none of
        the last three. They are valid input for training.
    """
    reading = read_options(options, utf16_offsets=utf16_offsets, multi_label=multi_label, empty_lists=empty_lists)
    rows = read_sheet(
        data, targets or [Entities() if entities else SeveralLabels() if multi_label else OneLabel()], reading
    )
    if not rows.texts:
        raise (no_entities_error if entities else no_label_error)(rows.reader, [])
    _summarise(rows)
    if not entity_targets(rows.targets):
        warn_of_cut_texts(rows.texts, max_length or length_for(rows.texts))
    records: list[dict[str, Any]] = [row.as_json() for row in rows.texts]
    for target in rows.targets:
        for record, answer in zip(records, rows.answers[target.name], strict=True):
            parts = () if answer is None else zip(target.columns, target.split(answer), strict=True)
            record |= {
                column.name or column.key: column.as_json(part, record["text"])
                for column, part in parts
                if part is not None
            }
    return cast(list[InspectedRow], records)


def _summarise(sheet: Sheet) -> None:
    document = sheet.reader.document
    about = [document.format, document.encoding, document.sheet and f"sheet {document.sheet!r}"]
    about.append(f"header in row {document.header_row}" if document.header_row > 1 else None)
    log.info(f"{sheet.reader.name}: {', '.join(filter(None, about))}.")
    sheet.reader.log_columns()
    if sheet.hidden_rows:
        log.info(f"{sheet.hidden_rows:,} of its {len(sheet):,} rows are hidden, as by a filter. They are read too.")
    for target in sheet.targets:
        answers, name = sheet.of(target)[1], f"{target.name}: " * bool(target.name)
        log.info(f"{name}{len(sheet):,} rows: {len(answers):,} labelled and {len(sheet) - len(answers):,} unlabelled.")
        counts = Counter(label for answer in answers for label in target.names(answer))
        for label, count in counts.most_common(_MOST_COUNTS):
            log.info(f"{count:>9,}  {label}")
        if len(counts) > _MOST_COUNTS:
            log.info(f"There are {len(counts) - _MOST_COUNTS:,} more labels.")
