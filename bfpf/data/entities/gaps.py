"""Rows and columns that seem not to have been annotated yet. They would teach that there is nothing to find."""

import math
from collections import defaultdict
from itertools import takewhile

from ...messages import log
from ..examples import Example, Span

Rows = list[tuple[Example, list[Span] | None]]

_SHORTEST_RUN, _UNLIKELY, _VERY_UNLIKELY = 5, 0.05, 0.002


def with_checked_ending(rows: Rows, by_columns: bool) -> Rows:
    """A long run of rows with no entity at the end of a file may not have been annotated yet.

    An empty list is the file's own word that there is none. Empty cells say nothing, so those rows are unannotated.
    """
    run = len(list(takewhile(lambda row: row[1] == [], reversed(rows))))
    before, ending = rows[: len(rows) - run], rows[len(rows) - run :]
    usual_rate = (sum(spans == [] for _, spans in before) + 1) / (len(before) + 2)
    if run < _SHORTEST_RUN or not before or usual_rate**run >= _UNLIKELY:
        return rows
    problem = (
        f"{ending[0][0].where}: the file ends in {run:,} rows with no entity, which may not have been annotated yet."
    )
    if not by_columns:
        log.warning(f"{problem} If so, remove them, or they teach that there is nothing to find.")
        return rows
    log.info(f"{problem} They are read as unlabelled texts.")
    return before + [(row, None) for row, _ in ending]


def warn_of_partial_types(rows: Rows) -> None:
    """Warns of a type whose entities are all so near one end of the file that it is hardly by chance."""
    annotated = [(row, spans) for row, spans in rows if spans is not None]
    places = defaultdict(list)
    for place, (_, spans) in enumerate(annotated):
        for label in {span.label for span in spans}:
            places[label].append(place)
    for label, own in sorted(places.items()):
        within = min(own[-1] + 1, len(annotated) - own[0])
        chance = math.prod((within - n) / (len(annotated) - n) for n in range(len(own)))
        if chance < _VERY_UNLIKELY and 2 * within <= len(annotated):
            log.warning(
                f"{annotated[own[0]][0].where}: {label!r} is filled in only from here to row "
                f"{annotated[own[-1]][0].row}, so the other {len(annotated) - within:,} rows teach that it is absent. "
                "Fill it in there too, or remove its column."
            )
