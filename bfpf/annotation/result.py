"""The model's label for every text, and how good those labels are."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data.examples import Example
from ..evaluation.audit import Audit, Estimate, Point
from ..evaluation.labelled import Column, Details, split_columns
from ..fitting.fit import fit
from ..fitting.task import Unlabelled
from ..inference.model import Model
from ..inference.predictor import chunks
from ..targets.base import Answer, Target
from ..tasks.finals import UNLABELLED, Final, split_final
from .workspace import Workspace, can_fit

_MOST_CURVE_LABELS = 200


class Given(NamedTuple):
    """Another model's answers, by target and then by each text's hash."""

    answers: Mapping[str, Mapping[str, Answer]] = {}
    model: str | None = None  # its id, or the name of its file of labels


class Predicted(NamedTuple):
    answers: list[Answer | None]  # None where another model gave no label
    scores: np.ndarray  # the confidence in each, which is NaN for another model's
    margins: np.ndarray
    details: Details


class Result:
    """It is fixed when it is made. The audit's answers may still grow, since it never learns them."""

    def __init__(self, work: Workspace, given: Given) -> None:
        self._work, self._given, self.targets = work, given.answers, work.targets
        self.learned = None if all(given.answers.get(name) for name in work.answers.of) else work.learned.get()
        self.count = work.learner.answerable if self.learned else len(work.sheet.texts)
        self._curves: dict[str, list[tuple[int, dict[int, Answer]]]] = {}
        self.predicted: dict[str, Predicted | None] = dict.fromkeys(work.answers.of)
        own = [target for name in self.predicted if self.learned and (target := self.learned.target(name))]
        if self.learned and own:
            self.predicted |= _predict(self.learned.model, own, work.sheet.texts[: self.count])
        self.models = {target.name: self.learned.model.id for target in own if self.learned}  # under each target's name
        for name, others in given.answers.items():
            if others:
                labels = list(map(others.get, work.sheet.keys[: self.count]))
                self.predicted[name] = Predicted(
                    labels, np.full(self.count, np.nan), np.ones(self.count), Details(work.target(name))
                )
                self.models[name] = str(given.model)

    @property
    def model(self) -> str | None:
        return ", ".join(dict.fromkeys(self.models.values())) or None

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
        details = (
            predicted.details.by_column(work.answers.of[target.name].renamings.of_label)
            if predicted and self.count == len(confidences)
            else ()
        )
        return split_columns(target, work.tally(target).everywhere, guesses, confidences, audit, details)

    def estimates(self, target: Target, audit: Audit) -> dict[str, Estimate]:
        """For each of the target's columns."""
        repeats, model = self._work.sheet.repeats, self.models.get(target.name)
        return {
            column.target.name: {**column.estimate(repeats), "model": model} for column in self.columns(target, audit)
        }

    def curve(self, target: Target, audit: Audit) -> list[Point]:
        """Whether more labelling still helps. It is of `fit` on the answers alone, in the order of answering."""
        own = self.learned and self.learned.target(target.name)
        if (
            not (audit.answers and self.learned and own)
            or self._given.get(target.name)
            or len(own.labels) > _MOST_CURVE_LABELS
        ):
            return []
        if not (cached := self._curves.get(target.name)) or not audit.answers.keys() <= cached[0][1].keys():
            numbers = [*audit.answers, *np.argsort(audit.draws)[: 2 * len(audit.answers) + 200].tolist()]
            task, texts, cached = self.learned.model.task, [self._work.sheet.texts[number] for number in numbers], []
            places = [place for place, answer in enumerate(task.examples.answers[own.name]) if answer is not None]
            for size in (len(places) // 4, len(places) // 2, len(places)):
                part = replace(task, examples=task.examples.select(places[:size]), unlabelled=Unlabelled([]))
                if size and can_fit(own, part.examples):
                    part = part.of([other for other in part.targets if can_fit(other, part.examples)])
                    outputs = fit(self.learned.model.base, part).outputs(texts).by_target[own.name]
                    cached.append((size, dict(zip(numbers, own.answers(outputs), strict=True))))
            self._curves[target.name] = cached
        return [Point(answers=size, accuracy=_accuracy(audit.answers, guesses)) for size, guesses in cached]


def _predict(model: Model, targets: Sequence[Target], texts: Sequence[Example]) -> dict[str, Predicted]:
    predicted = {
        target.name: Predicted([], np.empty(len(texts)), np.empty(len(texts)), Details(target)) for target in targets
    }
    for outputs in map(model.outputs, chunks(texts)):
        for target in targets:
            (answers, scores, margins, details), own = predicted[target.name], outputs.by_target[target.name]
            places = slice(len(answers), len(answers) + len(own))
            scores[places], margins[places] = target.confidences(own), target.margins(own)
            answers += model.answers(target, outputs)
            details.add(outputs)
    return predicted


def _accuracy(gold: Mapping[int, Answer], guesses: Mapping[int, Answer]) -> float:
    return float(np.mean([set(answer) == set(guesses[number]) for number, answer in gold.items()]))
