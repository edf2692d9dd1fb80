"""Saving the page's model, or training another on the same answers."""

from pathlib import Path
from typing import Any

from ..messages import InputError
from ..storage.folders import Name
from ..targets.kinds import as_option
from ..tasks.fronts import train_classifier, train_model
from ..tasks.trained import Trained
from ..training.runs import open_run
from .workspace import Workspace


def save_learned(work: Workspace, out: Name) -> Path:
    if not (learned := work.learned.get()) or not all(map(learned.target, work.answers.of)):
        raise InputError(
            "There is no model yet. Each column needs answers of two labels or more, or an entity.",
            chinese="还没有模型。每一列至少需要两个类别的标注，或一个实体。",
        )
    model, base = learned.model, learned.model.base
    trained = Trained(
        model.network,
        base.tokenizer,
        model.task,
        base.checkpoint.name,
        learned.labelled,
        learned.teacher,
    )
    with open_run(out, "classifier", sources=[base.checkpoint.name]) as run:
        return trained.save(run)


def train_on_answers(work: Workspace, out: Name, options: dict[str, Any]) -> Path:
    task = work.task()
    text, pair = task.columns.get("text", "text"), task.columns.get("pair", "text_pair")  # The model remembers these.
    rows: list[dict[str, object]] = []
    for place, row in enumerate([*task.examples.texts, *task.pool]):
        rows.append({text: row.text, **({} if row.pair is None else {pair: row.pair})})
        for target in task.targets:
            answer = task.examples.answers[target.name][place] if place < len(task.examples) else None
            parts = [None] * len(target.columns) if answer is None else target.split(answer)
            for column, part in zip(target.columns, parts, strict=True):
                value = None if part is None else column.as_json(part, row.text)
                rows[-1][column.name or task.columns.get("label", "label")] = "无" if value == [] else value
    first, options = task.targets[0], {"text_column": text, "pair_column": task.columns.get("pair"), **options}
    if first.name:
        return train_model(rows, out, targets=list(map(as_option, task.targets)), empty_lists="unlabelled", **options)
    return train_classifier(
        rows, out, multi_label=first.kind == "several", label_column=task.columns.get("label"), **options
    )
