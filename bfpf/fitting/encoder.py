"""A model whose output for each text is computed once."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch

from ..data.corpora.documents import size
from ..data.examples import Example, Key
from ..messages import advance, progress
from ..storage.cache import Arrays, TextCache
from ..training.processes import agreed, distributed_map, processes
from ..training.stages import fingerprint

_METHOD_VERSION = 3  # Raise this when a change to the code changes what an encoder makes of the same text.
_CHUNK_TOKENS = 6000  # A kill loses at most this much work: a few seconds of it.
_FRAME_TOKENS = 10  # about what a template, [CLS] and [SEP] add


def token_counts(texts: Sequence[Example], max_length: int) -> list[int]:
    """About how many tokens a deep model reads of each text. It needs no tokenizer, so no model has to be opened."""
    most = 8 * max_length
    return [min(size(f"{row.text[:most]} {(row.pair or '')[:most]}"), max_length) + _FRAME_TOKENS for row in texts]


class Encoder(ABC):
    """A subclass is a dataclass whose fields are all that decides its outputs, because they are the cache's key."""

    max_length: int
    reader_name = "The teacher"

    @abstractmethod
    def compute(self, texts: Sequence[Example]) -> list[Arrays]:
        """Runs the model, which is opened on the first call."""

    def release(self) -> None:
        """Frees the model's memory. It is opened again if another text needs it."""
        self.__dict__.pop("model", None)

    @cached_property
    def cache(self) -> TextCache:
        return TextCache(fingerprint(_METHOD_VERSION, self))

    @cached_property
    def _known(self) -> tuple[dict[Key, np.ndarray], threading.RLock]:
        return {}, threading.RLock()

    def has_read(self, row: Example) -> bool:
        return (row.text, row.pair) in self._known[0]

    def states(self, texts: Sequence[Example]) -> np.ndarray:
        """Each text's entry `states`. Those that were read once stay in memory, and one thread reads at a time."""
        known, lock = self._known
        if new := [row for row in texts if not self.has_read(row)]:
            with lock:
                known |= {(new[index].text, new[index].pair): entry["states"] for index, entry in self.encode(new)}
        return np.stack([known[row.text, row.pair] for row in texts])

    def encode(self, texts: Sequence[Example]) -> Iterator[tuple[int, Arrays]]:
        """Each text's number and its outputs: first those that are cached, and then the others, longest first."""
        missing: dict[Example, list[int]] = {}
        for start in range(0, len(texts), 1000):
            for index, entry in enumerate(self.cache.get(texts[start : start + 1000]), start):
                if entry:
                    yield index, entry
                else:
                    missing.setdefault(Example(texts[index].text, texts[index].pair), []).append(index)
        # Processes share the texts that the first one lacks. On other machines, they may lack further ones.
        shared = agreed(list(missing))
        for new, is_shared in ((shared, True), (list(missing.keys() - set(shared)), False)):
            for text, entry in self._computed(new, is_shared) if new else ():
                yield from ((index, entry) for index in missing.get(text, ()))

    def _computed(self, texts: list[Example], is_shared: bool) -> Iterator[tuple[Example, Arrays]]:
        counts = token_counts(texts, self.max_length)
        chunks: list[list[Example]] = []
        room = 0
        for count, text in sorted(zip(counts, texts, strict=True), key=lambda counted: -counted[0]):
            if room < count:
                chunks.append([])
                room = _CHUNK_TOKENS * (32 if torch.cuda.is_available() else 1)
            chunks[-1].append(text)
            room -= count
        step = processes().num_processes if is_shared else 1
        with progress(f"{self.reader_name} reads {len(texts):,} new texts", sum(counts)):
            for turn in (chunks[start : start + step] for start in range(0, len(chunks), step)):
                results = distributed_map(self.compute, turn) if is_shared else map(self.compute, turn)
                for chunk, entries in zip(turn, results, strict=True):
                    self.cache.put(chunk, entries)
                    advance(sum(token_counts(chunk, self.max_length)))
                    yield from zip(chunk, entries, strict=True)
