"""What every part of the labelling works on: the sheet, its answers and its model."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from ..answers.log import Log
from ..answers.reviewed import earlier_events, reviewed_events
from ..answers.sheets import as_changes
from ..answers.store import Answers, key_of
from ..data.examples import Example
from ..data.texts import MOST_ROWS, WINDOW, length_for, sample
from ..fitting.task import Task, Unlabelled
from ..messages import InputError
from ..options import Annotating
from ..storage.folders import SHIPPED_BASE
from ..storage.saving import journal_folder
from ..targets.base import Answer, Answered, Sheet, Target
from ..targets.kinds import entity_targets
from ..targets.reading import require_another
from ..tasks.teachers import parents_of
from .latest import Latest
from .learner import Learned, Learner
from .sheet import OpenSheet
from .tally import Tally

MOST_LABELS = 1000


class Workspace:
    """Threads share it under its `lock`, which none holds while a model is fitted."""

    def __init__(
        self, sheet: OpenSheet, earlier: Sheet | None, file: Path | None, labels: Sequence[str], options: Annotating
    ) -> None:
        self.sheet, self.earlier, self.lock = sheet, earlier, threading.RLock()
        for target in sheet.rows.targets:
            require_few_labels(target.labels)
        log = Log(file, file and journal_folder(file))
        imported = list(reviewed_events(sheet.rows, options["reviewed"], log.events))
        if earlier:
            require_another(earlier, sheet.rows)
            sheet.add({key_of(row): row for row in earlier.texts})
            imported += earlier_events(sheet.rows, earlier)
        self.answers = Answers(
            sheet.rows, log, (options["person"] or "").strip(), as_changes(imported, log.events), labels
        )
        self._add_other_texts()
        tagged, texts = entity_targets(self.answers.targets), sheet.texts
        self._blank = Task(
            self.answers.targets,
            Answered([], {}),
            Unlabelled(texts),
            pairs=not tagged and any(row.pair for row in texts),
            columns=sheet.rows.reader.remembered_columns(),
            max_length=options["max_length"] or (WINDOW if tagged else length_for(texts)),
        )
        base, parents = options["base"] or SHIPPED_BASE, parents_of(options["parent"])
        self.learner = Learner(texts, self._blank, base, parents, has_teacher=not options["quick"])
        self.learned = Latest(self.version, self._learn)
        self._tallies: dict[str, Tally] = {}
        self._replayed = self.answers.of

    def _add_other_texts(self) -> None:
        """Answered texts that the sheet does not have, such as last month's, still teach."""
        self.sheet.add(
            {key: Example(*text) for verdicts in self.answers.of.values() for key, text in verdicts.texts.items()}
        )
        self.order = np.argsort(self.sheet.keys, kind="stable")  # It is random, and the same on every machine.

    def refresh(self) -> None:
        """Takes in what has happened to the sheet and to the file of answers."""
        with self.lock:
            self.answers.sync()
            if self.sheet.refresh():
                self.answers.read_cells(self.sheet.rows)
            if self._replayed is not self.answers.of:  # Any step may have taken in another process's events.
                self._replayed = self.answers.of
                self._add_other_texts()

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
        """They change with each answer, so they are for use under the lock."""
        return {target.name: self.tally(target).training for target in self.answers.targets}

    def version(self) -> tuple[object, ...]:
        """It changes whenever what a model would learn from does."""
        with self.lock:
            taught = [
                (*tally.verdicts.labels, *tally.verdicts.terms.items(), tally.training.checksum)
                for tally in map(self.tally, self.answers.targets)
            ]
            # A text that one column audits is held out of the others.
            held_out = self.answers.held_out() if len(self.answers.targets) > 1 else {}
            withheld = [
                sum(self.sheet.numbers[key] in self.tally(self.target(name)).training for key in keys)
                for name, keys in held_out.items()
            ]
            return *taught, *withheld, len(self.sheet.texts), hash(self.sheet.repeats.tobytes()), self.learner.version

    def task(self) -> Task:
        """What `bfpf train --reviewed` would learn. Each target has the labels that its answers do, or two at least."""
        with self.lock:
            held_out, texts = self.answers.held_out(), self.sheet.texts
            taught = {name: dict(answers) for name, answers in self.for_training().items()}
            for name, keys in held_out.items():
                for key in keys:
                    taught[name].pop(self.sheet.numbers[key], None)
            numbers = list(dict.fromkeys(chain(*taught.values())))
            examples = Answered(
                [texts[number] for number in numbers],
                {name: list(map(own.get, numbers)) for name, own in taught.items()},
            )
            rest = [texts[number] for number in self.sheet.records if any(number not in own for own in taught.values())]
            targets = []
            for target in self.targets:
                answers, terms = examples.answers[target.name], self.answers.of[target.name].terms
                fitted = target.fitted(answers, terms.values())
                targets.append(
                    fitted if len(fitted.labels) > (not target.by_token) else target.fitted(answers, target.labels)
                )
            rules = self.answers.rules()
        return replace(
            self._blank,
            targets=targets,
            examples=examples,
            unlabelled=Unlabelled(*sample(rest, MOST_ROWS)),
            rules=rules,
        )

    def _learn(self) -> Learned | None:
        task = self.task()
        if not (targets := [target for target in task.targets if can_fit(target, task.examples)]):
            self.learner.read(task)
            return None
        return self.learner.learn(task if targets == task.targets else task.of(targets))


def can_fit(target: Target, examples: Answered) -> bool:
    """A model always has its entities' targets, since they decide how it reads."""
    return target.by_token or (len(target.labels) > 1 and len(set(map(frozenset, examples.of(target)[1]))) > 1)


def require_few_labels(labels: Iterable[str]) -> None:
    if (count := len(set(labels))) > MOST_LABELS:
        raise InputError(
            f"There would be {count:,} labels, and there can be at most {MOST_LABELS:,}.",
            chinese=f"类别最多 {MOST_LABELS:,} 个。",
        )
