"""`teach`: a teacher labels the pool, and `fit` runs again with those rows."""

from typing import NamedTuple

from ..fitting.fit import Fitted, fit
from ..fitting.settings import SETTINGS, FitSettings
from ..fitting.task import Task
from ..inference.outputs import Outputs, no_outputs
from ..training.options import LEAST_MINUTES, Deadline
from .pool import Pool
from .teacher import Teacher

_TEACHERS_PART = 0.55  # of the time that --minutes leaves
_CHUNK = 100


class Labelled(NamedTuple):
    """What a teacher said of a `Pool`."""

    held_out: Outputs
    real: Outputs
    with_made: Outputs

    @classmethod
    def nothing(cls, task: Task) -> "Labelled":
        return cls(*[no_outputs(task.targets)] * 3)


def label_pool(teacher: Teacher, pool: Pool, deadline: Deadline | None = None) -> Labelled:
    """Under a `deadline`, the teacher stops when it has had its part of the time."""
    texts, first = pool.texts, len(pool.held_out)
    if deadline:
        spared, count = (1 - _TEACHERS_PART) * deadline.minutes_left(), 0
        while count < len(texts) and (count <= first or deadline.minutes_left() > max(spared, LEAST_MINUTES)):
            teacher.read(texts[count : (count := count + _CHUNK)])
        texts = texts[:count]
    outputs, last = teacher.label_pool(texts), min(len(texts), first + len(pool.real))
    return Labelled(*map(outputs.select, (range(first), range(first, last), range(first, len(texts)))))


def teach(model: Fitted, labelled: Labelled, settings: FitSettings = SETTINGS) -> Fitted:
    """Made texts are left out, since their n-grams would count as those of several texts and pass the table's floor."""
    return fit(model.base, model.task, labelled.real, settings) if labelled.real else model
