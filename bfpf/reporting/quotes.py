"""A few texts that stand for many."""

from collections.abc import Sequence

import numpy as np

from ..data.examples import Example
from ..evaluation.labelled import Column
from ..evaluation.tfidf import joined, ngram_vectorizer
from .counting import members_of
from .labelled import LabelledSheet

_QUOTES, _MOST_LABELS = 4, 100
_CANDIDATES, _SUREST = 300, 12  # the texts that a label's quotes are chosen from: people's, and the model's
_NEAR_DUPLICATE, _VARIETY = 0.5, 0.7  # cosines of n-grams; and how much likeness to a quote counts against a text
_USUAL_LENGTHS = range(6, 160)


def quotes_of(
    labelled: LabelledSheet, column: Column, labels: Sequence[str], excluded: np.ndarray
) -> dict[str, list[int]]:
    """For each label, the numbers of people's texts, and then of the model's surest. `excluded` marks texts."""
    members, is_shown, quotes = members_of(labelled, column), (labelled.repeats() > 0) & ~excluded, {}
    for label in labels[:_MOST_LABELS]:
        numbers = sorted(
            (number for number in members.get(label, ()) if is_shown[number]),
            key=lambda number: -column.confidences[number],
        )
        answered = [number for number in numbers if number in column.given]
        guessed = [number for number in numbers if number not in column.given]
        quoted = typical(labelled.plain, answered[:_CANDIDATES])
        quotes[label] = quoted + typical(
            labelled.plain, guessed[: min(_SUREST, (len(guessed) + 1) // 2)], _QUOTES - len(quoted)
        )
    return {label: numbers for label, numbers in quotes.items() if numbers}


def typical(every: Sequence[Example], numbers: Sequence[int], count: int = _QUOTES) -> list[int]:
    """By maximal marginal relevance (Carbonell and Goldstein 1998): each is typical, and unlike those before."""
    if not (texts := [every[number] for number in numbers]):
        return []
    vectors = ngram_vectorizer().fit_transform(joined(texts))
    likeness = (vectors @ vectors.T).toarray()
    is_near = likeness > _NEAR_DUPLICATE  # A text is not made typical by its own copies.
    scores = np.where(is_near, 0, likeness).mean(1)
    scores = scores / (scores.max() or 1) + [len(row.text) in _USUAL_LENGTHS for row in texts]
    quoted: list[int] = []
    while len(quoted) < count and not (is_taken := is_near[quoted].any(0)).all():
        quoted.append(
            int(
                np.where(
                    is_taken, -np.inf, scores - _VARIETY * likeness[quoted].max(0, initial=0) / _NEAR_DUPLICATE
                ).argmax()
            )
        )
        is_near[quoted[-1], quoted[-1]] = True
    return [numbers[place] for place in quoted]
