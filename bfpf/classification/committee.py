"""Several models that vote, each with a weight that its accuracy earns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from ..data.examples import Example
from ..distill.soft_labels import SoftLabels
from ..distill.teacher import Teacher
from ..messages import log
from .cloze_teacher import ClozeTeacher
from .embedding_teacher import EmbeddingTeacher


def voting_weights(accuracies: Sequence[float], chance: float) -> list[float]:
    """Weights that sum to 1, each in proportion to the square of an accuracy above chance."""
    weights = (torch.tensor(accuracies) - chance).clamp(min=0.01).square()
    return (weights / weights.sum()).tolist()


@dataclass
class Committee(Teacher):
    """Averages its members' logits, each weighted by its leave-one-out accuracy."""

    members: list[ClozeTeacher | EmbeddingTeacher]

    def fit(self, folder: Path) -> None:
        for number, member in enumerate(self.members):
            member.fit(folder / str(number))
        chance = 1 / len(self.members[0].label_words)
        accuracies = [1.0 if member.left_out_accuracy is None else member.left_out_accuracy for member in self.members]
        self.weights = voting_weights(accuracies, chance)
        log.info(f"The committee's weights are {', '.join(f'{weight:.2f}' for weight in self.weights)}.")

    def cost(self, texts: Sequence[Example]) -> list[int]:
        return list(map(sum, zip(*(member.cost(texts) for member in self.members), strict=True)))

    def label(self, texts: Sequence[Example]) -> SoftLabels:
        found = [member.label(texts) for member in self.members]
        weighted = [weight * own.logits for weight, own in zip(self.weights, found, strict=True)]
        states = torch.cat([own.hidden_states for own in found if own.hidden_states is not None], 1)
        return replace(found[0], logits=torch.stack(weighted).sum(0), hidden_states=states)
