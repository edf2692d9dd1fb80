"""Texts without their labels: the input of prediction, and the pool of distillation."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from ..messages import InputError
from .corpora.documents import size
from .examples import Example
from .options import ReadOptions, Source, Want, source_name
from .rows import Reader, Row

Item = TypeVar("Item")

MOST_ROWS = 20_000  # of a sample
_LONGEST_SAMPLED = 10_000  # characters; no classifier reads further, and a tagger learns more from other texts
USUAL_LENGTH, _LONGEST_LENGTH = 480, 8192  # tokens; the first fits in BERT's positions beside a template
LONGEST_WHOLE, WINDOW = 512, 128  # A longer text is read in windows of this many tokens.
FEWEST_OF_A_LABEL = 50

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
        row = shortened(row)
        kept.setdefault(text_hash(row), row)
        if len(kept) > 2 * most:
            kept = {key: kept[key] for key in sorted(kept)[:most]}
    return [kept[key] for key in sorted(kept)[:most]], count


def shortened(row: Example) -> Example:
    """A text as a sample holds it."""
    if len(row.text) + len(row.pair or "") <= _LONGEST_SAMPLED:
        return row
    return replace(row, text=row.text[:_LONGEST_SAMPLED], pair=row.pair and row.pair[:_LONGEST_SAMPLED])


def first_of_each_label(
    rows: Sequence[Item], labels_of: Callable[[Item], Iterable[str]], most: int
) -> tuple[list[Item], list[Item]]:
    """Up to `most` of the rows, in two parts that keep their order: the first few of each label, and further ones.

    So a rare label loses no row to a sample, and the common ones keep their proportions.
    """
    labels = [set(labels_of(row)) for row in rows]
    fewest = min(FEWEST_OF_A_LABEL, max(1, most // (2 * len(set().union(*labels)) or 1)))
    counts, needed, others = Counter[str](), [], []
    for row, names in zip(rows, labels, strict=True):
        if any(counts[name] < fewest for name in names):
            counts.update(names)
            needed.append(row)
        else:
            others.append(row)
    return needed, others[: max(0, most - len(needed))]


def token_count(row: Example, most: int) -> int:
    """About how many tokens a text has, up to `most`. BERT reads a Korean syllable as its letters."""
    return min(most, size(unicodedata.normalize("NFD", f"{row.text[: 24 * most]} {(row.pair or '')[: 24 * most]}")))


def length_for(texts: Sequence[Example]) -> int:
    """The tokens that a classifier of such texts should read.

    That is all that the model has positions for, which costs a short text nothing. Where over a hundredth of the texts
    are longer, it is twice the longest, and is read in windows. Pairs cannot be.
    """
    long = (row for row in texts if 3 * len(row.text) > USUAL_LENGTH)
    counts = [count for row in long if (count := token_count(row, _LONGEST_LENGTH)) > USUAL_LENGTH]
    if 100 * len(counts) <= len(texts) or any(row.pair for row in texts):
        return USUAL_LENGTH
    return min(_LONGEST_LENGTH, 2 ** (2 * max(counts) - 1).bit_length())


def text_hash(row: Example) -> bytes:
    return hashlib.blake2b(f"{row.text}\0{row.pair or ''}".encode(), digest_size=8).digest()
