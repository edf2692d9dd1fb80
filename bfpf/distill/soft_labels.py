"""What a teacher says of some texts, which is all that a student knows of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from torch import Tensor

from ..data.examples import Example, TaggedExample


@dataclass(frozen=True)
class SoftLabels:
    texts: list[Example]
    logits: Tensor  # (texts, labels)
    hidden_states: Tensor | None = None  # (texts, width): the features from which the teacher made its logits

    def __len__(self) -> int:
        return len(self.texts)

    def select(self, indices: Sequence[int]) -> Self:
        states = None if self.hidden_states is None else self.hidden_states[list(indices)]
        return type(self)([self.texts[index] for index in indices], self.logits[list(indices)], states)


@dataclass(frozen=True)
class SoftTags:
    """A tagger's. Both parts go by characters, so that the teacher and the student need not share a tokenizer."""

    tagged: list[TaggedExample]
    hidden_states: list[Tensor] | None = None  # (characters, width) for each text

    def __len__(self) -> int:
        return len(self.tagged)

    def select(self, indices: Sequence[int]) -> Self:
        states = self.hidden_states and [self.hidden_states[index] for index in indices]
        return type(self)([self.tagged[index] for index in indices], states)
