"""A column keeps its answers, whichever target it is opened under: alone, with several labels, or as a level."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile

from ..data.columns import normalised
from ..data.labels.cells import label_cell
from ..targets.base import Answer, Target
from ..targets.kinds import KINDS
from ..targets.levels import BETWEEN_LEVELS
from .log import Event

Columns = tuple[str, ...]
_OF_AN_AUDIT = ("round", "seed", "draw", "given", "parts")


@lru_cache
def columns_in(target: str, kind: str) -> Columns:
    return tuple(map(normalised, target.split(",") if kind == "levels" else [target]))


def columns_of(event: Event) -> Columns:
    return columns_in(event["target"], event["kind"])


def saved_options(events: Sequence[Event]) -> list[str]:
    """The `--target` options under which each column was last answered, in the order of their first answers."""
    options = {event["target"]: event for event in events if event["event"] == "answer" or "confirms" in event}
    kept, taken = set[str](), set[str]()
    for event in sorted(options.values(), key=lambda event: -event["time"]):
        if taken.isdisjoint(columns_of(event)):
            kept.add(event["target"])
            taken.update(columns_of(event))
    return [f"{name}:{event['kind']}" for name, event in options.items() if name in kept]


def suits(target: Target, event: Event) -> bool:
    """Whether the target can hold the event's answer whole."""
    if KINDS[event["kind"]].by_token != target.by_token:
        return False
    return event["kind"] == target.kind or target.holds(tuple(event["answer"]))


def events_for(
    target: Target, name: str, events: Iterable[Event], cells: Mapping[str, Sequence[Answer]]
) -> Iterable[Event]:
    """The events that concern a target whose answers are kept under `name`, as if they had been given for it."""
    own = columns_in(name, target.kind)
    events = [event for event in events if KINDS[event["kind"]].by_token == target.by_token]
    shared = [event for event in events if not set(own).isdisjoint(columns_of(event))]
    if all(columns_of(event) == own and event["kind"] == target.kind for event in shared):
        return shared
    return _Translation(target, own, cells).of(events)


def without_upper_level(target: Target, events: Sequence[Event], cells: Mapping[str, Sequence[Answer]]) -> int:
    """How many texts were given a sub-label alone, which no path of this target's can hold."""
    own = columns_in(target.name, target.kind)
    if not any(columns_of(event)[0] in own[1:] for event in events):
        return 0
    translation = _Translation(target, own, cells)
    list(translation.of(event for event in events if not KINDS[event["kind"]].by_token))
    return translation.without_upper_level()


def _by_column(answer: Answer | None, columns: Columns) -> dict[str, Answer]:
    if answer is None:
        return {}
    parts = [(step,) for step in answer[0].split(BETWEEN_LEVELS)] if len(columns) > 1 else [answer]
    return dict(zip(columns, parts, strict=False))


def _joined(parts: Mapping[str, Answer], columns: Columns) -> Answer | None:
    if len(columns) == 1:
        return parts.get(columns[0])
    steps = [part[0] for part in takewhile(bool, (parts.get(column, ()) for column in columns))]
    return (BETWEEN_LEVELS.join(steps),) if steps else None


@dataclass
class _Said:
    """What one person has said of one text."""

    parts: dict[str, Answer] = field(default_factory=dict)  # by column
    above: dict[str, Columns] = field(default_factory=dict)  # the levels under which each part was given
    ids: set[str] = field(default_factory=set)
    event: Event | None = None  # the latest that concerns the target

    def put(self, columns: Columns, answer: Answer | None, is_renaming: bool = False) -> None:
        """A sub-label goes when a person gives the text another label, and stays when its label is renamed."""
        parts = _by_column(answer, columns)
        changed = {column for column in columns if not is_renaming and parts.get(column) != self.parts.get(column)}
        stale = {*columns, *(column for column, above in self.above.items() if changed.intersection(above))}
        self.parts = {column: part for column, part in self.parts.items() if column not in stale} | parts
        self.above |= {column: columns[:depth] for depth, column in enumerate(columns) if depth}


