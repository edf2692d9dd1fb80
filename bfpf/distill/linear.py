"""Linear maps that are fitted in closed form. Shapes: N rows, F features."""

import torch
from torch import Tensor, nn

_RIDGE = 1e-3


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


def principal_components(states: Tensor, count: int) -> Tensor:
    """(N, at most `count`): the leading principal components of `states` (N, F), with a mean variance of 1."""
    centred = states.float() - states.float().mean(0)
    found = centred @ torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -count:]
    return found / found.std().clamp(min=1e-6)
