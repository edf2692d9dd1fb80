"""A model's answers beside the gold ones, in one form for every kind of task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from ..data.examples import Example
from ..targets.base import Answer, Target
from ..targets.results import Accepted, Part, Scores
from .intervals import f1_interval, wilson
from .metrics import answer_scores, calibration_error

_WANTED_ACCURACIES = (0.9, 0.95, 0.99)


@dataclass(frozen=True)
class Outcome:
    """One row's, in one column."""

    column: Target
    row: Example
    gold: Answer | None
    part: Part

    @property
    def answer(self) -> Answer:
        return self.column.answer(self.part) or ()

    @property
    def is_right(self) -> bool:
        return self.gold is not None and set(self.answer) == set(self.gold)

    def shown(self, answer: Answer) -> object:
        return self.column.as_json(tuple(sorted(answer)), self.row.text)


def outcomes_of(
    target: Target, rows: Sequence[Example], gold: Sequence[Answer | None], decided: Sequence[Sequence[Part]]
) -> list[list[Outcome]]:
    """For each of a target's columns, those of the rows that have a gold answer in it."""
    split = [None if answer is None else target.split(answer) for answer in gold]
    return [
        [
            Outcome(column, row, answers[level], part)
            for row, answers, part in zip(rows, split, parts, strict=True)
            if answers and answers[level] is not None
        ]
        for level, (column, parts) in enumerate(zip(target.columns, decided, strict=True))
    ]


def scores_of(outcomes: Sequence[Outcome]) -> Scores:
    """The column's own kind of scores, and the interval of the first of them."""
    column = outcomes[0].column
    gold, predicted = [outcome.gold or () for outcome in outcomes], [outcome.answer for outcome in outcomes]
    every = {**answer_scores(column, gold, predicted), "calibration_error": calibration_error(*decisions(outcomes))}
    if column.metrics[0] == "accuracy":
        interval = wilson(sum(outcome.is_right for outcome in outcomes), len(outcomes))
    else:
        pairs = zip(map(set, gold), map(set, predicted), strict=True)
        interval = f1_interval(np.array([(len(truth & guess), len(truth ^ guess)) for truth, guess in pairs]))
    every |= (further := column.further_scores(gold, predicted))
    return cast(
        Scores, {**{name: every[name] for name in (*column.metrics, "per_label")}, "interval": interval, **further}
    )


def decisions(outcomes: Sequence[Outcome]) -> tuple[np.ndarray, np.ndarray]:
    """The confidence of each row, or of each entity that was found, and whether it is right."""
    pairs = [pair for outcome in outcomes for pair in outcome.column.decisions(outcome.part, outcome.gold or ())]
    return np.array([score for score, _ in pairs], float), np.array([right for _, right in pairs], bool)


def accepted(outcomes: Sequence[Outcome]) -> list[Accepted]:
    """For each wanted accuracy, the lowest threshold above which the answers are that accurate.

    Only thresholds of four decimals are tried, so that the one that is shown gives the accuracy that is shown.
    """
    exact, right = decisions(outcomes)
    confidence = np.round(exact - 1e-4 * (np.round(exact, 4) > exact), 4)
    order = np.argsort(-confidence, kind="stable")
    ranked, hits, counts = confidence[order], right[order].cumsum(), np.arange(1, len(order) + 1)
    can_cut = np.diff(ranked, append=-1) < 0  # No threshold divides equal scores.
    points: list[Accepted] = []
    for target in _WANTED_ACCURACIES:
        count = int(counts[can_cut & (hits >= target * counts)].max(initial=0))
        points.append(
            {
                "target": target,
                "threshold": float(ranked[count - 1]) if count else None,
                "share": count / max(1, len(order)),
                "accuracy": float(hits[count - 1] / count) if count else None,
                "interval": wilson(int(hits[count - 1]) if count else 0, count),
            }
        )
    return points
