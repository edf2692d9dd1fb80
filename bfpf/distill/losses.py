"""Distillation losses. Shapes: N texts, C labels."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel

from ..inference.torch_backend import recording
from ..training.trainer import Loss


def logit_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy where `targets` (N, C) is certain, as for an example. Elsewhere, squared error on its logits.

    Cross-entropy depends mostly on the likeliest few labels. Squared error depends on all C, so each text teaches
    more. Its factor gives the two gradients about the same size.
    """
    error = logits - targets.clamp(min=1e-12).log()
    squared = error.var(1, correction=0) * logits.shape[1] ** 0.5  # A shift of all the logits is no error.
    return torch.where(targets.amax(1) == 1, F.cross_entropy(logits, targets, reduction="none"), squared).mean()


def match_logits(model: PreTrainedModel, batch: dict[str, Tensor]) -> Tensor:
    targets = batch.pop("labels")
    return logit_loss(model(**batch).logits.float(), targets)


@dataclass(frozen=True)
class HiddenStateLoss:
    """A task's loss, plus squared error on the teacher's hidden states, which carry more for each text than logits.

    The states that enter the student's output layer reach the teacher's through a fixed linear map. A batch's
    `teacher_states` have a line for each of them, which is all zeros where the teacher gave none.
    """

    task_loss: Loss
    output_layer: nn.Module
    weight: Tensor
    bias: Tensor
    factor: float

    def __call__(self, model: PreTrainedModel, batch: dict[str, Tensor]) -> Tensor:
        wanted = batch.pop("teacher_states").float()
        with recording([self.output_layer]) as calls:
            loss = self.task_loss(model, batch)
        (states,), _ = calls[self.output_layer]
        mapped = F.linear(states.flatten(1).float(), self.weight.to(wanted), self.bias.to(wanted))
        return loss + self.factor * ((mapped - wanted).square().mean(1) * wanted.any(1)).mean()


class FeatureLoss:
    """Squared error on the logits, plus that on the teacher's hidden states, which carry more for each text.

    The student's states reach the teacher's through a fixed linear map. A batch's `targets` hold the teacher's
    logits and hidden states side by side. `usual_logits` give the scale of the first error.
    """

    def __init__(
        self, output_layer: nn.Module, weight: Tensor, bias: Tensor, usual_logits: Tensor, ignores_shift: bool
    ) -> None:
        self.output_layer, self.weight, self.bias, self.ignores_shift = output_layer, weight, bias, ignores_shift
        self.variance = max(1e-6, self._squared(usual_logits - usual_logits.mean(0)).item())

    def _squared(self, error: Tensor) -> Tensor:
        return error.var(1, correction=0).mean() if self.ignores_shift else error.square().mean()

    def __call__(self, model: PreTrainedModel, batch: dict[str, Tensor]) -> Tensor:
        targets = batch.pop("targets")
        with recording([self.output_layer]) as calls:
            model(**batch)
        (states,), logits = calls[self.output_layer]
        wanted_logits, wanted_states = targets.tensor_split([logits.shape[1]], 1)
        mapped = F.linear(states.flatten(1).float(), self.weight.to(targets), self.bias.to(targets))
        return self._squared(logits.float() - wanted_logits) / self.variance + F.mse_loss(mapped, wanted_states)
