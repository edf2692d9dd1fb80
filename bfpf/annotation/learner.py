"""The page's model: the steps `fit` and `teach` of `bfpf train`, as far as the teacher has read."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

from ..data.examples import Example
from ..fitting.base import FrozenBase
from ..fitting.fit import Fitted, fit
from ..fitting.task import Task
from ..messages import bars_hidden, log
from ..storage.folders import Name
from ..targets.base import Target
from ..targets.kinds import entity_targets, taught_targets
from ..teaching.features.deep import DeepFeatures
from ..teaching.frozen import FrozenTeacher, deep_features
from ..teaching.pool import choose_pool
from ..teaching.teach import Labelled, label_pool
from ..teaching.teacher import default_parent

_BASE_CHUNK, _TEACHER_CHUNK = 200, 50  # texts that are read at a time
_FEWEST_TAUGHT = 300  # Until the teacher has read this many texts, or all, the model self-trains.


class Learned(NamedTuple):
    model: Fitted
    teacher: FrozenTeacher | None
    labelled: Labelled

    def target(self, name: str) -> Target | None:
        """As the model has it, if it has learned anything of it."""
        task = self.model.task
        has_learned = any(task.examples.answers.get(name, ())) or any(rule.column == name for rule in task.rules)
        return next((target for target in self.model.targets if target.name == name and has_learned), None)


class Learner:
    """A thread has the base read every text, and then the teacher read its sample."""

    def __init__(
        self, texts: list[Example], task: Task, base: Name, parents: Sequence[Name], has_teacher: bool
    ) -> None:
        """The `task` says how texts are read. The `texts` may grow."""
        self._texts, self._parents, self.base = texts, parents, FrozenBase.open(base, task)
        self._has_teacher, self._reads_all = has_teacher, not entity_targets(task.targets)
        self._deep: DeepFeatures | None = None
        self._pending: Task | None = None
        self._thread: threading.Thread | None = None
        self._lock, self._is_stopped, self._base_read = threading.Lock(), False, 0
        self.teacher_read = self.teacher_left = 0
        self.version = 0  # It rises each time that the teacher's texts have doubled, and when it has read the last.
        self.failure: str | None = None

    def learn(self, task: Task) -> Learned:
        self.read(task)
        teacher, labelled = None, Labelled.nothing(task)
        if (deep := self._deep) and taught_targets(task.targets):
            ready = FrozenTeacher(deep, task, self.base)
            pool = choose_pool(task, ready)
            read = pool._replace(
                held_out=list(filter(deep.has_read, pool.held_out)), real=list(filter(deep.has_read, pool.real))
            )
            unread_examples = sum(not deep.has_read(row) for row in ready.task.examples.texts)
            if (
                read.real
                and len(read.real) >= min(len(pool.real), _FEWEST_TAUGHT)
                and unread_examples <= _TEACHER_CHUNK
            ):
                teacher, labelled = ready, label_pool(ready, read)
        return Learned(fit(self.base, task, labelled.real), teacher, labelled)

    @property
    def answerable(self) -> int:
        """How many of the first texts a model can answer at once. One that finds entities reads each again anyway."""
        return self._base_read if self._reads_all else len(self._texts)

    def read_all(self) -> None:
        while (start := self.answerable) < len(self._texts) and not self._is_stopped:
            self.base.states(chunk := self._texts[start : start + _BASE_CHUNK])
            self._base_read = max(self._base_read, start + len(chunk))

    def read(self, task: Task) -> None:
        """Has the thread read whatever this task needs."""
        with self._lock:
            self._pending = task
            if not (self._thread or self._is_stopped):
                self._thread = threading.Thread(target=self._work, daemon=True)
                self._thread.start()

    def _work(self) -> None:
        bars_hidden.set(True)
        while True:
            with self._lock:
                task, self._pending = self._pending, None
                if not task or self._is_stopped:
                    self._thread = None
                    return
            try:
                self.read_all()
                if self._has_teacher and taught_targets(task.targets) and task.pool:
                    self._read_for_teacher(task)
            except Exception as error:  # Whatever the cause, a person can go on labelling with what there is.
                self._has_teacher, self._deep, self.failure, self.teacher_left = False, None, str(error), 0
                self.version += 1
                log.warning(f"The teacher cannot read the texts, so the model goes on without it. {error}")

    def _read_for_teacher(self, task: Task) -> None:
        deep = self._deep or deep_features(task, self._parents or [default_parent(self.base.checkpoint.name)])
        teacher = FrozenTeacher(deep, task, self.base)
        wanted = dict.fromkeys([*teacher.task.examples.texts, *choose_pool(task, teacher).texts])
        unread = [row for row in wanted if not deep.has_read(row)]
        self.teacher_read, self.teacher_left = len(wanted) - len(unread), len(unread)
        while unread and not self._is_stopped:
            teacher.read(unread[:_TEACHER_CHUNK])
            before, self._deep, unread = self.teacher_read, deep, unread[_TEACHER_CHUNK:]
            self.teacher_read, self.teacher_left = len(wanted) - len(unread), len(unread)
            self.version += not unread or before.bit_length() < self.teacher_read.bit_length()

    def wait(self) -> None:
        with self._lock:
            thread = self._thread
        if thread:
            thread.join()

    def close(self) -> None:
        self._is_stopped = True
        self.wait()
