"""`--reviewed`: people's answers in a file of answers, a review sheet, or a sheet of final labels."""

import hashlib
import json
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

from ..data.checks import as_twins, disagreeing
from ..data.examples import Example
from ..data.options import ReadOptions, Source, Want, can_reread, is_path, source_name
from ..data.rows import Reader, Row
from ..data.texts import as_example
from ..messages import InputError, listed, log, silenced
from ..targets.base import Answer, Answered, Sheet, Target
from ..targets.reading import read_sheet
from .columns import columns_in, columns_of, saved_options
from .log import Event, Log, is_answers_file, read_events
from .store import Answers, column_name, in_order, key_of
from .verdicts import as_answer

Reviewed = Source | Sequence[Source] | None

DISPUTED = {"people disagree": "标注不一致"}  # A review sheet's answer in a row with this reason settles it.


def sources_of(reviewed: Reviewed) -> list[Source]:
    is_several = isinstance(reviewed, list | tuple) and all(map(is_path, reviewed))
    return list(reviewed) if is_several else [] if reviewed is None else [reviewed]  # type: ignore[arg-type, list-item]


def with_reviewed(sheet: Sheet, reviewed: Reviewed, model_targets: Sequence[Target] = ()) -> Answers:
    """The sheet's answers, and those of the `reviewed` files, in memory. A label's twins are spelled as a model's."""
    answers = Answers(sheet, Log(None), imported=reviewed_events(sheet, reviewed))
    for target in model_targets:
        verdicts = answers.of[target.name]
        for old, new in as_twins(verdicts.labels, target.labels).items():
            if old != new and verdicts.renamings.of_label(new) == new:
                verdicts.apply({"event": "rename", "old": old, "new": new})
    if disputed := sum(len(verdicts.disputed) for verdicts in answers.of.values()):
        log.info(
            f"People disagree on {disputed:,} answers, which are not used. `bfpf review` lists them, to be settled."
        )
    return answers


def reviewed_events(sheet: Sheet, reviewed: Reviewed, known: Mapping[str, Event] | None = None) -> Iterator[Event]:
    """Where a file names no person, the file itself stands for one. `known` are the events that it will join."""
    sources = sources_of(reviewed)
    names = [Path(source_name(source)).name for source in sources]
    for source, name in zip(sources, names, strict=True):
        person = name if names.count(name) == 1 else source_name(source)
        if is_answers_file(source):
            events = _from_log(sheet, Path(str(source)))
            person = _owner(person, events, known or {})
            yield from ({**event, "person": event["person"] or person} for event in events)
        else:
            yield from _from_sheet(sheet, source, person)


def _owner(name: str, events: Sequence[Event], known: Mapping[str, Event]) -> str:
    """Everyone's file has the same name by default. It is one that was taken in before only if it has its events."""
    earlier = (known[event["id"]]["person"] for event in events if not event["person"] and event["id"] in known)
    if owner := next(filter(None, earlier), None):
        return owner
    taken = {event["person"] for event in known.values()}
    return next(own for own in chain([name], (f"{name} ({number})" for number in count(2))) if own not in taken)


def as_answered(sources: Sequence[Source | None], reading: ReadOptions) -> tuple[list[str], ReadOptions]:
    """The `--target` options under which the files of answers among these were made, and their text's columns."""
    files = (Path(str(source)) for source in sources if is_answers_file(source))
    events = [event for file in files for event in in_order(read_events(file)[0])]
    if not reading.text and (last := next((event for event in reversed(events) if "text_column" in event), None)):
        reading = reading.with_remembered({"text": last["text_column"]})
        reading = replace(reading, is_text_remembered=not last["text_chosen"])
    return saved_options([event for event in events if event["target"]]), reading


def _from_log(sheet: Sheet, file: Path) -> list[Event]:
    events, is_whole = read_events(file)
    if not is_whole:
        raise InputError(f"{file}: damaged. Open it with `bfpf annotate --answers`, which saves what can be read.")
    ordered = in_order(events)
    adopter = next((event["target"] for event in ordered if event["event"] == "adopt"), "")
    events = [{**event, "target": event["target"] or adopter} for event in events if event["event"] != "adopt"]
    columns = {column for event in ordered for column in columns_of(event)}
    names = [column_name(sheet, target) for target in sheet.targets]
    wanted = {
        column for name, target in zip(names, sheet.targets, strict=True) for column in columns_in(name, target.kind)
    }
    is_unnamed = not (sheet.targets[0].name or sheet.reader.options.label)
    if len(columns) == len(wanted) == 1 and ("" in columns or is_unnamed):
        return [{**event, "target": names[0]} for event in events]
    if columns and columns.isdisjoint({"", *wanted}):
        raise InputError(
            f"{file}: its answers are for {listed(sorted(columns))}, and not for "
            f"{listed([name or 'label' for name in names])}. Name the file that has those."
        )
    return events


def as_changes(imported: Iterable[Event], known: Mapping[str, Event]) -> Iterator[Event]:
    """A sheet that is read again adds only its cells that have changed, even if they have changed back."""
    ordered = sorted(filter(_is_from_sheet, known.values()), key=lambda event: (event["time"], event["id"]))
    latest = {(event["person"], event["target"], event["key"]): event for event in ordered}
    for event in imported:
        if not _is_from_sheet(event) or not (last := latest.get((event["person"], event["target"], event["key"]))):
            yield event
        elif (as_answer(last["answer"]), last["how"]) != (as_answer(event["answer"]), event["how"]):
            name = _digest([event["id"], last["id"]])
            yield {**event, "id": name, "step": name, "time": max(event["time"], last["time"] + 1)}


