"""What every part of the labelling works on: the sheet, its answers and its features."""

import threading
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path

from ..answers.log import Log
from ..answers.reviewed import Reviewed, earlier_events, reviewed_events
from ..answers.store import Answers, key_of
from ..data.examples import Example
from ..data.texts import length_for
from ..messages import InputError
from ..storage.folders import Name
from ..storage.saving import journal_folder
from ..targets.base import Answer, Sheet, Target
from ..targets.kinds import entity_targets, label_targets
from ..targets.reading import require_another
from .choosing import TargetModel
from .entity_model import EntityModel, TokenReader
from .label_model import LabelModel
from .sheet import OpenSheet
from .vectors import Vectors, quick_base

MOST_LABELS = 1000


class Workspace:
    """Threads share it under its `lock`, which none holds while a model is fitted."""

    def __init__(
        self,
        sheet: OpenSheet,
        earlier: Sheet | None,
        file: Path | None,
        person: str,
        reviewed: Reviewed,
        base: Name,
        parents: Sequence[Name],
        max_length: int | None,
    ) -> None:
        self.sheet, self.earlier, self.lock = sheet, earlier, threading.RLock()
        for target in sheet.rows.targets:
            require_few_labels(target.labels)
        imported = list(reviewed_events(sheet.rows, reviewed))
        if earlier:
            require_another(earlier, sheet.rows)
            sheet.add({key_of(row): row for row in earlier.texts})
            imported += earlier_events(sheet.rows, earlier)
        self.answers = Answers(sheet.rows, Log(file, file and journal_folder(file)), person)
        self.answers.merge(imported)
        self._add_other_texts()
        self.vectors = Vectors(sheet.texts, sheet.keys, base, parents, max_length or length_for(sheet.texts))
        self._tokens = TokenReader(quick_base(base))
        self._training: tuple[int, dict[str, dict[int, Answer]], int] | None = None

    def _add_other_texts(self) -> None:
        """Answered texts that the sheet does not have, such as last month's, still teach."""
        self.sheet.add(
            {key: Example(*text) for verdicts in self.answers.of.values() for key, text in verdicts.texts.items()}
        )

    def start(self) -> None:
        """Only labels need the deep model."""
        if label_targets(self.answers.targets):
            self.vectors.read(number for answers in self.for_training().values() for number in answers)

    def refresh(self) -> None:
        """Takes in what has happened to the sheet and to the file of answers."""
        with self.lock:
            before = self.answers.version
            self.answers.sync()
            if self.sheet.refresh():
                self.answers.read_cells(self.sheet.rows)
            if self.answers.version != before:
                self._add_other_texts()
                self.vectors.extend()
                self.start()

    @property
    def targets(self) -> list[Target]:
        """Each with the labels that it has now."""
        return [
            target.with_labels(self.answers.of[target.name].labels or ([target.name] if target.by_token else []))
            for target in self.answers.targets
        ]

    def target(self, name: str | None) -> Target:
        targets = self.targets
        for target in targets:
            if name == target.name or (not name and len(targets) == 1):
                return target
        raise InputError(
            f"Give `target` as one of {', '.join(repr(target.name) for target in targets)}, not {name!r:.40}."
        )

    def numbered(self, answers: Mapping[str, Answer]) -> dict[int, Answer]:
        return {self.sheet.numbers[key]: answer for key, answer in answers.items() if key in self.sheet.numbers}

    def for_training(self) -> dict[str, dict[int, Answer]]:
        """The audit of this sheet is held out. That of a text which has left it measures nothing, and is used."""
        with self.lock:
            if not self._training or self._training[0] != self.answers.version:
                numbers, repeats, answers = self.sheet.numbers, self.sheet.repeats, {}
                for name, verdicts in self.answers.of.items():
                    held_out = {
                        key
                        for key in verdicts.deciding
                        if verdicts.audited(key) and key in numbers and repeats[numbers[key]]
                    }
                    answers[name] = self.numbered(
                        {key: answer for key, answer in verdicts.answered.items() if key not in held_out}
                    )
                taught = [
                    (verdicts.labels.keys(), verdicts.terms.items(), answers[name].items())
                    for name, verdicts in self.answers.of.items()
                ]
                self._training = (
                    self.answers.version,
                    answers,
                    hash(tuple(tuple(map(tuple, parts)) for parts in taught)),
                )
            return self._training[1]

    def version(self) -> tuple[int, ...]:
        """It changes whenever what a model would learn from does."""
        with self.lock:
            self.for_training()
            assert self._training
            return self._training[2], len(self.sheet.texts), *self.vectors.version()

    def fit(self, target: Target, answers: Mapping[int, Answer], pool: Container[int] = ()) -> TargetModel:
        for tagged in entity_targets([target]):
            return EntityModel(
                self.sheet.texts, self._tokens, tagged, answers, dict(self.answers.of[target.name].terms)
            )
        return LabelModel(self.vectors, label_targets([target])[0], answers, pool)

    def snapshot(self) -> list[tuple[Target, dict[int, Answer]]]:
        with self.lock:
            return [(target, self.for_training()[target.name]) for target in self.targets]


def require_few_labels(labels: Iterable[str]) -> None:
    if (count := len(set(labels))) > MOST_LABELS:
        raise InputError(
            f"There would be {count:,} labels, and there can be at most {MOST_LABELS:,}.",
            chinese=f"类别最多 {MOST_LABELS:,} 个。",
        )
