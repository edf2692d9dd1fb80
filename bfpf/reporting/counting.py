"""Shares, and the most frequent entities."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypedDict

import numpy as np

from ..data.examples import Example
from ..evaluation.labelled import Column
from ..targets.base import Answer
from .aliases import Aliases
from .labelled import LabelledSheet

_MOST_ENTITIES = 20


class CountedShare(TypedDict):
    rows: int  # that have the label. It is always the share's part of all the rows, so an audit corrects it too.
    share: float  # With an audit, it is corrected for the model's errors.
    low: float | None  # The interval is None without one.
    high: float | None


class Mention(TypedDict):
    text: str
    rows: int


def shares_of(
    labelled: LabelledSheet, column: Column, rows: np.ndarray, may_correct: bool = True
) -> dict[str, CountedShare]:
    """Among some of the rows, the commonest label first. Every part of a sheet has the basis that the whole has."""
    repeats, every = labelled.repeats(rows), labelled.repeats()
    figures, total = column.estimate(repeats, every), int(repeats.sum())
    is_audited = may_correct and not figures["reason"] and any(column.audit.weights[list(column.audit.answers)])
    if not is_audited and unanswered(labelled, column):
        counts = _counts(repeats, lambda number: column.target.names(column.final(number)))
        shares = {
            label: CountedShare(rows=counts[label], share=counts[label] / total, low=None, high=None)
            for label in figures["shares"]
        }
    else:
        shares = {
            label: CountedShare(rows=round(share["share"] * total), **share)
            for label, share in figures["shares"].items()
        }
    return dict(sorted(shares.items(), key=lambda item: -item[1]["share"]))


def unanswered(labelled: LabelledSheet, column: Column) -> int:
    """How many rows no person has answered."""
    repeats = labelled.repeats()
    return int(repeats.sum() - repeats[list(column.given)].sum())


def entities_of(labelled: LabelledSheet, column: Column, rows: np.ndarray, aliases: Aliases) -> list[Mention]:
    return [
        Mention(text=text, rows=count)
        for text, count in name_counts(labelled, column, rows, aliases).most_common(_MOST_ENTITIES)
    ]


def name_counts(labelled: LabelledSheet, column: Column, rows: np.ndarray | slice, aliases: Aliases) -> Counter[str]:
    return _counts(labelled.repeats(rows), lambda number: names_of(labelled, column, number, aliases))


def names_of(labelled: LabelledSheet, column: Column, number: int, aliases: Aliases) -> list[str]:
    """A text's labels, or its entities."""
    answer = column.final(number)
    return mentions(labelled.texts[number], answer, aliases) if column.target.by_token else column.target.names(answer)


def mentions(row: Example, answer: Answer, aliases: Aliases) -> list[str]:
    return [aliases.get(text := row.text[start:end], text) for start, end, _ in answer]


def members_of(labelled: LabelledSheet, column: Column) -> dict[str, list[int]]:
    """The texts of each label."""
    members: dict[str, list[int]] = {}
    for number in range(len(labelled.texts)):
        for label in column.target.names(column.final(number)):
            members.setdefault(label, []).append(number)
    return members


def _counts(repeats: np.ndarray, names: Callable[[int], Iterable[str]]) -> Counter[str]:
    counts = Counter[str]()
    for number in np.flatnonzero(repeats).tolist():
        for name in dict.fromkeys(names(number)):
            counts[name] += int(repeats[number])
    return counts
