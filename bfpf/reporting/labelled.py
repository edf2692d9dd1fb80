"""A sheet with people's answers and a model's, which is what a report describes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap

import numpy as np

from ..answers.reviewed import with_reviewed
from ..answers.store import Answers
from ..data.examples import Example
from ..data.options import Reviewed
from ..evaluation.audit import Audit, draws_of
from ..evaluation.labelled import Column, Details, split_columns
from ..inference.model import Model
from ..inference.predictor import chunks
from ..messages import advance, progress
from ..storage.trained import example_hash
from ..targets.base import Answer, Sheet
from .markup import wording_of

_FEWEST_AUDITED = 10


@dataclass(frozen=True)
class LabelledSheet:
    sheet: Sheet
    texts: Sequence[Example]  # Rows with the same text are one here.
    owners: np.ndarray  # the number of each row's text
    columns: list[Column]
    is_trained_on: np.ndarray  # for each text, whether the model may have had it as an example
    plain: Sequence[Example]  # the texts without their markup, if the sheet is to be compared with another
    plain_columns: list[Column] | None = None  # with the model's labels for those, if it could be asked

    def repeats(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """How many of these rows each text has."""
        return np.bincount(self.owners[rows], minlength=len(self.texts))

    def numbers_of(self, rows: Sequence[int]) -> list[int]:
        """The texts of some rows, in their order."""
        return list(dict.fromkeys(self.owners[list(rows)].tolist()))

    def part(self, rows: np.ndarray) -> "LabelledSheet":
        """That of the marked rows."""
        places, sheet = np.flatnonzero(rows).tolist(), self.sheet
        kept = sheet.select(places)
        return replace(
            self,
            sheet=replace(
                sheet, texts=kept.texts, answers=kept.answers, records=[sheet.records[place] for place in places]
            ),
            owners=self.owners[rows],
        )

    def plain_rows(self) -> list[Example]:
        return [self.plain[number] for number in self.owners.tolist()]

    @cached_property
    def wordings(self) -> np.ndarray:
        """For each text, a number that its near copies share."""
        numbers = dict[str, int]()
        return np.array([numbers.setdefault(wording_of(row), len(numbers)) for row in self.plain])


def plain_texts(texts: Sequence[Example], plain: Mapping[str, str]) -> list[Example]:
    return [row if (text := plain.get(row.text, row.text)) == row.text else Example(text, row.pair) for row in texts]


def label_sheet(model: Model, sheet: Sheet, reviewed: Reviewed, plain: Mapping[str, str]) -> LabelledSheet:
    """`plain` has the texts without their markup, which the model labels too."""
    answers, numbers, texts = with_reviewed(sheet, reviewed, model.targets), dict[str, int](), list[Example]()
    for key, row in zip(answers.keys, sheet.texts, strict=True):
        texts += [row] * (numbers.setdefault(key, len(texts)) == len(texts))
    owners, keys, stripped = np.array([numbers[key] for key in answers.keys]), list(numbers), plain_texts(texts, plain)
    places = {row: place for place, row in enumerate(dict.fromkeys([*texts, *stripped]))}
    with progress(f"Labelling {sheet.reader.name}", len(places)):
        predicted, confidences, details = _predictions(model, list(places))
    columns, plain_columns, repeats = [], [], np.bincount(owners)
    is_trained_on = np.array([example_hash(row) in (model.trained_on or ()) for row in texts])
    for target in model.targets:
        verdicts = answers.of[target.name]
        audit = Audit.of(verdicts, keys, numbers, repeats, draws_of(keys, repeats, verdicts.seed or 0, verdicts.round))
        if is_trained_on[list(audit.answers)].any():
            audit = replace(audit, reason="trained on")
        given = {numbers[key]: answer for key, answer in verdicts.answered.items() if key in numbers}
        renamed = list(map(verdicts.renamings.of_suggestion, predicted[target.name]))
        labels = dict.fromkeys(filter(None, [*map(verdicts.renamings.of_label, target.labels), *verdicts.labels]))
        by_column = details[target.name].by_column(verdicts.renamings.of_label)
        target, sureness = target.with_labels(labels), np.array(confidences[target.name][: len(texts)])
        columns += split_columns(target, given, renamed[: len(texts)], sureness, audit, by_column)
        plain_columns += split_columns(target, {}, [renamed[places[row]] for row in stripped], sureness, audit)
    if model.trained_on is None:  # As for a model from the Hub. Any text that a person answered may be an example.
        is_trained_on[[number for column in columns for number in column.given]] = True
    columns = list(map(without_a_tiny_audit, columns))
    return with_own_cells(LabelledSheet(sheet, texts, owners, columns, is_trained_on, stripped, plain_columns), answers)


def without_a_tiny_audit(column: Column) -> Column:
    """Its intervals would hold, but a reader sees the shares, which a few rows would throw far off."""
    if column.audit.reason or len(column.audit.answers) + len(column.audit.unknown) >= _FEWEST_AUDITED:
        return column
    return column._replace(audit=replace(column.audit, reason="few rows"))


def _predictions(
    model: Model, texts: Sequence[Example]
) -> tuple[dict[str, list[Answer]], dict[str, list[float]], dict[str, Details]]:
    """Each target's answers, their confidences and their details. Rules would make those untrue."""
    details = {target.name: Details(target) for target in model.targets}
    predicted: dict[str, list[Answer]] = {target.name: [] for target in model.targets}
    confidences: dict[str, list[float]] = {target.name: [] for target in model.targets}
    for rows in chunks(texts):
        outputs = model.outputs(rows)
        for target in model.targets:
            predicted[target.name] += model.answers(target, outputs)
            confidences[target.name] += target.confidences(outputs.by_target[target.name]).tolist()
        for own in () if model.rules else details.values():
            own.add(outputs)
        advance(len(rows))
    return predicted, confidences, details


def with_own_cells(labelled: LabelledSheet, answers: Answers) -> LabelledSheet:
    """Rows with one text may differ in their cells, as 很好 does in its stars. Each kind then counts as a text."""
    by_row = [
        [answer and target.split(answer)[level] for answer in cells]
        for target, cells in zip(answers.targets, answers.applied_to(labelled.sheet).answers.values(), strict=True)
        for level in range(len(target.columns))
    ]
    owners, added = labelled.owners.copy(), dict[tuple[int, tuple[Answer | None, ...]], int]()
    for row, (number, parts) in enumerate(zip(owners.tolist(), zip(*by_row, strict=True), strict=True)):
        usual = tuple(column.given.get(number) for column in labelled.columns)
        if (own := tuple(other if part is None else part for part, other in zip(parts, usual, strict=True))) != usual:
            owners[row] = added.setdefault((number, own), len(labelled.texts) + len(added))
    if not added:
        return labelled
    sources = [*range(len(labelled.texts)), *(number for number, _ in added)]

    def extended(place: int, column: Column) -> Column:
        given = {new: part for (_, own), new in added.items() if (part := own[place]) is not None}
        return column._replace(
            given=column.given | given,
            predicted=column.predicted and [column.predicted[number] for number in sources],
            confidences=column.confidences[sources],
            details={label: detail.of(sources) for label, detail in column.details.items()},
            audit=replace(column.audit, weights=column.audit.weights[sources]),
        )

    return LabelledSheet(
        labelled.sheet,
        [labelled.texts[number] for number in sources],
        owners,
        list(starmap(extended, enumerate(labelled.columns))),
        labelled.is_trained_on[sources],
        [labelled.plain[number] for number in sources],
        labelled.plain_columns and list(starmap(extended, enumerate(labelled.plain_columns))),
    )