def _is_from_sheet(event: Event) -> bool:
    return event["event"] == "answer" and event["id"] == event["step"] and "migrated" not in event


def _digest(content: object) -> str:
    return hashlib.blake2b(json.dumps(content).encode(), digest_size=12).hexdigest()


def _from_sheet(sheet: Sheet, source: Source, person: str) -> Iterator[Event]:
    source = source if can_reread(source) or is_path(source) else list(source)  # type: ignore[arg-type]
    options = ReadOptions(
        encoding=sheet.reader.options.encoding, empty_lists="unlabelled" if sheet.targets[0].name else None
    )
    options = options.with_remembered(sheet.reader.remembered_columns()).for_other_file()
    options = replace(options, is_text_remembered=False)  # The sheet has been read, so its text's columns are settled.
    reader = Reader(source, Want.TEXTS, replace(options, label=None))
    with silenced():
        rows = [row for row in reader if row.text.strip()]
    given = _final_answers(reader, rows, sheet.targets)
    if given is None:
        given = read = read_sheet(source, sheet.targets, options, may_be_new=True)
        if read.targets[0].kind != sheet.targets[0].kind:
            raise InputError(f"{reader.name}: has several labels a text. Pass --multi-label.")
    reasons = {*DISPUTED, *DISPUTED.values()}
    settling = {row.number for row in rows if str(row.record.get("reason", row.record.get("原因"))) in reasons}
    time = Path(str(source)).stat().st_mtime_ns // 1000 if is_path(source) else 2**60
    for target in sheet.targets:
        texts, answers = given.of(target)
        for first, *others in disagreeing(texts, list(map(frozenset, answers)))[:1]:
            raise InputError(f"{others[-1].where}: row {first.row} gives this text another label.")
    yield from _events(sheet, given, person, time, settling)


def earlier_events(sheet: Sheet, earlier: Sheet) -> list[Event]:
    """An earlier sheet's own labels, and the answers in the file beside it. They are older than any of this sheet's."""
    beside = Path(f"{earlier.reader.name}.answers.db")
    answers = with_reviewed(earlier, beside if is_answers_file(beside) else None)
    columns = {name: list(map(verdicts.answered.get, answers.keys)) for name, verdicts in answers.of.items()}
    current = set(map(key_of, sheet.texts))
    given = Answered(earlier.texts, columns).select(
        place for place, key in enumerate(answers.keys) if key not in current
    )
    return list(_events(sheet, given, Path(earlier.reader.name).name, 1, ()))


def _events(sheet: Sheet, given: Answered, person: str, time: int, settling: Container[int]) -> Iterator[Event]:
    """Their ids come from their content, so a sheet that is read again adds nothing."""
    for target in sheet.targets:
        for row, answer in zip(*given.of(target), strict=True):
            event: Event = {
                "person": person,
                "target": column_name(sheet, target),
                "kind": target.kind,
                "event": "answer",
                "key": key_of(row),
            }
            event |= {
                "text": row.text,
                "pair": row.pair,
                "answer": answer,
                "how": "settle" if row.row in settling else "picked",
            }
            name = _digest(event)
            yield {"id": name, "step": name, "time": time, **event}


def _final_answers(reader: Reader, rows: list[Row], targets: Sequence[Target]) -> Answered | None:
    """Of a sheet's final labels, those that a person gave. Columns that were added again have a number."""

    def latest(header: str) -> str | None:
        return next(
            (name for name in reversed(reader.seen) if re.fullmatch(rf"{re.escape(header)}(_\d+)?", name)), None
        )

    answers: dict[str, list[Answer | None]] = {}
    for target in targets:
        sources = {
            latest(column.header("final", "label", is_main=True)): latest(column.header("final", "source"))
            for column in target.columns
        }
        answers[target.name] = [None] * len(rows)
        if all(sources) and all(sources.values()):
            # Each level has its own source, since a model may go on from a person's label.
            records = (
                {
                    name: row.record.get(name)
                    for name in sources
                    if name and row.record.get(sources[name] or "") == "person"
                }
                for row in rows
            )
            by_people = [replace(row, record=record) for row, record in zip(rows, records, strict=True)]
            answers[target.name] = target.read_cells(reader, by_people, list(filter(None, sources)))
    is_final = any(latest(target.columns[0].header("final", "source")) for target in targets)
    return Answered(list(map(as_example, rows)), answers) if is_final else None


def training_rows(sheet: Sheet, answers: Answers, others: Sequence[Example] = ()) -> Sheet:
    """The sheet under its answers, and after its rows each other text that people answered, such as last month's.

    The audit of this sheet is held out. A file of version 3 holds no texts, so those are looked for among the `others`.
    """
    applied, own_keys, held_out = answers.applied_to(sheet), set(answers.keys), answers.held_out()
    known = {key_of(row): (row.text, row.pair) for row in others}
    for verdicts in answers.of.values():
        known |= verdicts.texts
    if audited := len(set().union(*held_out.values())):
        log.info(f"The audit's {audited:,} answers are not trained on, so that they can measure this model.")
    further = [
        key
        for key in known
        if key not in own_keys and any(key in verdicts.answered for verdicts in answers.of.values())
    ]
    columns = {
        name: [
            *(
                None if key in held_out[name] else answer
                for key, answer in zip(answers.keys, applied.answers[name], strict=True)
            ),
            *map(verdicts.answered.get, further),
        ]
        for name, verdicts in answers.of.items()
    }
    texts = [*sheet.texts, *(Example(*known[key], where="--reviewed") for key in further)]
    targets = [target.fitted(columns[target.name]) for target in answers.targets]
    return Sheet(texts, columns, targets, sheet.reader, [*sheet.records, *[{}] * len(further)])
