"""Training a model on a sheet's answers."""

from pathlib import Path
from typing import Any

from ..storage.folders import Name
from ..targets.kinds import as_option
from ..tasks.fronts import train_classifier, train_model
from .workspace import Workspace


def train_on_answers(work: Workspace, out: Name, options: dict[str, Any]) -> Path:
    """The other texts are the pool. The audit's answers are held out, so that they can measure the model."""
    with work.lock:
        training, columns = work.snapshot(), work.sheet.rows.reader.remembered_columns()
        held_out = work.answers.held_out()
        for target, answers in training:
            for key in held_out[target.name]:
                answers.pop(work.sheet.numbers[key], None)
        text, pair = columns.get("text", "text"), columns.get("pair", "text_pair")  # The model remembers these.
        rows = []
        for number, row in enumerate(work.sheet.texts):
            cells: dict[str, object] = {text: row.text, **({} if row.pair is None else {pair: row.pair})}
            for target, answers in training:
                parts = target.split(answers[number]) if number in answers else [None] * len(target.columns)
                for column, part in zip(target.columns, parts, strict=True):
                    value = None if part is None else column.as_json(part, row.text)
                    cells[column.name or columns.get("label", "label")] = "无" if value == [] else value
            rows += [cells] if work.sheet.repeats[number] or any(number in answers for _, answers in training) else []
    [first, *_] = targets = [target for target, _ in training]
    options = {"text_column": text, "pair_column": columns.get("pair"), **options}
    work.vectors.may_run.clear()
    try:
        if first.name:
            return train_model(rows, out, targets=list(map(as_option, targets)), empty_lists="unlabelled", **options)
        return train_classifier(
            rows, out, multi_label=first.kind == "several", label_column=columns.get("label"), **options
        )
    finally:
        work.vectors.may_run.set()
