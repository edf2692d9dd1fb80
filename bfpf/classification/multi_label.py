"""Fitting a score for each label on its own, where a text may have several. Shapes: N texts, C labels, P parts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional as F

from ..data.examples import Example
from .task import LabelWords
from .verbalizer import block_scales, ridge

_SHIFTS = torch.linspace(-1, 3, 41)


class LinearScores(NamedTuple):
    """A ridge regression on dense features."""

    weight: Tensor
    bias: Tensor
    left_out: Tensor  # (N, C): each example's scores, had it been left out

    def __call__(self, features: Tensor) -> Tensor:
        return features.flatten(1) @ self.weight.T + self.bias


def fit_linear(features: Tensor, targets: Tensor, mask_weight: float = 1.0, penalty: float = 1.0) -> LinearScores:
    centre = features.mean(0)
    scale = block_scales(features - centre, mask_weight)
    inputs = ((features - centre) * scale).flatten(1).double()
    dual, left_out = ridge(inputs @ inputs.T, standardised(targets), penalty)
    weight = (dual.T @ inputs).float() * scale.flatten()
    return LinearScores(weight, -weight @ centre.flatten(), left_out)


def standardised(targets: Tensor) -> Tensor:
    """A rare label's scores would otherwise be too small to count beside a common one's."""
    return ((targets - targets.mean(0)) / targets.std(0, correction=0).clamp(min=0.1)).double()


def name_matches(texts: Sequence[Example], label_words: LabelWords) -> Tensor:
    """(N, C): whether the label's word stands in the text."""
    words = [(word or label).casefold() for label, word in label_words.items()]
    rows = [f"{row.text} {row.pair or ''}".casefold() for row in texts]
    return torch.tensor([[len(word) > 1 and word in row for word in words] for row in rows]).float()


def combine(parts: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Weights (P,) for `parts` (P, N, C) and a bias (C,), by logistic regression on scores of left-out examples.

    The bias includes the threshold that gives those the best F1, so that a label applies from a score of 0.5 up.
    """
    frequency = ((targets.sum(0) + 1) / (len(targets) + 2)).logit()

    def logits(values: Tensor) -> Tensor:
        return torch.einsum("p,pnc->nc", values[:-1], parts.double()) + frequency + values[-1]

    def cost(values: np.ndarray) -> float:
        own = torch.from_numpy(values)
        return (
            F.binary_cross_entropy_with_logits(logits(own), targets.double(), reduction="sum") + own.square().sum() / 20
        ).item()

    bounds = [(0.01, None)] * len(parts) + [(None, None)]
    values = torch.from_numpy(minimize(cost, np.ones(len(parts) + 1), method="L-BFGS-B", bounds=bounds).x)
    # A soft decision makes F1 smooth in the threshold, so that a few examples do not decide it.
    chosen = (4 * (logits(values) + _SHIFTS[:, None, None])).sigmoid()
    f1 = 2 * (chosen * targets).sum((1, 2)) / (chosen.sum((1, 2)) + targets.sum())
    return values[:-1].float(), (frequency + values[-1] + _SHIFTS[f1.argmax()]).float()
