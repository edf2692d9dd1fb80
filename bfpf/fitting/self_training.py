"""A head learns from its own sharpened answers on a pool (Yarowsky 1995). Shapes: N texts, C labels.

Each text's answer moves toward those of texts like it, so chance mistakes cancel, and the n-grams that go with each
label are found. A regression would also move answers from rare labels to common ones, so each label is held to the
share of the pool that it had at the start.
"""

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
    head = combined(threshold, (1.0, head))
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
    return combined(bias - threshold, (1 - weight, head), (factor, regression)), logits - threshold
