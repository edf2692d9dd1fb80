"""Ordered numbers, such as stars. Shapes: N texts, C values."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..data.examples import Example
from ..data.rows import Reader, Row
from ..messages import InputError
from .base import Answer
from .labels import OneLabel
from .results import Part, RuleMatch, Scores

MOST_VALUES = 101
_NUMBER = re.compile(r"([-+]?\d{1,6}(?:\.\d{1,6})?)\s*(?:颗?星级?|分|stars?|/\s*\d+)?", re.I)
_NUMERALS = {**dict(zip("零一二三四五六七八九十", map(str, range(11)), strict=True)), "两": "2"}


def rating_in(cell: str) -> float | None:
    """The number in 4, 4.0, 4星, 四星, 4分, 4/5 or ★★★★☆."""
    plain = unicodedata.normalize("NFKC", cell).replace("\ufe0f", "").strip()
    if re.fullmatch("[★⭐]+☆*|☆+", plain):
        return float(len(plain.rstrip("☆")))
    number = _NUMBER.fullmatch(re.sub(r"^\D(?![\d.])", lambda first: _NUMERALS.get(first[0], first[0]), plain))
    return float(number[1]) if number else None


def _as_number(label: str) -> float:
    return int(value) if (value := float(label)).is_integer() else value


@dataclass(frozen=True)
class Rating(OneLabel):
    """A model gives each value a probability. An example of one value also teaches those near it."""

    kind, metrics = "rating", ("mean_absolute_error", "accuracy", "macro_f1", "calibration_error")
    some_labels = "1", "2"
    is_of_text = False
    prior_weight = 1.0  # Nobody picks the rows that have stars.
    instruction = "exactly one of these ratings"

    @cached_property
    def values(self) -> np.ndarray:
        return np.array(list(map(float, self.labels)))

    @property
    def needs_teacher(self) -> bool:
        """BERT reads sentiment no better than the base does, and a sheet has its stars in every row."""
        return False

    def with_labels(self, labels: Iterable[str]) -> Self:
        values = {value for label in labels if (value := rating_in(label)) is not None}
        return super().with_labels(f"{value:.12g}" for value in sorted(values))

    def read_cells(self, reader: Reader, rows: Sequence[Row], headers: Sequence[str]) -> list[Answer | None]:
        answers = super().read_cells(reader, rows, headers)
        for place, (row, answer) in enumerate(zip(rows, answers, strict=True)):
            try:
                answers[place] = answer and (self.checked_name(answer[0]),)
            except InputError as error:
                raise InputError(f"{row.where}: {error} Leave the cell empty if the row has none.") from None
        if (count := len(set(answers) - {None})) > MOST_VALUES:
            raise InputError(
                f"{reader.name}: {headers[0]!r:.40} has {count:,} values. Round them to {MOST_VALUES} at most."
            )
        return answers

    def checked_name(self, name: object) -> str:
        if (value := rating_in(str(name))) is None:
            raise InputError(f"{name!r:.40} is not a rating, such as 4 or 4星.", chinese="评分须为数字，例如 4。")
        return f"{value:.12g}"

    def holds(self, answer: Answer) -> bool:
        return len(answer) == 1 and rating_in(answer[0]) is not None and self.checked_name(answer[0]) == answer[0]

    def cell(self, answer: Answer, text: str) -> float:
        return _as_number(answer[0])

    def as_json(self, answer: Answer, text: str) -> Any:
        return _as_number(answer[0]) if answer else None

    def predicted_cells(self, part: Part, as_json: bool) -> dict[str, object]:
        label, expected = part.get("label"), part.get("expected")
        return {
            **super().predicted_cells(part, as_json),
            self.header("predicted", "label", is_main=True): label and _as_number(label),
            self.header("predicted", "expected"): expected if as_json or expected is None else round(expected, 2),
        }

    def related(self, probabilities: np.ndarray) -> list[np.ndarray]:
        centred = (self.values - self.values.mean()).astype(probabilities.dtype)
        return [np.outer(probabilities @ centred, centred)]

    def decide(self, rows: Sequence[Example], outputs: np.ndarray, threshold: float = 0.0) -> list[list[Part]]:
        [parts], expected = super().decide(rows, outputs, threshold), self.probabilities(outputs) @ self.values
        return [
            [
                {**part, "expected": None if row.is_blank else value}
                for row, part, value in zip(rows, parts, expected.tolist(), strict=True)
            ]
        ]

    def ruled(
        self, row: Example, parts: list[Part], output: np.ndarray, matches: Sequence[Sequence[RuleMatch]]
    ) -> list[Part]:
        [part] = super().ruled(row, parts, output, matches)
        return [{**part, "expected": float(matches[0][0].label)} if matches[0] else part]

    def further_scores(self, gold: Sequence[Answer], predicted: Sequence[Answer]) -> Scores:
        """A rating that was withheld counts as the middle of the scale."""
        middle = (self.values[0] + self.values[-1]) / 2
        errors = np.array(
            [
                abs(float(truth[0]) - (float(guess[0]) if guess else middle))
                for truth, guess in zip(gold, predicted, strict=True)
            ]
        )
        mean, margin = float(errors.mean()), float(1.96 * errors.std() / np.sqrt(max(1, len(errors) - 1)))
        return {"mean_absolute_error": mean, "interval": [max(0.0, mean - margin), mean + margin]}
