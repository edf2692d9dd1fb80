"""A tagger's long texts, which are read whole, as `predict` reads them, and on a thread of their own."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from typing import Any

import numpy as np

from ..inference.batching import Backend, Batch
from ..inference.tagger import Tagger

LONG_TEXT = 4000  # characters


class _Stoppable:
    """A back end that gives up between two batches once nobody waits for the answer."""

    def __init__(self, backend: Backend, is_abandoned: Callable[[], bool]) -> None:
        self._backend, self._is_abandoned = backend, is_abandoned

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def run(self, batches: Iterable[Batch]) -> Iterator[np.ndarray]:
        for batch in batches:
            if self._is_abandoned():
                raise ConnectionAbortedError("The client has left.")
            yield from self._backend.run([batch])


def stoppable(tagger: Tagger, is_abandoned: Callable[[], bool]) -> Tagger:
    tagger = copy(tagger)
    tagger.backend = _Stoppable(tagger.backend, is_abandoned)
    return tagger
