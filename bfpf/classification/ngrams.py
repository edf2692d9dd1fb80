"""Character n-gram features: the TF-IDF baseline, and a cheap model with which to steer the teacher."""

from collections.abc import Sequence

from sklearn.feature_extraction.text import TfidfVectorizer

from ..data.examples import Example


def ngram_vectorizer(max_features: int | None = None) -> TfidfVectorizer:
    return TfidfVectorizer(analyzer="char", ngram_range=(1, 2), sublinear_tf=True, max_features=max_features)


def joined(rows: Sequence[Example]) -> list[str]:
    return [f"{row.text} {row.pair or ''}" for row in rows]
