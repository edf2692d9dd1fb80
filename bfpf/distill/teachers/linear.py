"""The default teacher of a classifier: a linear head on a deep model's frozen features."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from ...data.examples import Example
from ...data.texts import sample_examples
from ...messages import log
from ...training.budget import seconds_a_token
from ..features.features import Features
from ..head import FEWEST_POOL_TEXTS, MOST_EXAMPLES, MOST_POOL_TEXTS, Head, Link, Scaler, one_hot
from ..recipe import HeadRecipe
from ..ridge import Blocks
from ..soft_labels import SoftLabels
from .base import Teacher


@dataclass
class LinearTeacher(Teacher[SoftLabels]):
    features: Features
    examples: list[Example]
    label_words: dict[str, str | None]
    link: Link
    real_texts: frozenset[str]  # It self-trains on these alone, and not on texts that were made from them.
    recipe: HeadRecipe

    def cost(self, texts: Sequence[Example]) -> list[int]:
        return self.features.cost(texts)

    def seconds_a_token(self) -> float:
        return max(seconds_a_token(own.checkpoint.name, precision=own.precision) for own in self.features.encoders)

    def label_pool(self, texts: Sequence[Example]) -> SoftLabels:
        examples = sample_examples(self.examples, MOST_EXAMPLES)
        if len(self.examples) > MOST_EXAMPLES:
            log.info(
                f"The teacher learns from {len(examples):,} of the {len(self.examples):,} examples, with every row of "
                "a rare label. The student learns from all."
            )
        every, count = [*texts, *examples], len(texts)
        deep = self.features.of(every)
        self._head = Head(
            self.label_words, self.features.of_words(list(self.label_words.values())), self.link, self.recipe
        )
        self.features.release()
        self._scaler = Scaler(every, deep, has_ngrams=every[0].pair is None)  # N-grams cannot relate two texts.
        rows = self._scaler(every, deep)
        del deep
        if examples:
            targets = one_hot(examples, list(self.label_words))
            self._report(self._head.fit(examples, rows[count:], targets), targets)
        else:
            self._head.fit_to_words(rows)

        logits = self._head(texts, rows[:count])
        real = [index for index, row in enumerate(texts) if row.text in self.real_texts][:MOST_POOL_TEXTS]
        if len(real) >= FEWEST_POOL_TEXTS and every[0].pair is None:
            refined = self._head.self_train([texts[index] for index in real], rows[real], len(examples))
            logits = self._head(texts, rows[:count]).index_copy(0, torch.tensor(real), refined)
        return self._soft_labels(texts, logits, rows[:count])

    def label(self, texts: Sequence[Example]) -> SoftLabels:
        rows = self._scaler(texts, self.features.of(texts))
        self.features.release()
        return self._soft_labels(texts, self._head(texts, rows), rows)

    def _soft_labels(self, texts: Sequence[Example], logits: torch.Tensor, rows: Blocks) -> SoftLabels:
        states = torch.cat(
            [weight**0.5 * block for weight, block in zip(self._head.weights, rows.dense, strict=True)], 1
        )
        return SoftLabels(list(texts), logits, states)

    def _report(self, left_out: torch.Tensor, targets: torch.Tensor) -> None:
        right = ((left_out > 0) == targets).all(1) if self.link.multi_label else left_out.argmax(1) == targets.argmax(1)
        log.info(
            f"The teacher gets {right.float().mean():.0%} of {len(targets):,} examples right when each is left out."
        )
