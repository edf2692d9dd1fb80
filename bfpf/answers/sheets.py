"""People's answers in another sheet, as events: a review sheet, a sheet of final labels, or an earlier month's."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..data.checks import disagreeing
from ..data.options import ReadOptions, Source, Want, can_reread, is_path
from ..data.rows import Reader, Row
from ..data.texts import as_example
from ..messages import InputError, log, silenced
from ..targets.base import Answer, Answered, Sheet, Target
from ..targets.reading import read_sheet
from .log import Event
from .store import column_name, key_of
from .verdicts import as_answer
from .written import Mark, corrected, mark_of

Details = Mapping[tuple[str, int], Event]  # further fields of some events, under their target's name and their row

DISPUTED = {"people disagree": "标注不一致"}  # A review sheet's answer in a row with this reason settles it.


def from_sheet(sheet: Sheet, source: Source, person: str) -> Iterator[Event]:
    source = source if can_reread(source) or is_path(source) else list(source)  # type: ignore[arg-type]
    empty_lists = "unlabelled" if sheet.targets[0].name else None
    options = ReadOptions(encoding=sheet.reader.options.encoding, empty_lists=empty_lists)
    options = options.with_remembered(sheet.reader.remembered_columns()).for_other_file()
    options = replace(options, is_text_remembered=False)  # The sheet has been read, so its text's columns are settled.
    reader = Reader(source, Want.TEXTS, replace(options, label=None))
    with silenced():
        rows = [row for row in reader if row.text.strip()]
    if any(_latest(reader, target.columns[0].header("final", "source")) for target in sheet.targets):
        given, details = _final_answers(sheet, reader, rows)
    else:
        given = read = read_sheet(source, sheet.targets, options, may_be_new=True)
        if read.targets[0].kind != sheet.targets[0].kind:
            raise InputError(f"{reader.name}: has several labels a text. Pass --multi-label.")
        reasons = {*DISPUTED, *DISPUTED.values()}
        settling = [row for row in rows if str(row.record.get("reason", row.record.get("原因"))) in reasons]
        details = {(target.name, row.number): {"how": "settle"} for target in sheet.targets for row in settling}
    for target in (target for target in sheet.targets if target.is_of_text):
        texts, answers = given.of(target)
        for first, *others in disagreeing(texts, list(map(frozenset, answers)))[:1]:
            raise InputError(f"{others[-1].where}: row {first.row} gives this text another label.")
    time = Path(str(source)).stat().st_mtime_ns // 1000 if is_path(source) else 2**60
    return as_events(sheet, given, person, time, details)


def _latest(reader: Reader, header: str) -> str | None:
    """Columns that were added again have a number."""
    return next((name for name in reversed(reader.seen) if re.fullmatch(rf"{re.escape(header)}(_\d+)?", name)), None)


class _FinalColumn:
    """One column of final labels in a written sheet, with those that were added beside it."""

    def __init__(self, reader: Reader, column: Target) -> None:
        self._name, predicted = column.header("final", "label", True), column.header("predicted", column.key, True)
        self.header, self._predicted = _latest(reader, self._name) or self._name, _latest(reader, predicted)
        self._source, self._score = (_latest(reader, column.header("final", key)) or "" for key in ("source", "score"))
        pattern = re.compile(f"{re.escape(self._name)}:(.+){self.header.removeprefix(self._name)}")
        self._column, self._further = column, {own[1]: own[0] for own in map(pattern.fullmatch, reader.seen) if own}

    def mark(self, row: Row) -> Mark:
        return mark_of(row.text, self._name, *map(row.record.get, (self.header, self._source, self._score)))

    def is_a_persons(self, row: Row) -> bool:
        return row.record.get(self._source) == "person"

    def by_further_cells(self, row: Row) -> str | None:
        """The cell as its further cells have it, if they differ from it."""
        further = {name: row.record.get(header) for name, header in self._further.items()}
        return self._column.from_further_cells(row.record.get(self.header), further)

    def correction(self, row: Row, is_changed: bool | None) -> dict[str, object]:
        """Its cell under its header, if a person has corrected it. Further cells count only where it is unchanged."""
        if is_changed is False and (cell := self.by_further_cells(row)):
            return {self.header: cell}
        is_as_predicted = self._predicted is not None and row.record.get(self._predicted) == row.record.get(self.header)
        return {self.header: row.record.get(self.header)} if is_changed and not is_as_predicted else {}


def _final_answers(sheet: Sheet, reader: Reader, rows: list[Row]) -> tuple[Answered, Details]:
    """Of a sheet's final labels, those that a person gave before it was written, or has corrected since."""
    columns = {target.name: [_FinalColumn(reader, column) for column in target.columns] for target in sheet.targets}
    changed = corrected([column.mark(row) for own in columns.values() for column in own for row in rows])
    answers, details = dict[str, list[Answer | None]](), dict[tuple[str, int], Event]()
    for target in sheet.targets:
        levels, cells, by_people = columns[target.name], _own_cells(sheet, target, reader, rows), []
        for row in rows:
            # Each level has its own source, since a model may go on from a person's label.
            corrections = [level.correction(row, changed.get(level.mark(row))) for level in levels]
            record = {
                own.header: corrections[depth].get(own.header, row.record.get(own.header))
                for depth, own in enumerate(levels)
                if own.is_a_persons(row) or any(corrections[depth:])
            }
            by_people.append(replace(row, record=record))
            if not any(corrections):  # It only repeats what was said then, and a later change of the cell wins.
                details[target.name, row.number] = {"is_copy": True, **({"cells": cells[row.text]} if cells else {})}
        unknown = (row for row in rows if levels[0].mark(row) not in changed)
        if differing := [row for row in unknown if levels[0].by_further_cells(row)]:
            log.warning(
                f"{differing[0].where}: the aspects' own columns differ from {levels[0].header!r}, and are not read "
                f"({len(differing):,} such rows). Make each correction in that column."
            )
        answers[target.name] = target.read_cells(reader, by_people, [level.header for level in levels])
        # A correction of one row wins over the untouched copies of its text.
        edited = {(row.text, row.pair) for row in rows if (target.name, row.number) not in details}
        for place, row in enumerate(rows if target.is_of_text else ()):
            if (row.text, row.pair) in edited and (target.name, row.number) in details:
                answers[target.name][place] = None
    return Answered(list(map(as_example, rows)), answers), details


