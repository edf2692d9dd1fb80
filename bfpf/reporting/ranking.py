"""Complaints, ranked by their cost or else by their size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NotRequired, TypedDict

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..evaluation.audit import Share
from ..evaluation.labelled import Column
from .costs import Audited, Figures, costs, ranks, sizes
from .counting import CountedShare, unanswered
from .labelled import LabelledSheet

_FEWEST_TEXTS, _MOST_RANKED = 5, 60
_COMMON = 0.02  # of the rows
_INSEPARABLE = 0.9  # the correlation of two complaints whose costs no regression can tell apart


class Interval(TypedDict):
    value: float
    low: float | None  # There is no interval unless people answered every row, or an audit measured the model's errors.
    high: float | None


class Quote(TypedDict):
    text: str
    start: NotRequired[int]  # of the clause that says it
    end: NotRequired[int]


class Trend(TypedDict):
    direction: str  # "rose", "fell", "steady", "new", or "unknown" if there is nothing to compare with
    period: NotRequired[str]  # since which
    old_period: NotRequired[str]  # from which the old share held, if not from the start
    old: NotRequired[float]
    new: NotRequired[float]


class Complaint(CountedShare):
    name: str
    label: str | None  # It is None for a new issue, which has its place in `new_groups` instead.
    issue: int | None
    trend: Trend
    line: list[Share]  # in a history
    quotes: list[Quote]
    rank: NotRequired[int]  # Those that cannot be told apart have the same.
    together_with: NotRequired[list[str]]  # complaints that come so often with it that their cost is counted as its own
    stars_lost: NotRequired[Interval]  # by a row that has it, other things being equal
    cost: NotRequired[Interval]  # the stars that the mean of all the rows loses by it


@dataclass(frozen=True)
class Candidate:
    complaint: Complaint
    rows: np.ndarray  # marks those that have it
    is_sure: bool  # whether it is known to be a complaint. Otherwise it is one only if it costs stars.
    chances: np.ndarray | None = None  # how likely each row is to have it, if the model says


def can_cost(sheet: LabelledSheet, candidates: Sequence[Candidate], stars: np.ndarray) -> bool:
    """Whether the stars vary, and are on so many rows that no common complaint would be left out for lack of them."""
    is_rated, wordings = ~np.isnan(stars), sheet.wordings[sheet.owners]
    return len(np.unique(stars[is_rated])) > 1 and not any(
        len(np.unique(wordings[own.rows & is_rated])) < _FEWEST_TEXTS <= len(np.unique(wordings[own.rows])) / 2
        for own in candidates
        if own.complaint["share"] >= _COMMON
    )


def ranked(
    sheet: LabelledSheet, candidates: Sequence[Candidate], stars: np.ndarray | None, column: Column | None
) -> tuple[list[Complaint], bool]:
    """Also says whether the costs are corrected by the audit of the `column` of complaints."""
    is_used = np.ones(len(sheet.owners), bool) if stars is None else ~np.isnan(stars)
    wordings = sheet.wordings[sheet.owners][is_used]

    def texts_of(rows: np.ndarray) -> int:
        return len(np.unique(wordings[rows]))

    common = sorted(candidates, key=lambda own: -own.complaint["share"])[:_MOST_RANKED]
    if not (
        common := [
            own for own in common if texts_of(own.rows[is_used]) >= _FEWEST_TEXTS and not own.rows[is_used].all()
        ]
    ):
        return [], False
    marks, complaints = (
        np.stack([own.rows[is_used] for own in common], 1).astype(float),
        [own.complaint for own in common],
    )
    if stars is None:
        figures = sizes(marks, wordings)._replace(values=np.array([own["share"] for own in complaints]))
        return _in_order(complaints, figures), False

    _, groups = connected_components(np.atleast_2d(np.corrcoef(marks.T)) > _INSEPARABLE)
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]

    def merged(own: np.ndarray) -> np.ndarray:
        return np.stack([own[:, places].max(1) for places in members], 1)

    # A regression on the model's answers would have each loss shrunk by its mistakes. On its probabilities it has not.
    chances = np.stack([(own.rows if own.chances is None else own.chances)[is_used] for own in common], 1).astype(float)
    audited, corrected = _audited(sheet, column, complaints, chances, is_used) if column else (None, set())
    is_exact = not (column and unanswered(sheet, column))
    is_corrected = np.array([corrected.issuperset(places) for places in members])
    losses, totals = costs(merged(chances), stars[is_used], wordings)
    if audited:  # To the other complaints, the audit would add nothing but its noise.
        better = costs(merged(chances), stars[is_used], wordings, audited._replace(guesses=merged(audited.guesses)))
        losses, totals = (new.where(is_corrected, old) for new, old in zip(better, (losses, totals), strict=True))
    texts, kept = np.array([texts_of(own > 0) for own in merged(marks).T]), []
    for number, (first, *others) in enumerate(members):
        complaint, is_true = complaints[first], is_exact or is_corrected[number]
        complaint["stars_lost"], complaint["cost"] = (
            _interval(own.values[number], own.reach(texts)[number] if is_true else None, np.ptp(stars[is_used]))
            for own in (losses, totals)
        )
        complaint["together_with"] = [complaints[other]["name"] for other in others]
        kept += [number] * (common[first].is_sure or complaint["stars_lost"]["value"] > 0)
    figures = Figures(totals.values[kept], totals.covariance[np.ix_(kept, kept)])
    return _in_order([complaints[members[number][0]] for number in kept], figures), bool(audited)


def _audited(
    sheet: LabelledSheet, column: Column, complaints: Sequence[Complaint], marks: np.ndarray, is_used: np.ndarray
) -> tuple[Audited | None, set[int]]:
    """Also the places of the complaints that it corrects. For one of which it has few rows, no interval would hold."""
    owners, audit = sheet.owners[is_used], column.audit
    rows = np.flatnonzero(np.isin(owners, list(audit.answers)) & (audit.weights[owners] > 0))
    rest = int((~np.isin(owners, list(column.given))).sum())
    if audit.reason or not (rest and len(rows) and column.predicted):
        return None, set()
    guesses = marks[rows].copy()
    is_common = marks[rows].sum(0) >= _FEWEST_TEXTS
    labels = {place: label for place, own in enumerate(complaints) if is_common[place] and (label := own["label"])}
    if not labels:
        return None, set()
    for place, label in labels.items():
        given = [label in column.predicted[number] for number in owners[rows]]
        guesses[:, place] = column.details[label].scores[owners[rows]] if label in column.details else given
    weights = audit.weights[owners[rows]] / np.bincount(owners)[owners[rows]]
    return Audited(rows, guesses, weights * rest / weights.sum()), set(labels)


def _interval(value: float, reach: float | None, scale: float) -> Interval:
    """No loss is larger than the `scale` of the stars."""
    if reach is None:
        return Interval(value=float(np.clip(value, -scale, scale)), low=None, high=None)
    value, low, high = np.clip([value, value - reach, value + reach], -scale, scale).tolist()
    return Interval(value=value, low=low, high=high)


def _in_order(complaints: Sequence[Complaint], figures: Figures) -> list[Complaint]:
    given = ranks(figures)
    return [
        {**complaints[place], "rank": given[place]} for place in map(int, np.argsort(-figures.values, kind="stable"))
    ]
