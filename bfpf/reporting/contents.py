"""What a report says."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np

from ..data.examples import Example
from ..evaluation.audit import Estimate
from ..evaluation.labelled import Column
from ..evaluation.words import telling_words
from .changes import Change, changes_since
from .counting import CountedShare, Mention, entities_of, shares_of, unanswered
from .grouping import Grouping, like_groupings
from .labelled import LabelledSheet
from .quotes import quotes_of, typical

_COMPARED_TEXTS = 2000


class NewGroup(TypedDict):
    words: list[str]
    texts: list[str]  # the most typical first
    rows: int
    row_numbers: list[int]
    quotes: list[str]


class Part(TypedDict):
    """Of the whole sheet, or of one group of its rows."""

    rows: int
    shares: dict[str, CountedShare]
    entities: NotRequired[list[Mention]]
    partial: NotRequired[bool]  # for a first or a last period that the sheet covers only in part


class ColumnReport(Part):
    accuracy: Estimate  # without its shares. Its `reason` is None if the shares are corrected.
    unanswered: int  # the rows that no person answered
    by: dict[str, dict[str, Part]]  # under each `--by` column, and then each of its groups
    quotes: dict[str, list[str]]


class Report(TypedDict):
    file: str
    since: str | None
    model: str | None  # the id of the model that gave the labels which no person did
    rows: int
    hidden_rows: int  # among those, by a workbook's filter
    shares: dict[str, Any]  # each label's `CountedShare`. If the model has several columns, each column's labels'.
    columns: dict[str, ColumnReport]  # A plain classifier's or tagger's one column is named `label` or `entities`.
    periods: dict[str, str]  # for each `--by` column of dates: "day", "week" or "month"
    zones: dict[str, str]  # for each of those whose times name a zone, the one in which its days are counted
    changes: list[Change]
    compared: bool  # whether both sheets had labels to compare
    new_groups: list[NewGroup]
    searched: bool  # whether both sheets had enough texts to look for new issues


def contents(
    model: str | None,
    new: LabelledSheet,
    groupings: Sequence[Grouping],
    old: LabelledSheet | None = None,
    issues: Sequence[Sequence[int]] | None = None,
) -> Report:
    """`issues` are the places of each new issue's rows, or None if there were too few texts to search."""
    is_novel = np.zeros(len(new.texts), bool)
    is_novel[new.numbers_of([row for rows in issues or () for row in rows])] = True
    columns = {
        column.target.name or column.target.key: _column(new, column, groupings, is_novel) for column in new.columns
    }
    shares = {name: column["shares"] for name, column in columns.items()}
    changes = changes_since(old, new, like_groupings(old.sheet, groupings), is_novel[new.owners]) if old else None
    return {
        "file": Path(new.sheet.reader.name).name,
        "since": Path(old.sheet.reader.name).name if old else None,
        "model": model,
        "rows": len(new.owners),
        "hidden_rows": new.sheet.hidden_rows,
        "shares": shares if len(shares) > 1 else next(iter(shares.values())),
        "columns": columns,
        "periods": {by.column: by.period for by in groupings if by.period},
        "zones": {by.column: by.zone for by in groupings if by.zone},
        "changes": changes or [],
        "compared": changes is not None,
        "new_groups": [_described(new, old, new.numbers_of(rows)) for rows in issues or ()] if old else [],
        "searched": issues is not None,
    }


def _column(sheet: LabelledSheet, column: Column, groupings: Sequence[Grouping], is_novel: np.ndarray) -> ColumnReport:
    def part(rows: np.ndarray, is_partial: bool = False) -> Part:
        counted = Part(rows=int(rows.sum()), shares=shares_of(sheet, column, rows))
        if column.target.by_token:
            counted["entities"] = entities_of(sheet, column, rows)
        if is_partial:
            counted["partial"] = True
        return counted

    whole = part(np.ones(len(sheet.owners), bool))
    return {
        **whole,  # type: ignore[typeddict-item]
        "accuracy": {**column.estimate(sheet.repeats()), "shares": {}},
        "unanswered": unanswered(sheet, column),
        "by": {
            by.column: {group: part(rows == group, group in by.partial) for group in by.order}
            for by, rows in ((by, np.array(by.groups)) for by in groupings)
        },
        "quotes": {} if column.target.by_token else quotes_of(sheet, column, list(whole["shares"]), is_novel),
    }


def _described(new: LabelledSheet, old: LabelledSheet, members: Sequence[int]) -> NewGroup:
    others = [old.plain[number].text for number in old.owners[:: max(1, len(old.owners) // _COMPARED_TEXTS)]]
    texts, rows = [new.texts[number] for number in members], np.flatnonzero(np.isin(new.owners, members))
    [words] = telling_words([[new.plain[number].text for number in new.owners[rows[:_COMPARED_TEXTS]]]], others)
    # Quotes are chosen by what people wrote, and shown whole.
    central = {
        new.plain[number].text: new.texts[number].text for number in members[: max(10, min(200, len(texts) // 2))]
    }
    return NewGroup(
        words=words,
        texts=list(dict.fromkeys(row.text for row in texts)),
        rows=len(rows),
        row_numbers=[new.sheet.texts[row].row for row in rows],
        quotes=[central[text] for text in typical(list(map(Example, central)), 6)],
    )
