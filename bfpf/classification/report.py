"""The closing report of a run: the student beside its teacher and a TF-IDF baseline."""

from pathlib import Path

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from ..data.examples import Example
from ..data.labelled import labels_of
from ..distill.teacher import TeacherOutputs
from ..inference.batching import Backend
from ..inference.classifier import Classifier, to_probabilities
from ..inference.metrics import label_scores
from ..inference.results import Scores
from ..training import plots
from ..training.saving import Report
from .ngrams import joined, ngram_vectorizer
from .task import Task


def report(task: Task, taught: TeacherOutputs | None, student: Backend, folder: Path) -> Report:
    pool = len(taught.pool) if taught and task.unlabelled.texts else 0
    found: Report = {"examples": len(task.examples), "unlabeled": pool}
    if not task.test:
        return found
    gold, probabilities = labels_of(task.test), to_probabilities(Classifier(student).logits(task.test), False)
    plots.confusion(gold, [task.labels[index] for index in probabilities.argmax(1)], folder / "confusion.png")
    found["child"] = label_scores(task.test, probabilities, task.labels)
    if taught and taught.test:
        found["parent"] = label_scores(task.test, taught.test.logits.softmax(1).numpy(), task.labels)
    if task.examples:
        found["tfidf"] = tfidf_baseline(task.examples, task.test)
    return found


def tfidf_baseline(examples: list[Example], test: list[Example]) -> Scores:
    """Character unigrams and bigrams with logistic regression."""
    model = make_pipeline(ngram_vectorizer(), LogisticRegression(C=10, max_iter=1000))
    model.fit(joined(examples), labels_of(examples))
    return label_scores(test, model.predict_proba(joined(test)), model.classes_.tolist())
