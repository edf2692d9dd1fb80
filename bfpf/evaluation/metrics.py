"""Scores of predicted labels and entities against the gold ones."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypedDict, TypeVar

import numpy as np

from ..data.examples import Example, TaggedExample
from ..inference.results import Prediction, Scores

_BINS = 10
Item = TypeVar("Item")


def label_scores(test: Sequence[Example], probabilities: np.ndarray, labels: Sequence[str]) -> Scores:
    if test[0].labels is None:
        return _single_label_scores([row.all_labels[0] for row in test], probabilities, labels)
    return _multi_label_scores(test, probabilities, labels)


def _multi_label_scores(test: Sequence[Example], probabilities: np.ndarray, labels: Sequence[str]) -> Scores:
    """`accuracy` is the fraction of the texts whose labels are all right."""
    true = {(n, label) for n, row in enumerate(test) for label in row.all_labels}
    found = {(int(n), labels[index]) for n, index in np.argwhere(probabilities >= 0.5)}
    scores = _set_scores(true, found, lambda item: item[1])
    per_label = scores["per_label"]
    return {
        "micro_f1": scores["f1"],
        "macro_f1": sum(own["f1"] for own in per_label.values()) / max(1, len(per_label)),
        "precision": scores["precision"],
        "recall": scores["recall"],
        "accuracy": 1 - len({n for n, _ in true ^ found}) / len(test),
        "per_label": per_label,
    }


def _single_label_scores(gold: Sequence[str], probabilities: np.ndarray, labels: Sequence[str]) -> Scores:
    predicted = [labels[index] for index in probabilities.argmax(1)]
    right = np.array([truth == guess for truth, guess in zip(gold, predicted, strict=True)])
    per_label = _set_scores(set(enumerate(gold)), set(enumerate(predicted)), lambda item: item[1])["per_label"]
    return {
        "accuracy": float(right.mean()),
        "macro_f1": sum(own["f1"] for own in per_label.values()) / len(per_label),
        "calibration_error": calibration_error(probabilities.max(1), right),
        "per_label": per_label,
    }


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over ten equal bins of confidence."""
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, weights=confidence - right)).sum() / len(right))


def entity_scores(gold: Sequence[TaggedExample], predicted: Sequence[TaggedExample]) -> Scores:
    """Micro-averaged over entities. One is right if its start, end and label all are."""
    true, found = ({(n, span) for n, row in enumerate(rows) for span in row.spans} for rows in (gold, predicted))
    return _set_scores(true, found, lambda item: item[1].label)


def entity_agreement(first: Sequence[TaggedExample], second: Sequence[TaggedExample]) -> float:
    """The F1 of one tagger's entities against another's. Two that both find nothing agree."""
    return entity_scores(first, second)["f1"] if any(row.spans for row in (*first, *second)) else 1.0


def _set_scores(true: set[Item], found: set[Item], label_of: Callable[[Item], str]) -> Scores:
    counts = [Counter(map(label_of, items)) for items in (true & found, found, true)]

    def rates(right: int, guessed: int, support: int) -> Scores:
        return {
            "f1": 2 * right / max(1, guessed + support),
            "precision": right / max(1, guessed),
            "recall": right / max(1, support),
        }

    return {
        **rates(*(count.total() for count in counts)),
        "per_label": {
            label: {**rates(*(count[label] for count in counts)), "support": counts[2][label]}
            for label in sorted(counts[1] | counts[2])
        },
    }


class Agreement(TypedDict):
    texts: int
    agreement: float  # the fraction of the texts that got the same answer
    largest_score_change: float  # among the answers that both models gave


def agreement(expected: Sequence[Prediction], found: Sequence[Prediction]) -> Agreement:
    """How closely two models' predictions for the same texts agree."""

    def answers(row: Prediction) -> dict[object, float]:
        if "labels" in row:
            return {label: row["scores"][label] for label in row["labels"] or ()}
        if "label" in row:
            return {row["label"]: row["score"]}
        return {(entity["start"], entity["end"], entity["label"]): entity["score"] for entity in row["entities"]}

    pairs = [(answers(first), answers(second)) for first, second in zip(expected, found, strict=True)]
    changes = [abs(first[key] - second[key]) for first, second in pairs for key in first.keys() & second.keys()]
    return {
        "texts": len(pairs),
        "agreement": sum(first.keys() == second.keys() for first, second in pairs) / len(pairs),
        "largest_score_change": max(changes, default=0.0),
    }
