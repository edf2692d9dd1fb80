"""Character n-gram features: the TF-IDF baseline, and a cheap model with which to steer the teacher."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from ..data.examples import Example

_LONGEST = 2000  # characters


def ngram_vectorizer(max_features: int | None = None) -> TfidfVectorizer:
    return TfidfVectorizer(analyzer="char", ngram_range=(1, 2), sublinear_tf=True, max_features=max_features)


def joined(rows: Sequence[Example]) -> list[str]:
    return [f"{row.text[:_LONGEST]} {(row.pair or '')[:_LONGEST]}" for row in rows]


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
