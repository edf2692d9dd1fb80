"""A target's columns, each with people's answers, a model's, and the audit that compares the two."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..inference.outputs import Outputs
from ..targets.base import Answer, Target
from ..targets.labels import LabelTarget
from .audit import Audit, Estimate, estimate

_MOST_DETAILED = 200  # labels


class Detail(NamedTuple):
    """What a model says of one label, for each text."""

    scores: np.ndarray  # its probability
    clauses: np.ndarray | None  # (texts, 2): the span that speaks most for it, if it is read by clause

    def of(self, numbers: Sequence[int] | slice) -> "Detail":
        return Detail(self.scores[numbers], None if self.clauses is None else self.clauses[numbers])  # type: ignore[index]


@dataclass
class Details:
    """Gathers a target's, from a model's outputs for one run of texts after another."""

    target: Target
    _scores: list[list[np.ndarray]] = field(default_factory=list)
    _clauses: list[np.ndarray] = field(default_factory=list)

    def add(self, outputs: Outputs) -> None:
        if isinstance(target := self.target, LabelTarget) and len(target.labels) <= _MOST_DETAILED:
            self._scores.append(
                [own.astype(np.float16) for own in target.column_probabilities(outputs.by_target[target.name])]
            )
            self._clauses += [outputs.clauses[target.name]] if target.by_clause else []

    def by_column(self, name_of: Callable[[str], str | None]) -> list[dict[str, Detail]]:
        """A label that has been merged with another, or deleted, has none."""
        clauses, details = np.concatenate(self._clauses) if self._clauses else None, []
        for column, parts in zip(self.target.columns, zip(*self._scores, strict=True), strict=False):
            scores, names = np.concatenate(parts), list(map(name_of, column.labels))
            details.append(
                {
                    name: Detail(scores[:, place], None if clauses is None else clauses[:, place])
                    for place, name in enumerate(names)
                    if name and names.count(name) == 1
                }
            )
        return details


class Column(NamedTuple):
    """Texts go by their numbers."""

    target: Target
    given: dict[int, Answer]  # by people
    predicted: Sequence[Answer] | None
    gaps: list[int]  # the texts that the model left unlabelled, as an LLM may. They have no label in `predicted`.
    confidences: np.ndarray
    audit: Audit
    details: Mapping[str, Detail]  # for each label, if a model of this package gave the answers

    def final(self, number: int) -> Answer:
        return self.given.get(number, self.predicted[number] if self.predicted else ())

    def clause(self, label: str, number: int) -> list[int]:
        """The start and the end of the one that says it, or nothing."""
        spans = self.details[label].clauses if label in self.details else None
        return [] if spans is None else spans[number].tolist()

    def estimate(self, rows: np.ndarray, repeats: np.ndarray | None = None) -> Estimate:
        return estimate(self.target, self.audit, self.given, self.predicted, rows, repeats)


def split_columns(
    target: Target,
    given: Mapping[int, Answer],
    predicted: Sequence[Answer | None] | None,
    confidences: np.ndarray,
    audit: Audit,
    details: Sequence[Mapping[str, Detail]] = (),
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
        columns.append(
            Column(column, answers, guesses or None, gaps, confidences, of_level, details[level] if details else {})
        )
    return columns
