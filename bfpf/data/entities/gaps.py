"""Rows and columns that seem not to have been annotated yet. They would teach that there is nothing to find."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby

from ...messages import InputError, log
from ..examples import Example, Span

Rows = list[tuple[Example, list[Span] | None]]

_SHORTEST_RUN, _UNLIKELY, _VERY_UNLIKELY = 5, 0.05, 0.002


def without_gaps(rows: Rows, silent: Collection[int]) -> Rows:
    """`silent` are the numbers of the rows with no entity that do not say so, such as a sheet's empty ones.

    A run of them is not annotated if it is too long for chance, at the rate at which the other rows have no entity.
    """
    places = groupby(range(len(rows)), lambda place: rows[place][0].row in silent and rows[place][1] == [])
    runs = sorted((list(run) for is_silent, run in places if is_silent), key=len, reverse=True)
    others, empty, gaps = len(rows), sum(spans == [] for _, spans in rows), set[int]()
    for run in (run for run in runs if _SHORTEST_RUN <= len(run) < len(rows)):
        rate = (empty - len(run) + 1) / (others - len(run) + 2)
        chances = 1 if run[-1] == len(rows) - 1 else 5 * len(runs)  # People stop at one place more than they skip.
        if chances * rate ** len(run) < _UNLIKELY:
            gaps.update(run)
            others, empty = others - len(run), empty - len(run)
    if gaps:
        log.info(
            f"{rows[min(gaps)][0].where}: {len(gaps):,} rows with no entity stand in long runs, so they are read as "
            "not annotated yet. In a sheet, 无 in a cell says that there is none."
        )
    return [(row, None if place in gaps else spans) for place, (row, spans) in enumerate(rows)]


def refuse_partial_types(rows: Rows, filled: Mapping[str, Sequence[int]], remedy: str = "") -> None:
    """`filled` has the rows in which each type's cell holds something. They must not all be near one end."""
    annotated = [row for row, spans in rows if spans is not None]
    order = {row.row: place for place, row in enumerate(annotated)}
    places = {label: [order[number] for number in numbers if number in order] for label, numbers in filled.items()}
    for label, used in sorted((label, used) for label, used in places.items() if used):
        within = min(used[-1] + 1, len(annotated) - used[0])
        chance = math.prod((within - n) / (len(annotated) - n) for n in range(len(used)))
        if chance < _VERY_UNLIKELY and 2 * within <= len(annotated):
            raise InputError(
                f"{annotated[used[0]].where}: {label!r} is filled in only from here to row {annotated[used[-1]].row}, "
                f"so the other {len(annotated) - within:,} rows would teach that it is absent. Fill it in there too, "
                f"with 无 where it is, or remove its column.{remedy}"
            )
