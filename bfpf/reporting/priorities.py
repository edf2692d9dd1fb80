"""What to fix first: the complaints and the new issues, each with its size, its trend and its quotes."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

import numpy as np

from ..evaluation.labelled import Column
from ..messages import log
from ..targets.aspects import parts_of
from .changes import Change, changes_since
from .counting import CountedShare, members_of, shares_of
from .history import changes_over, lines_of, with_chance
from .issues import NewGroup
from .labelled import LabelledSheet
from .quotes import quotes_of
from .ranking import Candidate, Complaint, Quote, Trend, can_cost, ranked
from .subject import Subject

_QUOTES, _QUIET_PERIODS = 3, 3


class Priorities(TypedDict):
    complaints: list[Complaint]
    column: str | None  # whose labels they are
    basis: str | None  # as `Complaints` has it, or None if there are only new issues
    rating: str | None  # the column of stars
    is_corrected: bool  # whether an audit corrected the costs


def priorities(subject: Subject, groups: Sequence[NewGroup], changes: Sequence[Change] | None) -> Priorities:
    """`changes` are the report's own."""
    column = subject.complaint_sheet.columns[0] if subject.complaint_sheet else None
    candidates, stars = [*_labels(subject, changes), *_issues(subject, groups)], subject.stars
    if stars is not None and not can_cost(subject.new, candidates, stars):
        log.info(f"{subject.rating!r:.40} has too few ratings, or only one value, so complaints are ranked by size.")
        stars = None
    complaints, is_corrected = ranked(subject.new, candidates, stars, column)
    return Priorities(
        complaints=complaints,
        column=column.target.name if column else None,
        basis=subject.complaints.basis if subject.complaints else None,
        rating=None if stars is None else subject.rating,
        is_corrected=is_corrected,
    )


def _labels(subject: Subject, changes: Sequence[Change] | None) -> Iterator[Candidate]:
    if not (subject.complaints and (sheet := subject.complaint_sheet)):
        return
    [column], periods = sheet.columns, list(subject.time.periods.values()) if subject.time else []
    shares = shares_of(sheet, column, np.ones(len(sheet.owners), bool))
    lines = lines_of(
        [shares_of(sheet, column, rows) for rows in periods], [int(rows.sum()) for rows in periods], list(shares)
    )
    if subject.complaints.mood is None:
        changes = changes and [own for own in changes if own["column"] == column.target.name and not own["group"]]
    elif subject.old:
        changes = changes_since(subject.complaints.sheet_of(subject.old), sheet, [], subject.novel_rows, {})
    else:
        changes = changes_over(sheet, subject.usual_periods, {}) if periods else None
    quotes, members = quotes_of(sheet, column, list(shares), subject.novel_texts), members_of(sheet, column)
    for label, share in shares.items():
        quoted = [_quote(sheet, column, label, number) for number in quotes.get(label, [])[:_QUOTES]]
        complaint = Complaint(
            name=label, **share, label=label, issue=None, trend=_trend(label, changes), line=lines[label], quotes=quoted
        )
        rows = np.isin(sheet.owners, members.get(label, []))
        yield Candidate(complaint, rows, subject.complaints.basis != "classes", _chances(sheet, column, label, rows))


def _issues(subject: Subject, groups: Sequence[NewGroup]) -> Iterator[Candidate]:
    """Praise is none, nor is an issue that has ended. One whose first word names a class is listed as that class."""
    classes = {parts_of(label)[0] for label in (subject.complaints.labels if subject.complaints else ())}
    for number, (issue, group) in enumerate(zip(subject.issues or (), groups, strict=True)):
        rows = np.isin(np.arange(len(subject.new.owners)), issue.rows)
        periods = list(subject.time.periods.values()) if subject.time else []
        has_ended = issue.period and not any(rows[own].any() for own in periods[-_QUIET_PERIODS:])
        if not (group["is_praise"] or has_ended or classes.intersection(group["words"][:1])):
            line = [with_chance(_counted(rows[own]), int(own.sum())) for own in periods]
            trend = Trend(direction="new", period=issue.period) if issue.period else Trend(direction="new")
            name, quotes = " · ".join(group["words"][:3]), [Quote(text=text) for text in group["quotes"][:_QUOTES]]
            yield Candidate(
                Complaint(name=name, **_counted(rows), label=None, issue=number, trend=trend, line=line, quotes=quotes),
                rows,
                False,
            )


def _counted(rows: np.ndarray) -> CountedShare:
    return CountedShare(rows=int(rows.sum()), share=float(rows.mean()), low=None, high=None)


def _trend(label: str, changes: Sequence[Change] | None) -> Trend:
    """By its latest change."""
    if not (own := [change for change in changes or () if change["label"] == label]):
        return Trend(direction="unknown" if changes is None else "steady")
    trend = Trend(
        direction="rose" if own[-1]["new"] > own[-1]["old"] else "fell", old=own[-1]["old"], new=own[-1]["new"]
    )
    if "period" in own[-1]:
        trend["period"] = own[-1]["period"]
    if len(own) > 1:
        trend["old_period"] = own[-2]["period"]
    return trend


def _chances(sheet: LabelledSheet, column: Column, label: str, rows: np.ndarray) -> np.ndarray | None:
    """For each row, how likely it is to have the label. People's answers are certain."""
    if label not in column.details:
        return None
    return np.where(np.isin(sheet.owners, list(column.given)), rows, column.details[label].scores[sheet.owners])


def _quote(sheet: LabelledSheet, column: Column, label: str, number: int) -> Quote:
    text, span = sheet.texts[number].text, column.clause(label, number)
    return Quote(text=text, start=span[0], end=span[1]) if span else Quote(text=text)
