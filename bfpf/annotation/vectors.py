"""The texts' features: n-grams at once, and the deep model's as a thread computes them."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ..data.examples import Example
from ..distill.head import Scaler
from ..distill.ngrams import Ngrams
from ..distill.ridge import Blocks
from ..messages import bars_hidden, log
from ..storage.folders import Name

if TYPE_CHECKING:
    pass

_FITTED_TEXTS, _FIRST_TEXTS, _CHUNK = 20_000, 300, 100


class Vectors:
    def __init__(self, texts: list[Example], order: Sequence[int]) -> None:
        """The deep model reads the texts in `order`, which is random but for those that have answers."""
        self.texts, self.order = texts, np.array(order)
        self.ngrams_of = Ngrams([texts[number] for number in order[-_FITTED_TEXTS:]])
        self._ngrams = self.ngrams_of(texts)
        self._dense: list[Tensor] = []
        self.ready = 0  # how many of `order` have deep features
        self.failure: str | None = None
        self.may_run, self._stopped, self._lock = threading.Event(), threading.Event(), threading.Lock()
        self._thread: threading.Thread | None = None
        self._words: dict[tuple[str | None, ...], list[Tensor]] = {}

    def start(self, base: Name, max_length: int) -> None:
        self.may_run.set()
        self._thread = threading.Thread(target=self._compute, args=(base, max_length), daemon=True)
        self._thread.start()

    def _compute(self, base: Name, max_length: int) -> None:
        bars_hidden.set(True)
        try:
            # transformers takes seconds to import, and the first rows do not wait for it.
            from ..distill.features.features import Features
            from ..distill.teachers.base import default_parent

            features = Features.open([default_parent(base)], self.texts[0].pair is not None, max_length)
            self._features: Features = features
            for numbers in np.split(self.order, range(_FIRST_TEXTS, len(self.order), _CHUNK)):
                self.may_run.wait()
                if self._stopped.is_set():
                    break
                deep = features.of(texts := [self.texts[number] for number in numbers])
                if not self.ready:
                    scaler = Scaler(texts, deep, has_ngrams=False)
                    self._dense = [torch.empty(len(self.texts), own.shape[1], dtype=torch.float16) for own in deep]
                for block, own in zip(self._dense, scaler.dense(deep), strict=True):
                    block[numbers] = own
                self.ready += len(numbers)
        except Exception as error:  # Whatever the cause, a person can go on labelling with n-grams.
            self.failure = str(error)
            log.warning(f"The deep features cannot be computed, so n-grams serve alone. {error}")

    def wait(self) -> None:
        if self._thread:
            self._thread.join()

    def close(self) -> None:
        self._stopped.set()
        self.may_run.set()
        self.wait()

    def blocks(self, numbers: Sequence[int] | np.ndarray, deep: bool) -> Blocks:
        return Blocks([block[np.asarray(numbers, int)] for block in self._dense if deep], self._ngrams[numbers])

    def word_vectors(self, words: Sequence[str | None]) -> list[Tensor]:
        with self._lock:
            if (key := tuple(words)) not in self._words:
                self._words = {key: self._features.of_words(words)}
            return self._words[key]
