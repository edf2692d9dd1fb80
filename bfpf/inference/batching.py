"""Turns texts into batches of token ids. It imports no torch, so that exports can use it too."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np
from tokenizers import Tokenizer

from ..data.examples import Example
from ..targets.base import Target
from .piecewise import PiecewiseTokenizer

Batch = dict[str, np.ndarray]
IGNORE = -100  # the label of a position that no loss counts

# Large enough for full matrix speed, small enough for the activations to stay in the CPU's cache.
BATCH_TOKENS = 1024
_LONGEST_WORD = 100  # WordPiece makes at most this many tokens of one word, which a cut may have changed.


class BatchScores(NamedTuple):
    """A teacher's are each followed by the states that they came from."""

    logits: np.ndarray | None  # (rows, labels)
    emissions: np.ndarray | None  # (tokens of text, tags)


class Backend(Protocol):
    """A model in torch or in ONNX Runtime."""

    tokenizer: PiecewiseTokenizer
    targets: list[Target]
    max_length: int  # of a text or, if the model finds entities, of each of its windows
    needs_pair: bool
    columns: dict[str, str]  # those of the file that it was trained from
    batch_tokens: int
    threads: int  # how many batches it gains by running at once
    transitions: list[list[np.ndarray]]  # for each CRF: start, step and end

    def weights(self) -> Iterator[bytes]: ...

    def run(self, batches: Iterable[Batch]) -> Iterator[BatchScores]: ...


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


def encode(tokenizer: PiecewiseTokenizer, rows: Sequence[Example], limit: int) -> list[Encoded]:
    """Each row cut to `limit` tokens of text, by the same rule as the model's template."""
    result = []
    for row in rows:
        first, second = _head(tokenizer, row.text, limit), _head(tokenizer, row.pair, limit) if row.pair else []
        cut = len(first) + len(second) > limit
        first = [tokenizer.cls, *first[: max(limit - len(second), (limit + 1) // 2)], tokenizer.sep]
        second = [*second[: limit + 2 - len(first)], tokenizer.sep] if row.pair else []
        result.append(Encoded(first + second, [0] * len(first) + [1] * len(second), cut))
    return result


def _head(tokenizer: PiecewiseTokenizer, text: str, limit: int) -> list[int]:
    """More than `limit` of a text's first tokens, if it has them. The rest of a long text is never tokenised."""
    size = 2 * (limit + _LONGEST_WORD)
    while len(ids := tokenizer.ids(text[:size])) <= limit + _LONGEST_WORD and size < len(text):
        size *= 4
    return ids


def pad(rows: Sequence[Sequence[int]], value: int = 0) -> np.ndarray:
    lengths = np.array(list(map(len, rows)))
    padded = np.full((len(rows), lengths.max()), value, dtype=np.int64)
    padded[np.arange(lengths.max()) < lengths[:, None]] = list(chain.from_iterable(rows))
    return padded


def collate(rows: Sequence[Encoded]) -> Batch:
    ids = pad([row.ids for row in rows])
    places, lengths = np.arange(ids.shape[1]), np.array([(len(row.ids), row.types.count(0)) for row in rows])
    mask = places < lengths[:, :1]
    types = mask & (places >= lengths[:, 1:])
    return {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": types.astype(np.int64)}


def by_length(rows: Sequence[Encoded], tokens: int = BATCH_TOKENS) -> Iterator[list[int]]:
    """Indices of batches of like length, longest first."""
    order = sorted(range(len(rows)), key=lambda index: -len(rows[index].ids))
    start = 0
    while start < len(order):
        size = max(1, tokens // len(rows[order[start]].ids))
        yield order[start : start + size]
        start += size
