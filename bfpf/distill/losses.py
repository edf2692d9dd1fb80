"""Distillation losses. Shapes: N texts, C labels."""

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import PreTrainedModel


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
