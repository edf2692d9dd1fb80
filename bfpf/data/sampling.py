"""The seeded order in which training draws its rows."""

from functools import lru_cache

import numpy as np


@lru_cache(maxsize=4)
def _order(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)


def shuffled(draw: int, count: int, seed: int) -> int:
    """The item to use at the `draw`-th turn: each of `count` once an epoch, in a new order each time."""
    return int(_order(count, seed, draw // count)[draw % count])
