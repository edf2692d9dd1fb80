"""Texts without their labels: the input of prediction, and the pool of distillation."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..messages import InputError
from .examples import Example
from .options import ReadOptions, Source, Want, source_name
from .rows import Reader, Row

_LONGEST_SAMPLED = 10_000  # characters; no classifier reads further, and a tagger learns more from other texts

# Model-written clauses, on which int8 layers are calibrated and an export is checked when the user gives no texts.
USUAL_TEXTS = [
    "张伟昨天从上海飞到了北京。",
    "物流很快，质量也很好！",
    "用了两天就坏了，太失望了。",
    "主队在下半场连进两球。",
    "清华大学的李娜教授出席了会议。",
    "这款iPhone15Pro的价格又降了。",
    "明天早上七点叫我起床。",
    "央行宣布下调利率。",
]


def as_example(row: Row) -> Example:
    return Example(row.text, row.pair, row=row.number, where=row.where)


def read_texts(source: Source, options: ReadOptions | None = None) -> Iterator[Example]:
    """Every row in order, blank ones included. No label is read, so none can reach a prediction."""
    return map(as_example, Reader(source, Want.TEXTS, options or ReadOptions()))


def sample_texts(source: Source, options: ReadOptions, most: int) -> tuple[list[Example], int]:
    """As `sample`, from a source that must have a text."""
    kept, count = sample(read_texts(source, options), most)
    if not kept:
        raise InputError(f"{source_name(source)}: no texts. Give one text a line.")
    return kept, count


def sample(texts: Iterable[Example], most: int) -> tuple[list[Example], int]:
    """Up to `most` distinct texts in a random order, and how many rows had a text.

    The order is that of their hashes. So adding or removing rows changes no other text's place in it, and what was
    cached for the first of them stays useful.
    """
    kept: dict[bytes, Example] = {}
    count = 0
    for row in (row for row in texts if row.text.strip()):
        count += 1
        if len(row.text) + len(row.pair or "") > _LONGEST_SAMPLED:
            row = replace(row, text=row.text[:_LONGEST_SAMPLED], pair=row.pair and row.pair[:_LONGEST_SAMPLED])
        kept.setdefault(text_hash(row), row)
        if len(kept) > 2 * most:
            kept = {key: kept[key] for key in sorted(kept)[:most]}
    return [kept[key] for key in sorted(kept)[:most]], count


def text_hash(row: Example) -> bytes:
    return hashlib.blake2b(f"{row.text}\0{row.pair or ''}".encode(), digest_size=8).digest()
