"""How long one answer takes in the labelling page, with few answers in its file and with many. One JSON line each.

    python benchmarks/answering.py

The sheet is the same in both. The earlier answers were given in bulk, to as many of its rows as there are events.
"""

import random
import tempfile
import time
from pathlib import Path
from statistics import median
from unittest import mock

from common import report

import bfpf
from bfpf.annotation.learner import Learner

ROWS, ANSWERS = 60_000, 50


def milliseconds(texts: list[str], events: int) -> dict[str, float]:
    """The medians of saving an answer, and of the status that the page then asks for."""
    with tempfile.TemporaryDirectory() as folder, bfpf.Annotation(texts, answers=Path(folder, "answers")) as work:
        work.answer_many(range(events), "甲")
        times = {"answer_ms": list[float](), "status_ms": list[float]()}
        for number in range(events, events + ANSWERS):
            for name, step in zip(times, (lambda: work.answer(number, "乙"), work.status), strict=True):  # noqa: B023
                start = time.perf_counter()
                step()
                times[name].append(1000 * (time.perf_counter() - start))
    return {name: round(median(values), 1) for name, values in times.items()}


if __name__ == "__main__":
    generator = random.Random(0)
    sheet = ["".join(generator.choices("今天的东西收到了感觉很好差快慢贵", k=12)) for _ in range(ROWS)]
    with mock.patch.object(Learner, "read"):  # No model reads the sheet meanwhile.
        for count in (500, 50_000):
            report(events=count, **milliseconds(sheet, count))