def _own_cells(sheet: Sheet, target: Target, reader: Reader, rows: Sequence[Row]) -> dict[str, list[Answer]]:
    """What a written sheet has for each text in the target's own columns, if it has those."""
    headers = [column.name or column_name(sheet, target) for column in target.columns]
    if not reader.seen.keys() >= set(headers):
        return {}
    # An empty cell may have been read as having no entity.
    cells: dict[str, list[Answer]] = {row.text: [()] * target.by_token for row in rows}
    for row, cell in zip(rows, target.read_cells(reader, rows, headers), strict=True):
        cells[row.text] += [cell] if cell is not None and cell not in cells[row.text] else []
    return cells


def as_events(sheet: Sheet, given: Answered, person: str, time: int, details: Details | None = None) -> Iterator[Event]:
    """Their ids come from their content, so a sheet that is read again adds nothing."""
    for target in sheet.targets:
        about = {"person": person, "target": column_name(sheet, target), "kind": target.kind, "event": "answer"}
        for row, answer in zip(*given.of(target), strict=True):
            event = {**about, "key": key_of(row), "text": row.text, "pair": row.pair, "answer": answer, "how": "picked"}
            event |= (details or {}).get((target.name, row.row), {})
            yield {"id": (name := _digest(event)), "step": name, "time": time, **event}


def as_changes(imported: Iterable[Event], known: Mapping[str, Event]) -> Iterator[Event]:
    """A sheet adds only its cells that have changed since it was last read, even if they have changed back.

    A written sheet's copy of an answer that is known already is no second person's.
    """
    answers = sorted((event for event in known.values() if event["event"] == "answer"), key=lambda event: event["time"])
    latest = {(own["person"], own["target"], own["key"]): own for own in answers if _is_from_sheet(own)}
    said = {(own["target"], own["key"], as_answer(own["answer"])) for own in answers if not _is_from_sheet(own)}
    for event in imported:
        if not _is_from_sheet(event):
            yield event
        elif not (last := latest.get((event["person"], event["target"], event["key"]))):
            if not (event.get("is_copy") and (event["target"], event["key"], as_answer(event["answer"])) in said):
                yield event
        elif (as_answer(last["answer"]), last["how"]) != (as_answer(event["answer"]), event["how"]):
            name = _digest([event["id"], last["id"]])
            yield {**event, "id": name, "step": name, "time": max(event["time"], last["time"] + 1)}


def _is_from_sheet(event: Event) -> bool:
    return event["event"] == "answer" and event["id"] == event["step"] and "migrated" not in event


def _digest(content: object) -> str:
    return hashlib.blake2b(json.dumps(content).encode(), digest_size=12).hexdigest()
