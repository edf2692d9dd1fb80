"""A head learns from its own sharpened answers on a pool (Yarowsky 1995). Shapes: N texts, C labels.

Each text's answer moves toward those of texts like it, so chance mistakes cancel, and the n-grams that go with each
label are found. A regression would also move answers from rare labels to common ones, so each label is held to the
share of the pool that it had at the start.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from sklearn.mixture import GaussianMixture
from torch import Tensor

from ..data.examples import Example
from .head import Head
from .link import Link
from .ridge import Blocks, Ridge, combined
from .settings import HeadSettings

_SHARPNESS = 3.0


def self_train(
    head: Head, texts: Sequence[Example], rows: Blocks, examples: int, settings: HeadSettings
) -> tuple[Head, Tensor]:
    """The new head, and the pool's logits, in which no text has counted for itself.

    The more `examples` the head had, the less it moves: hundreds of them draw finer lines than the pool does.
    """
    link, threshold = Link.of(head.target), head.threshold
    head, _ = _centred(head, head(texts, rows), examples, settings)
    start = link.centred(head(texts, rows)) + threshold
    shares = link.probabilities(start).mean(0).clamp(min=1e-6)
    answers = link.probabilities(_SHARPNESS * (start - threshold))
    ridge = Ridge(rows, head.block_weights, settings.pool_ngram_weight, settings.pool_penalty)
    regression, left_out = ridge.fit((answers - answers.mean(0)) / (answers.mean(0) + 1 / len(rows)))
    weight = settings.pool_weight * len(rows) / (len(rows) + examples) / max(1, examples / settings.pool_examples)
    factor = weight * (start - start.mean(0)).std() / link.centred(left_out).std().clamp(min=1e-9)
    logits = (1 - weight) * start + factor * left_out
    logits += (bias := link.shift_to_shares(logits, shares))
    linear = combined(bias - weight * threshold, (1 - weight, head.linear), (factor, regression))
    head, shift = _centred(
        replace(head, linear=linear, name_weight=(1 - weight) * head.name_weight), logits, examples, settings
    )
    return head, logits - threshold + shift


def _centred(head: Head, logits: Tensor, examples: int, settings: HeadSettings) -> tuple[Head, Tensor]:
    """Moves the boundary between two labels toward the gap in the pool's scores, and returns the shift too.

    A few examples give the boundary's direction well and its place badly.
    """
    if not head.target.is_exclusive or logits.shape[1] != 2:
        return head, torch.zeros(())
    trust = settings.gap_examples / (settings.gap_examples + examples + 1)
    shift = trust * _gap(logits[:, 1] - logits[:, 0]) * torch.tensor([0.5, -0.5])
    return replace(head, linear=head.linear._replace(bias=head.linear.bias + shift)), shift


def _gap(scores: Tensor) -> float:
    """The midpoint between two Gaussians of one variance that are fitted to the scores, within 1 of zero."""
    spread = scores.std().item()
    mixture = GaussianMixture(2, covariance_type="tied", means_init=[[-spread], [spread]], tol=1e-5, max_iter=500)
    means = mixture.set_params(random_state=0).fit(scores[:, None].double().numpy()).means_
    return float(np.clip(means.mean(), -1, 1))
