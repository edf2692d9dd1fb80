"""The sheet that `review` writes for a person to answer, and those answers merged into the original's rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...messages import InputError, log
from ..examples import Example
from ..options import ReadOptions, Source, is_path
from ..writing.records import write_records
from .cells import label_cell
from .reading import Labelled, read_training

_CHINESE = {
    "row": "行号",
    "reason": "原因",
    "text": "文本",
    "text_pair": "文本2",
    "label": "标签",
    "labels": "标签",
    "predicted_label": "预测标签",
    "predicted_labels": "预测标签",
    "predicted_score": "预测得分",
    "probably mislabelled": "可能标错",
    "duplicates disagree": "重复文本标签不一",
    "label next": "建议标注",
}
Reviewed = Source | Sequence[Source] | None


def write_review_sheet(file: Path, rows: Sequence[Mapping[str, object]], found: Labelled, labels: list[str]) -> None:
    """A table follows the language of the input's header. JSON Lines are for programs, so their keys never change."""
    is_table = file.suffix.lower() != ".jsonl"
    words = _CHINESE if is_table and re.search("[一-鿿]", found.reader.columns.text) else {}
    records = {row.row: record for row, record in zip(found.rows, found.records, strict=True)}

    def record(row: Mapping[str, object]) -> dict[str, object]:
        own = {**row, "reason": words.get(str(row["reason"]), row["reason"])}
        cells = {
            words.get(key, key): label_cell(value) if isinstance(value, list) and is_table else value
            for key, value in own.items()
        }
        others = records[int(str(row["row"]))].items()
        # In brackets, another column cannot be taken for the text or the label when the sheet is read back.
        return cells | {f"({name})": value for name, value in others if name not in found.reader.used}

    answer = ["labels", "predicted_labels"] if found.multi_label else ["label", "predicted_label", "predicted_score"]
    texts = ["text", "text_pair"] if any("text_pair" in row for row in rows) else ["text"]
    columns = [words.get(key, key) for key in ("row", "reason", *texts, *answer)]
    choices = None if found.multi_label else (columns.index(words.get("label", "label")), labels)
    write_records(file, map(record, rows), columns, choices=choices)


def with_answers(found: Labelled, reviewed: Reviewed) -> tuple[Labelled, set[tuple[str, str | None]]]:
    """The rows with the labels of the answered sheets, of which a later one wins, and the texts that were checked.

    Rows are matched by their text, so the original may have been sorted since.
    """
    is_several = isinstance(reviewed, list | tuple) and all(map(is_path, reviewed))
    answers: dict[tuple[str, str | None], Example] = {}
    for sheet in reviewed if is_several else [] if reviewed is None else [reviewed]:  # type: ignore[union-attr]
        read = read_training(sheet, ReadOptions(multi_label=found.multi_label))  # type: ignore[arg-type]
        if read.multi_label and not found.multi_label:
            raise InputError(f"{read.reader.name}: has several labels a text. Pass --multi-label.")
        own: dict[tuple[str, str | None], Example] = {}
        for row in (row for row in read.rows if row.is_labelled):
            if set(own.setdefault((row.text, row.pair), row).all_labels) != set(row.all_labels):
                raise InputError(f"{row.where}: row {own[row.text, row.pair].row} gives this text another label.")
        answers |= own
    texts = {(row.text, row.pair) for row in found.rows}
    if strays := [row for key, row in answers.items() if key not in texts]:
        log.warning(f"{strays[0].where}: not a text of {found.reader.name}, so not used ({len(strays):,} such rows).")
    rows = [
        replace(row, label=answer.label, labels=answer.labels) if (answer := answers.get((row.text, row.pair))) else row
        for row in found.rows
    ]
    return replace(found, rows=rows), set(answers)
