"""The pool: the unlabelled texts that a teacher may label."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from ..data.examples import Example
from ..data.options import ReadOptions, Source
from ..data.texts import sample, sample_texts
from ..messages import InputError, log, progress
from ..training.budget import Budget, agreed
from ..training.options import require_positive
from .soft_labels import SoftLabels
from .teacher import Teacher

_MOST_ROWS = 20_000
_TRIAL_TEXTS = 48
_TEACHERS_PART = 0.5  # This leaves the student time for about two passes over what a 12-layer teacher labels.


@dataclass(frozen=True)
class Unlabelled:
    """A shuffled sample of the user's unlabelled texts."""

    texts: list[Example]
    offered: int = 0  # how many there were in all
    most: int | None = None  # how many the user wants labelled; by default, a budget decides

    def report(self, used: int) -> None:
        if used < self.offered:
            log.info(f"Using {used:,} of the {self.offered:,} unlabelled texts, without repeats. See --max-unlabeled.")


def read_unlabelled(source: Source | None, reading: ReadOptions, most: int | None, seed: int) -> Unlabelled:
    require_positive(max_unlabeled=most)
    if source is None:
        return Unlabelled([], 0, most)
    return Unlabelled(
        *sample_texts(source, reading.for_other_file("unlabeled", "train"), max(most or 0, _MOST_ROWS), seed), most
    )


def with_more(pool: Unlabelled, texts: Sequence[Example], seed: int) -> Unlabelled:
    """Adds the rows of a training file that are not labelled yet."""
    if not texts:
        return pool
    own = [replace(row, label=None, labels=None) for row in texts]
    kept, _ = sample([*own, *pool.texts], max(pool.most or 0, _MOST_ROWS), seed)
    return Unlabelled(kept, pool.offered + len(own), pool.most)


def without_test(pool: Unlabelled, examples: Sequence[Example], test: Sequence[Example]) -> Unlabelled:
    """Keeps the closing report to texts that training never saw. Examples are kept, with a warning."""
    held_out = {(row.text, row.pair) for row in test}
    if shared := sum((row.text, row.pair) in held_out for row in examples):
        log.warning(f"{shared} of the examples are also in --eval, so its scores will be too high.")
    kept = [row for row in pool.texts if (row.text, row.pair) not in held_out]
    if pool.texts and not kept:
        raise InputError("Every unlabelled text is also in --eval. Give other texts, or leave out --eval.")
    return Unlabelled(kept, pool.offered, pool.most)


@dataclass(frozen=True)
class LabellingBudget:
    """How much a teacher labels: a number of tokens or, under `--minutes`, what its part of the time allows."""

    tokens: int
    time: Budget | None = None
    test_texts: int = 0  # The teacher must label these too.

    def count(self, teacher: Teacher, texts: Sequence[Example]) -> int:
        """How many of the first `texts` to label."""
        if not self.time:
            return affordable(teacher.cost(texts), self.tokens)
        trial, started = texts[:_TRIAL_TEXTS], time.monotonic()
        teacher.label(trial)
        seconds_a_text = agreed(time.monotonic() - started) / len(trial)
        seconds = _TEACHERS_PART * (self.time.seconds_left() - self.test_texts * seconds_a_text)
        return min(len(texts), max(len(trial), int(seconds / max(seconds_a_text, 1e-9))))


@dataclass(frozen=True)
class RandomPool:
    """The first texts of a shuffled sample, as many as the budget allows."""

    unlabelled: Unlabelled
    budget: LabellingBudget

    def label(self, teacher: Teacher) -> SoftLabels:
        texts = self.unlabelled.texts
        texts = texts[: self.unlabelled.most or self.budget.count(teacher, texts)]
        with progress("Labelling the pool", len(texts)):
            labelled = teacher.label(texts)
        return teacher.refine(labelled)


def affordable(costs: Sequence[int], budget: int) -> int:
    """How many of the first texts fit in the budget. It is at least one."""
    return max(1, sum(total <= budget for total in accumulate(costs)))
