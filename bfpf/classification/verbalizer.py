"""The soft verbalizer, a vector for each label and mask position, fitted in closed form.

Shapes: N texts, C labels, S mask positions, H hidden size.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional as F

from modeling_bfpf import BfpfForSequenceClassification
from tokenization_bfpf import BfpfTokenizer

_USUAL_WEIGHTS = np.log([1.5, 0.75, 0.5])  # of the examples, the label words, and how common each label is
_ZERO_SHOT_SPREAD = 1.5


def word_vectors(
    model: BfpfForSequenceClassification, tokenizer: BfpfTokenizer, words: Sequence[str | None], masks: int
) -> Tensor:
    """(C, S + 1, H). A word of any length is spread evenly over the mask positions, and all words get the same norm."""
    embeddings = model.get_input_embeddings().weight.detach().cpu()
    vectors = torch.zeros(len(words), masks + 1, embeddings.shape[1])
    for vector, word in zip(vectors, words, strict=True):
        ids = tokenizer.encode((word or "").replace("_", " "), add_special_tokens=False, split_special_tokens=True)
        if ids := [token for token in ids if token != tokenizer.unk_token_id]:
            vector[:masks] = F.adaptive_avg_pool1d((embeddings[ids] - embeddings.mean(0)).T, masks).T
            vector /= vector.norm()
    named = vectors.flatten(1).any(1)
    if named.sum() > 1:
        vectors[named] -= vectors[named].mean(0)
    return vectors


def from_words(features: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
    """Weight and bias with no examples. Scores are centred on the texts, so that a frequent word has no advantage."""
    centre = features.flatten(1).mean(0)
    weight = words.flatten(1) * _ZERO_SHOT_SPREAD / spread((features.flatten(1) - centre) @ words.flatten(1).T)
    return weight, -weight @ centre


def from_examples(
    features: Tensor, targets: Tensor, words: Tensor, mask_weight: float, penalty: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Weight, bias, and each example's logits had it been left out. `targets` is (N, C) probabilities.

    Ridge regression, the label words and the label frequencies each give scores. They are weighed by how well
    they predict left-out examples, which calibrates the result and gives little weight to words that mean
    nothing to the model.
    """
    centre = features.mean(0)
    centred = features - centre
    scale = block_scales(centred, mask_weight)
    inputs = (centred * scale).flatten(1).double()

    counts = targets.sum(0).clamp(min=1e-3).double()
    wanted = (targets - targets.mean(0)) * (counts.mean() / counts.clamp(min=1)).sqrt()
    dual, left_out = ridge(inputs @ inputs.T, wanted, penalty)
    by_examples = (dual.T @ inputs).float() * scale.flatten()

    by_words = centred.flatten(1) @ words.flatten(1).T
    frequency = (counts.log() - counts.log().mean()).float()
    spreads = spread(left_out), spread(by_words)
    parts = torch.stack([left_out / spreads[0], by_words / spreads[1], frequency.expand_as(left_out)])
    predictable = counts[targets.argmax(1)] > 1  # a label's only example cannot be predicted from the others
    weights = weigh(parts[:, predictable], targets[predictable])

    weight = weights[0] * by_examples / spreads[0] + weights[1] * words.flatten(1) / spreads[1]
    return weight, weights[2] * frequency - weight @ centre.flatten(), torch.einsum("p,pnc->nc", weights, parts)


def block_scales(centred: Tensor, mask_weight: float) -> Tensor:
    """Factors (S + 1, H) that give the mean state a length of 1, and the mask positions together `mask_weight`."""
    scale = torch.ones_like(centred[0])
    for block, size in ((slice(None, -1), mask_weight), (slice(-1, None), 1.0)):
        scale[block] = size / centred[:, block].flatten(1).norm(dim=1).mean().clamp(min=1e-6)
    return scale


def ridge(kernel: Tensor, targets: Tensor, penalty: float, centred: bool = True) -> tuple[Tensor, Tensor]:
    """Kernel ridge regression: the dual weights, and each row's prediction had it been left out.

    If the inputs and the targets were `centred`, the fit has an intercept, which adds to each row's leverage.
    """
    inverse = torch.linalg.inv(kernel + penalty * torch.eye(len(kernel)))
    dual = inverse @ targets
    unexplained = (penalty * inverse.diagonal() - centred / len(kernel)).clamp(min=1e-6)  # 1 - leverage
    return dual, (targets - penalty * dual / unexplained[:, None]).float()


def temperature(logits: Tensor, targets: Tensor) -> float:
    """The factor on `logits` that fits `targets` best."""
    return weigh(logits[None], targets, usual=np.zeros(1)).item()


def weigh(parts: Tensor, targets: Tensor, usual: np.ndarray = _USUAL_WEIGHTS) -> Tensor:
    """Positive weights for `parts` (P, N, C) with the least log loss; few examples move them little."""

    def cost(logs: np.ndarray) -> float:
        logits = torch.einsum("p,pnc->nc", torch.from_numpy(logs).exp(), parts.double())
        return -(logits.log_softmax(1) * targets).sum().item() + ((logs - usual) ** 2).sum()

    return torch.from_numpy(minimize(cost, usual, method="L-BFGS-B", bounds=[(-6, 4)] * len(usual)).x).exp().float()


def spread(scores: Tensor) -> Tensor:
    """How far apart the labels' scores usually are."""
    return (scores - scores.mean(1, keepdim=True)).square().mean().sqrt().clamp(min=1e-6)
