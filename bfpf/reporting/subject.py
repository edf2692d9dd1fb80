"""What a report is about."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..targets.ratings import Rating
from .aliases import Aliases
from .complaints import Complaints
from .grouping import Grouping
from .labelled import LabelledSheet
from .novelty import find_issues, new_groups


class NewIssue(NamedTuple):
    rows: list[int]  # their places in the sheet, with those of the most typical text first
    period: str | None = None


def time_of(groupings: Sequence[Grouping]) -> Grouping | None:
    """The first that has several periods."""
    return next((by for by in groupings if len(by.periods) > 1), None)


def issues_in(new: LabelledSheet, old: LabelledSheet | None, time: Grouping | None) -> list[NewIssue] | None:
    """Since the `old` sheet, or else from period to period. None if there is too little to compare."""
    if old:
        found = new_groups(old.plain_rows(), new.plain_rows())
        return None if found is None else list(map(NewIssue, found))
    if not time:
        return None
    places, texts, names = (
        [np.flatnonzero(rows).tolist() for rows in time.periods.values()],
        new.plain_rows(),
        list(time.periods),
    )
    issues = find_issues([[texts[place] for place in own] for own in places])
    return (
        None
        if issues is None
        else [NewIssue([places[period][place] for period, place in issue.rows], names[issue.start]) for issue in issues]
    )


@dataclass(frozen=True)
class Subject:
    names: tuple[str, str | None]  # of the sheet, and of what it is compared with
    model: str | None
    new: LabelledSheet
    groupings: Sequence[Grouping] = ()
    old: LabelledSheet | None = None
    issues: Sequence[NewIssue] | None = None
    rating: str | None = None  # the header of the stars
    cells: np.ndarray | None = None  # each row's stars, or NaN
    aliases: Aliases = field(default_factory=dict)
    hidden_rows: int = 0

    @property
    def time(self) -> Grouping | None:
        return time_of(self.groupings)

    @cached_property
    def stars(self) -> np.ndarray | None:
        """Where the stars are a target, a person's answer wins over the cell."""
        rated = (own for own in self.new.columns if isinstance(own.target, Rating) and own.target.name == self.rating)
        if self.cells is None or not (column := next(rated, None)):
            return self.cells
        given = np.array([float(column.given.get(number, ["nan"])[0]) for number in self.new.owners.tolist()])
        return np.where(np.isnan(given), self.cells, given)

    @cached_property
    def novel_rows(self) -> np.ndarray:
        """Marks those of the new issues."""
        return np.isin(np.arange(len(self.new.owners)), [row for issue in self.issues or () for row in issue.rows])

    @cached_property
    def novel_texts(self) -> np.ndarray:
        return np.isin(np.arange(len(self.new.texts)), self.new.owners[self.novel_rows])

    @property
    def usual_periods(self) -> dict[str, np.ndarray]:
        """Without the rows of new issues, which the model would put in some old class, so that it seemed to grow."""
        return {name: rows & ~self.novel_rows for name, rows in self.time.periods.items()} if self.time else {}

    @cached_property
    def complaints(self) -> Complaints | None:
        return Complaints.of(self.new, self.stars)

    @cached_property
    def complaint_sheet(self) -> LabelledSheet | None:
        return self.complaints.sheet_of(self.new) if self.complaints else None
