"""Answers about a text, from a model that reads it clause by clause. `js/clauses.js` does the same.

Shapes: N texts, M clauses, A aspects, P polarities, and C labels, which are each aspect with each polarity.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile
from typing import Self

import numpy as np

from ..data.examples import Example

_SPACE = r" \t\xa0\u3000"
_INSIDE = rf"[^，。！？；…～~!?;.,\r\n{_SPACE}]"
# A point between digits divides nothing, and nor does a space beside a Latin word.
_CLAUSE = re.compile(
    rf"{_INSIDE}(?:{_INSIDE}|(?<=[0-9])[.,](?=[0-9])|(?<=[!-~])[{_SPACE}](?={_INSIDE})|[{_SPACE}](?=[0-9A-Za-z])){{0,63}}"
)
COMPETITION = 0.5  # A clause seldom has two aspects, so each one's score loses this much of them all.
MEAN_WEIGHT = 0.7  # of an aspect's mean score over the clauses, against 1 for its best
CLAUSE_WEIGHT = 0.4  # against the whole text's, where a target has both
CONTEXT = 2.5  # A polarity's logit in a clause gains this much of its mean probability in the text.


def clause_spans(text: str) -> list[tuple[int, int]]:
    """A text of punctuation alone is one clause."""
    return [found.span() for found in _CLAUSE.finditer(text)] or [(0, min(len(text), 64))]


def with_whole(logits: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """The logits from the clauses, with those of a head that reads whole texts, whose mistakes are other ones."""
    return CLAUSE_WEIGHT * logits + (1 - CLAUSE_WEIGHT) * whole


def _softmax(logits: np.ndarray) -> np.ndarray:
    return np.exp(logits - np.logaddexp.reduce(logits, 1, keepdims=True))


@dataclass(frozen=True)
class Clauses:
    """Those of some texts, in order."""

    rows: list[Example]
    spans: np.ndarray  # (M, 2)
    counts: np.ndarray  # (N,)

    @classmethod
    def of(cls, texts: Sequence[Example]) -> Self:
        spans = [clause_spans(row.text) for row in texts]
        rows = [
            Example(row.text[start:end], row.pair) for row, own in zip(texts, spans, strict=True) for start, end in own
        ]
        every = np.array([span for own in spans for span in own], np.int32).reshape(-1, 2)
        return cls(rows, every, np.array(list(map(len, spans)), int))

    @classmethod
    def within(cls, texts: Sequence[Example], most: int) -> Self:
        """Those of the first texts, up to the one that reaches `most` clauses."""
        totals = accumulate((len(clause_spans(row.text)) for row in texts), initial=0)
        return cls.of([row for row, _ in zip(texts, takewhile(lambda total: total < most, totals), strict=False)])

    def by_text(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """(M, ...) to (N, ...)."""
        return operation.reduceat(values, self.counts.cumsum() - self.counts)

    def by_clause(self, values: np.ndarray) -> np.ndarray:
        """(N, ...) to (M, ...)."""
        return values.repeat(self.counts, 0)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.by_text(np.add, values) / self.counts[:, None]

    def softmax(self, scores: np.ndarray) -> np.ndarray:
        """Over each text's clauses."""
        odds = np.exp(scores - self.by_clause(self.by_text(np.maximum, scores)))
        return odds / self.by_clause(self.by_text(np.add, odds))

    def pooled(self, logits: np.ndarray, aspects: int) -> tuple[np.ndarray, np.ndarray]:
        """Each text's logits (N, C), and the span (N, C, 2) of the clause that speaks most for each label.

        A clause's `logits` are those of the aspects, of having none, and of the polarities if there are any.
        """
        about, feeling = np.split(logits.astype(np.float64), [aspects + 1], 1)
        about = about[:, :-1] - COMPETITION * np.logaddexp.reduce(about, 1, keepdims=True)
        scores = self.by_text(np.maximum, about) + MEAN_WEIGHT * self.mean(about)
        feeling = feeling if feeling.size else np.zeros((len(logits), 1))
        polarities = _softmax(feeling + CONTEXT * self.by_clause(self.mean(_softmax(feeling))))
        votes = (self.softmax(about)[:, :, None] * polarities[:, None]).reshape(len(logits), -1)  # (M, C)
        # An aspect whose polarity is in doubt is less likely to be one at all.
        shares = self.by_text(np.add, votes).reshape(len(scores), aspects, -1) + 1e-30
        scores = scores[..., None] + np.log(shares.max(2, keepdims=True))
        joint = (np.log(shares) - np.logaddexp(np.log((1 - shares).clip(1e-30)), -scores)).reshape(len(scores), -1)
        is_best = votes == self.by_clause(self.by_text(np.maximum, votes))
        best = self.by_text(np.minimum, np.where(is_best, np.arange(len(logits))[:, None], len(logits) - 1))
        return joint.astype(np.float32), self.spans[best]
