"""What every part of the labelling works on: the sheet, its answers and its features."""

import threading
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from ..answers.log import Log
from ..answers.reviewed import Reviewed, earlier_events, reviewed_events
from ..answers.sheets import as_changes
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
from .tally import Tally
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
        labels: Sequence[str],
    ) -> None:
        self.sheet, self.earlier, self.lock = sheet, earlier, threading.RLock()
        for target in sheet.rows.targets:
            require_few_labels(target.labels)
        log = Log(file, file and journal_folder(file))
        imported = list(reviewed_events(sheet.rows, reviewed, log.events))
        if earlier:
            require_another(earlier, sheet.rows)
            sheet.add({key_of(row): row for row in earlier.texts})
            imported += earlier_events(sheet.rows, earlier)
        self.answers = Answers(sheet.rows, log, person, as_changes(imported, log.events), labels)
        self._add_other_texts()
        self.vectors = Vectors(sheet.texts, sheet.keys, base, parents, max_length or length_for(sheet.texts))
        # It is opened before any thread starts, since transformers cannot open two models at once.
        self._tokens = TokenReader(quick_base(base)) if entity_targets(sheet.rows.targets) else None
        self._tallies: dict[str, Tally] = {}
        self._replayed = self.answers.of

    def _add_other_texts(self) -> None:
        """Answered texts that the sheet does not have, such as last month's, still teach."""
        self.sheet.add(
            {key: Example(*text) for verdicts in self.answers.of.values() for key, text in verdicts.texts.items()}
        )

    def start(self, first: Iterable[int] | None = None) -> None:
        """Has the deep model, which only labels need, read the texts. It begins with these, or with the answered."""
        if label_targets(self.answers.targets):
            self.vectors.read(chain(*self.for_training().values()) if first is None else first)

    def refresh(self) -> None:
        """Takes in what has happened to the sheet and to the file of answers."""
        with self.lock:
            self.answers.sync()
            if self.sheet.refresh():
                self.answers.read_cells(self.sheet.rows)
            if self._replayed is not self.answers.of:  # Any step may have taken in another process's events.
                self._replayed = self.answers.of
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
            f"Give `target` as one of {', '.join(repr(target.name) for target in targets)}, not {name!r:.40}.",
            chinese="页面上的列和服务器的不一致，请刷新页面。",
        )

    def numbered(self, answers: Mapping[str, Answer]) -> dict[int, Answer]:
        return {self.sheet.numbers[key]: answer for key, answer in answers.items() if key in self.sheet.numbers}

    def tally(self, target: Target) -> Tally:
        with self.lock:
            verdicts, tally = self.answers.of[target.name], self._tallies.get(target.name)
            if not tally or tally.verdicts is not verdicts or len(tally.is_answered) != len(self.sheet.texts):
                tally = self._tallies[target.name] = Tally(verdicts, self.sheet, self.answers.sheet_of(target))
            tally.update()
            return tally

    def for_training(self) -> dict[str, Mapping[int, Answer]]:
        """They change with each answer, so they are for use under the lock. `snapshot` gives copies."""
        return {target.name: self.tally(target).training for target in self.answers.targets}

    def version(self) -> tuple[object, ...]:
        """It changes whenever what a model would learn from does."""
        with self.lock:
            taught = [
                (*tally.verdicts.labels, *tally.verdicts.terms.items(), tally.training.checksum)
                for tally in map(self.tally, self.answers.targets)
            ]
            return *taught, len(self.sheet.texts), *self.vectors.version()

    def fit(self, target: Target, answers: Mapping[int, Answer], pool: Container[int] = ()) -> TargetModel:
        for tagged in entity_targets([target]):
            assert self._tokens
            return EntityModel(
                self.sheet.texts, self._tokens, tagged, answers, dict(self.answers.of[target.name].terms)
            )
        return LabelModel(self.vectors, label_targets([target])[0], answers, pool)

    def snapshot(self) -> list[tuple[Target, dict[int, Answer]]]:
        with self.lock:
            return [(target, dict(self.tally(target).training)) for target in self.targets]


def require_few_labels(labels: Iterable[str]) -> None:
    if (count := len(set(labels))) > MOST_LABELS:
        raise InputError(
            f"There would be {count:,} labels, and there can be at most {MOST_LABELS:,}.",
            chinese=f"类别最多 {MOST_LABELS:,} 个。",
        )
