"""A tagger's long texts, which are read whole, as `predict` reads them, and on a thread of their own."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from typing import Any

from ..inference.batching import Backend, Batch, BatchScores
from ..inference.model import Model

LONG_TEXT = 4000  # characters


class _Stoppable:
    """A back end that gives up between two batches once nobody waits for the answer."""

    def __init__(self, backend: Backend, is_abandoned: Callable[[], bool]) -> None:
        self._backend, self._is_abandoned = backend, is_abandoned

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def run(self, batches: Iterable[Batch]) -> Iterator[BatchScores]:
        for batch in batches:
            if self._is_abandoned():
                raise ConnectionAbortedError("The client has left.")
            yield from self._backend.run([batch])


def stoppable(model: Model, is_abandoned: Callable[[], bool]) -> Model:
    model = copy(model)
    model.backend = _Stoppable(model.backend, is_abandoned)
    return model
