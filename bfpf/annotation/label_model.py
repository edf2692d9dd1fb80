"""The model of one target's labels so far. Shapes: N texts, C labels."""

from collections.abc import Container, Mapping, Sequence
from functools import partial
from itertools import chain

import numpy as np

from ..data.examples import Example
from ..data.texts import first_of_each_label
from ..inference.evidence import find_evidence
from ..targets.base import Answer
from ..targets.labels import LabelTarget
from ..targets.results import Evidence
from ..teacher.assembly import MOST_EXAMPLES, MOST_POOL_TEXTS, assemble
from ..teacher.head import Head
from ..teacher.ridge import Blocks
from .vectors import BASE, DEEP, LEVELS, NGRAMS, Vectors

_CHUNK, _LONGEST_EXPLAINED = 4096, 2000  # The second is all that the n-grams read.
_MANY_LABELS = 200  # With more, each head's weights take hundreds of megabytes, so there are as few heads as can be.


class LabelModel:
    """The teacher's head on each level of features. A text is answered by the deepest level that it has."""

    candidates = 5000  # the texts among which the least certain are looked for

    def __init__(
        self, vectors: Vectors, target: LabelTarget, answers: Mapping[int, Answer], pool: Container[int] = ()
    ) -> None:
        """It self-trains on texts of the `pool`. That takes seconds, so it is for final labels and not suggestions."""
        self._vectors, self.target, has, order = vectors, target, vectors.has.copy(), vectors.order
        self.levels, order = np.full(has.shape[1], -1), order[order < has.shape[1]]
        self._heads: dict[int, Head] = {}
        self.left_out: dict[int, np.ndarray] = {}  # each answered text's logits, had it been left out
        for level in reversed(LEVELS):
            is_new = has[level] & (self.levels < 0)
            is_for_evidence = level == NGRAMS and not pool and len(target.labels) <= _MANY_LABELS
            read = [number for number in answers if has[level, number]]
            newest = set(chain(*first_of_each_label(read[::-1], answers.__getitem__, MOST_EXAMPLES)))
            examples = {number: answers[number] for number in read if number in newest}
            # A deeper head that lacks many of the answers would be the worse one.
            is_informed = len(set(examples.values())) > 1 and 2 * len(examples) > min(len(answers), MOST_EXAMPLES)
            if len(target.labels) > 1 and is_informed and (is_new.any() or is_for_evidence):
                may_self_train = level in (BASE, DEEP) and len(target.labels) <= _MANY_LABELS
                others = [
                    number
                    for number in order[has[level, order]][: 2 * MOST_POOL_TEXTS].tolist()
                    if may_self_train and number in pool
                ]
                words = vectors.word_vectors(target.name, target.words, level)
                self._heads[level], left_out = assemble(
                    target, vectors.texts, partial(vectors.blocks, level=level), words, examples, others
                )
                self.left_out = {number: left_out[number] for number in examples} | self.left_out
                self.levels[is_new] = level

    def __bool__(self) -> bool:
        return bool(self._heads)

    def covers(self, numbers: Sequence[int]) -> bool:
        """Texts may have joined the sheet since it was made."""
        return bool(self) and max(numbers, default=0) < len(self.levels)

    def outputs(self, numbers: Sequence[int] | np.ndarray) -> np.ndarray:
        """(N, C)."""
        numbers, logits = np.asarray(numbers, int), np.zeros((len(numbers), len(self.target.labels)), np.float32)
        for level, head in self._heads.items():
            of_level = np.flatnonzero(self.levels[numbers] == level)
            for places in (of_level[start : start + _CHUNK] for start in range(0, len(of_level), _CHUNK)):
                texts = [self._vectors.texts[number] for number in numbers[places]]
                logits[places] = head(texts, self._vectors.blocks(numbers[places], level)).numpy()
        return logits

    def evidence(self, number: int, answer: Answer) -> list[Evidence]:
        """The spans that speak for these labels to the n-gram head. The deep model is too slow to ask so often."""
        columns = [self.target.labels.index(label) for label in answer if label in self.target.labels]

        def score(texts: list[Example]) -> np.ndarray:
            logits = self._heads[NGRAMS](texts, Blocks([], self._vectors.ngrams_of(texts)))
            return self.target.probabilities(logits.numpy())[:, columns].mean(1)

        return (
            find_evidence(self._vectors.texts[number], [_LONGEST_EXPLAINED] * 2, score)
            if columns and NGRAMS in self._heads
            else []
        )
