"""A sheet's answers for all of its targets: its own cells, and the events of any number of people."""

import json
import time
import uuid
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from ..data.columns import listed_names, normalised, text_option
from ..data.examples import Example
from ..data.rules import Rule
from ..data.texts import text_hash
from ..messages import InputError, listed
from ..targets.base import Answer, Sheet, Target
from ..targets.levels import BETWEEN_LEVELS
from .columns import columns_in, columns_of, events_for, suits, without_upper_level
from .log import Event, Log
from .verdicts import Verdicts

_UNDOABLE = ("answer", "skip", "rename", "term")


def key_of(row: Example) -> str:
    return text_hash(row).hex()


def column_name(sheet: Sheet, target: Target) -> str:
    """What a target's answers are kept under: its column's header, or nothing if the sheet has no such column."""
    return target.name or (sheet.reader.columns.label or sheet.reader.options.label or "").strip()


def in_order(events: Iterable[Event]) -> list[Event]:
    """Those that were not undone, by time. Answers that had no column have that of the first to adopt them."""
    ordered = sorted(events, key=lambda event: (event["time"], event["id"]))
    undone = {event["undoes"] for event in ordered if event["event"] == "undo"}
    adopter = next((event["target"] for event in ordered if event["event"] == "adopt"), "")
    kept = (event for event in ordered if event["step"] not in undone)
    return [event if event["target"] or not adopter else {**event, "target": adopter} for event in kept]


