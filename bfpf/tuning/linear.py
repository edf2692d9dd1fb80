"""Linear maps that are fitted in closed form. Shapes: N rows, F features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

_RIDGE, _PCA_LINES = 1e-3, 8000


def least_squares(
    inputs: Tensor, targets: Tensor, weights: Tensor | None = None, ridge: float = _RIDGE
) -> tuple[Tensor, Tensor]:
    """The weight and the bias of a ridge regression. The penalty is relative to the inputs' mean variance."""
    weights = (torch.ones_like(inputs[:, 0]) if weights is None else weights)[:, None]
    centre, mean = ((part * weights).sum(0) / weights.sum() for part in (inputs, targets))
    weighted = (inputs - centre) * weights
    gram = (weighted.T @ (inputs - centre)).cpu().double()
    gram += (ridge * gram.diagonal().mean() + 1e-9) * torch.eye(len(gram))
    weight = torch.linalg.solve(gram, (weighted.T @ (targets - mean)).cpu().double()).T.to(inputs)
    return weight, mean - weight @ centre


@torch.no_grad()
def fit_linear(
    layer: nn.Module, inputs: Tensor, targets: Tensor, weights: Tensor | None = None, ridge: float = _RIDGE
) -> None:
    for name, fitted in zip(("weight", "bias"), least_squares(inputs, targets, weights, ridge), strict=True):
        layer.get_parameter(name).copy_(fitted)


def principal_axes(states: Sequence[Tensor], count: int) -> tuple[Tensor, Tensor]:
    """The matrix (F, count) and the shift that give lines like `states` as their leading principal components.

    These have a mean variance of 1. They are half whitened, so that the first few do not make up the whole of a loss.
    """
    sample = torch.cat(list(states[: max(1, _PCA_LINES * len(states) // sum(map(len, states)))])).float()
    centre = sample.mean(0)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        _, spreads, axes = torch.svd_lowrank(sample - centre, min(count + 16, *sample.shape), niter=4)
    axes = (axes * spreads.clamp(min=1e-3 * spreads[0].item() + 1e-9) ** -0.5)[:, :count]
    axes /= ((sample - centre) @ axes).std(correction=0).clamp(min=1e-6)
    return axes, -centre @ axes


def principal_components(states: Sequence[Tensor], count: int) -> list[Tensor]:
    """Each of `states` (lines, F) on their `principal_axes`."""
    axes, shift = principal_axes(states, count)
    return [lines.float() @ axes + shift for lines in states]
