"""Texts without their labels: the input of prediction, and the pool of distillation."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..messages import InputError
from .examples import Example
from .options import ReadOptions, Source, Want, source_name
from .rows import Reader, Row

_LONGEST_SAMPLED = 10_000  # characters; no classifier reads further, and a tagger learns more from other texts


def as_example(row: Row) -> Example:
    return Example(row.text, row.pair, row=row.number, where=row.where)


def read_texts(source: Source, options: ReadOptions | None = None) -> Iterator[Example]:
    """Every row in order, blank ones included. No label is read, so none can reach a prediction."""
    return map(as_example, Reader(source, Want.TEXTS, options or ReadOptions()))


def sample_texts(source: Source, options: ReadOptions, most: int, seed: int) -> tuple[list[Example], int]:
    """Up to `most` distinct texts, drawn evenly and shuffled, and how many rows had a text."""
    kept, count = sample(read_texts(source, options), most, seed)
    if not kept:
        raise InputError(f"{source_name(source)}: no texts. Give one text a line.")
    return kept, count


def sample(texts: Iterable[Example], most: int, seed: int) -> tuple[list[Example], int]:
    def cut(row: Example) -> Example:
        if len(row.text) + len(row.pair or "") <= _LONGEST_SAMPLED:
            return row
        return replace(row, text=row.text[:_LONGEST_SAMPLED], pair=row.pair and row.pair[:_LONGEST_SAMPLED])

    kept, count = _reservoir_sample((cut(row) for row in texts if row.text.strip()), most, seed)
    return list(dict.fromkeys(kept)), count


def _reservoir_sample(items: Iterable[Example], most: int, seed: int) -> tuple[list[Example], int]:
    """Up to `most` items, drawn evenly and shuffled, and how many items there were."""
    generator = random.Random(seed)
    kept: list[Example] = []
    count = 0
    for count, item in enumerate(items, 1):
        if len(kept) < most:
            kept.append(item)
        elif (place := generator.randrange(count)) < most:
            kept[place] = item
    generator.shuffle(kept)
    return kept, count
