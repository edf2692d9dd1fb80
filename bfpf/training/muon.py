"""Muon (Jordan et al. 2024) for an encoder's matrices, and AdamW for everything else.

`torch.optim.Muon` works in bfloat16, which most CPUs can only emulate, and `Trainer` takes one optimiser.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _ITERATIONS = 0.95, 5
_QUINTIC = (3.4445, -4.775, 2.0315)  # the published coefficients of the Newton-Schulz iteration
_ADAMS_SIZE = 0.2  # An update is as large as AdamW's usually are, so the two can share a rate (Liu et al. 2025).


class MuonAndAdamW(torch.optim.AdamW):
    """The groups with `muon=True` hold matrices, which take Muon's step, in `bfloat16` if the group says so."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in (group for group in self.param_groups if group.get("muon")):
            by_shape = defaultdict(list)
            for matrix in (own for own in group["params"] if own.grad is not None):
                by_shape[matrix.shape].append(matrix)
            for shape, matrices in by_shape.items():
                gradients = torch.stack(list(map(self._take_gradient, matrices)))
                updates = orthogonalised(gradients.bfloat16() if group.get("bfloat16") else gradients)
                for matrix, update in zip(matrices, updates, strict=True):
                    matrix.mul_(1 - group["lr"] * group["weight_decay"])
                    matrix.sub_(update, alpha=group["lr"] * _ADAMS_SIZE * max(shape) ** 0.5)
        return super().step(closure)

    def _take_gradient(self, matrix: Tensor) -> Tensor:
        """With Nesterov momentum. AdamW then finds no gradient, and passes over the matrix."""
        gradient, matrix.grad, state = matrix.grad, None, self.state[matrix]
        assert gradient is not None
        if not state:  # AdamW looks for `step` when it loads a checkpoint.
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))
        return gradient.lerp(state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Matrices (N, rows, columns) with the same singular vectors, and singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    linear, cubic, quintic = _QUINTIC
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear)
    return matrices
