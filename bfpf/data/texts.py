"""Texts without their labels: the input of prediction, and the pool of distillation."""

from collections.abc import Iterator

from ..messages import InputError
from .examples import Example
from .rows import Columns, Source, read_rows, source_name
from .sampling import reservoir_sample


def read_texts(source: Source, columns: Columns | None = None) -> Iterator[Example]:
    """Every row in order, blank ones included. No label is read, so none can reach a prediction."""
    return (Example(row.text, row.pair, where=row.where) for row in read_rows(source, columns))


def sample_texts(source: Source, columns: Columns, most: int, seed: int) -> tuple[list[Example], int]:
    """Up to `most` distinct texts, drawn evenly and shuffled, and how many rows had a text."""
    texts = (row for row in read_texts(source, Columns(columns.text, columns.pair)) if row.text.strip())
    kept, count = reservoir_sample(texts, most, seed)
    if not kept:
        raise InputError(f"{source_name(source)}: no texts. Give one text a line.")
    return list(dict.fromkeys(kept)), count
