"""The closing report of a run: the student beside its teacher."""

from pathlib import Path

from ..distill.tagging import to_entities
from ..distill.teacher import TeacherOutputs
from ..inference.batching import Backend
from ..inference.metrics import entity_scores
from ..inference.tagger import Tagger
from ..training.saving import Report
from .task import Task


def report(task: Task, taught: TeacherOutputs | None, student: Backend, folder: Path) -> Report:
    found: Report = {"examples": len(task.examples), "unlabeled": len(taught.pool) if taught else 0}
    if taught and taught.test:
        found["parent"] = entity_scores(task.test, to_entities(taught.test, task.labels))
    if task.test:
        found["child"] = entity_scores(task.test, Tagger(student).tag([example.text for example in task.test]))
    return found
