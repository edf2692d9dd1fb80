"""Characters and pairs of characters under TF-IDF, for work that compares texts and needs no model."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from ..data.examples import Example

_LONGEST = 2000


def joined(rows: Sequence[Example]) -> list[str]:
    return [f"{row.text[:_LONGEST]} {(row.pair or '')[:_LONGEST]}".lower() for row in rows]


def ngram_vectorizer() -> TfidfVectorizer:
    return TfidfVectorizer(analyzer="char", ngram_range=(1, 2), sublinear_tf=True, dtype=np.float32)
