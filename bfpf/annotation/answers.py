"""A person's answers, in SQLite. Each is committed as it is given, so that a kill loses none."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..messages import InputError

Labels = tuple[str, ...]
Event = dict[str, Any]

FORMAT_VERSION = 3
_APPLICATION = int.from_bytes(b"BFPF")
_UNDOABLE = ("answer", "skip", "rename")


class Answers:
    """The state is what the events make of the file's own labels. A text is known by its hash, not by its row."""

    def __init__(self, file: Path | None, given: Mapping[str, Labels], multi_label: bool) -> None:
        self._file, self._given, self.multi_label = file, given, multi_label
        self._events: list[Event] = []
        self.version = 0  # It changes whenever what a model would learn from does.
        try:
            if file:
                file.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(file or ":memory:", timeout=0, check_same_thread=False)
        except (sqlite3.Error, OSError) as error:
            raise InputError(f"{file}: cannot be written ({error}). Name another with --answers.") from None
        try:
            self._open()
            self._replay()
        except (sqlite3.Error, InputError) as error:
            self.close()
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise InputError(f"{file}: open elsewhere. Close that page or notebook first.") from None
            raise InputError(f"{file}: {error}. Name another file of answers with --answers.") from error

    def close(self) -> None:
        self._database.close()

    def _open(self) -> None:
        """The lock is held until the file is closed, since the state is in this process's memory."""
        run = self._database.execute
        run("PRAGMA locking_mode = EXCLUSIVE")
        with self._database:
            run("BEGIN EXCLUSIVE")
            if not run("SELECT 1 FROM sqlite_master").fetchone():
                run(f"PRAGMA application_id = {_APPLICATION}")
                run(f"PRAGMA user_version = {FORMAT_VERSION}")
                run("CREATE TABLE events (number INTEGER PRIMARY KEY, multi_label INTEGER, event TEXT NOT NULL)")
        if run("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            raise InputError("not a file of answers")
        if (version := run("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise InputError(f"format version {version}, which needs a later bfpf")
        for multi_label, event in run("SELECT multi_label, event FROM events ORDER BY number").fetchall():
            if self.multi_label and not multi_label:
                raise InputError("these answers have one label a text, so they do not suit --multi-label")
            self.multi_label = bool(multi_label)
            self._keep(json.loads(event))

    def _keep(self, event: Event) -> Event | None:
        """Returns the event that an undo takes back."""
        if event["event"] != "undo":
            self._events.append(event)
            return None
        places = [place for place, own in enumerate(self._events) if own["event"] in _UNDOABLE]
        return self._events.pop(places[-1]) if places else None

    def _replay(self) -> None:
        self.answered = dict(self._given)  # in the order of answering
        self.labels = list(dict.fromkeys(label for own in self._given.values() for label in own))
        self.renamed: dict[str, str] = {}
        self.drawn: dict[str, None] = {}  # for the audit
        self.skipped: dict[str, None] = {}
        self.rechecked: set[str] = set()
        self.corrected: set[str] = set()  # texts that were answered here, whatever label the file gives them
        self.version += 1
        for event in self._events:
            self._apply(event)

    def _apply(self, event: Event) -> None:
        kind, key = event["event"], event.get("text", "")
        if kind == "draw":
            self.drawn.update(dict.fromkeys(event["texts"]))
        elif kind == "rename":
            old, new = event["old"], event["new"]

            def changed(labels: Sequence[str]) -> Labels:
                return tuple(dict.fromkeys(new if label == old else label for label in labels))

            self.labels = list(changed(self.labels))
            self.answered = {key: changed(own) for key, own in self.answered.items()}
            self.renamed = {name: changed([now])[0] for name, now in {old: old, **self.renamed}.items()}
        elif kind == "skip" and key not in self.answered:
            self.skipped[key] = None
        else:
            self.labels += [label for label in event.get("labels", ()) if label not in self.labels]
            self.rechecked |= {key} & self.answered.keys()
            if kind == "answer":
                self.answered[key] = tuple(event["labels"])
                self.corrected.add(key)
                self.skipped.pop(key, None)
        self.version += kind not in ("draw", "skip") and key not in self.drawn

    def record(self, kind: str, **details: object) -> Event | None:
        """Saves an event and then applies it. For an undo, returns the event that was taken back."""
        event = {"event": kind, **details}
        self._append(event)
        undone = self._keep(event)
        if kind == "undo":
            self._replay()
        else:
            self._apply(event)
        return undone

    def _append(self, event: Event) -> None:
        try:
            with self._database:
                self._database.execute("INSERT INTO events VALUES (NULL, ?, ?)", (self.multi_label, json.dumps(event)))
        except sqlite3.Error as error:
            raise InputError(f"{self._file or 'The annotation'}: the answer was not saved ({error}).") from error

    @property
    def for_training(self) -> dict[str, Labels]:
        """The audit's answers are never trained on, so they measure the very head that labels the other rows."""
        return {key: labels for key, labels in self.answered.items() if key not in self.drawn}
