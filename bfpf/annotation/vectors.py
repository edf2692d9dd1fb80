"""The texts' features: n-grams at once, the base's within seconds, and the deep model's as a thread computes them."""

import threading
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..data.examples import Example
from ..messages import bars_hidden, log
from ..storage.folders import DEFAULT_BASE, SHIPPED_BASE, Name
from ..teacher.base import default_parent
from ..teacher.features.base import BaseFeatures
from ..teacher.features.features import Features
from ..teacher.ngrams import Ngrams
from ..teacher.ridge import Blocks
from ..teacher.scaler import Scaler

NGRAMS, BASE, DEEP = LEVELS = range(3)  # A text's features are its n-grams, and at most one model's beside them.
_FITTED_TEXTS = 20_000
_CHUNKS = {BASE: (1500, 1000), DEEP: (300, 100)}  # the texts that a model reads first, and then at a time
# Of a sheet with more characters than the first, the deep model reads a sample of the second, and those it is asked to.
_LARGE_SHEET, _SAMPLE = 500_000, 150_000


class FeatureModel(Protocol):
    def of(self, texts: Sequence[Example]) -> list[Tensor]: ...

    def of_words(self, words: Sequence[str | None]) -> list[Tensor]: ...


def quick_base(base: Name) -> Name:
    return SHIPPED_BASE if base == DEFAULT_BASE else base