class _Translation:
    def __init__(self, target: Target, own: Columns, cells: Mapping[str, Sequence[Answer]]) -> None:
        self._target, self._own, self._cells = target, own, cells
        self._said: dict[str, dict[str, _Said]] = defaultdict(lambda: defaultdict(_Said))

    def of(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            columns = columns_of(event)
            is_shared = not set(columns).isdisjoint(self._own)
            if event["event"] == "answer":
                yield from self._answered(event, columns, is_shared)
            elif event["event"] == "rename":
                yield from self._renamed(event, columns)
            elif event["event"] == "add":
                if label := _joined(_by_column((event["label"],), columns), self._own):
                    yield {**event, "label": label[0]}
            elif is_shared and (event.get("how") != "audit" or self._is_whole(event)):
                yield event

    def without_upper_level(self) -> int:
        def is_cut_off(said: _Said, key: str) -> bool:
            return not said.parts.keys() & self._own <= _by_column(self._answer(said, key), self._own).keys()

        return sum(any(is_cut_off(said, key) for said in everyone.values()) for key, everyone in self._said.items())

    def _is_whole(self, event: Event) -> bool:
        """Whether the person was asked all that the target asks. Otherwise their answer cannot audit it."""
        is_limited = self._target.is_several and not KINDS[event["kind"]].is_several
        return set(self._own) <= set(columns_of(event)) and not is_limited

    def _answered(self, event: Event, columns: Columns, is_shared: bool) -> Iterator[Event]:
        everyone, replaced = self._said[event["key"]], list(event.get("replaces", ()))
        for other in everyone.values():
            if other.ids.intersection(replaced) or (event["how"] == "settle" and "replaces" not in event):
                other.put(columns, None)
                replaced += other.ids
        said = everyone[event["person"]]
        before = self._answer(said, event["key"])
        said.put(columns, tuple(event["answer"]))
        said.ids.add(event["id"])
        if is_shared or self._answer(said, event["key"]) != before:
            said.event = event
            yield {**self._restated(said, event), **({"replaces": replaced} if replaced else {})}

    def _renamed(self, event: Event, columns: Columns) -> Iterator[Event]:
        source, old, new = KINDS[event["kind"]](event["target"]), event["old"], event["new"]
        is_of_first_level = new is not None and columns[0] == self._own[0] and BETWEEN_LEVELS not in old + new
        if applies_as_it_is := columns == self._own or is_of_first_level:
            yield event
        elif new is not None:
            self._take_over_cells(event, columns)
        seen = set(event["answers"]) if "answers" in event else None
        for key, said in ((key, said) for key, everyone in self._said.items() for said in everyone.values()):
            if (answer := _joined(said.parts, columns)) and (seen is None or said.ids & seen):
                before = self._answer(said, key)
                said.put(columns, source.renamed(answer, {old: new}), is_renaming=new is not None)
                if said.event and not applies_as_it_is and self._answer(said, key) != before:
                    restated = self._restated(said, said.event)
                    yield {**restated, "replaces": []}

    def _take_over_cells(self, event: Event, columns: Columns) -> None:
        """The sheet's own cells that a renaming changed become the answers of whoever renamed them."""
        for key, cells in event.get("cells", {}).items():
            if len(cells) == len(own := self._cells.get(key, ())) == 1 and not self._said[key]:
                said = self._said[key][event["person"]]
                said.put(self._own, own[0])
                said.put(columns, tuple(cells[0]), is_renaming=True)
                said.event = {**event, "event": "answer", "key": key, "how": "label", "cells": cells}
                said.ids.add(event["id"])

    def _answer(self, said: _Said, key: str) -> Answer | None:
        """A sub-label that was given alone goes under the label that someone else, or the sheet, gave the text."""
        deepest = max((depth for depth, column in enumerate(self._own) if column in said.parts), default=0)
        others = [_by_column(cell, self._own) for cell in self._cells.get(key, ())]
        others += [other.parts for other in self._said[key].values()]
        above = {column: parts[column] for parts in others for column in self._own[:deepest] if column in parts}
        return _joined(above | said.parts, self._own)

    def _restated(self, said: _Said, event: Event) -> Event:
        restated, columns = {**event, "answer": self._answer(said, event["key"])}, columns_of(event)
        if not self._is_whole(event):
            restated = {name: value for name, value in restated.items() if name not in _OF_AN_AUDIT}
            restated["how"] = "label" if event["how"] == "audit" else event["how"]
        if "cells" in event and (columns != self._own or event["kind"] != self._target.kind):
            common = [name for name in self._own if name in columns]

            def as_typed(cell: Answer | None, of: Columns) -> list[str | None]:
                parts = _by_column(cell, of)
                return [label_cell(parts[name]) if name in parts else None for name in common]

            # The person saw a cell of the target if they saw what it has in the columns that the two have in common.
            seen = [as_typed(cell, columns) for cell in (None, *map(tuple, event["cells"]))]
            restated["cells"] = [
                cell for cell in self._cells.get(event["key"], ()) if as_typed(cell, self._own) in seen
            ]
        return restated
