"""The one rule for which answer wins, for the texts of one target.

1. A person's latest answer is the one that counts. One that settles a dispute replaces those that the person saw.
2. If a sheet's own cell was changed after an answer was given, the cell replaces it. Otherwise the answer wins.
3. If people's answers differ, the text is in dispute, and has no answer.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..data.examples import Span
from ..targets.base import Answer, Target
from .log import Event
from .renaming import Cells, Renaming, Renamings


@dataclass(frozen=True, slots=True)
class Statement:
    """One person's answer for one text."""

    id: str  # of its event
    answer: Answer
    how: str  # "label" for a row that was offered, "picked", "bulk", "audit" or "settle"
    time: int
    cells: Cells | None  # what the sheet itself then said of the text, if that is known
    sheet: str  # which sheet that was, and how it was read
    # For an audit's:
    round: int
    draw: float  # The audit has the texts whose draws are lowest.
    given: int  # how many texts the sheet's own cells then answered
    parts: int  # how many people shared the audit

    def saw(self, cells: Cells) -> bool:
        return self.cells is None or cells <= self.cells

    @classmethod
    def of(cls, event: Event, answer: Answer) -> "Statement":
        cells = _as_cells(event["cells"]) if "cells" in event else None
        round, draw, given = (event.get(name, -1) for name in ("round", "draw", "given"))
        sheet, parts = event.get("sheet", ""), event.get("parts", 1)
        return cls(event["id"], answer, event["how"], event["time"], cells, sheet, round, draw, given, parts)


def as_answer(saved: Iterable[object]) -> Answer:
    return tuple(Span(*item) if isinstance(item, list | tuple) else item for item in saved)


def _as_cells(saved: Iterable[Iterable[object]]) -> Cells:
    return frozenset(frozenset(as_answer(cell)) for cell in saved)


