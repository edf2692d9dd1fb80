"""A narrow classifier's table of n-gram scores, fitted in closed form. Shapes: N texts, C labels."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from sklearn.linear_model import Ridge
from torch import Tensor

from modeling_bfpf import BfpfForSequenceClassification
from modeling_bfpf.prompt import NgramScores

from ...inference.batching import Encoded, by_length, pad
from ..head import Link

_MOST_BUCKETS, _MOST_WEIGHTS = 65_521, 2_200_000  # The table adds at most this many bytes to an int8 export.
MOST_LABELS = 200  # With more, so few buckets would fit that the table would be noise.
_PENALTY = 0.5


def fit_ngram_scores(rows: Sequence[Encoded], targets: Tensor, weights: np.ndarray) -> tuple[NgramScores, Tensor]:
    """The table, and its scores (N, C) for `rows`, from a weighted ridge regression on TF-IDF."""
    module = NgramScores(min(_MOST_BUCKETS, _MOST_WEIGHTS // targets.shape[1]), targets.shape[1])
    parts, order = [], []
    for indices in by_length(rows, 50_000):
        ids = torch.from_numpy(pad([rows[index].ids[:-1] for index in indices], -1))
        places, values = (own.numpy() for own in module.places(ids.clamp(min=0), ids >= 0))
        line, column = values.nonzero()
        parts.append(
            sparse.csr_matrix((values[line, column], (line, places[line, column])), (len(ids), module.buckets))
        )
        order += indices
    counts = sparse.vstack(parts, format="csr")[np.argsort(order)]
    rarity = 1 + np.log((1 + len(rows)) / (1 + counts.getnnz(0)))
    rarity /= np.sqrt(counts.multiply(rarity).power(2).sum() / len(rows))
    regression = Ridge(_PENALTY, tol=1e-3).fit(counts.multiply(rarity).tocsr(), targets.numpy(), weights)
    table = (regression.coef_.reshape(targets.shape[1], -1) * rarity).T.astype(np.float32)
    module.table.weight.data = torch.from_numpy(np.ascontiguousarray(table))
    return module, torch.from_numpy(counts @ table)


@torch.no_grad()
def add_ngram_scores(
    model: BfpfForSequenceClassification,
    module: NgramScores,
    scores: Tensor,
    logits: Tensor,
    wanted: Tensor,
    link: Link,
    share: float,
) -> None:
    """Mixes the table into the model's `logits`, and keeps their confidence and how often each label is given.

    Where the encoder has learned little, as from a few words in long texts, the `wanted` logits set both instead.
    """

    def spread(own: Tensor) -> Tensor:
        return link.centred(own - own.mean(0)).std().clamp(min=1e-9)

    usual = logits if spread(logits) > spread(wanted) / 3 else wanted
    factor = share * spread(usual) / spread(scores)
    mixed = (1 - share) * logits + factor * scores
    bias = link.shift_to_shares(mixed, link.probabilities(usual).mean(0).clamp(min=1e-6))
    module.table.weight.mul_(factor)
    answers = model.prompt.answers
    answers.weight.mul_(1 - share)
    answers.bias.copy_((1 - share) * answers.bias + bias.to(model.device))
    model.prompt.ngrams, model.config.ngram_buckets = module.to(model.device), module.buckets
