"""The model's label for every text, and how good those labels are."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..evaluation.audit import Audit, Estimate, Point
from ..evaluation.labelled import Column, split_columns
from ..targets.base import Answer, Target
from ..tasks.finals import UNLABELLED, Final, split_final
from .vectors import DEEP
from .workspace import Workspace

Given = Mapping[str, Mapping[str, Answer]]  # another model's answers, by target and then by each text's hash
_CHUNK = 5000
_LEAST_SURE = 0.2  # of a large sheet's texts, which the deep model reads
_MOST_CURVE_LABELS = 200


class Predicted(NamedTuple):
    answers: list[Answer | None]  # None where another model gave no label
    scores: np.ndarray  # the confidence in each, which is NaN for another model's
    margins: np.ndarray


class Result:
    """It is fixed when it is made. The audit's answers may still grow, since it never learns them."""

    def __init__(self, work: Workspace, given: Given) -> None:
        self._work, self._training, self.count = work, work.snapshot(), len(work.sheet.texts)
        self.targets = [target for target, _ in self._training]
        self.predicted: dict[str, Predicted | None] = {}
        self._curves: dict[str, list[tuple[int, dict[int, Answer]]]] = {}
        self._given = given
        for target, answers in self._training:
            if others := given.get(target.name):
                labels = list(map(others.get, work.sheet.keys[: self.count]))
                self.predicted[target.name] = Predicted(labels, np.full(self.count, np.nan), np.ones(self.count))
            else:
                self.predicted[target.name] = self._predict(target, answers)

    def _predict(self, target: Target, answers: Mapping[int, Answer]) -> Predicted | None:
        if not (model := self._work.fit(target, answers, pool=set(range(self.count)) - answers.keys())):
            return None
        predicted = Predicted([], np.empty(self.count), np.empty(self.count))
        for start in range(0, self.count, _CHUNK):
            numbers = np.arange(start, min(start + _CHUNK, self.count))
            outputs = model.outputs(numbers)
            predicted.answers.extend(model.target.answers(outputs))
            predicted.scores[numbers], predicted.margins[numbers] = (
                model.target.confidences(outputs),
                model.target.margins(outputs),
            )
        return predicted

    def least_sure(self) -> list[int]:
        """Of a sheet that is too large for the deep model, the further texts that it should read."""
        vectors = self._work.vectors
        margins = [
            predicted.margins
            for target in self.targets
            if not target.by_token and (predicted := self.predicted[target.name])
        ]
        if not (vectors.is_large and margins):
            return []
        is_read = vectors.has[DEEP, : self.count]
        count = int(_LEAST_SURE * self.count) - max(0, sum(vectors.progress(DEEP)) - vectors.sample)
        return np.argsort(np.where(is_read, 2, np.min(margins, 0)), kind="stable")[: max(0, count)].tolist()

    def finals(self, target: Target, number: int, cell: Answer | None = None) -> list[Final]:
        """For each of the target's columns. A row that has a `cell` of its own may differ from others with its text."""
        verdicts, key = self._work.answers.of[target.name], self._work.sheet.keys[number]
        given = verdicts.answered.get(key) if cell is None else verdicts.of_row(key, cell)
        guesses, predicted = [Final(None)] * len(target.columns), self.predicted[target.name]
        if predicted and (guess := self.guess(target, number)) is not None:
            source, score = "disputed" if key in verdicts.disputed else "model", float(predicted.scores[number])
            guesses = [
                Final(part, source, None if np.isnan(score) else round(score, 4)) for part in target.split(guess)
            ]
        elif self._given.get(target.name):
            guesses = [Final(None, UNLABELLED)] * len(target.columns)
        return split_final(target, given, guesses)

    def guess(self, target: Target, number: int) -> Answer | None:
        """The model's answer, under today's names."""
        predicted = self.predicted[target.name]
        answer = predicted.answers[number] if predicted and number < self.count else None
        return answer and self._work.answers.of[target.name].renamings.of_suggestion(answer)

    def columns(self, target: Target, audit: Audit) -> list[Column]:
        work, predicted = self._work, self.predicted[target.name]
        guesses = predicted and [self.guess(target, number) for number in range(len(work.sheet.texts))]
        confidences = np.zeros(len(work.sheet.texts))
        confidences[: self.count] = np.nan_to_num(predicted.scores, nan=1.0) if predicted else 0
        return split_columns(target, work.tally(target).everywhere, guesses, confidences, audit)

    def estimates(self, target: Target, audit: Audit) -> dict[str, Estimate]:
        """For each of the target's columns."""
        return {column.target.name: column.estimate(self._work.sheet.repeats) for column in self.columns(target, audit)}

    def curve(self, target: Target, audit: Audit) -> list[Point]:
        """Whether more labelling still helps. It is of the head before self-training."""
        if (
            not (audit.answers and self.predicted[target.name])
            or self._given.get(target.name)
            or len(target.labels) > _MOST_CURVE_LABELS
        ):
            return []
        answers = next(answers for trained, answers in self._training if trained.name == target.name)
        if not (cached := self._curves.get(target.name)) or not audit.answers.keys() <= cached[0][1].keys():
            numbers = [*audit.answers, *np.argsort(audit.draws)[: 2 * len(audit.answers) + 200].tolist()]
            sizes = (len(answers) // 4, len(answers) // 2, len(answers))
            models = ((size, self._work.fit(target, dict(list(answers.items())[:size]))) for size in sizes)
            cached = [
                (size, dict(zip(numbers, model.target.answers(model.outputs(numbers)), strict=True)))
                for size, model in models
                if model
            ]
            self._curves[target.name] = cached
        return [Point(answers=size, accuracy=_accuracy(audit.answers, guesses)) for size, guesses in cached]


def _accuracy(gold: Mapping[int, Answer], guesses: Mapping[int, Answer]) -> float:
    return float(np.mean([set(answer) == set(guesses[number]) for number, answer in gold.items()]))
