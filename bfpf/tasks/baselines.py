"""What plain TF-IDF makes of a target. It uses scikit-learn alone, so that it is a fair outside reference."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge

from ..data.examples import Example
from ..evaluation.tfidf import joined, ngram_vectorizer
from ..inference.outputs import Outputs
from ..targets.base import Answered
from ..targets.labels import LabelTarget


class Baseline(NamedTuple):
    logits: Callable[[Sequence[Example]], np.ndarray]
    megabytes: float  # of its weights, in float32


def tfidf_baseline(target: LabelTarget, examples: Answered) -> Baseline:
    """Character unigrams and bigrams with logistic regression, trained on the examples alone."""
    texts, answers = examples.of(target)
    vectorizer, wanted = ngram_vectorizer(), target.encode(answers)
    known = vectorizer.fit_transform(joined(texts))
    if target.is_exclusive and len(set(answers)) > 1:
        model = LogisticRegression(C=10, max_iter=1000).fit(known, wanted.argmax(1))
        return _baseline(
            target, vectorizer, lambda rows: model.predict_proba(rows) @ np.eye(wanted.shape[1])[model.classes_]
        )
    models = [
        LogisticRegression(C=10, class_weight="balanced").fit(known, given)
        if given.any() and not given.all()
        else given[0]
        for given in (wanted > 0).T
    ]

    def probabilities(rows: np.ndarray) -> np.ndarray:
        return np.stack(
            [
                np.full(rows.shape[0], model) if np.isscalar(model) else model.predict_proba(rows)[:, 1]
                for model in models
            ],
            1,
        )

    return _baseline(target, vectorizer, probabilities)


def taught_tfidf(target: LabelTarget, examples: Answered, pool: Outputs) -> Baseline:
    """The same features, taught by the student's teacher. This is the baseline that the student must beat."""
    texts, answers = examples.of(target)
    wanted, vectorizer = (
        np.concatenate([target.encode(answers), target.probabilities(2 * pool.by_target[target.name])]),
        ngram_vectorizer(),
    )
    return _baseline(
        target, vectorizer, Ridge().fit(vectorizer.fit_transform(joined(texts + pool.texts)), wanted).predict
    )


def _baseline(
    target: LabelTarget, vectorizer: TfidfVectorizer, probabilities: Callable[[np.ndarray], np.ndarray]
) -> Baseline:
    def logits(texts: Sequence[Example]) -> np.ndarray:
        scores = probabilities(vectorizer.transform(joined(texts))).astype(float).clip(1e-6, 1 - 1e-6)
        return np.log(scores if target.is_exclusive else scores / (1 - scores))

    return Baseline(logits, 4 * len(vectorizer.vocabulary_) * len(target.labels) / 1e6)
