"""Short, longer and very long texts each have a queue and a thread, so that none waits behind a much costlier one."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from typing import Any

from ..data.examples import Example
from ..inference.batching import Backend, Batch, BatchScores
from ..inference.model import Model
from ..targets.results import Prediction
from .batcher import Batcher
from .protocol import MAX_BODY_BYTES

_BOUNDS = (500, 4000)  # the characters that the model reads for one text


class Lanes:
    def __init__(self, model: Model, ask_teacher: float) -> None:
        most_read = MAX_BODY_BYTES if model.reads_any_length else model.backend.max_length
        last: Batcher = Batcher(_stoppable(model, lambda: last.is_abandoned()), most_read, ask_teacher)
        self._batchers = [*(Batcher(model, most_read, ask_teacher) for _ in _BOUNDS), last]

    async def predict(self, texts: list[Example], explain: bool) -> list[Prediction]:
        cost = max((self._batchers[0].cost(text, explain) for text in texts), default=0)
        return await self._batchers[bisect_left(_BOUNDS, cost)].predict(texts, explain)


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


def _stoppable(model: Model, is_abandoned: Callable[[], bool]) -> Model:
    model = copy(model)
    model.backend = _Stoppable(model.backend, is_abandoned)
    return model
