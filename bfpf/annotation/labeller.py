"""The model of the answers so far. Shapes: N texts, C labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from ..data.examples import Example
from ..data.labels.words import word_for
from ..data.texts import first_of_each_label
from ..distill.head import FEWEST_POOL_TEXTS, MOST_EXAMPLES, MOST_POOL_TEXTS, Head, Link, one_hot
from ..distill.recipe import RECIPE
from ..distill.ridge import Blocks
from ..inference.evidence import find_evidence
from ..inference.results import Evidence
from .answers import Labels
from .vectors import BASE, DEEP, NGRAMS, Vectors

_CHUNK, _LONGEST_EXPLAINED = 4096, 500


class Labeller:
    """The teacher's head on each level of features. A text is answered by the deepest level that it has."""

    def __init__(
        self, vectors: Vectors, labels: Sequence[str], answers: Mapping[int, Labels], multi_label: bool
    ) -> None:
        self._vectors, self.labels, self.link, self._count = vectors, list(labels), Link(multi_label), len(answers)
        self.levels = np.full(len(vectors.texts), NGRAMS)
        self._heads: dict[int, Head] = {}
        self.left_out: dict[int, Tensor] = {}  # each answered text's logits, had it been left out
        self._answered = answers.keys()
        for level, ready in enumerate(vectors.ready):
            if level == BASE and vectors.ready[DEEP] == len(vectors.texts):
                continue
            is_read = np.zeros(len(vectors.texts), dtype=bool)
            is_read[vectors.order[:ready]] = True
            read = [number for number in answers if is_read[number]]
            newest = set(chain(*first_of_each_label(read[::-1], answers.__getitem__, MOST_EXAMPLES)))
            numbers = [number for number in read if number in newest]
            # A deeper head that lacks many of the answers would be the worse one.
            if (
                len(labels) > 1
                and len({answers[own] for own in numbers}) > 1
                and 2 * len(numbers) > min(len(answers), MOST_EXAMPLES)
            ):
                self._fit(level, numbers, [answers[number] for number in numbers])
                self.levels[is_read] = level

    def __bool__(self) -> bool:
        return NGRAMS in self._heads

    def _fit(self, level: int, numbers: list[int], answers: list[Labels]) -> None:
        words, texts = {label: word_for(label) for label in self.labels}, self._texts(numbers)
        vectors = self._vectors.word_vectors(list(words.values()), level)
        targets = one_hot([replace(text, labels=own) for text, own in zip(texts, answers, strict=True)], self.labels)
        head = self._heads[level] = Head(words, vectors, self.link, RECIPE.head)
        self.left_out.update(zip(numbers, head.fit(texts, self._vectors.blocks(numbers, level), targets), strict=True))

    def self_train(self) -> None:
        """This takes a few seconds, so it is done for the final labels and not for each suggestion."""
        order = self._vectors.order
        for level in self._heads.keys() - {NGRAMS}:
            pool = [number for number in order[self.levels[order] == level].tolist() if number not in self._answered]
            pool = pool[:MOST_POOL_TEXTS]
            if len(pool) >= FEWEST_POOL_TEXTS and self._vectors.texts[0].pair is None:
                self._heads[level].self_train(self._texts(pool), self._vectors.blocks(pool, level), self._count)

    def _texts(self, numbers: Sequence[int] | np.ndarray) -> list[Example]:
        return [self._vectors.texts[number] for number in numbers]

    def logits(self, numbers: Sequence[int] | np.ndarray) -> Tensor:
        """(N, C)."""
        numbers, found = np.asarray(numbers, int), torch.zeros(len(numbers), len(self.labels))
        for level, head in self._heads.items():
            own = np.flatnonzero(self.levels[numbers] == level)
            for places in (own[start : start + _CHUNK] for start in range(0, len(own), _CHUNK)):
                found[places] = head(self._texts(numbers[places]), self._vectors.blocks(numbers[places], level))
        return found

    def decisions(self, logits: Tensor) -> np.ndarray:
        """(N, C): whether each label is given."""
        return (
            logits > 0 if self.link.multi_label else torch.arange(len(self.labels)) == logits.argmax(1)[:, None]
        ).numpy()

    def answers(self, logits: Tensor) -> list[tuple[Labels, float]]:
        """Each text's labels, and the score of its least certain decision."""
        scores = self.link.probabilities(logits)
        scores = torch.maximum(scores, 1 - scores).amin(1) if self.link.multi_label else scores.amax(1)
        names = (tuple(self.labels[place] for place in np.flatnonzero(row)) for row in self.decisions(logits))
        return list(zip(names, scores.tolist(), strict=True))

    def evidence(self, number: int, labels: Labels) -> list[Evidence]:
        """The spans that speak for these labels to the n-gram head. The deep model is too slow to ask so often."""
        columns = [self.labels.index(label) for label in labels if label in self.labels]

        def score(texts: list[Example]) -> np.ndarray:
            logits = self._heads[NGRAMS](texts, Blocks([], self._vectors.ngrams_of(texts)))
            return self.link.probabilities(logits)[:, columns].mean(1).numpy()

        return find_evidence(self._vectors.texts[number], [_LONGEST_EXPLAINED] * 2, score) if columns else []
