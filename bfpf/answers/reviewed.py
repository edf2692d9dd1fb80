"""`--reviewed`: people's answers in a file of answers, a review sheet, or a sheet of final labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

from ..data.checks import as_twins
from ..data.examples import Example
from ..data.options import ReadOptions, Reviewed, Source, is_path, source_name
from ..messages import InputError, listed, log
from ..targets.base import Answered, Sheet, Target
from .columns import columns_in, columns_of, saved_options
from .log import Event, Log, is_answers_file, read_events
from .sheets import as_events, from_sheet
from .store import Answers, column_name, in_order, key_of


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
            yield from from_sheet(sheet, source, person)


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


def earlier_events(sheet: Sheet, earlier: Sheet) -> list[Event]:
    """An earlier sheet's own labels, and the answers in the file beside it. They are older than any of this sheet's."""
    beside = Path(f"{earlier.reader.name}.answers.db")
    answers = with_reviewed(earlier, beside if is_answers_file(beside) else None)
    columns = {name: list(map(verdicts.answered.get, answers.keys)) for name, verdicts in answers.of.items()}
    current = set(map(key_of, sheet.texts))
    given = Answered(earlier.texts, columns).select(
        place for place, key in enumerate(answers.keys) if key not in current
    )
    return list(as_events(sheet, given, Path(earlier.reader.name).name, 1))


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
