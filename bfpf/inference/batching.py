"""Turns texts into batches of token ids. It imports no torch, so that exports can use it too."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from tokenizers import Tokenizer

from ..data.examples import Example

Batch = dict[str, np.ndarray]
IGNORE = -100  # the label of a position that no loss counts

# Large enough for full matrix speed, small enough for the activations to stay in the CPU's cache.
BATCH_TOKENS = 1024
_LONGEST_WORD = 100  # WordPiece makes at most this many tokens of one word, which a cut may have changed.


class Backend(Protocol):
    """A model in torch or in ONNX Runtime."""

    tokenizer: Tokenizer
    labels: list[str]
    max_length: int
    needs_pair: bool
    problem_type: str | None  # as in a transformers config
    columns: dict[str, str]  # those of the file that it was trained from
    batch_tokens: int
    transitions: list[np.ndarray]  # a tagger's: start, step and end

    def __call__(self, batch: Batch) -> np.ndarray: ...


class Encoded(NamedTuple):
    ids: list[int]
    types: list[int]
    cut: bool = False


def plain_copy(tokenizer: Tokenizer, keep_special: bool = False) -> Tokenizer:
    """A copy with no padding or truncation that, unless told to keep them, reads `[MASK]` and its kin as text."""
    copy = Tokenizer.from_str(tokenizer.to_str())
    copy.no_padding()
    copy.no_truncation()
    copy.encode_special_tokens = not keep_special
    return copy


def encode(tokenizer: Tokenizer, rows: Sequence[Example], limit: int) -> list[Encoded]:
    """Each row cut to `limit` tokens of text, by the same rule as the model's template."""
    result, head = [], partial(_head, tokenizer, limit)
    inputs = [(head(row.text), head(row.pair)) if row.pair else head(row.text) for row in rows]
    for found in tokenizer.encode_batch_fast(inputs):
        ids, split = found.ids, found.type_ids.count(0)
        first, second, end = ids[1 : split - 1], ids[split:-1], ids[-1:]
        cut = len(first) + len(second) > limit
        first = ids[:1] + first[: max(limit - len(second), (limit + 1) // 2)] + end
        second = second[: limit + 2 - len(first)] + end if split < len(ids) else []
        result.append(Encoded(first + second, [0] * len(first) + [1] * len(second), cut))
    return result


def _head(tokenizer: Tokenizer, limit: int, text: str) -> str:
    """The start of a long text, with the same first tokens as the whole, so that the rest is never tokenised."""
    size = 2 * (limit + _LONGEST_WORD)
    while size < len(text):
        if len(tokenizer.encode_batch_fast([text[:size]], add_special_tokens=False)[0]) > limit + _LONGEST_WORD:
            return text[:size]
        size *= 4
    return text


def pad(rows: Sequence[Sequence[int]], value: int = 0) -> np.ndarray:
    padded = np.full((len(rows), max(map(len, rows))), value, dtype=np.int64)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded


def collate(rows: Sequence[Encoded]) -> Batch:
    return {
        "input_ids": pad([row.ids for row in rows]),
        "attention_mask": pad([[1] * len(row.ids) for row in rows]),
        "token_type_ids": pad([row.types for row in rows]),
    }


def by_length(rows: Sequence[Encoded], tokens: int = BATCH_TOKENS) -> Iterator[list[int]]:
    """Indices of batches of like length, longest first."""
    order = sorted(range(len(rows)), key=lambda index: -len(rows[index].ids))
    start = 0
    while start < len(order):
        size = max(1, tokens // len(rows[order[start]].ids))
        yield order[start : start + size]
        start += size
