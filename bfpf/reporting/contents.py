"""What a report says."""

from collections import Counter
from typing import Any, NotRequired, TypedDict

import numpy as np

from ..evaluation.audit import Estimate
from ..evaluation.labelled import Column
from .aliases import proposed_groups
from .changes import Change, changes_since
from .counting import CountedShare, Mention, entities_of, name_counts, shares_of, unanswered
from .grouping import Grouping, like_groupings
from .history import History, changes_over, lines_of
from .issues import NewGroup, described
from .priorities import Priorities, priorities
from .quotes import quotes_of
from .subject import Subject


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
    searched: bool  # whether there were enough texts to look for new issues
    fix_first: Priorities
    history: History | None
    guessed_groups: list[str]  # the `--by` columns in whose groups the model put some of the rows
    aliases: dict[str, str]
    proposed_aliases: list[list[str]]
    has_texts: bool


def contents(subject: Subject) -> Report:
    new, old, groupings = subject.new, subject.old, subject.groupings
    columns = {name_of(column): _column(subject, column) for column in new.columns}
    shares, history = {name: column["shares"] for name, column in columns.items()}, _history(subject, columns)
    if old:
        changes = changes_since(
            old, new, like_groupings(old.sheet, groupings, subject.aliases), subject.novel_rows, subject.aliases
        )
    else:
        changes = history["changes"] if history else None
    groups = described(subject)
    names = [name_counts(new, column, slice(None), subject.aliases) for column in new.columns if column.target.by_token]
    return {
        "file": subject.names[0],
        "since": subject.names[1],
        "model": subject.model,
        "rows": len(new.owners),
        "hidden_rows": subject.hidden_rows,
        "fix_first": priorities(subject, groups, changes),
        "shares": shares if len(shares) > 1 else next(iter(shares.values())),
        "columns": columns,
        "periods": {by.column: by.period for by in groupings if by.period},
        "zones": {by.column: by.zone for by in groupings if by.zone},
        "guessed_groups": [by.column for by in groupings if by.is_guessed],
        "history": history,
        "changes": changes or [],
        "compared": changes is not None,
        "new_groups": groups,
        "searched": subject.issues is not None,
        "aliases": dict(subject.aliases),
        "proposed_aliases": proposed_groups([*names, *(Counter(by.cells) for by in groupings if not by.period)]),
        "has_texts": True,
    }


def name_of(column: Column) -> str:
    return column.target.name or column.target.key


def _column(subject: Subject, column: Column) -> ColumnReport:
    sheet, target = subject.new, column.target

    def part(rows: np.ndarray, by: Grouping | None = None, group: str = "") -> Part:
        """An audit cannot correct a group that the model made, since it has its own rows in their true groups."""
        counted = Part(rows=int(rows.sum()), shares=shares_of(sheet, column, rows, not (by and by.is_guessed)))
        if by and by.column == name_of(column):  # An aspect is broken down by its polarities alone.
            counted["shares"] = {
                label: share for label, share in counted["shares"].items() if target.subject(label) == group
            }
        if target.by_token:
            counted["entities"] = entities_of(sheet, column, rows, subject.aliases)
        if by and group in by.partial:
            counted["partial"] = True
        return counted

    whole, has_parts = (
        part(np.ones(len(sheet.owners), bool)),
        any(target.subject(label) != label for label in target.labels),
    )
    quotes = {} if target.by_token else quotes_of(sheet, column, list(whole["shares"]), subject.novel_texts)
    return {
        **whole,  # type: ignore[typeddict-item]
        "accuracy": {**column.estimate(sheet.repeats()), "shares": {}},
        "unanswered": unanswered(sheet, column),
        "by": {
            by.column: {group: part(rows, by, group) for group, rows in by.rows.items()}
            for by in subject.groupings
            if has_parts or by.column != name_of(column)
        },
        "quotes": {label: [sheet.texts[number].text for number in numbers] for label, numbers in quotes.items()},
    }


def _history(subject: Subject, columns: dict[str, ColumnReport]) -> History | None:
    if not (by := subject.time):
        return None
    lines = {}
    for name, column in columns.items():
        parts = [column["by"][by.column][period] for period in by.periods]
        lines[name] = lines_of(
            [part["shares"] for part in parts], [part["rows"] for part in parts], list(column["shares"])
        )
    return History(
        by=by.column,
        periods=list(by.periods),
        lines=lines,
        changes=changes_over(subject.new, subject.usual_periods, subject.aliases),
    )
