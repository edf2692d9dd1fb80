"""What plain TF-IDF makes of a task. It uses scikit-learn alone, so that it is a fair outside reference."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from ..data.examples import Example
from ..data.labels.reading import labels_of
from ..distill.head import one_hot
from ..distill.ngrams import joined
from ..distill.soft_labels import SoftLabels
from ..evaluation.metrics import label_scores
from ..inference.classifier import to_probabilities
from ..inference.results import Scores
from .task import Task


def ngram_vectorizer() -> TfidfVectorizer:
    return TfidfVectorizer(analyzer="char", ngram_range=(1, 2), sublinear_tf=True)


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


def one_vs_rest(examples: Sequence[Example], targets: np.ndarray, texts: Sequence[Example]) -> np.ndarray:
    """(texts, labels): the probability of each label, from a logistic regression of its own."""
    vectorizer = ngram_vectorizer()
    known, unknown = vectorizer.fit_transform(joined(examples)), vectorizer.transform(joined(texts))
    columns = [
        LogisticRegression(C=10, class_weight="balanced").fit(known, column).predict_proba(unknown)[:, 1]
        if column.any() and not column.all()
        else np.full(len(texts), column[0])
        for column in targets.T
    ]
    return np.stack(columns, 1)
