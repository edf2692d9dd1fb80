"""Joins the texts of concurrent requests into batches, which one thread runs through the model."""

import asyncio
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from ..data.examples import Example
from ..inference.evidence import MOST_PREDICTIONS
from ..inference.model import Model
from ..targets.results import Prediction

MAX_WAITING_TEXTS, MAX_WAITING_CHARACTERS = 4096, 2_000_000
_BATCH_TEXTS, _BATCH_CHARACTERS = 64, 8000


class QueueFull(Exception):
    pass


@dataclass
class _Job:
    texts: list[Example]
    explain: bool
    answer: asyncio.Future[list[Prediction]]
    results: list[Prediction] = field(default_factory=list)


class Batcher:
    def __init__(self, model: Model, most_read: int, ask_teacher: float = 0.0) -> None:
        """`most_read` is about how many characters of a text the model reads."""
        self._model, self._most_read, self._thread = model, most_read, ThreadPoolExecutor(1)
        self._ask_teacher = ask_teacher
        self._jobs: deque[_Job] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._texts = self._characters = 0
        self._taken: list[tuple[_Job, list[Example]]] = []

    def cost(self, text: Example, explain: bool) -> int:
        """About how many characters the model reads to answer it."""
        return min(len(text.text) + len(text.pair or ""), self._most_read) * (MOST_PREDICTIONS if explain else 1)

    def is_abandoned(self) -> bool:
        """Whether nobody waits any longer for the batch that is running."""
        return all(job.answer.done() for job, _ in self._taken)

    async def predict(self, texts: list[Example], explain: bool = False) -> list[Prediction]:
        """If this is cancelled, the texts that still wait are dropped."""
        characters = sum(len(row.text) + len(row.pair or "") for row in texts)
        if self._texts + len(texts) > MAX_WAITING_TEXTS or self._characters + characters > MAX_WAITING_CHARACTERS:
            raise QueueFull
        self._texts, self._characters = self._texts + len(texts), self._characters + characters
        job = _Job(texts, explain, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        if not self._worker or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        try:
            return await job.answer
        finally:
            self._texts, self._characters = self._texts - len(texts), self._characters - characters

    async def _work(self) -> None:
        while self._jobs:
            taken = self._taken = self._take()
            try:
                results = iter(await asyncio.get_running_loop().run_in_executor(self._thread, self._predict, taken))
            except Exception as error:  # It goes to the requests of this batch, and the server carries on.
                for job in (job for job, _ in taken if not job.answer.done()):
                    job.answer.set_exception(error)
                continue
            for job, texts in taken:
                job.results += [next(results) for _ in texts]
                if len(job.results) < len(job.texts):
                    self._jobs.append(job)  # A long list takes turns with the other requests.
                elif not job.answer.done():
                    job.answer.set_result(job.results)

    def _predict(self, taken: list[tuple[_Job, list[Example]]]) -> list[Prediction]:
        # As a stream, so that whether the teacher is asked does not depend on the batch.
        results = self._model.predict((text for _, texts in taken for text in texts), ask_teacher=self._ask_teacher)
        jobs = [job for job, texts in taken for _ in texts]
        return [
            self._model.explained(result) if job.explain else result for job, result in zip(jobs, results, strict=True)
        ]

    def _take(self) -> list[tuple[_Job, list[Example]]]:
        taken, room, characters = [], _BATCH_TEXTS, _BATCH_CHARACTERS
        while self._jobs and room and characters > 0:
            job, texts = self._jobs.popleft(), []
            if job.answer.done():
                continue
            for text in job.texts[len(job.results) : len(job.results) + room]:
                texts.append(text)
                if (characters := characters - self.cost(text, job.explain)) <= 0:
                    break
            taken.append((job, texts))
            room -= len(texts)
        return taken
