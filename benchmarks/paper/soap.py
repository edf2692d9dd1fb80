"""SOAP (Vyas et al. 2024): Adam in the eigenbases of the gradients. It learns a text by heart sooner than Muon."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_BETAS, _COVARIANCE_DECAY, _EPSILON = (0.9, 0.98), 0.97, 1e-9
_REFRESH_EVERY, _EARLY_REFRESHES = 20, (2, 5, 11)  # The first gradients say little about the later ones.


class Soap(torch.optim.Optimizer):
    """A group's `sides` are the dimensions that get an eigenbasis. With none, this is Adam."""

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {"sides": ()})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is None:
                    continue
                if state := self.state[parameter]:
                    parameter.sub_(_update(state, parameter.grad), alpha=group["lr"])
                else:  # The first gradient only gives the bases.
                    state.update(_first_state(parameter.grad, group["sides"]))


def _covariance(gradient: Tensor, side: int) -> Tensor:
    return gradient.T @ gradient if side else gradient @ gradient.T


def _rotated(matrix: Tensor, bases: dict[int, Tensor]) -> Tensor:
    for side, basis in bases.items():
        matrix = matrix @ basis if side else basis.T @ matrix
    return matrix


def _first_state(gradient: Tensor, sides: tuple[int, ...]) -> dict[str, Any]:
    covariances = {side: _covariance(gradient, side) for side in sides}
    bases = {side: torch.linalg.eigh(own.double())[1].flip(1).to(own.dtype) for side, own in covariances.items()}
    moments = {name: torch.zeros_like(gradient) for name in ("mean", "square")}
    return {"steps": 0, "covariances": covariances, "bases": bases, **moments}


def _update(state: dict[str, Any], gradient: Tensor) -> Tensor:
    state["steps"] += 1
    steps, bases = state["steps"], state["bases"]
    mean = state["mean"].lerp_(gradient, 1 - _BETAS[0])
    square = state["square"].lerp_(_rotated(gradient, bases).square(), 1 - _BETAS[1])
    correction = (1 - _BETAS[1] ** steps) ** 0.5 / (1 - _BETAS[0] ** steps)
    scaled = _rotated(mean, bases).div(square.sqrt().add_(_EPSILON)).mul_(correction)
    update = _rotated(scaled, {side: basis.T for side, basis in bases.items()})

    for side, covariance in state["covariances"].items():
        covariance.lerp_(_covariance(gradient, side), 1 - _COVARIANCE_DECAY)
        if steps % _REFRESH_EVERY == 0 or steps in _EARLY_REFRESHES:  # one step of the power method
            stretched = covariance @ bases[side]
            order = (bases[side] * stretched).sum(0).argsort(descending=True)
            state["square"] = state["square"].index_select(side, order)
            bases[side] = torch.linalg.qr(stretched[:, order])[0]
    return update
