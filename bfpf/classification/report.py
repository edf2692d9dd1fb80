"""The closing report of a run: the student beside its teacher and TF-IDF baselines."""

from pathlib import Path

import numpy as np

from ..data.formats.json_records import json_line
from ..data.labels.reading import labels_of
from ..distill.soft_labels import SoftLabels
from ..distill.teachers.base import Teacher
from ..distill.teachers.files import LabelFile, log_agreement
from ..evaluation.metrics import label_scores
from ..inference.batching import Backend
from ..inference.classifier import Classifier, to_probabilities
from ..inference.familiarity import Familiarity
from ..inference.results import Scores
from ..storage.folders import ERRORS
from ..training import plots
from ..training.saving import Report
from .baselines import distilled_tfidf, tfidf_baseline
from .task import Task


def report(
    task: Task,
    teacher: Teacher[SoftLabels] | None,
    pool: SoftLabels,
    held_out: SoftLabels,
    on_test: SoftLabels | None,
    student: Backend,
    folder: Path,
) -> Report:
    """`pool` holds the user's own texts that the teacher labelled, of which the student did not train on `held_out`."""
    found: Report = {"examples": len(task.examples), "unlabeled": len(pool)}
    classifier = Classifier(student)
    labels = [row.all_labels for row in task.examples] + list(map(tuple, _answers(task, pool.logits.numpy())))
    Familiarity.fit(task.examples + pool.texts, labels).save(folder)
    if held_out:
        own, theirs = (
            _decisions(task, logits) for logits in (classifier.logits(held_out.texts), held_out.logits.numpy())
        )
        found["agreement"], found["agreement_texts"] = float((own == theirs).all(1).mean()), len(held_out)
    if isinstance(teacher, LabelFile):
        found["teacher_agreement"] = log_agreement(
            teacher.agreement(task.examples), teacher.agreement(task.test) if task.test else None
        )
    if not task.test:
        return found

    logits = classifier.logits(task.test)
    answers = _answers(task, logits)
    _save_errors(task, answers, folder / ERRORS)
    if not task.multi_label:
        plots.confusion(labels_of(task.test), [answer[0] for answer in answers], folder / "confusion.png")
    found["child"] = _scores(task, logits)
    if on_test:
        found["parent"] = _scores(task, on_test.logits.numpy())
    if task.examples:
        found["tfidf"] = tfidf_baseline(task)
    if pool:
        found["tfidf_distilled"] = distilled_tfidf(task, pool)
    return found


def _answers(task: Task, logits: np.ndarray) -> list[list[str]]:
    return [[task.labels[index] for index in np.flatnonzero(row)] for row in _decisions(task, logits)]


def _decisions(task: Task, logits: np.ndarray) -> np.ndarray:
    """(texts, labels): whether each label is given."""
    return logits >= 0 if task.multi_label else np.arange(logits.shape[1]) == logits.argmax(1)[:, None]


def _scores(task: Task, logits: np.ndarray) -> Scores:
    return label_scores(task.test, to_probabilities(logits, task.multi_label), task.labels)


def _save_errors(task: Task, answers: list[list[str]], file: Path) -> None:
    with file.open("w", encoding="utf-8") as lines:
        for row, answer in zip(task.test, answers, strict=True):
            if set(answer) != set(row.all_labels):
                labels: dict[str, object] = (
                    {"labels": row.labels, "predicted_labels": answer}
                    if task.multi_label
                    else {"label": row.label, "predicted_label": answer[0]}
                )
                print(json_line({"row": row.row, **row.as_json(), **labels}), file=lines)
