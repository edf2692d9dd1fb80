"""A file's texts, with the answers that it has for some targets."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..data.checks import as_known, as_twins, warn_of_disagreement, warn_of_twins
from ..data.columns import normalised
from ..data.entities.gaps import refuse_partial_types, without_gaps
from ..data.options import ReadOptions, Source, Want
from ..data.rows import Reader, Row
from ..data.texts import as_example
from ..messages import InputError, listed, log
from .base import Answer, Sheet, Target
from .kinds import columns_of, entity_targets, label_targets, parse_targets

Wanted = Sequence[Target] | Sequence[str] | str  # targets, or the options that name them


def read_sheet(source: Source, wanted: Wanted, options: ReadOptions, may_be_new: bool = False) -> Sheet:
    """The rows that have a text. With `may_be_new`, a target that has no column yet has no answers."""
    if wanted and isinstance(sole := wanted[0], Target) and not sole.name:
        return sole.read(source, options)
    sheet = _read_columns(source, wanted, options.for_training(), may_be_new)
    for target in sheet.targets:
        texts, answers = sheet.of(target)
        warn_of_twins(sheet.reader.name, target.labels)
        if target.is_of_text:
            warn_of_disagreement(sheet.reader.name, texts, list(map(frozenset, answers)))
    return sheet


def read_beside(source: Source, targets: Sequence[Target], options: ReadOptions) -> Sheet:
    """People's answers, to stand beside those of a model with these targets.

    A column that shares no label with the model holds something else, such as the kind of customer, and is not read.
    It is read if the user names it, or if it has the model's own header and people have only begun to fill it.
    """
    sheet = read_sheet(source, targets, options, may_be_new=True)
    for target, read in zip(targets, sheet.targets, strict=True):
        own, theirs = read.columns[0].labels, target.columns[0].labels
        header = target.name or sheet.reader.columns.label
        is_named = not target.name and options.label and "label" in options.required
        is_begun = header in (target.name, options.label) and 2 * len(sheet.of(target)[0]) <= len(sheet)
        if (
            own
            and set(as_twins(own, theirs).values()).isdisjoint(theirs)
            and not (target.by_token or is_named or is_begun)
        ):
            log.info(f"{sheet.reader.name}: {header!r} has {listed(own)}, which the model lacks, so it is not read.")
            kept = [other.with_labels(()) if other is read else other for other in sheet.targets]
            sheet = replace(sheet, answers={**sheet.answers, target.name: [None] * len(sheet)}, targets=kept)
    return sheet


def read_test(source: Source, targets: Sequence[Target], options: ReadOptions, needs_answers: bool = True) -> Sheet:
    """The rows that have an answer or, if there are none and none are needed, all the rows."""
    if not targets[0].name:
        return targets[0].read_test(source, options, needs_answers)
    sheet = _read_columns(source, targets, options, may_be_new=True)
    if not sheet.texts or (needs_answers and not any(sheet.counts())):
        names = listed([column.name for column in columns_of(targets)])
        raise InputError(
            f"{sheet.reader.name}: no row has an answer in {names}. Its columns are {listed(list(sheet.reader.seen))}."
        )
    answers = {}
    for target, read in zip(targets, sheet.targets, strict=True):
        spellings = as_known(read.labels, target.labels)
        answers[target.name] = [answer and target.renamed(answer, spellings) for answer in sheet.answers[target.name]]
        if unseen := sorted(set(spellings.values()) - set(target.labels)):
            log.warning(f"{sheet.reader.name}: {listed(unseen)} not seen in training, so those rows count as wrong.")
    return replace(sheet, answers=answers)


def is_chinese(reader: Reader, targets: Sequence[Target] = ()) -> bool:
    """Whether the sheet's headers are, so that those which are added to it should be."""
    return bool(re.search("[一-鿿]", reader.columns.text + "".join(target.name for target in targets)))


def require_another(old: Sheet, new: Sheet) -> None:
    texts = {(row.text, row.pair) for row in new.texts}
    if not old.texts:
        raise InputError(f"{old.reader.name}: no texts to compare with.")
    if texts == {(row.text, row.pair) for row in old.texts} and len(old) == len(new):
        raise InputError(
            f"--since {old.reader.name}: it has the same texts as {new.reader.name}. Give an earlier sheet.",
            chinese="用来比较的表格和这张表的文本相同，请换一张更早的。",
        )


def _read_columns(source: Source, wanted: Wanted, options: ReadOptions, may_be_new: bool) -> Sheet:
    reader = Reader(source, Want.TEXTS, replace(options, label=None))
    rows = [row for row in reader if row.text.strip()]
    if not (rows or may_be_new):
        raise InputError(f"{reader.name}: no texts. Give a header row, and a text in each row under it.")
    others = [name for name in reader.seen if name not in reader.used and name.strip()]
    if wanted and isinstance(wanted[0], Target):
        targets = [target for target in wanted if isinstance(target, Target)]
    else:
        targets = parse_targets(wanted, others, may_be_new)  # type: ignore[arg-type]
    headers = {normalised(name): name for name in others}
    if clash := [column.name for column in columns_of(targets) if column.name in reader.used]:
        raise InputError(f"--target {clash[0]}: that is the column of the texts. The others are {listed(others, 30)}.")
    answers = {}
    for target in targets:
        columns = [headers.get(normalised(column.name), column.name) for column in target.columns]
        if missing := [name for name in columns if name not in reader.seen and not may_be_new]:
            raise InputError(f"{reader.name}: no column {missing[0]!r:.40}. Its others are {listed(others, 30)}.")
        for column in columns:
            if sum(normalised(name) == normalised(column) for name in others) > 1:
                raise InputError(f"{reader.name}: two columns are headed {column.strip()!r:.40}. Rename one.")
        reader.used.update(columns)
        answers[target.name] = target.read_cells(reader, rows, columns)
    _read_empty_entity_cells(reader, rows, targets, answers)
    reader.warn_of_unread_texts()
    reader.warn_of_unread_annotations()
    has_pairs = any(row.pair for row in rows)
    texts = [as_example(row if has_pairs else replace(row, pair=None)) for row in rows]
    fitted = [target.fitted(answers[target.name]) for target in targets]
    return Sheet(texts, answers, fitted, reader, [row.record for row in rows])


def _read_empty_entity_cells(
    reader: Reader, rows: list[Row], targets: list[Target], answers: dict[str, list[Answer | None]]
) -> None:
    """An empty cell says that there is no entity if someone has worked on its row, and on that part of the sheet."""
    columns = {target.name: answers[target.name] for target in entity_targets(targets)}
    columns = {name: cells for name, cells in columns.items() if any(cell is not None for cell in cells)}
    if not columns or reader.options.empty_lists == "unlabelled":
        return
    is_filled = [any(cells[place] is not None for cells in answers.values()) for place in range(len(rows))]
    places = [place for place, filled in enumerate(is_filled) if filled or not label_targets(targets)]
    if not reader.options.empty_lists:
        filled = {
            name: [rows[place].number for place in places if cells[place] is not None]
            for name, cells in columns.items()
        }
        spans = [[span for cells in columns.values() for span in cells[place] or ()] for place in places]
        tagged = without_gaps(
            list(zip((as_example(rows[place]) for place in places), spans, strict=True)),
            {row.number for row in rows}.difference(*filled.values()),
        )
        refuse_partial_types(tagged, filled, " If the other rows are not annotated, pass --empty-lists unlabelled.")
        places = [place for place, (_, entities) in zip(places, tagged, strict=True) if entities is not None]
    for cells in columns.values():
        for place in places:
            cells[place] = cells[place] or ()
