"""Scores of predicted labels and entities against the gold ones."""

from collections import Counter
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from ..targets.base import Answer, Target
from ..targets.results import Prediction, Scores, rates

_BINS = 10


def answer_scores(column: Target, gold: Sequence[Answer], predicted: Sequence[Answer]) -> Scores:
    """Every score that needs no probabilities. An entity is right if its start, end and type all are.

    `accuracy` is the fraction of the texts whose labels or entities are all right.
    """
    pairs = [(set(truth), set(guess)) for truth, guess in zip(gold, predicted, strict=True)]
    right, guessed, true = (
        Counter(name for answer in answers for name in column.names(tuple(answer)))
        for answers in (
            (truth & guess for truth, guess in pairs),
            (guess for _, guess in pairs),
            (truth for truth, _ in pairs),
        )
    )
    per_label: dict[str, Scores] = {
        label: {**rates(right[label], guessed[label], true[label]), "support": true[label]}
        for label in sorted(guessed | true)
    }
    micro = rates(right.total(), guessed.total(), true.total())
    return {
        **micro,
        "micro_f1": micro["f1"],
        "macro_f1": sum(scores["f1"] for scores in per_label.values()) / max(1, len(per_label)),
        "accuracy": sum(truth == guess for truth, guess in pairs) / max(1, len(pairs)),
        "per_label": per_label,
    }


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over ten equal bins of confidence."""
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, weights=confidence - right)).sum() / max(1, len(right)))


def answer_agreement(target: Target, first: Sequence[Answer], second: Sequence[Answer]) -> float:
    """The fraction of the texts with the same labels, or the F1 of the entities. Two that both find none agree."""
    if not any(first) and not any(second):
        return 1.0
    scores = answer_scores(target, first, second)
    return scores["f1"] if target.by_token else scores["accuracy"]


class Agreement(TypedDict):
    texts: int
    agreement: float  # the fraction of the texts that got the same answer
    largest_score_change: float  # among the answers that both models gave


def agreement(columns: Sequence[Target], expected: Sequence[Prediction], given: Sequence[Prediction]) -> Agreement:
    """How closely two models' predictions for the same texts agree."""
    same, changes = np.ones(len(expected), bool), [0.0]
    for column in columns:
        for place, parts in enumerate(zip(map(column.part, expected), map(column.part, given), strict=True)):
            if set(column.answer(parts[0]) or ()) == set(column.answer(parts[1]) or ()):
                changes += [
                    abs(a - b) for (a, _), (b, _) in zip(*(column.decisions(part, ()) for part in parts), strict=True)
                ]
            else:
                same[place] = False
    return {"texts": len(same), "agreement": float(same.mean()), "largest_score_change": max(changes)}
