"""A sheet with people's answers and a model's, which is what a report describes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..answers.reviewed import Reviewed, with_reviewed
from ..data.examples import Example
from ..evaluation.audit import Audit, draws_of
from ..inference.model import Model
from ..inference.predictor import chunks
from ..messages import advance, progress
from ..storage.trained import example_hash
from ..targets.base import Answer, Sheet, Target


class Column(NamedTuple):
    """Texts go by their numbers."""

    target: Target
    given: dict[int, Answer]  # by people
    predicted: Sequence[Answer] | None
    confidences: np.ndarray
    audit: Audit

    def final(self, number: int) -> Answer:
        return self.given.get(number, self.predicted[number] if self.predicted else ())


@dataclass(frozen=True)
class LabelledSheet:
    sheet: Sheet
    texts: Sequence[Example]  # Rows with the same text are one here.
    owners: np.ndarray  # the number of each row's text
    columns: list[Column]

    def repeats(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """How many of these rows each text has."""
        return np.bincount(self.owners[rows], minlength=len(self.texts))


def split_columns(
    target: Target, given: dict[int, Answer], predicted: Sequence[Answer] | None, confidences: np.ndarray, audit: Audit
) -> list[Column]:
    """An answer that stops short of a level has no label there."""

    def part(answer: Answer, level: int) -> Answer:
        return (target.split(answer)[level] or ()) if answer else ()

    return [
        Column(
            column,
            {number: part(answer, level) for number, answer in given.items()},
            predicted and [part(answer, level) for answer in predicted],
            confidences,
            audit,
        )
        for level, column in enumerate(target.columns)
    ]


def label_sheet(model: Model, sheet: Sheet, reviewed: Reviewed) -> LabelledSheet:
    answers, numbers, texts = with_reviewed(sheet, reviewed), dict[str, int](), list[Example]()
    for key, row in zip(answers.keys, sheet.texts, strict=True):
        texts += [row] * (numbers.setdefault(key, len(texts)) == len(texts))
    owners, keys = np.array([numbers[key] for key in answers.keys]), list(numbers)
    predicted: dict[str, list[Answer]] = {target.name: [] for target in model.targets}
    confidences: dict[str, list[float]] = {target.name: [] for target in model.targets}
    with progress(f"Labelling {sheet.reader.name}", len(texts)):
        for rows in chunks(texts):
            outputs = model.outputs(rows)
            for target in model.targets:
                predicted[target.name] += model.answers(target, outputs)
                confidences[target.name] += target.confidences(outputs.by_target[target.name]).tolist()
            advance(len(rows))
    columns, repeats = [], np.bincount(owners)
    for target in model.targets:
        verdicts = answers.of[target.name]
        audit = Audit.of(verdicts, keys, numbers, repeats, draws_of(keys, repeats, verdicts.seed or 0, verdicts.round))
        if any(example_hash(texts[number]) in (model.trained_on or ()) for number in audit.answers):
            audit = replace(audit, reason="trained on")
        given = {numbers[key]: answer for key, answer in verdicts.answered.items() if key in numbers}
        renamed = [verdicts.current(answer) or () for answer in predicted[target.name]]
        target = target.with_labels(
            dict.fromkeys(
                name
                for label in (*target.labels, *verdicts.labels)
                for name in target.renamed_label(label, verdicts.renamed)
            )
        )
        columns += split_columns(target, given, renamed, np.array(confidences[target.name]), audit)
    return LabelledSheet(sheet, texts, owners, columns)
