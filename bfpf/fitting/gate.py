"""A second table of n-grams, which answers the easy texts without the encoder. Shapes: N texts, C labels."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from modeling_bfpf.base import BfpfPreTrainedModel
from modeling_bfpf.prompt import Gate
from modeling_bfpf.targets import SHORT_TEXT, is_short_negation, label_groups, least_margins

from ..data.examples import Example
from ..data.texts import text_hash
from ..inference.batching import encode, pad
from ..targets.labels import LabelTarget
from .architecture import table_of
from .base import FrozenBase
from .link import Link, weighed
from .ridge import Features, Ridge
from .settings import FitSettings

_FEWEST_TEXTS, _MOST_UNSEEN, _MOST_LEARNED = 100, 2000, 6000
_LEAST_SHARE = 0.2  # Settling fewer texts than this saves less time than asking which they are.
_NEGATIONS = "不没沒无無未别別非但"


@torch.no_grad()
def fit_gate(
    model: BfpfPreTrainedModel,
    base: FrozenBase,
    targets: Sequence[LabelTarget],
    logits_of: Callable[[Sequence[Example]], Tensor],
    learned: Sequence[Example],
    pool: Sequence[Example],
    settings: FitSettings,
) -> None:
    """The table learns the whole model's logits. It then answers where that costs at most `gate_loss` of accuracy.

    That is measured on texts of the pool that neither has `learned`. The whole model's calibrated probabilities stand
    in for their labels, so they need none.
    """
    config, seen = model.config, {row.text for row in learned}
    if len(unseen := [row for row in pool if row.text not in seen][:_MOST_UNSEEN]) < _FEWEST_TEXTS:
        return
    learned, buckets = sorted(set(learned), key=text_hash)[:_MOST_LEARNED], config.ngram_buckets
    counts = Features(torch.zeros(len(learned), 0), base.ngrams_to_learn(learned, [None], buckets)[0], [])
    weights = Ridge(counts, 1.0, settings.gate_penalty).fit(logits_of(learned))[0].table
    table = torch.from_numpy(base.ngrams(unseen, buckets) @ weights.numpy())
    gate, losses = _calibrated(model, targets, table, logits_of(unseen))
    config.negation_tokens = sorted({token for word in _NEGATIONS for token in base.reader.tokenizer.ids(word)})
    margins = _margins(model, base, unseen, gate(table)).numpy()
    order = np.argsort(-margins)
    settled = int(((losses[order].cumsum() <= settings.gate_loss * len(table)) & (margins[order] > 0)).sum())
    if settled < _LEAST_SHARE * len(table):
        config.negation_tokens = None
        return
    model.prompt.gate, model.prompt.gate_ngrams = gate.to(model.device), table_of(weights, model)
    # It lies between two texts' margins, so that rounding cannot decide which part answers one of them.
    config.ngram_margin = float(np.append(margins[order], 0)[settled - 1 : settled + 1].mean())
    config.gate_buckets = buckets


@torch.no_grad()
def gated(model: BfpfPreTrainedModel, base: FrozenBase, rows: Sequence[Example], whole: Tensor) -> Tensor:
    """The logits that the model gives, from those of its encoder and its first table."""
    table = base.ngrams(rows, model.config.gate_buckets) @ model.prompt.gate_ngrams.table.weight.cpu().numpy()
    alone = model.prompt.gate(torch.from_numpy(table).to(model.device)).cpu()
    return torch.where(_margins(model, base, rows, alone)[:, None] < (model.config.ngram_margin or 0), whole, alone)


def _margins(model: BfpfPreTrainedModel, base: FrozenBase, rows: Sequence[Example], alone: Tensor) -> Tensor:
    """(N,). That of a short text with a negation is 0."""
    ids = torch.from_numpy(pad([row.ids[:-1] for row in encode(base.reader.tokenizer, rows, SHORT_TEXT + 1)], -1))
    return least_margins(model.config, alone) * ~is_short_negation(model.config, ids, ids >= 0)


def _calibrated(
    model: BfpfPreTrainedModel, targets: Sequence[LabelTarget], table: Tensor, whole: Tensor
) -> tuple[Gate, np.ndarray]:
    """What turns the table's scores into logits, and (N,) the accuracy that each text would lose by them."""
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
    return gate, losses
