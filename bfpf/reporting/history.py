"""Each label's share from period to period, and where it changed.

It is circular binary segmentation (Olshen et al. 2004): the run of periods that differs most from the others is tested
as two sheets are, under Bonferroni's correction for every run and label, and then each part is searched again.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypedDict

import numpy as np
from scipy.special import xlogy

from ..evaluation.audit import Share
from ..evaluation.intervals import wilson
from .aliases import Aliases
from .changes import FALSE_ALARMS, Change, Comparison
from .counting import CountedShare
from .labelled import LabelledSheet

_LEAST_GAIN = 4.0  # of the log-likelihood. A run with less is not tested.


class History(TypedDict):
    by: str
    periods: list[str]
    lines: dict[str, dict[str, list[Share]]]  # under each column and label
    changes: list[Change]


def with_chance(share: CountedShare | None, rows: int) -> Share:
    """A period's rows are a sample of what people think. An audit's interval is added to that one in quadrature."""
    value = share["share"] if share else 0.0
    ends = zip(wilson(value * rows, rows), (share["low"], share["high"]) if share else (None, None), strict=True)
    below, above = (float(np.hypot(chance - value, 0 if audit is None else audit - value)) for chance, audit in ends)
    return Share(share=value, low=max(0.0, value - below), high=min(1.0, value + above))


def lines_of(
    periods: Sequence[Mapping[str, CountedShare]], rows: Sequence[int], labels: Sequence[str]
) -> dict[str, list[Share]]:
    return {
        label: [with_chance(shares.get(label), count) for shares, count in zip(periods, rows, strict=True)]
        for label in labels
    }


def changes_over(sheet: LabelledSheet, periods: Mapping[str, np.ndarray], aliases: Aliases) -> list[Change]:
    """`periods` mark the rows of each. The changes are in the order of time."""
    comparisons = [Comparison(sheet, sheet, place, aliases) for place in range(len(sheet.columns))]
    names, rows = list(periods), np.stack(list(periods.values()))
    runs = len(names) * (len(names) - 1) / 2
    level, changes = FALSE_ALARMS / max(1, runs * sum(len(own.labels) for own in comparisons)), list[Change]()
    texts = [np.unique(sheet.owners[own]) for own in rows]
    for comparison in (own for own in comparisons if own.labels):
        counts = np.array([comparison.marks[0][own].sum(0).A1 for own in texts])
        for label, hits in zip(comparison.labels, counts.T, strict=True):
            line = _Line(comparison, label, rows, hits, np.array(list(map(len, texts))))
            found = dict(line.cuts(0, len(names), level))
            parts = [np.logical_or.reduce(rows[start:end]) for start, end in pairwise([0, *sorted(found), len(names)])]
            for cut, (before, after) in zip(sorted(found), pairwise(parts), strict=True):
                if (change := line.tested(before, after)) and change["p_value"] < 2 * FALSE_ALARMS:
                    changes.append({**change, "p_value": found[cut], "period": names[cut]})
    return sorted(changes, key=lambda change: names.index(change["period"]))


@dataclass(frozen=True)
class _Line:
    comparison: Comparison
    label: str
    rows: np.ndarray  # marks those of each period
    hits: np.ndarray  # how many of each period's different texts have the label
    sizes: np.ndarray

    def tested(self, before: np.ndarray, after: np.ndarray) -> Change | None:
        return next(
            (change for change in self.comparison.tested(None, before, after) if change["label"] == self.label), None
        )

    def cuts(self, first: int, last: int, level: float) -> Iterator[tuple[int, float]]:
        """The periods between `first` and `last` with which a new share begins, each with its p-value."""
        if last - first < 2 or not (run := _most_different(self.hits[first:last], self.sizes[first:last])):
            return
        start, end = first + run[0], first + run[1]
        inside = np.logical_or.reduce(self.rows[start:end])
        if (change := self.tested(np.logical_or.reduce(self.rows[first:last]) & ~inside, inside)) and change[
            "p_value"
        ] <= level:
            yield from ((cut, change["p_value"]) for cut in (start, end) if cut < last)
            for part in pairwise([first, start, end, last]):
                yield from self.cuts(*part, level)


def _most_different(hits: np.ndarray, sizes: np.ndarray) -> tuple[int, int] | None:
    """By the binomial likelihood. A run that ends before the last period makes two changes, and so must gain more."""

    def likelihood(right: np.ndarray, count: np.ndarray) -> np.ndarray:
        return xlogy(right, right) + xlogy(count - right, count - right) - xlogy(count, count)

    (starts, ends), hit, size = np.triu_indices(len(hits), 1), hits.cumsum(dtype=float), sizes.cumsum(dtype=float)
    inside, count = hit[ends] - hit[starts], size[ends] - size[starts]
    gains = likelihood(inside, count) + likelihood(hit[-1] - inside, size[-1] - count) - likelihood(hit[-1], size[-1])
    best = (gains - _LEAST_GAIN * (ends < len(hits) - 1)).argmax()
    return (int(starts[best]) + 1, int(ends[best]) + 1) if gains[best] >= _LEAST_GAIN else None