class Answers:
    def __init__(
        self, sheet: Sheet, log: Log, person: str = "", imported: Iterable[Event] = (), labels: Iterable[str] = ()
    ) -> None:
        """The `imported` events are added to the log if they suit the targets. `labels` are about to be added."""
        self.log, self.person, self.targets = log, person, list(sheet.targets)
        self.version = 0  # It changes with each event.
        self._columns = {target.name: column_name(sheet, target) for target in sheet.targets}
        self._time = 0
        self._adoption: list[Event] = []  # It is saved with the first step, so merely looking changes nothing.
        new = {event["id"]: event for event in imported}
        self._text_column = sheet.reader.remembered_columns().get("text", "text")
        self._is_text_chosen = bool(sheet.reader.options.text) and not sheet.reader.options.is_text_remembered
        self._place = [Path(sheet.reader.name).resolve().as_posix(), sheet.reader.document.sheet, person]
        self._match_texts(sheet, (new | log.events).values())
        self._match_columns(sheet, in_order((new | log.events).values()), set(labels))
        self._match_kinds(in_order([*(new | log.events).values(), *self._adoption]))
        self._take_cells(sheet)
        self._require_upper_levels(in_order([*(new | log.events).values(), *self._adoption]))
        log.append(new.values())
        self._replay()

    def _match_columns(self, sheet: Sheet, events: list[Event], further_labels: set[str]) -> None:
        """Answers that were given for no named column go to the one target that can be theirs."""
        labels = defaultdict[str, set[str]](set)
        for event in (event for event in events if event["event"] in ("answer", "add") and event["kind"] != "entities"):
            labels[event["target"]].update(event["answer"] if "answer" in event else [event["label"]])
        if list(self._columns.values()) == [""]:
            self._columns[""] = next(iter(labels)) if len(labels) == 1 else ""
            return
        if not any(event["event"] == "answer" and not event["target"] for event in events):
            return
        known = {
            target: {label.partition(BETWEEN_LEVELS)[0] for label in (*target.labels, *labels[column], *further_labels)}
            for target in self.targets
            if not target.by_token and (column := self._columns[target.name])
        }
        is_answered_apart = any(labels[self._columns[target.name]] for target in known)
        fitting = [target for target, names in known.items() if names & labels[""]]
        fitting = fitting or [target for target, names in known.items() if not (names or is_answered_apart)]
        is_chosen = self.targets[0].name or sheet.reader.options.label
        if not fitting and len(known) == 1 and (not is_chosen or "migrated" in events[0]):
            fitting = list(known)
        if len(fitting) > 1:
            raise InputError(
                f"{self._name}: its answers were given for no named column, and could be for "
                f"{listed([target.name for target in fitting])}. Label a row with `bfpf annotate --target COLUMN` "
                "alone, which gives them to that column."
            )
        for target in fitting:  # Of levels, they are the first.
            column = target.columns[0].name or self._columns[target.name]
            self._adoption = self._step([(target, {"event": "adopt", "target": column, "kind": "label"})])

    def _match_texts(self, sheet: Sheet, events: Collection[Event]) -> None:
        """An answer is kept under its text, so it would be lost from sight if other columns were read as that."""
        headers, own = set(map(normalised, sheet.reader.seen)), listed_names(self._text_column)
        columns = {event["text_column"] for event in events if "text_column" in event}
        if len(joined := sheet.reader.columns.texts) > 1:  # Events that name no column are known by their texts.
            unplaced = {
                event["text"]
                for event in events
                if "cells" in event and "answer" in event and "text_column" not in event
            }
            unplaced -= {row.text for row in sheet.texts}
            columns |= {name for name in joined if any(str(record.get(name)) in unplaced for record in sheet.records)}
        for other in sorted(columns):
            if listed_names(other) != own and headers.issuperset(listed_names(other)):
                raise InputError(
                    f"{self._name}: its answers are for the texts in {other!r}, and not in {self._text_column!r}. "
                    f"Pass --text-column {text_option([other])}, or name another file of answers."
                )

    def _match_kinds(self, events: list[Event]) -> None:
        for place, target in enumerate(self.targets):
            own = set(columns_in(self._columns[target.name], target.kind))
            shared = [event for event in events if not own.isdisjoint(columns_of(event))]
            self.targets[place] = target = target.as_kind({event["kind"] for event in shared})
            if other := next((one for one in shared if one["event"] == "answer" and not suits(target, one)), None):
                raise InputError(
                    f"{self._name}: its answers are of another kind. Open them with `bfpf annotate --target "
                    f"{other['target'] or 'COLUMN'}:{other['kind']}`, or name another file of answers."
                )

    def _require_upper_levels(self, events: list[Event]) -> None:
        for target in self.targets:
            if count := without_upper_level(target, events, self._cells[target.name]):
                apart = " ".join(f"--target {text_option([column.name])}" for column in target.columns)
                raise InputError(
                    f"{self._name}: {count:,} texts have a sub-label and no label above it. Fill those in with `bfpf "
                    f"annotate {apart}`."
                )

    def sheet_of(self, target: Target) -> str:
        """What stands in events for this person's copy of the sheet, as this target reads it."""
        return f"{zlib.crc32(json.dumps([*self._place, target.name, target.kind]).encode()):08x}"

    @property
    def _name(self) -> object:
        return self.log.file or "--reviewed"

    def read_cells(self, sheet: Sheet) -> None:
        """Takes the sheet's own answers as they now are."""
        self._take_cells(sheet)
        self._replay()

    def _take_cells(self, sheet: Sheet) -> None:
        self.keys = list(map(key_of, sheet.texts))
        self._cells: dict[str, dict[str, list[Answer]]] = {target.name: {} for target in self.targets}
        for name, cells in self._cells.items():
            for key, answer in zip(self.keys, sheet.answers[name], strict=True):
                if answer is not None and answer not in cells.get(key, ()):
                    cells.setdefault(key, []).append(answer)

    def _replay(self) -> None:
        events = in_order([*self.log.events.values(), *self._adoption])
        self._time = max([self._time, *(event["time"] for event in self.log.events.values())])
        self.of = {
            target.name: Verdicts(target, cells, events_for(target, self._columns[target.name], events, cells))
            for target in self.targets
            for cells in [self._cells[target.name]]
        }
        self._undoable: list[list[Event]] = []  # this person's steps
        self._note_undoable(events)
        self.version += 1

    def _note_undoable(self, events: Iterable[Event]) -> None:
        """Adding a label can be undone if it was done in the page, which names the tab of each step."""
        own = {column for target in self.targets for column in columns_in(self._columns[target.name], target.kind)}
        mine = (
            event
            for event in events
            if event["person"] == self.person
            and (event["event"] in _UNDOABLE or "tab" in event)
            and not own.isdisjoint(columns_of(event))
        )
        self._undoable += [list(step) for _, step in groupby(mine, lambda event: event["step"])]

    def sync(self) -> None:
        """Takes in what another process, or a copy of the file, has brought."""
        if self.log.sync():
            self._replay()

    def record(self, details: Sequence[tuple[Target, Mapping[str, object]]]) -> None:
        """Saves some events as one step, which is undone as a whole, and then applies them."""
        self.sync()
        self.log.append([*self._adoption, *(events := self._step(details))])
        self._adoption = []
        self._note_undoable(events)
        for (target, _), event in zip(details, events, strict=True):
            self.of[target.name].apply(event)
        self.version += 1

    def statement(
        self, target: Target, row: Example, answer: Answer, how: str, **details: object
    ) -> tuple[Target, Event]:
        """For `record`. It holds the text, so that it can teach a later month's model too."""
        cells = self._cells[target.name].get(key := key_of(row), [])
        texts = {"text_column": self._text_column, "text_chosen": self._is_text_chosen, "text": row.text} | (
            {} if row.pair is None else {"pair": row.pair}
        )
        return target, {"event": "answer", "key": key, **texts, "answer": answer, "how": how, "cells": cells, **details}

    @property
    def last_step(self) -> list[Event]:
        """The events that `undo` would take back."""
        return self._undoable[-1] if self._undoable else []

    def undo(self) -> list[Event]:
        """Takes back this person's last step, and returns it."""
        self.sync()
        if undone := self.last_step:
            self.log.append(self._step([(self.targets[0], {"event": "undo", "undoes": undone[0]["step"]})]))
            self._replay()
        return undone

    def _step(self, details: Sequence[tuple[Target, Mapping[str, object]]]) -> list[Event]:
        """A step comes after every event that is known here, even if another machine's clock is ahead."""
        step, self._time = uuid.uuid4().hex[:20], max(time.time_ns() // 1000, self._time + 1)
        shared = {"step": step, "time": self._time, "person": self.person}
        about = {
            target.name: {"target": self._columns[target.name], "kind": target.kind, "sheet": self.sheet_of(target)}
            for target in self.targets
        }
        return [
            {"id": f"{step}-{number:06}", **shared, **about[target.name], **event}
            for number, (target, event) in enumerate(details)
        ]

    def rules(self) -> list[Rule]:
        """A string that was marked everywhere is a rule of the model's."""
        return [
            Rule(label, text, False, "", name) for name, own in self.of.items() for text, label in own.terms.items()
        ]

    def held_out(self) -> dict[str, set[str]]:
        """For each target, the texts that no model may train on, so that this sheet's audit can measure it.

        A text that is audited in one column is held out of the others too, unless one has few other answers.
        """
        own_keys = set(self.keys)
        audited = {
            name: {key for key in own_keys.intersection(verdicts.drawn, verdicts.deciding) if verdicts.audited(key)}
            for name, verdicts in self.of.items()
        }
        every = set[str]().union(*audited.values())
        is_spared = {name: 2 * len(every & own.answered.keys()) <= len(own.answered) for name, own in self.of.items()}
        return {name: every if is_spared[name] else own for name, own in audited.items()}

    def applied_to(self, sheet: Sheet) -> Sheet:
        """The sheet with each row's winning answers, and with the labels that those have."""
        answers = {
            name: list(map(verdicts.of_row, self.keys, sheet.answers[name])) for name, verdicts in self.of.items()
        }
        return replace(sheet, answers=answers, targets=[target.fitted(answers[target.name]) for target in self.targets])
