"""Which texts a classifier's n-gram table answers without the encoder. Shapes: N texts, C labels."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from modeling_bfpf.base import BfpfPreTrainedModel
from modeling_bfpf.prompt import Gate
from modeling_bfpf.targets import label_groups, least_margins

from ..targets.labels import LabelTarget
from .link import Link, weighed

FEWEST_TEXTS = 100
_LEAST_SHARE = 0.2  # Settling fewer texts than this saves less time than asking which they are.


@torch.no_grad()
def fit_gate(
    model: BfpfPreTrainedModel, targets: Sequence[LabelTarget], table: Tensor, whole: Tensor, allowed_loss: float
) -> None:
    """Finds the least margin at which the table's answers cost at most `allowed_loss` of accuracy.

    `table` and `whole` (N, C) are the table's scores and the whole model's, for texts that it did not learn from.
    The whole model's calibrated probabilities stand in for their labels, so they need none.
    """
    config = model.config
    gate, losses = Gate(config.num_labels), np.zeros(len(table))
    for target, (columns, _) in zip(targets, label_groups(config), strict=True):
        link, logits, scores = Link.of(target), whole[:, columns], table[:, columns]
        wanted, centred = link.probabilities(logits), scores - scores.mean(0)
        usual = link.centred(logits - logits.mean(0)).std() / link.centred(centred).std().clamp(min=1e-6)
        (scale,), shift = weighed(centred[None], logits.mean(0), wanted, usual[None], link)
        alone = scale * centred + logits.mean(0) + shift
        shift = shift + link.shift_to_shares(alone, wanted.mean(0).clamp(min=1e-6))
        gate.scale[columns], gate.bias[columns] = scale, logits.mean(0) + shift - scale * scores.mean(0)
        given, best = (target.encode(target.answers(part.numpy())) for part in (gate(table)[:, columns], logits))
        # With several labels, a wrong one costs as much as a missed one.
        gains = wanted.numpy() - (0 if target.is_exclusive else 1 - wanted.numpy())
        losses = np.maximum(losses, ((best - given) * gains).sum(1))
    margins = least_margins(config, gate(table)).numpy()
    order = np.argsort(-margins)
    settled = int((losses[order].cumsum() <= allowed_loss * len(table)).sum())
    if settled >= _LEAST_SHARE * len(table):
        # It lies between two texts' margins, so that rounding cannot decide which part answers one of them.
        model.prompt.gate = gate.to(model.device)
        config.ngram_margin = float(np.append(margins[order], 0)[settled - 1 : settled + 1].mean())