class Verdicts:
    """What a target's events make of a sheet's own cells. A text is known by its hash, and not by its row."""

    def __init__(self, target: Target, cells: Mapping[str, Sequence[Answer]], events: Iterable[Event] = ()) -> None:
        """`cells` has each text's answers in the sheet, of which there are several if rows repeat it."""
        self.target, self.cells = target, cells
        names = [name for answers in cells.values() for answer in answers for name in target.names(answer)]
        self.labels = dict.fromkeys(
            sorted(names, key=int) if all(map(str.isdecimal, names)) else names, ""
        )  # with their descriptions
        self.said: dict[str, dict[str, Statement]] = {}  # by text, and then by person
        self.settled: dict[str, dict[str, Statement]] = {}  # what people had said before someone settled it
        self.answered = {key: answers[-1] for key, answers in cells.items()}  # in the order of answering
        self.deciding: dict[str, Statement] = {}  # The texts whose answer is a person's, and not their cell.
        self.disputed: dict[str, None] = {}
        self.skipped: dict[str, Statement] = {}
        self.rechecked: set[str] = set()
        self.drawn: dict[str, None] = {}  # the texts that any audit has asked about
        self.picked: list[tuple[int, str]] = []  # each text that a person chose to answer, after the time of that
        self.changed: list[str] = []  # It gains a text whenever its verdict may have changed.
        self.texts: dict[str, tuple[str, str | None]] = {}  # those that the events hold
        self.renamings = Renamings(target)
        self.terms: dict[str, str] = {}  # strings that are entities wherever they stand, each with its type
        self.round = self.rounds = 0  # of the latest audit, and how many there have been
        self.seed: int | None = None
        self.named: set[str] = set()  # the labels that events have named, and not only the sheet
        self.new_label_time = 0  # when a label was last added, other than by an audit's answer
        for event in events:
            self.apply(event)

    def apply(self, event: Event) -> None:
        kind, key = event["event"], event.get("key", "")
        if "round" in event:
            self.changed += self.drawn if event["round"] != self.round else ()
            self.round, self.seed, self.rounds = event["round"], event["seed"], max(self.rounds, event["round"] + 1)
        if event.get("how") == "audit":
            self.drawn[key] = None
        if kind == "answer":
            self._answer(key, event)
        elif kind == "skip":
            self._skip(key, event)
        elif kind == "add":
            self._describe(event)
        elif kind == "rename":
            self._rename(event)
        elif kind == "term":
            self.terms[event["text"]] = event["label"]
        elif kind == "release":
            statements = self.said.get(key, {}).items()
            self.said[key] = {person: replace(said, how="label", time=event["time"]) for person, said in statements}
            self._decide(key)
        elif kind == "edit":
            self._edit(key, event["overtakes"])

    def _answer(self, key: str, event: Event) -> None:
        earlier = self.said.get(key, {})
        replaced = event.get("replaces", [said.id for said in earlier.values()] if event["how"] == "settle" else ())
        if replaced:
            self.settled.setdefault(key, earlier)
        self.said[key] = {
            person: said for person, said in earlier.items() if person != event["person"] and said.id not in replaced
        }
        if event["answer"] is not None:  # It is None if it was taken back under another target of the same column.
            answer = self.renamings.of_statement(as_answer(event["answer"])) or ()
            for name in self.target.names(answer):
                self._add(name, 0 if event["how"] == "audit" else event["time"])
            self.said[key][event["person"]] = Statement.of(event, answer)
        if key in self.answered:
            self.rechecked.add(key)
        elif event["how"] in ("picked", "bulk"):
            self.picked.append((event["time"], key))
        self.skipped.pop(key, None)
        if "text" in event:
            self.texts[key] = event["text"], event.get("pair")
        self._decide(key)

    def _skip(self, key: str, event: Event) -> None:
        if (key in self.answered or key in self.disputed) and not (event["how"] == "audit" and self.audited(key)):
            self.rechecked.add(key)
        else:
            self.skipped[key] = Statement.of(event, ())
            self.changed.append(key)

    def _edit(self, key: str, overtaken: Sequence[str]) -> None:
        """The text's cell has changed, so it stays newer than those events, even if it is changed back."""
        for renaming in self.renamings:
            if renaming.cells and renaming.id in overtaken:
                renaming.cells.pop(key, None)
        for person, said in self.said.get(key, {}).items():
            if said.id in overtaken:
                self.said[key][person] = replace(said, cells=frozenset())
        self._decide(key)

    def _describe(self, event: Event) -> None:
        """A colleague who adds a label, unaware that it was renamed, means the renamed one."""
        label = (
            event["label"] if event.get("reuses", True) else self.renamings.of_label(event["label"]) or event["label"]
        )
        if event.get("is_new") and label not in self.named:  # It keeps its place, and its key, once a cell has it too.
            self.labels.pop(label, None)
        self._add(label, event["time"])
        self.labels[label] = event.get("description", self.labels[label])

    def adding(self, label: str) -> Event:
        """The event that adds a label, or notes one that the sheet has."""
        reuses = self.renamings.of_label(label) != label
        return {"event": "add", "label": label, "reuses": reuses, "is_new": label not in self.labels}

    def _add(self, name: str, time: int) -> None:
        if self.renamings.reuse(name):
            for key in self.cells:
                self._decide(key)
        self.labels.setdefault(name, "")
        if name not in self.named:
            self.named.add(name)
            self.new_label_time = max(self.new_label_time, time)

    def _rename(self, event: Event) -> None:
        target, names = self.target, {event["old"]: event["new"]}
        labels = dict[str, str]()
        for label, description in self.labels.items():
            for name in target.renamed_label(label, names):
                labels[name] = labels.get(name) or description
        self.labels = labels
        self.named = {name for label in self.named for name in target.renamed_label(label, names)}
        self.terms = {text: name for text, label in self.terms.items() for name in target.renamed_label(label, names)}
        for name in filter(None, [event["new"], *self.labels]):
            self.renamings.reuse(name)
        cells = {key: _as_cells(saved) for key, saved in event["cells"].items()} if "cells" in event else None
        self.renamings.append(Renaming(event["old"], event["new"], cells, event.get("id", ""), event.get("sheet", "")))
        seen = set(event["answers"]) if "answers" in event else None
        for state in (self.said, self.settled):
            for key, statements in state.items():
                state[key] = {}
                for person, said in statements.items():
                    if seen is not None and said.id not in seen:
                        state[key][person] = said
                    elif (answer := target.renamed(said.answer, names)) is not None:
                        state[key][person] = said if answer == said.answer else replace(said, answer=answer)
        for key in dict.fromkeys([*self.answered, *self.disputed, *self.cells]):
            self._decide(key)

    def _decide(self, key: str) -> None:
        for state in (self.answered, self.deciding, self.disputed):
            state.pop(key, None)
        statements, cells = self.standing(key).values(), self.cells.get(key, ())
        if len({frozenset(said.answer) for said in statements}) > 1:
            self.disputed[key] = None
        elif statements:
            *_, self.deciding[key] = statements
            self.answered[key] = self.deciding[key].answer
        elif kept := [answer for cell in cells if (answer := self.renamings.of_cell(key, cell)) is not None]:
            self.answered[key] = kept[-1]
        # These may have outlived their label's deletion.
        for answer in [said.answer for said in statements] or [self.answered.get(key, ())]:
            for name in self.target.names(answer):
                if name not in self.labels:
                    self.labels[name] = ""
                    self.renamings.reuse(name)
        self.changed.append(key)

    def standing(self, key: str) -> dict[str, Statement]:
        """Each person's statement, unless the text's cell has changed since."""
        cells, standing = frozenset(map(frozenset, self.cells.get(key, ()))), dict[str, Statement]()
        for person, said in self.said.get(key, {}).items():
            if said.saw(cells):
                standing[person] = said
            else:  # The earlier ones that noted no cells are older than the cell too.
                standing = {other: own for other, own in standing.items() if own.cells is not None}
        return standing

    def of_row(self, key: str, cell: Answer | None) -> Answer | None:
        """Rows with one text may have different cells, and each keeps its own unless people have answered the text."""
        if cell is None or key in self.deciding or key in self.disputed:
            return self.answered.get(key) if key in self.deciding else None
        return self.renamings.of_cell(key, cell)

    def is_divided(self, key: str) -> bool:
        """Whether people, or the cells of its rows, give the text different answers."""
        return key in self.disputed or len({self.of_row(key, cell) for cell in self.cells.get(key, ())}) > 1

    def audited(self, key: str) -> Statement | None:
        """The answer or the skip that the text was given in this round of auditing."""
        if key not in self.drawn:
            return None
        given = [*self.said.get(key, {}).values(), *filter(None, [self.skipped.get(key)])]
        is_audit = [said.how == "audit" and said.round == self.round for said in given]
        is_overruled = key in self.answered and key not in self.deciding
        return given[-1] if given and all(is_audit) and not is_overruled else None

    def renaming(self, old: str, new: str | None) -> Event:
        """The event that renames or deletes a label. It names what has the label now, which is all that it deletes."""

        def changes(answer: Answer | None) -> bool:
            return answer is not None and self.target.renamed(answer, {old: new}) != answer

        cells = {
            key: changing
            for key, own in self.cells.items()
            if (changing := [cell for cell in own if changes(self.renamings.of_cell(key, cell))])
        }
        statements = (said for state in (self.said, self.settled) for own in state.values() for said in own.values())
        deleted = {"answers": [said.id for said in statements if changes(said.answer)]} if new is None else {}
        return {"event": "rename", "old": old, "new": new, "cells": cells, **deleted}

    def edits(self, sheet: str) -> list[Event]:
        """An event for each text whose cell is no longer the one that was overruled, renamed or deleted.

        Only what was done on this very sheet counts. Another month's, or a colleague's copy, has cells of its own.
        """
        events = []
        for key, own in self.cells.items():
            seen = [(said.id, said.cells) for said in self.said.get(key, {}).values() if said.sheet == sheet]
            seen += [(one.id, (one.cells or {}).get(key)) for one in self.renamings if one.sheet == sheet]
            if overtaken := [name for name, cells in seen if cells and cells.isdisjoint(map(frozenset, own))]:
                events.append({"event": "edit", "key": key, "overtakes": overtaken})
        return events
