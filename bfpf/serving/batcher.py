"""Joins the texts of concurrent requests into batches, which one thread runs through the model."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from ..data.examples import Example
from ..inference.results import Prediction

MAX_WAITING_TEXTS, MAX_WAITING_CHARACTERS = 4096, 2_000_000
_BATCH_TEXTS = 64
_GATHERING_SECONDS = 0.002


class QueueFull(Exception):
    pass


@dataclass
class _Job:
    texts: list[Example]
    answer: asyncio.Future[list[Prediction]]
    results: list[Prediction] = field(default_factory=list)


class Batcher:
    def __init__(self, predict: Callable[[list[Example]], list[Prediction]]) -> None:
        self._predict, self._thread = predict, ThreadPoolExecutor(1)
        self._jobs: deque[_Job] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._texts = self._characters = 0
        self._was_busy = False

    async def predict(self, texts: list[Example]) -> list[Prediction]:
        characters = sum(len(row.text) + len(row.pair or "") for row in texts)
        if self._texts + len(texts) > MAX_WAITING_TEXTS or self._characters + characters > MAX_WAITING_CHARACTERS:
            raise QueueFull
        self._texts, self._characters = self._texts + len(texts), self._characters + characters
        job = _Job(texts, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        if not self._worker or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        try:
            return await job.answer
        finally:
            self._texts, self._characters = self._texts - len(texts), self._characters - characters

    async def _work(self) -> None:
        while self._jobs:
            if self._was_busy:  # The clients that were just answered are about to ask again. A lone one never waits.
                await self._gather()
            taken = self._take()
            self._was_busy = len(taken) + len(self._jobs) > 1
            try:
                batch = [text for _, texts in taken for text in texts]
                results = iter(await asyncio.get_running_loop().run_in_executor(self._thread, self._predict, batch))
            except Exception as error:  # It goes to the requests of this batch, and the server carries on.
                for job in (job for job, _ in taken if not job.answer.done()):
                    job.answer.set_exception(error)
                continue
            self._was_busy |= bool(self._jobs)
            for job, texts in taken:
                job.results += [next(results) for _ in texts]
                if len(job.results) < len(job.texts):
                    self._jobs.append(job)  # A long list takes turns with the other requests.
                elif not job.answer.done():
                    job.answer.set_result(job.results)

    async def _gather(self) -> None:
        """Waits for as long as requests keep arriving and the batch has room."""
        waiting = 0
        while waiting < len(self._jobs) < _BATCH_TEXTS:
            waiting = len(self._jobs)
            await asyncio.sleep(_GATHERING_SECONDS)

    def _take(self) -> list[tuple[_Job, list[Example]]]:
        taken, room = [], _BATCH_TEXTS
        while self._jobs and room:
            job = self._jobs.popleft()
            if not job.answer.done():
                texts = job.texts[len(job.results) : len(job.results) + room]
                taken.append((job, texts))
                room -= len(texts)
        return taken
