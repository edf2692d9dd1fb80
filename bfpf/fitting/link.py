"""From logits to probabilities: a softmax, or a sigmoid for each label. Shapes: N texts, C labels, P parts."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional as F

from ..targets.labels import LabelTarget


@dataclass(frozen=True)
class Link:
    multi_label: bool

    @classmethod
    def of(cls, target: LabelTarget) -> "Link":
        return cls(not target.is_exclusive)

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.sigmoid() if self.multi_label else logits.softmax(-1)

    def centred(self, logits: Tensor) -> Tensor:
        """Without the shift of all the logits, which a softmax ignores."""
        return logits if self.multi_label else logits - logits.mean(-1, keepdim=True)

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        function = F.binary_cross_entropy_with_logits if self.multi_label else F.cross_entropy
        return function(logits, targets, reduction="sum")

    def shift_to_shares(self, logits: Tensor, shares: Tensor) -> Tensor:
        """(C,): the bias under which the labels' mean probabilities are `shares`."""
        bias = torch.zeros_like(shares)
        for _ in range(15):
            bias += (shares / self.probabilities(logits + bias).mean(0).clamp(min=1e-9)).log().clamp(-3, 3)
        return bias


def weighed(parts: Tensor, prior: Tensor, targets: Tensor, usual: Tensor, link: Link) -> tuple[Tensor, Tensor]:
    """The positive factors on `parts` (P, N, C), and the shift, with the least log loss, near the usual ones."""

    @torch.enable_grad()
    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        point = torch.tensor(values, dtype=torch.float32, requires_grad=True)
        logits = torch.einsum("p,pnc->nc", usual * point[:-1].exp(), parts) + prior + point[-1]
        loss = link.loss(logits, targets) + point[:-1].square().sum()
        return loss.item(), torch.autograd.grad(loss, point)[0].double().numpy()

    start = np.zeros(len(parts) + 1)
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=[(-6, 6)] * len(start), options={"ftol": 1e-6})
    values = torch.from_numpy(best.x).float()
    return usual * values[:-1].exp(), values[-1]
