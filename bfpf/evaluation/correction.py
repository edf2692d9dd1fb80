"""A model's counts, corrected by an audit. Shapes: N audited texts, C labels."""

from dataclasses import dataclass
from typing import Self, TypedDict

import numpy as np

from .intervals import clopper_pearson, wilson

_PRIOR = 0.25  # rows, which only matter to a label that the audit hardly saw given
_TAIL = 0.02  # Intervals of small counts hold a little less often than they say, so these aim at 96%.


class Rate(TypedDict):
    value: float | None  # None if the audit has no row that bears on it
    low: float
    high: float


class LabelScores(TypedDict):
    precision: Rate
    recall: Rate


@dataclass(frozen=True)
class Confusion:
    """Each is (C,), and counts audited texts by their weights."""

    right: np.ndarray  # The model gave the label, and so did the person.
    wrong: np.ndarray
    missed: np.ndarray
    neither: np.ndarray

    @classmethod
    def of(cls, truth: np.ndarray, guess: np.ndarray, weights: np.ndarray) -> Self:
        """From (N, C) marks."""
        return cls(*(weights @ marks for marks in (truth & guess, ~truth & guess, truth & ~guess, ~truth & ~guess)))

    def shares(self, predicted: np.ndarray, doubt: float = 0.0, is_exclusive: bool = False) -> np.ndarray:
        """(3, C): each label's true share and its interval, among rows of which the model gave it these shares.

        It is PPI++ (Angelopoulos, Duchi and Zrnic 2023), whose best weight for a label of yes or no amounts to counting
        the rows that were given it apart from the others. Their two intervals are joined as Zou and Donner's (2008)
        are. Where the audit alone has a narrower one, that is given. `doubt` widens either.
        """
        count = self.right + self.wrong + self.missed + self.neither
        if not count.any():
            return np.stack([predicted, np.zeros_like(predicted), np.ones_like(predicted)])
        usual, parts = (
            self.right.sum() / max(1e-9, (self.right + self.wrong).sum()),
            np.stack([predicted, 1 - predicted]),
        )
        hits, sizes = (
            np.stack([self.right, self.missed]),
            np.stack([self.right + self.wrong, self.missed + self.neither]),
        )
        rates = (hits + _PRIOR * np.array([[usual], [0]])) / (sizes + _PRIOR)
        share, (low, high) = (parts * rates).sum(0), _jeffreys(hits, sizes)
        below, above = (np.sqrt(((parts * reach.clip(min=0)) ** 2).sum(0)) for reach in (rates - low, high - rates))
        joined = np.stack([share, share - below, share + above])
        alone = np.stack([hits.sum(0) / count, *np.transpose(list(map(wilson, hits.sum(0), count)))])
        share, low, high = np.where(alone[2] - alone[1] < below + above, alone, joined)
        share = share / (share.sum() if is_exclusive else 1)
        return np.stack([share, np.minimum(share, low - doubt), np.maximum(share, high + doubt)]).clip(0, 1)

    def scores(self) -> list[LabelScores]:
        counts = zip(self.right.tolist(), self.wrong.tolist(), self.missed.tolist(), strict=True)
        return [
            LabelScores(precision=_rate(right, wrong), recall=_rate(right, missed)) for right, wrong, missed in counts
        ]


def _jeffreys(hits: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from scipy.special import betaincinv  # An export's small install does without it.

    misses = (sizes - hits).clip(min=0)
    low, high = (betaincinv(hits + 0.5, misses + 0.5, tail) for tail in (_TAIL, 1 - _TAIL))
    return np.where(hits > 1e-9, low, 0), np.where(misses > 1e-9, high, 1)


def _rate(right: float, wrong: float) -> Rate:
    low, high = clopper_pearson(right, right + wrong)
    return Rate(value=right / (right + wrong) if right + wrong else None, low=low, high=high)


def rows_to_halve(audited: int, rest: int) -> int:
    """It takes three times as many again, or fewer where that would use up much of the `rest`."""
    return round(3 * audited * rest / (rest + 4 * audited))
