"""Shares, the most frequent entities, and the changes since an earlier sheet."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypedDict

import numpy as np
from scipy.stats import hypergeom

from ..evaluation.audit import Estimate, estimate
from .grouping import Grouping
from .labelled import Column, LabelledSheet

_MOST_ENTITIES, _COMPARED_ENTITIES = 20, 50
_FALSE_ALARMS = 0.05  # the chance that a report on two like sheets lists any change


class CountedShare(TypedDict):
    rows: int  # that have the label: by a person's answer, or else by the model's
    share: float  # With an audit, it is corrected for the model's errors.
    low: float | None  # The interval is None without one.
    high: float | None


class Mention(TypedDict):
    text: str
    rows: int


class Change(TypedDict):
    column: str
    label: str  # or an entity
    group: str | None  # such as `地区: 华东`, or None for the whole sheet
    old: float
    new: float
    p_value: float


def shares_of(
    labelled: LabelledSheet, column: Column, rows: np.ndarray | slice = slice(None)
) -> tuple[dict[str, CountedShare], Estimate]:
    """Among some of the rows, the commonest label first."""
    repeats = labelled.repeats(rows)
    figures, counts = (
        estimate(column.target, column.audit, column.given, column.predicted, repeats, labelled.repeats()),
        _label_counts(column, repeats),
    )
    is_true = not figures["reason"] or all(number in column.given for number in np.flatnonzero(repeats).tolist())
    shares = {
        label: CountedShare(rows=counts[label], **share)
        if is_true
        else CountedShare(rows=counts[label], share=counts[label] / int(repeats.sum()), low=None, high=None)
        for label, share in figures["shares"].items()
    }
    return dict(sorted(shares.items(), key=lambda item: -item[1]["share"])), figures


def entities_of(labelled: LabelledSheet, column: Column, rows: np.ndarray | slice = slice(None)) -> list[Mention]:
    return [
        Mention(text=text, rows=count)
        for text, count in _mention_counts(labelled, column, labelled.repeats(rows)).most_common(_MOST_ENTITIES)
    ]


def _label_counts(column: Column, repeats: np.ndarray) -> Counter[str]:
    counts = Counter[str]()
    for number in np.flatnonzero(repeats).tolist():
        for label in set(column.target.names(column.final(number))):
            counts[label] += int(repeats[number])
    return counts


def _mention_counts(labelled: LabelledSheet, column: Column, repeats: np.ndarray) -> Counter[str]:
    counts = Counter[str]()
    for number in np.flatnonzero(repeats).tolist():
        for mention in dict.fromkeys(labelled.texts[number].text[start:end] for start, end, _ in column.final(number)):
            counts[mention] += int(repeats[number])
    return counts


def changes_since(
    old: LabelledSheet, new: LabelledSheet, groupings: Sequence[tuple[Grouping, Grouping]], is_new_issue: np.ndarray
) -> list[Change]:
    """By Fisher's exact test, under Holm's correction. The clearest come first.

    The rows of new issues are left out, since the model would put them in some old class, which would seem to grow.
    """
    parts: list[tuple[str | None, np.ndarray, np.ndarray]] = [(None, np.ones(len(old.owners), bool), ~is_new_issue)]
    for before, after in groupings:
        shared = (group for group in after.order if group in before.order)
        parts += [
            (
                f"{after.column}: {group}",
                np.array(before.groups) == group,
                (np.array(after.groups) == group) & ~is_new_issue,
            )
            for group in shared
        ]
    tests = sorted(
        (change for part in parts for change in _tested(old, new, *part)), key=lambda change: change["p_value"]
    )
    passed = np.cumprod([change["p_value"] <= _FALSE_ALARMS / (len(tests) - rank) for rank, change in enumerate(tests)])
    return tests[: int(passed.sum())]


def _tested(
    old: LabelledSheet, new: LabelledSheet, group: str | None, old_rows: np.ndarray, new_rows: np.ndarray
) -> Iterator[Change]:
    sides = ((old, old.repeats(old_rows)), (new, new.repeats(new_rows)))
    totals = [int(repeats.sum()) for _, repeats in sides]
    for columns in zip(old.columns, new.columns, strict=True) if all(totals) else ():
        target = columns[1].target
        before, after = (
            _mention_counts(sheet, column, repeats) if target.by_token else _label_counts(column, repeats)
            for (sheet, repeats), column in zip(sides, columns, strict=True)
        )
        labels = [label for label, _ in (before + after).most_common(_COMPARED_ENTITIES if target.by_token else None)]
        counts = np.array([[before[label], after[label]] for label in labels]).reshape(-1, 2)
        drawn = sum(totals), counts.sum(1), totals[1]
        p_values = 2 * np.minimum(hypergeom.cdf(counts[:, 1], *drawn), hypergeom.sf(counts[:, 1] - 1, *drawn))
        for label, (was, now), p_value in zip(
            labels, (counts / totals).tolist(), p_values.clip(max=1).tolist(), strict=True
        ):
            yield Change(column=target.name, label=label, group=group, old=was, new=now, p_value=p_value)
