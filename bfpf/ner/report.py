"""The closing report of a run: the student beside its teacher."""

from pathlib import Path

from ..data.examples import TaggedExample, span_as_json
from ..data.formats.json_records import json_line
from ..distill.soft_labels import SoftTags
from ..distill.teachers.base import Teacher
from ..distill.teachers.files import EntityFile, log_agreement
from ..evaluation.metrics import entity_agreement, entity_scores
from ..inference.batching import Backend
from ..inference.tagger import Tagger
from ..storage.folders import ERRORS
from ..training.saving import Report
from .task import Task


def report(
    task: Task,
    teacher: Teacher[SoftTags] | None,
    pool: int,
    held_out: list[TaggedExample],
    on_test: SoftTags | None,
    student: Backend,
    folder: Path,
) -> Report:
    """`held_out` is the part of the pool that the student did not train on, as the teacher tagged it."""
    found: Report = {"examples": len(task.examples), "unlabeled": pool}
    tagger = Tagger(student)
    if held_out:
        found["agreement"] = entity_agreement(held_out, tagger.tag([example.text for example in held_out]))
        found["agreement_texts"] = len(held_out)
    if isinstance(teacher, EntityFile):
        with_test = teacher.agreement(task.test) if task.test else None
        found["teacher_agreement"] = log_agreement(teacher.agreement(task.examples), with_test)
    if on_test:
        found["parent"] = entity_scores(task.test, on_test.tagged)
    if task.test:
        predicted = tagger.tag([example.text for example in task.test])
        found["child"] = entity_scores(task.test, predicted)
        _save_errors(task.test, predicted, folder / ERRORS)
    return found


def _save_errors(test: list[TaggedExample], predicted: list[TaggedExample], file: Path) -> None:
    with file.open("w", encoding="utf-8") as lines:
        for (text, gold), (_, own) in zip(test, predicted, strict=True):
            if gold != own:
                right, found = ([span_as_json(text, span) for span in spans] for spans in (gold, own))
                print(json_line({"text": text, "entities": right, "predicted_entities": found}), file=lines)
