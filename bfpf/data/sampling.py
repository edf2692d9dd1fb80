"""Seeded orders and samples."""

import random
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeVar

import numpy as np

T = TypeVar("T")


@lru_cache(maxsize=4)
def _order(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)


def shuffled(draw: int, count: int, seed: int) -> int:
    """The item to use at the `draw`-th turn: each of `count` once an epoch, in a new order each time."""
    return int(_order(count, seed, draw // count)[draw % count])


def reservoir_sample(items: Iterable[T], most: int, seed: int) -> tuple[list[T], int]:
    """Up to `most` items, drawn evenly and shuffled, and how many items there were."""
    generator = random.Random(seed)
    kept: list[T] = []
    count = 0
    for count, item in enumerate(items, 1):
        if len(kept) < most:
            kept.append(item)
        elif (place := generator.randrange(count)) < most:
            kept[place] = item
    generator.shuffle(kept)
    return kept, count
