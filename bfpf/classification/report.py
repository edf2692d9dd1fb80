"""The closing report of a run: the student beside its teacher and TF-IDF baselines."""

from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from ..data.formats.json_records import json_line
from ..data.labels.reading import labels_of
from ..distill.file_teacher import LabelFile, log_agreement
from ..distill.soft_labels import SoftLabels
from ..distill.teacher import Teacher, TeacherOutputs
from ..inference.batching import Backend
from ..inference.classifier import Classifier, to_probabilities
from ..inference.familiarity import Familiarity
from ..inference.metrics import label_scores
from ..inference.results import Scores
from ..storage.folders import ERRORS
from ..training import plots
from ..training.saving import Report
from .ngrams import joined, ngram_vectorizer, one_vs_rest
from .task import Task, one_hot


def report(
    task: Task,
    teacher: Teacher | None,
    taught: TeacherOutputs | None,
    held_out: SoftLabels | None,
    student: Backend,
    folder: Path,
) -> Report:
    """`held_out` is the part of the pool that the student did not train on."""
    pool = len(taught.pool) if taught and task.unlabelled.texts else 0
    found: Report = {"examples": len(task.examples), "unlabeled": pool}
    classifier = Classifier(student)
    _familiarity(task, taught.pool if taught and pool else None).save(folder)
    if held_out and pool:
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
    if taught and taught.test:
        found["parent"] = _scores(task, taught.test.logits.numpy())
    if task.examples:
        found["tfidf"] = tfidf_baseline(task)
    if taught and pool:
        found["tfidf_distilled"] = distilled_tfidf(task, taught.pool)
    return found


def _familiarity(task: Task, pool: SoftLabels | None) -> Familiarity:
    texts, labels = task.examples, [list(row.all_labels) for row in task.examples]
    if pool:
        texts, labels = texts + pool.texts, labels + _answers(task, pool.logits.numpy())
    return Familiarity.fit(texts, labels)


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


def tfidf_baseline(task: Task) -> Scores:
    """Character unigrams and bigrams with logistic regression, trained on the examples alone."""
    if task.multi_label or len(set(labels_of(task.examples))) < 2:
        probabilities = one_vs_rest(task.examples, one_hot(task.examples, task.labels).numpy(), task.test)
        return label_scores(task.test, probabilities, task.labels)
    model = make_pipeline(ngram_vectorizer(), LogisticRegression(C=10, max_iter=1000))
    model.fit(joined(task.examples), labels_of(task.examples))
    return label_scores(task.test, model.predict_proba(joined(task.test)), model.classes_.tolist())


def distilled_tfidf(task: Task, pool: SoftLabels) -> Scores:
    """The same features, taught by the student's teacher. This is the baseline that the student must beat."""
    rows = task.examples + pool.texts
    soft = to_probabilities(2 * pool.logits.numpy(), task.multi_label)
    targets = np.concatenate([one_hot(task.examples, task.labels).numpy(), soft])
    model = make_pipeline(ngram_vectorizer(), Ridge()).fit(joined(rows), targets)
    return label_scores(task.test, model.predict(joined(task.test)).clip(0, 1), task.labels)
