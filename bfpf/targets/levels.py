"""A label and its sub-label, which always agree. Shapes: N texts, C paths."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Self

import numpy as np

from ..data.examples import Example
from ..data.labels.reading import read_column
from ..data.rows import Reader, Row
from ..messages import InputError
from .base import Answer, Target
from .labels import OneLabel
from .results import Part, RuleMatch

BETWEEN_LEVELS = " > "


@dataclass(frozen=True)
class Levels(OneLabel):
    """A model chooses one of the paths, such as `物流 > 太慢`, so no two levels can contradict each other.

    The name has the columns' headers, with commas between them. An answer may stop short of the last level.
    """

    kind = "levels"
    instruction = "exactly one of these paths"

    @cached_property
    def _paths(self) -> list[list[str]]:
        return [label.split(BETWEEN_LEVELS) for label in self.labels]

    @cached_property
    def columns(self) -> list[Target]:  # type: ignore[override]
        return [
            OneLabel(name).with_labels(sorted({path[depth] for path in self._paths if depth < len(path)}))
            for depth, name in enumerate(self.name.split(","))
        ]

    @cached_property
    def _steps(self) -> np.ndarray:
        """(levels, C): the place of each path's label among those of each level, or -1 where the path has ended."""
        places = [{label: place for place, label in enumerate(column.labels)} for column in self.columns]
        steps = [
            [level[path[depth]] if depth < len(path) else -1 for path in self._paths]
            for depth, level in enumerate(places)
        ]
        return np.array(steps, int)

    def read_cells(self, reader: Reader, rows: Sequence[Row], headers: Sequence[str]) -> list[Answer | None]:
        """A sub-label needs its label beside it, unless another row says which that is."""
        levels = (
            read_column(reader, rows, header, False, column.labels)
            for header, column in zip(headers, self.columns, strict=True)
        )
        paths = [[cell[0] if cell else None for cell in cells] for cells in zip(*levels, strict=True)]
        for depth in reversed(range(1, len(headers))):
            parents: dict[str | None, set[str]] = {}
            for path in paths:
                parents.setdefault(path[depth], set()).update(filter(None, [path[depth - 1]]))
            for row, path in zip(rows, paths, strict=True):
                if path[depth] and not path[depth - 1]:
                    if len(parents[path[depth]]) != 1:
                        raise InputError(
                            f"{row.where}: {path[depth]!r:.40} has no {headers[depth - 1]!r} beside it. Fill that in."
                        )
                    [path[depth - 1]] = parents[path[depth]]
        for row, path in zip(rows, paths, strict=True):
            if any(BETWEEN_LEVELS in (name or "") for name in path):
                raise InputError(
                    f"{row.where}: a label has {BETWEEN_LEVELS!r}, which stands between levels. Rename it."
                )
        return [(BETWEEN_LEVELS.join(filter(None, path)),) if path[0] else None for path in paths]

    def parse(self, value: object, text: str) -> Answer:
        if isinstance(value, list | tuple) and len(value) > 1:
            value = BETWEEN_LEVELS.join(map(str, takewhile(bool, value)))
        return super().parse(value, text)

    def checked_name(self, name: object) -> str:
        """A new path may be typed as `物流>太慢`."""
        name = super().checked_name(name)
        steps = [step.strip() for step in name.replace("＞", ">").replace("》", ">").split(">")]
        if any(self.is_under(label, name) for label in self.labels):
            return name
        if not all(steps) or len(steps) > len(self.columns):
            raise InputError(
                f"Write up to {len(self.columns)} levels, as in 物流 > 太慢.",
                chinese=f"请写成“物流 > 太慢”的形式，最多 {len(self.columns)} 级。",
            )
        return BETWEEN_LEVELS.join(steps)

    def split(self, answer: Answer) -> list[Answer | None]:
        path = answer[0].split(BETWEEN_LEVELS)
        return [(path[depth],) if depth < len(path) else None for depth in range(len(self.columns))]

    def joined(self, answers: Sequence[Answer | None]) -> Answer:
        return (BETWEEN_LEVELS.join(answer[0] for answer in answers if answer),)

    def with_labels(self, labels: Iterable[str]) -> Self:
        """A label that has sub-labels is no path of its own."""
        labels = list(labels)
        inner = {
            label.rsplit(BETWEEN_LEVELS, cuts)[0]
            for label in labels
            for cuts in range(1, label.count(BETWEEN_LEVELS) + 1)
        }
        return super().with_labels(label for label in labels if label not in inner)

    def word_for(self, label: str, has_examples: bool = True) -> str | None:
        return super().word_for(label.rpartition(BETWEEN_LEVELS)[2], has_examples)

    def renamed(self, answer: Answer, names: Mapping[str, str | None]) -> Answer | None:
        """A label's sub-labels follow it to a new name at its level. They stay if it is deleted or changes level."""
        if (path := answer[0]) in names:
            return super().renamed(answer, names)
        for old, new in names.items():
            if new and self.is_under(path, old) and new.count(BETWEEN_LEVELS) == old.count(BETWEEN_LEVELS):
                return (new + path[len(old) :],)
        return answer

    def is_under(self, name: str, label: str) -> bool:
        return f"{name}{BETWEEN_LEVELS}".startswith(f"{label}{BETWEEN_LEVELS}")

    def encode(self, answers: Sequence[Answer | None]) -> np.ndarray:
        """An answer that stops short is spread over the paths that go on from it."""
        starts = {
            answer: [self.is_under(label, answer[0]) for label in self.labels] for answer in set(answers) if answer
        }
        rows = [starts[answer] if answer else [np.nan] * len(self.labels) for answer in answers]
        encoded = np.array(rows, np.float32).reshape(len(answers), len(self.labels))
        return encoded / encoded.sum(1, keepdims=True)

    def related(self, probabilities: np.ndarray) -> list[np.ndarray]:
        """For each level above the last, the probability of what each label belongs to there."""
        return [probabilities @ (steps[:, None] == steps).astype(probabilities.dtype) for steps in self._steps[:-1]]

    def column_probabilities(self, logits: np.ndarray) -> list[np.ndarray]:
        scores = self.probabilities(logits)
        return [
            scores @ (steps[:, None] == np.arange(len(column.labels)))
            for steps, column in zip(self._steps, self.columns, strict=True)
        ]

    def _descend(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each text's path, from the likeliest label down, and (levels, N) the probability of being right so far."""
        scores, so_far = self.probabilities(logits), []
        for steps in self._steps:
            best = (scores @ (steps[:, None] == np.arange(-1, steps.max() + 1))).argmax(1) - 1
            scores = scores * (steps == best[:, None])
            so_far.append(scores.sum(1))
        return scores.argmax(1), np.array(so_far).clip(max=1)

    def answers(self, outputs: np.ndarray) -> list[Answer]:
        return [(self.labels[place],) for place in self._descend(outputs)[0].tolist()]

    def confidences(self, outputs: np.ndarray) -> np.ndarray:
        return self._descend(outputs)[1][-1]

    def decide(self, rows: Sequence[Example], outputs: np.ndarray, threshold: float = 0.0) -> list[list[Part]]:
        paths, so_far = self._descend(outputs)
        levels = zip(self.columns, self._steps[:, paths], so_far, self.column_probabilities(outputs), strict=True)
        return [
            [
                {
                    "label": None if row.is_blank or step < 0 or score < threshold else column.labels[step],
                    "score": score,
                    "scores": dict(zip(column.labels, values, strict=True)),
                }
                for row, step, score, values in zip(rows, steps.tolist(), sure.tolist(), scores.tolist(), strict=True)
            ]
            for column, steps, sure, scores in levels
        ]

    def ruled(
        self, row: Example, parts: list[Part], output: np.ndarray, matches: Sequence[Sequence[RuleMatch]]
    ) -> list[Part]:
        """A rule leaves only the paths that have its label. One for a higher level wins where two cannot both hold."""
        allowed, rules = np.ones(len(self.labels), bool), []
        for steps, column, level in zip(self._steps, self.columns, matches, strict=True):
            fitting = (match for match in level if (allowed & (steps == column.labels.index(match.label))).any())
            rules.append(match := next(fitting, None))
            allowed &= steps == column.labels.index(match.label) if match else True
        if any(rules):
            parts = [level[0] for level in self.decide([row], np.where(allowed, output, -np.inf)[None])]
        return [{**part, "rule": match.rule if match else None} for part, match in zip(parts, rules, strict=True)]
