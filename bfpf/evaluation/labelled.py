"""A target's columns, each with people's answers, a model's, and the audit that compares the two."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..targets.base import Answer, Target
from .audit import Audit, Estimate, estimate


class Column(NamedTuple):
    """Texts go by their numbers."""

    target: Target
    given: dict[int, Answer]  # by people
    predicted: Sequence[Answer] | None
    gaps: list[int]  # the texts that the model left unlabelled, as an LLM may. They have no label in `predicted`.
    confidences: np.ndarray
    audit: Audit
    clauses: Mapping[str, np.ndarray]  # for each label that is read by clause, (texts, 2): the one that speaks for it

    def final(self, number: int) -> Answer:
        return self.given.get(number, self.predicted[number] if self.predicted else ())

    def estimate(self, rows: np.ndarray, repeats: np.ndarray | None = None) -> Estimate:
        return estimate(self.target, self.audit, self.given, self.predicted, rows, repeats)


def split_columns(
    target: Target,
    given: Mapping[int, Answer],
    predicted: Sequence[Answer | None] | None,
    confidences: np.ndarray,
    audit: Audit,
    clauses: Mapping[str, np.ndarray],
) -> list[Column]:
    """A person who stopped above a label's sub-labels has not answered their level. A model that agrees goes on."""
    gaps, columns = [number for number, answer in enumerate(predicted or ()) if answer is None], []
    for level, column in enumerate(target.columns):
        guesses = [(target.split(answer)[level] or ()) if answer else () for answer in predicted or ()]
        answers = {}
        for number, answer in given.items():
            if (part := target.split(answer)[level]) is not None or answer[0] in target.labels:
                answers[number] = part or ()
            elif predicted and not target.is_under((predicted[number] or [""])[0], answer[0]):
                guesses[number] = ()
        whole = {number: answer for number, answer in audit.answers.items() if number in answers}
        of_level = replace(audit, answers=whole, unknown=[*audit.unknown, *audit.answers.keys() - whole.keys()])
        columns.append(Column(column, answers, guesses or None, gaps, confidences, of_level, clauses))
    return columns


def clauses_by_label(
    target: Target, spans: Sequence[np.ndarray], name_of: Callable[[str], str | None]
) -> dict[str, np.ndarray]:
    """From the parts (texts, labels, 2) that a model gave, under the names that its labels have now."""
    by_label = zip(target.labels, np.concatenate(spans).transpose(1, 0, 2), strict=True) if spans else ()
    return {name_of(label) or label: own for label, own in by_label}
