"""How good a classifier's answers are."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..rows import Row
from .examples import Examples

_BINS = 10


def score(gold: Sequence[str], probabilities: np.ndarray, labels: Sequence[str]) -> dict[str, Any]:
    from sklearn.metrics import precision_recall_fscore_support

    predicted = [labels[index] for index in probabilities.argmax(1)]
    right = np.array([truth == guess for truth, guess in zip(gold, predicted, strict=True)])
    names = sorted({*gold, *predicted})
    precision, recall, f1, support = precision_recall_fscore_support(gold, predicted, labels=names, zero_division=0)
    return {
        "accuracy": float(right.mean()),
        "macro_f1": float(f1.mean()),
        "calibration_error": calibration_error(probabilities.max(1), right),
        "per_label": {
            name: {"precision": float(p), "recall": float(r), "f1": float(f), "support": int(n)}
            for name, p, r, f, n in zip(names, precision, recall, f1, support, strict=True)
        },
    }


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over ten equal bins of confidence."""
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, weights=confidence - right)).sum() / len(right))


def ngram_vectorizer(**options: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(analyzer="char", ngram_range=(1, 2), sublinear_tf=True, **options)


def joined(rows: Sequence[Row]) -> list[str]:
    return [f"{row.text} {row.pair or ''}" for row in rows]


def tfidf_baseline(train: Examples, test: Examples) -> dict[str, Any]:
    """Character unigrams and bigrams with logistic regression."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    model = make_pipeline(ngram_vectorizer(), LogisticRegression(C=10, max_iter=1000))
    model.fit(joined(train.rows), train.labels)
    return score(test.labels, model.predict_proba(joined(test.rows)), model.classes_.tolist())