class Vectors:
    def __init__(
        self, texts: list[Example], keys: list[str], base: Name, parents: Sequence[Name], max_length: int
    ) -> None:
        """`texts` and their hashes may grow, after which `extend` must be called."""
        self.texts, self._keys, self._base, self._parents, self._max_length = texts, keys, base, parents, max_length
        self.order = np.argsort(keys, kind="stable")  # It is random, and the same on every machine.
        self.ngrams_of = Ngrams.fit([texts[number] for number in self.order[:_FITTED_TEXTS]])
        self._ngrams = self.ngrams_of(texts)
        self.has = np.zeros((len(LEVELS), len(texts)), bool)  # whether each text has each level's features
        self.has[NGRAMS] = True
        self.failure: str | None = None
        self.may_run, self._stopped, self._lock = threading.Event(), threading.Event(), threading.RLock()
        self._models: dict[int, FeatureModel | None] = {}
        self._scalers: dict[int, Scaler] = {}
        self._dense: dict[int, list[Tensor]] = {NGRAMS: []}
        self._words: dict[tuple[int, str], tuple[tuple[str | None, ...], list[Tensor]]] = {}
        self._first: dict[int, None] = {}  # texts to read before the others
        self._thread: threading.Thread | None = None
        self.is_reading = False
        self.may_run.set()
        self._size_sample()

    def _size_sample(self) -> None:
        lengths = np.array([min(len(self.texts[number].text), self._max_length) + 10 for number in self.order]).cumsum()
        self.is_large = bool(lengths[-1] > _LARGE_SHEET)
        self.sample = max(_CHUNKS[DEEP][0], int(np.searchsorted(lengths, _SAMPLE))) if self.is_large else len(lengths)

    def extend(self) -> None:
        with self._lock:
            if not (new := self.texts[self.has.shape[1] :]):
                return
            self._ngrams = sparse.vstack([self._ngrams, self.ngrams_of(new)], format="csr")
            for level, blocks in self._dense.items():
                read, grown = (
                    np.flatnonzero(self.has[level]),
                    [block.new_empty(len(self.texts), block.shape[1]) for block in blocks],
                )
                for before, after in zip(blocks, grown, strict=True):
                    after[read] = before[read]
                self._dense[level] = grown
            self.has = np.concatenate([self.has, np.tile((np.array(LEVELS) == NGRAMS)[:, None], len(new))], 1)
            self.order = np.argsort(self._keys, kind="stable")
            self._size_sample()

    def read(self, first: Iterable[int] = ()) -> None:
        """Has the models read whatever they have not, starting with these texts."""
        with self._lock:
            self._first.update(dict.fromkeys(number for number in first if number < self.has.shape[1]))
            if not (self.is_reading or self._stopped.is_set()) and self._next():
                self.is_reading, self._thread = True, threading.Thread(target=self._work, daemon=True)
                self._thread.start()

    def progress(self, level: int) -> tuple[int, int]:
        """How many texts a model has read, and how many more it is to."""
        with self._lock:
            return int(self.has[level].sum()), len(self._unread(level))

    def _unread(self, level: int) -> np.ndarray:
        if self._models.get(level, True) is None:
            return self.order[:0]
        first = np.fromiter(self._first, int, len(self._first))
        others = self.order[: self.sample if level == DEEP else None]
        numbers = np.concatenate([first, others[~np.isin(others, first)]])
        return numbers[~self.has[level, numbers]]

    def _next(self) -> tuple[int, np.ndarray] | None:
        for level, (first, size) in _CHUNKS.items():
            if len(numbers := self._unread(level)):
                return level, numbers[: size if level in self._scalers else first]
        return None

    def _work(self) -> None:
        bars_hidden.set(True)
        while self.may_run.wait():
            with self._lock:
                if self._stopped.is_set() or not (chunk := self._next()):
                    self.is_reading = False
                    return
            try:
                self._read_chunk(*chunk)
            except Exception as error:  # Whatever the cause, a person can go on labelling with what there is.
                self._models[chunk[0]], self.failure = None, str(error)
                self.has[chunk[0]] = False
                log.warning(f"The deep model cannot read the texts, so the suggestions go on without it. {error}")

    def _read_chunk(self, level: int, numbers: np.ndarray) -> None:
        if level not in self._models:
            self._models[level] = self._open(level)
        if not (model := self._models[level]):
            return
        blocks = model.of([self.texts[number] for number in numbers])
        with self._lock:
            if level not in self._scalers:
                self._scalers[level] = Scaler.fit(blocks)
                self._dense[level] = [
                    torch.empty(self.has.shape[1], block.shape[1], dtype=torch.half) for block in blocks
                ]
            for whole, block in zip(self._dense[level], self._scalers[level].dense(blocks), strict=True):
                whole[numbers] = block
            self.has[level, numbers] = True

    def _open(self, level: int) -> FeatureModel | None:
        if level == BASE:
            return BaseFeatures.open(quick_base(self._base), self._max_length)
        return Features.open(
            self._parents or [default_parent(self._base)], self.texts[0].pair is not None, self._max_length
        )

    def wait(self) -> None:
        if self._thread:
            self._thread.join()

    def close(self) -> None:
        self._stopped.set()
        self.may_run.set()
        self.wait()

    def version(self) -> tuple[int, ...]:
        """It changes each time that a model's features have doubled, and when the reading ends."""
        return tuple(int(count).bit_length() if self.is_reading else -int(count) for count in self.has.sum(1))

    def widest(self, enough: int) -> tuple[int, np.ndarray]:
        """The level of the model that has read the most texts, or the deepest that has read `enough`, and its texts."""
        with self._lock:
            count, level = max((min(int(self.has[level].sum()), enough), level) for level in (BASE, DEEP))
            return (level, self.order[self.has[level, self.order]]) if count else (NGRAMS, self.order)

    def blocks(self, numbers: Sequence[int] | np.ndarray, level: int) -> Blocks:
        numbers = np.asarray(numbers, int)
        return Blocks([block[numbers] for block in self._dense[level]], self._ngrams[numbers])

    def word_vectors(self, target: str, words: tuple[str | None, ...], level: int) -> list[Tensor]:
        if level == NGRAMS or not (model := self._models[level]):
            return []
        if self._words.get((level, target), [None])[0] != words:
            self._words[level, target] = words, model.of_words(words)
        return self._words[level, target][1]
