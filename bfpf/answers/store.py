"""A sheet's answers for all of its targets: its own cells, and the events of any number of people."""

import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ..data.examples import Example
from ..data.texts import text_hash
from ..messages import InputError
from ..targets.base import Answer, Sheet, Target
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
    def __init__(self, sheet: Sheet, log: Log, person: str = "") -> None:
        self.log, self.person, self.keys = log, person, list(map(key_of, sheet.texts))
        self.targets = list(sheet.targets)
        self.version = 0  # It changes with each event.
        self._columns = {target.name: column_name(sheet, target) for target in sheet.targets}
        self._time = 0
        self._match_columns(sheet)
        self.read_cells(sheet)

    def _match_columns(self, sheet: Sheet) -> None:
        events = in_order(self.log.events.values())
        kept, (first, *others) = {event["target"] for event in events}, self.targets
        column = self._columns[first.name]
        is_chosen = first.name or sheet.reader.options.label
        if not others and not column and len(kept) == 1:
            self._columns[first.name] = kept.pop()
        elif not others and column and "" in kept and (not is_chosen or any("migrated" in event for event in events)):
            self.log.append(self._step([(first, {"event": "adopt"})]))
        events = in_order(self.log.events.values())
        for place, target in enumerate(self.targets):
            kinds = {
                event["kind"]
                for event in events
                if event["target"] == self._columns[target.name] and event["event"] != "adopt"
            }
            if (widened := target.as_kind(kinds)) is None:
                hint = (
                    "one label a text, so they do not suit --multi-label"
                    if kinds == {"label"} and not target.name
                    else f"another kind for {column!r}"
                )
                raise InputError(
                    f"{self.log.file or '--reviewed'}: these answers have {hint}. Name another file of answers."
                )
            self.targets[place] = widened

    def read_cells(self, sheet: Sheet) -> None:
        """Takes the sheet's own answers as they now are."""
        self.keys = list(map(key_of, sheet.texts))
        self._cells: dict[str, dict[str, list[Answer]]] = {target.name: {} for target in self.targets}
        for name, cells in self._cells.items():
            for key, answer in zip(self.keys, sheet.answers[name], strict=True):
                if answer is not None and answer not in cells.get(key, ()):
                    cells.setdefault(key, []).append(answer)
        self._replay()

    def _replay(self) -> None:
        self._events = in_order(self.log.events.values())
        self._time = max([self._time, *(event["time"] for event in self.log.events.values())])
        self.of = {
            target.name: Verdicts(
                target,
                self._cells[target.name],
                (event for event in self._events if event["target"] == self._columns[target.name]),
            )
            for target in self.targets
        }
        self.version += 1

    def sync(self) -> None:
        """Takes in what another process, or a copy of the file, has brought."""
        if self.log.sync():
            self._replay()

    def merge(self, events: Iterable[Event]) -> None:
        self.log.append(events)
        self._replay()

    def record(self, details: Sequence[tuple[Target, Mapping[str, object]]]) -> None:
        """Saves some events as one step, which is undone as a whole, and then applies them."""
        self.sync()
        self.log.append(events := self._step(details))
        self._events += events
        for (target, _), event in zip(details, events, strict=True):
            self.of[target.name].apply(event)
        self.version += 1

    def statement(
        self, target: Target, row: Example, answer: Answer, how: str, **details: object
    ) -> tuple[Target, Event]:
        """For `record`. It holds the text, so that it can teach a later month's model too."""
        cells = self._cells[target.name].get(key := key_of(row), [])
        texts = {"text": row.text} | ({} if row.pair is None else {"pair": row.pair})
        return target, {"event": "answer", "key": key, **texts, "answer": answer, "how": how, "cells": cells, **details}

    def undo(self, tab: str | None = None) -> list[Event]:
        """Takes back this person's last step, or the last that was taken in one tab of the page, and returns it."""
        self.sync()
        mine = (
            event
            for event in reversed(self._events)
            if event["person"] == self.person and event["target"] in self._columns.values()
        )
        last = next((event for event in mine if event["event"] in _UNDOABLE and tab in (None, event.get("tab"))), None)
        if not last:
            return []
        undone = [event for event in self._events if event["step"] == last["step"] and event["event"] in _UNDOABLE]
        self.merge(self._step([(self.targets[0], {"event": "undo", "undoes": last["step"]})]))
        return undone

    def _step(self, details: Sequence[tuple[Target, Mapping[str, object]]]) -> list[Event]:
        """A step comes after every event that is known here, even if another machine's clock is ahead."""
        step, self._time = uuid.uuid4().hex[:20], max(time.time_ns() // 1000, self._time + 1)
        shared = {"step": step, "time": self._time, "person": self.person}
        return [
            {"id": f"{step}-{number:06}", **shared, "target": self._columns[target.name], "kind": target.kind, **event}
            for number, (target, event) in enumerate(details)
        ]

    def applied_to(self, sheet: Sheet) -> Sheet:
        """The sheet with each row's winning answers, and with the labels that those have."""
        answers = {
            name: list(map(verdicts.of_row, self.keys, sheet.answers[name])) for name, verdicts in self.of.items()
        }
        return replace(sheet, answers=answers, targets=[target.fitted(answers[target.name]) for target in self.targets])
