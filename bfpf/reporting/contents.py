"""What a report says."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np

from ..evaluation.audit import Estimate
from ..evaluation.words import telling_words
from .counting import Change, CountedShare, Mention, changes_since, entities_of, shares_of
from .grouping import Grouping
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


class ColumnReport(Part):
    accuracy: Estimate  # without its shares. Its `reason` is None if the shares are corrected.
    by: dict[str, dict[str, Part]]  # under each `--by` column, and then each of its groups
    quotes: dict[str, list[str]]


class Report(TypedDict):
    file: str
    since: str | None
    rows: int
    shares: dict[str, Any]  # each label's `CountedShare`. If the model has several columns, each column's labels'.
    columns: dict[str, ColumnReport]  # A plain classifier's or tagger's one column is named `label` or `entities`.
    periods: dict[str, str]  # for each `--by` column of dates: "day", "week" or "month"
    changes: list[Change]
    new_groups: list[NewGroup]


def contents(
    new: LabelledSheet,
    groupings: Sequence[Grouping],
    old: LabelledSheet | None = None,
    old_groupings: Sequence[Grouping] = (),
    groups: Sequence[Sequence[int]] = (),
) -> Report:
    """`groups` are the numbers of the texts of each new issue."""
    is_novel = np.zeros(len(new.texts), bool)
    is_novel[[number for members in groups for number in members]] = True
    columns: dict[str, ColumnReport] = {}
    for column in new.columns:

        def part(rows: np.ndarray) -> Part:
            counted = Part(rows=int(rows.sum()), shares=shares_of(new, column, rows)[0])  # noqa: B023
            return {**counted, "entities": entities_of(new, column, rows)} if column.target.by_token else counted  # noqa: B023

        whole = part(np.ones(len(new.owners), bool))
        columns[column.target.name or column.target.key] = {
            **whole,  # type: ignore[typeddict-item]
            "accuracy": {**shares_of(new, column)[1], "shares": {}},
            "by": {
                by.column: {group: part(rows == group) for rows in [np.array(by.groups)] for group in by.order}
                for by in groupings
            },
            "quotes": {} if column.target.by_token else quotes_of(new, column, list(whole["shares"]), is_novel),
        }
    earlier = {by.column: by for by in old_groupings}
    compared = [(earlier[by.column], by) for by in groupings if by.column in earlier and not by.period]
    shares = {name: column["shares"] for name, column in columns.items()}
    return {
        "file": Path(new.sheet.reader.name).name,
        "since": Path(old.sheet.reader.name).name if old else None,
        "rows": len(new.owners),
        "shares": shares if len(shares) > 1 else next(iter(shares.values())),
        "columns": columns,
        "periods": {by.column: by.period for by in groupings if by.period},
        "changes": changes_since(old, new, compared, is_novel[new.owners]) if old else [],
        "new_groups": _described(new, old, groups) if old and groups else [],
    }


def _described(new: LabelledSheet, old: LabelledSheet, groups: Sequence[Sequence[int]]) -> list[NewGroup]:
    others = [row.text for row in old.sheet.texts[:: max(1, len(old.sheet) // _COMPARED_TEXTS)]]
    described = []
    for members in groups:
        texts, rows = [new.texts[number] for number in members], np.flatnonzero(np.isin(new.owners, members))
        [words] = telling_words([[row.text for row in texts[:_COMPARED_TEXTS]]], others)
        numbers = [new.sheet.texts[row].row for row in rows]
        described.append(
            NewGroup(
                words=words,
                texts=[row.text for row in texts],
                rows=len(rows),
                row_numbers=numbers,
                quotes=typical(texts[: max(10, min(200, len(texts) // 2))], 6),
            )
        )
    return described
