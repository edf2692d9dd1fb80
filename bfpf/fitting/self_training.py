"""A head learns from its own sharpened answers on a pool (Yarowsky 1995). Shapes: N texts, C labels.

Each text's answer moves toward those of texts like it, so chance mistakes cancel, and the n-grams that go with each
label are found. A regression would also move answers from rare labels to common ones, so each label is held to the
share of the pool that it had at the start.
"""

import numpy as np
import torch
from sklearn.mixture import GaussianMixture
from torch import Tensor

from .link import Link
from .ridge import Features, Linear, Ridge, combined
from .settings import FitSettings

_SHARPNESS, _POOL_WEIGHT = 3.0, 0.8


def self_train(
    head: Linear, link: Link, threshold: float, pool: Features, examples: int, settings: FitSettings
) -> tuple[Linear, Tensor]:
    """The new head, and the pool's logits, in which no text has counted for itself.

    The more `examples` the head had, the less it moves: hundreds of them draw finer lines than the pool does.
    With several labels a text, its logits have been lowered by the `threshold`.
    """

    def toward_gap(logits: Tensor) -> Tensor:
        """A few examples give the direction of the boundary between two labels well, and its place badly."""
        if link.multi_label or logits.shape[1] != 2:
            return torch.zeros(())
        trust = settings.gap_examples / (settings.gap_examples + examples + 1)
        return trust * _gap(logits[:, 1] - logits[:, 0]) * torch.tensor([0.5, -0.5])

    head = combined(toward_gap(head(pool)) + threshold, (1.0, head))
    logits = start = link.centred(head(pool))
    shares = link.probabilities(start).mean(0).clamp(min=1e-6)
    ridge = Ridge(pool, settings.pool_ngram_weight, settings.pool_penalty)
    weight = _POOL_WEIGHT * len(pool) / (len(pool) + examples) / max(1, examples / settings.pool_examples)
    for _ in range(settings.rounds):
        answers = link.probabilities(_SHARPNESS * (logits - threshold))
        regression, left_out = ridge.fit((answers - answers.mean(0)) / (answers.mean(0) + 1 / len(pool)))
        factor = weight * (start - start.mean(0)).std() / link.centred(left_out).std().clamp(min=1e-9)
        logits = (1 - weight) * start + factor * left_out
        logits += (bias := link.shift_to_shares(logits, shares))
    shift = toward_gap(logits) - threshold
    return combined(bias + shift, (1 - weight, head), (factor, regression)), logits + shift


def _gap(scores: Tensor) -> float:
    """The midpoint between two Gaussians of one variance that are fitted to the scores, within 1 of zero."""
    spread = scores.std().item()
    mixture = GaussianMixture(2, covariance_type="tied", means_init=[[-spread], [spread]], tol=1e-5, max_iter=500)
    means = mixture.set_params(random_state=0).fit(scores[:, None].double().numpy()).means_
    return float(np.clip(means.mean(), -1, 1))
