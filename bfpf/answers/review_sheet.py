"""The sheet that `review` writes for a person to answer."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..data.labels.cells import label_cell
from ..data.writing.records import write_records
from ..targets.base import Sheet
from ..targets.reading import is_chinese
from .sheets import DISPUTED

_CHINESE = {
    "row": "行号",
    "reason": "原因",
    "target": "待查的列",
    "text": "文本",
    "text_pair": "文本2",
    "label": "标签",
    "labels": "标签",
    "predicted_label": "预测标签",
    "predicted_labels": "预测标签",
    "predicted_score": "预测得分",
    "answers": "各人的标注",
    "probably mislabelled": "可能标错",
    "duplicates disagree": "重复文本标签不一",
    "label next": "建议标注",
    "probably missed": "可能漏标",
    "probably wrong": "可能标错",
    **DISPUTED,
}


def write_review_sheet(
    file: Path, rows: Sequence[Mapping[str, object]], sheet: Sheet, choices: Sequence[str] = ()
) -> None:
    """A table follows the language of the input's header. JSON Lines are for programs, so their keys never change."""
    is_table = file.suffix.lower() != ".jsonl"
    words = _CHINESE if is_table and is_chinese(sheet.reader, sheet.targets) else {}
    records = {row.row: record for row, record in zip(sheet.texts, sheet.records, strict=True)}
    answered = [column.name for target in sheet.targets for column in target.columns if column.name]
    words = {key: word for key, word in words.items() if key not in answered and word not in answered}

    def cell(value: object) -> object:
        if isinstance(value, dict):
            return "｜".join(f"{person}: {cell(answer)}" for person, answer in value.items())
        return (
            label_cell([item["text"] if isinstance(item, dict) else item for item in value])
            if isinstance(value, list)
            else value
        )

    def record(row: Mapping[str, object]) -> dict[str, object]:
        translated = {**row, "reason": words.get(str(row["reason"]), row["reason"])}
        cells = {words.get(key, key): cell(value) if is_table else value for key, value in translated.items()}
        others = records.get(int(str(row["row"])), {}).items()
        # In brackets, another column cannot be taken for the text or the label when the sheet is read back.
        return cells | {f"({name})": value for name, value in others if name not in sheet.reader.used}

    keys = {key: None for row in rows for key in row if key not in ("row", "reason", "text", "target")}
    first = answered or [sheet.targets[0].key]
    order = [
        "row",
        "reason",
        *(["target"] if answered else []),
        "text",
        *(["text_pair"] if "text_pair" in keys else []),
        *first,
        *keys,
    ]
    columns = [words.get(key, key) for key in dict.fromkeys(order)]
    write_records(
        file,
        map(record, rows),
        columns,
        choices=(columns.index(words.get(first[0], first[0])), choices) if choices else None,
    )
