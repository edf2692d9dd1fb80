"""The one rule for which answer wins, for the texts of one target.

1. A person's latest answer is the one that counts, and an answer that settles a dispute replaces all before it.
2. If a sheet's own cell was changed after the latest answer was given, the cell wins. Otherwise the answers do.
3. If people's answers differ, the text is in dispute, and has no answer.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..data.examples import Span
from ..targets.base import Answer, Target
from .log import Event


@dataclass(frozen=True, slots=True)
class Statement:
    """One person's answer for one text."""

    answer: Answer
    how: str  # "label" for a row that was offered, "picked", "bulk", "audit" or "settle"
    time: int
    cells: frozenset[frozenset[object]] | None = None  # what the sheet itself then said of the text, if that is known
    # For an audit's:
    round: int = -1
    draw: float = -1  # The audit has the texts whose draws are lowest.
    given: int = -1  # how many texts the sheet's own cells then answered


def as_answer(saved: Iterable[object]) -> Answer:
    return tuple(Span(*item) if isinstance(item, list | tuple) else item for item in saved)


def _statement(event: Event, answer: Answer) -> Statement:
    cells = frozenset(frozenset(as_answer(cell)) for cell in event["cells"]) if "cells" in event else None
    return Statement(
        answer, event["how"], event["time"], cells, *(event.get(name, -1) for name in ("round", "draw", "given"))
    )


class Verdicts:
    """What a target's events make of a sheet's own cells. A text is known by its hash, and not by its row."""

    def __init__(self, target: Target, cells: Mapping[str, Sequence[Answer]], events: Iterable[Event] = ()) -> None:
        """`cells` has each text's answers in the sheet, of which there are several if rows repeat it."""
        self.target, self.cells = target, cells
        self.labels = {
            name: "" for answers in cells.values() for answer in answers for name in target.names(answer)
        }  # with descriptions
        self.said: dict[str, dict[str, Statement]] = {}  # by text, and then by person
        self.settled: dict[str, dict[str, Statement]] = {}  # what people had said before someone settled it
        self.answered = {key: answers[-1] for key, answers in cells.items()}  # in the order of answering
        self.deciding: dict[str, Statement] = {}  # The texts whose answer is a person's, and not their cell.
        self.disputed: dict[str, None] = {}
        self.skipped: dict[str, Statement] = {}
        self.rechecked: set[str] = set()
        self.texts: dict[str, tuple[str, str | None]] = {}  # those that the events hold
        self.renamed: dict[str, str | None] = {}  # for answers that still use an earlier name; None if it was deleted
        self._renamings: list[dict[str, str | None]] = []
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
            self.round, self.seed, self.rounds = event["round"], event["seed"], max(self.rounds, event["round"] + 1)
        if kind == "add":
            self.renamed.pop(event["label"], None)
            self._add(event["label"], event["time"])
            self.labels[event["label"]] = event.get("description", self.labels[event["label"]])
        elif kind == "rename":
            self._rename(event["old"], event["new"])
        elif kind == "term":
            self.terms[event["text"]] = event["label"]
        elif kind == "release":
            self.said[key] = {
                person: replace(said, how="label", time=event["time"])
                for person, said in self.said.get(key, {}).items()
            }
            self._decide(key)
        elif (
            kind == "skip"
            and (key in self.answered or key in self.disputed)
            and not (event["how"] == "audit" and self.audited(key))
        ):
            self.rechecked.add(key)
        elif kind == "skip":
            self.skipped[key] = _statement(event, ())
        elif kind == "answer" and (answer := self.current(as_answer(event["answer"]))) is not None:
            for name in self.target.names(answer):
                self._add(name, 0 if event["how"] == "audit" else event["time"])
            earlier = self.said.get(key, {})
            if event["how"] == "settle":
                self.settled.setdefault(key, earlier)
                earlier = {}
            self.said[key] = {person: said for person, said in earlier.items() if person != event["person"]} | {
                event["person"]: _statement(event, answer)
            }
            self.rechecked |= {key} & self.answered.keys()
            self.skipped.pop(key, None)
            if "text" in event:
                self.texts[key] = event["text"], event.get("pair")
            self._decide(key)

    def current(self, answer: Answer) -> Answer | None:
        """An answer under today's names."""
        return self.target.renamed(answer, self.renamed) if self.renamed else answer

    def of_row(self, key: str, cell: Answer | None) -> Answer | None:
        """Rows with one text may have different cells, and each keeps its own unless people have answered the text."""
        if key in self.deciding or key in self.disputed:
            return self.answered.get(key)
        return None if cell is None else self._renamed_cell(cell)

    def _add(self, name: str, time: int) -> None:
        self.labels.setdefault(name, "")
        if name not in self.named:
            self.named.add(name)
            self.new_label_time = max(self.new_label_time, time)

    def _rename(self, old: str, new: str | None) -> None:
        names, labels = {old: new}, dict[str, str]()
        for label, description in self.labels.items():
            for name in self.target.renamed_label(label, names):
                labels[name] = labels.get(name) or description
        self.labels, self.named = (
            labels,
            {name for label in self.named for name in self.target.renamed_label(label, names)},
        )
        self.terms = {
            text: name for text, label in self.terms.items() for name in self.target.renamed_label(label, names)
        }
        self.renamed = {
            name: now and next(iter(self.target.renamed_label(now, names)), None) for name, now in self.renamed.items()
        } | names
        self.renamed.pop(new or "", None)
        self._renamings.append(names)
        for state in (self.said, self.settled):
            for key, statements in state.items():
                changed = (
                    (person, said, self.target.renamed(said.answer, names)) for person, said in statements.items()
                )
                state[key] = {
                    person: replace(said, answer=answer) for person, said, answer in changed if answer is not None
                }
        for key in [*self.answered, *self.disputed]:
            self._decide(key)

    def _renamed_cell(self, cell: Answer) -> Answer | None:
        answer: Answer | None = cell
        for names in self._renamings:
            answer = None if answer is None else self.target.renamed(answer, names)
        return answer

    def _decide(self, key: str) -> None:
        statements, cells = list(self.said.get(key, {}).values()), self.cells.get(key, ())
        for state in (self.answered, self.deciding, self.disputed):
            state.pop(key, None)
        seen = statements[-1].cells if statements else frozenset()
        newer = [
            answer
            for cell in cells
            if seen is not None and frozenset(cell) not in seen and (answer := self._renamed_cell(cell)) is not None
        ]
        if newer:
            self.answered[key] = newer[-1]
        elif len({frozenset(said.answer) for said in statements}) > 1:
            self.disputed[key] = None
        elif statements:
            self.answered[key], self.deciding[key] = statements[-1].answer, statements[-1]

    def audited(self, key: str) -> Statement | None:
        """The answer or the skip that the text was given in this round of auditing."""
        given = [*self.said.get(key, {}).values(), *filter(None, [self.skipped.get(key)])]
        is_audit = [said.how == "audit" and said.round == self.round for said in given]
        is_overruled = key in self.answered and key not in self.deciding
        return given[-1] if given and all(is_audit) and not is_overruled else None
