"""Which texts a classifier's n-gram table answers without the encoder. Shapes: N texts, C labels."""

from collections.abc import Sequence

import numpy as np
import torch

from modeling_bfpf.prompt import Gate
from modeling_bfpf.targets import label_groups, least_margins

from ..data.examples import Example
from ..inference.outputs import run_model
from ..inference.torch_backend import TorchBackend
from ..targets.labels import LabelTarget
from ..teacher.link import Link, weighed
from ..teacher.negation import EMOJI, NEGATIONS
from .finishing import text_counts

_FEWEST_TEXTS = 100
_LEAST_SHARE = 0.2  # Settling fewer texts than this saves less time than asking which they are.


@torch.no_grad()
def fit_gate(
    student: TorchBackend,
    targets: Sequence[LabelTarget],
    unseen: Sequence[Example],
    allowed_loss: float,
    reads_negation: bool,
) -> None:
    """Finds the least margin at which the table's answers cost at most `allowed_loss` of accuracy on `unseen` texts.

    The whole student's calibrated probabilities stand in for the texts' labels, so they need none.
    If the encoder `reads_negation`, it alone answers a short text that has one, or an emoji.
    """
    model, config = student.model, student.model.config
    if (
        not (allowed_loss and config.ngram_buckets)
        or config.text_window
        or student.transitions
        or len(unseen) < _FEWEST_TEXTS
    ):
        return
    whole, gate, losses = run_model(student, unseen).by_target, Gate(config.num_labels), np.zeros(len(unseen))
    table = torch.from_numpy(
        text_counts(student, model.prompt.ngrams, unseen) @ model.prompt.ngrams.table.weight.cpu().numpy()
    )
    for target, (columns, _) in zip(targets, label_groups(config), strict=True):
        link, logits, scores = Link.of(target), torch.from_numpy(whole[target.name]), table[:, columns]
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
    settled = int((losses[order].cumsum() <= allowed_loss * len(unseen)).sum())
    if settled >= _LEAST_SHARE * len(unseen):
        model.prompt.gate, config.ngram_margin = gate.to(model.device), float(margins[order[settled - 1]])
        ids = (student.tokenizer.plain.token_to_id(word) for word in (*NEGATIONS, *EMOJI) * reads_negation)
        config.negation_tokens = [token for token in ids if token is not None]
