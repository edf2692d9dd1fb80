"""New issues that many rows say in a few wordings, such as a stock complaint or a burst of spam."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.stats import binom
from torch import Tensor

Copies = Mapping[str, int]  # the number of rows of each wording

_LEAST_GROWTH, _FEWEST_ROWS, _MOST_WORDINGS, _FALSE_ALARMS = 10, 8, 1000, 0.01


class Repeats:
    """An export may have every row several times, so rows are counted in units of its usual number of copies."""

    def __init__(self, old: Copies, new: Copies) -> None:
        self._old, self._new = _in_units(old), _in_units(new)
        self._size = sum(self._new.values()) / sum(self._old.values())  # of the new sheet, beside the old
        self._repeated = sorted((key for key in new if self._new[key] >= 2), key=lambda key: (-self._new[key], key))
        grown = (key for key in self._repeated if self._new[key] >= _LEAST_GROWTH * self._size * self._old.get(key, 0))
        self.risen = dict.fromkeys(list(grown)[:_MOST_WORDINGS])  # those that the old sheet hardly has

    def bursts(self, points: Tensor, old_points: Tensor, searches: int) -> list[list[int]]:
        """Groups of the `risen`, by their places. Two are linked if each is nearer the other than any old text."""
        if not self.risen:
            return []
        is_near = (points @ points.T > (points @ old_points.T).max(1, keepdim=True).values).numpy()
        _, owners = connected_components(is_near & is_near.T)
        new, old = (np.bincount(owners, [rows.get(key, 0) for key in self.risen]) for rows in (self._new, self._old))
        chance = binom.sf(new.round() - 1, (new + old).round(), self._size / (1 + self._size))
        is_burst = (new >= _FEWEST_ROWS) & (chance <= _FALSE_ALARMS / len(self._repeated) / searches)
        return [np.flatnonzero(owners == group).tolist() for group in np.argsort(-new) if is_burst[group]]


def _in_units(copies: Copies) -> dict[str, float]:
    unit = np.quantile(list(copies.values()), 0.9, method="lower")
    return {key: float(rows / unit) for key, rows in copies.items()}
