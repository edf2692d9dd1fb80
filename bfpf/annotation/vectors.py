"""The texts' features: n-grams at once, the base's within seconds, and the deep model's as a thread computes them."""

import threading
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from ..data.examples import Example
from ..distill.head import Scaler
from ..distill.ngrams import Ngrams
from ..distill.ridge import Blocks
from ..messages import bars_hidden, log
from ..storage.folders import DEFAULT_BASE, SHIPPED_BASE, Name

NGRAMS, BASE, DEEP = LEVELS = range(3)  # A text's features are its n-grams, and at most one model's beside them.
_FITTED_TEXTS = 20_000
_CHUNKS = {BASE: (1500, 1000), DEEP: (300, 100)}  # the texts that a model reads first, and then at a time


class Model(Protocol):
    def of(self, texts: Sequence[Example]) -> list[Tensor]: ...

    def of_words(self, words: Sequence[str | None]) -> list[Tensor]: ...


class Vectors:
    def __init__(self, texts: list[Example], order: Sequence[int]) -> None:
        """The models read the texts in `order`, which is random but for those that have answers."""
        self.texts, self.order = texts, np.array(order)
        self.ngrams_of = Ngrams([texts[number] for number in order[-_FITTED_TEXTS:]])
        self._ngrams = self.ngrams_of(texts)
        self._models: dict[int, Model] = {}
        self._dense: dict[int, list[Tensor]] = {NGRAMS: []}
        self.ready = [len(texts), 0, 0]  # for each level, how many of `order` have its features
        self.failure: str | None = None
        self.may_run, self._stopped, self._lock = threading.Event(), threading.Event(), threading.Lock()
        self._thread: threading.Thread | None = None
        self._words: dict[int, tuple[tuple[str | None, ...], list[Tensor]]] = {}

    def start(self, base: Name, max_length: int) -> None:
        self.may_run.set()
        self._thread = threading.Thread(target=self._compute, args=(base, max_length), daemon=True)
        self._thread.start()

    def _compute(self, base: Name, max_length: int) -> None:
        bars_hidden.set(True)
        try:
            # transformers takes seconds to import, and the first rows do not wait for it.
            from ..distill.features.base import BaseFeatures
            from ..distill.features.features import Features
            from ..distill.teachers.base import default_parent

            if quick := BaseFeatures.open(SHIPPED_BASE if base == DEFAULT_BASE else base, max_length):
                self._read(BASE, quick)
            if not self._stopped.is_set():
                self._read(DEEP, Features.open([default_parent(base)], self.texts[0].pair is not None, max_length))
        except Exception as error:  # Whatever the cause, a person can go on labelling with what there is.
            self.failure = str(error)
            log.warning(f"The deep model cannot read the texts, so the suggestions go on without it. {error}")

    def _read(self, level: int, model: Model) -> None:
        self._models[level], (first, size) = model, _CHUNKS[level]
        for numbers in np.split(self.order, range(first, len(self.order), size)):
            self.may_run.wait()
            if self._stopped.is_set():
                break
            blocks = model.of(texts := [self.texts[number] for number in numbers])
            if not self.ready[level]:
                scaler = Scaler(texts, blocks, has_ngrams=False)
                self._dense[level] = [
                    torch.empty(len(self.texts), block.shape[1], dtype=torch.half) for block in blocks
                ]
            for whole, block in zip(self._dense[level], scaler.dense(blocks), strict=True):
                whole[numbers] = block
            self.ready[level] += len(numbers)

    def wait(self) -> None:
        if self._thread:
            self._thread.join()

    def close(self) -> None:
        self._stopped.set()
        self.may_run.set()
        self.wait()

    def widest(self, enough: int) -> tuple[int, np.ndarray]:
        """The level of the model that has read the most texts, or the deepest that has read `enough`, and its texts."""
        count, level = max((min(self.ready[level], enough), level) for level in (BASE, DEEP))
        return (level, self.order[: self.ready[level]]) if count else (NGRAMS, self.order)

    def blocks(self, numbers: Sequence[int] | np.ndarray, level: int) -> Blocks:
        return Blocks([block[np.asarray(numbers, int)] for block in self._dense[level]], self._ngrams[numbers])

    def word_vectors(self, words: Sequence[str | None], level: int) -> list[Tensor]:
        with self._lock:
            if level != NGRAMS and self._words.get(level, [None])[0] != tuple(words):
                self._words[level] = tuple(words), self._models[level].of_words(words)
            return [] if level == NGRAMS else self._words[level][1]
