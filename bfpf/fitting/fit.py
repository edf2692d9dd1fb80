"""`fit`: from answers and texts to a model, with no gradient step. Shapes: N texts, C labels."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from modeling_bfpf.base import BfpfPreTrainedModel
from modeling_bfpf.targets import least_margins

from ..data.examples import Example, Key
from ..inference.model import Model
from ..inference.outputs import Outputs, split_logits
from ..inference.rules import Rules
from ..inference.torch_backend import TorchBackend
from ..targets.base import Answered
from ..targets.kinds import entity_targets, label_targets
from ..targets.labels import LabelTarget
from . import gate, ngrams
from .architecture import table_of, with_targets
from .base import FrozenBase
from .head import fit_head
from .ridge import Linear
from .settings import SETTINGS, FitSettings
from .tags import fit_tags
from .task import Task, sample_answered

_MOST_UNSEEN = 2000


class Fitted(Model):
    """A model that answers from the features that its base has cached, where those are all that it needs."""

    def __init__(self, network: BfpfPreTrainedModel, base: FrozenBase, task: Task) -> None:
        super().__init__(TorchBackend(network, base.reader.tokenizer))
        self.network, self.base, self.task = network, base, task
        self.rules = Rules(task.rules) if task.rules else None
        self.left_out: dict[str, dict[Key, np.ndarray]] = {}  # for each target and example, its logits if left out

    def outputs(self, rows: Sequence[Example]) -> Outputs:
        if self.backend.transitions or not rows:
            return super().outputs(rows)
        table, logits = self.scores(rows)
        if (margin := self.network.config.ngram_margin) is not None:
            alone = self.network.prompt.gate(table.to(self.network.device)).detach().cpu()
            logits = torch.where(least_margins(self.network.config, alone)[:, None] < margin, logits, alone)
        return Outputs(list(rows), split_logits(self.backend, logits.numpy())[0])

    @torch.no_grad()
    def scores(self, rows: Sequence[Example]) -> tuple[Tensor, Tensor]:
        """(N, C) from the table, and from the table and the encoder together."""
        table = table_scores(self.network, self.base.ngrams(rows, self.network.config.ngram_buckets))
        states = torch.from_numpy(self.base.states(rows)).to(self.network.device)
        return table, self.network.prompt.answers(states).cpu() + table


def table_scores(network: BfpfPreTrainedModel, counts: sparse.csr_matrix) -> Tensor:
    """(N, C), which are zeros if it has no table."""
    if not counts.shape[1]:
        return torch.zeros(counts.shape[0], network.config.num_labels)
    return torch.from_numpy(counts @ network.prompt.ngrams.table.weight.detach().cpu().numpy())


@torch.no_grad()
def fit(base: FrozenBase, task: Task, taught: Outputs | None = None, settings: FitSettings = SETTINGS) -> Fitted:
    """It learns the examples, and a teacher's answers if it is `taught`. Otherwise it self-trains on the pool."""
    network, labelled = with_targets(base.blank, task.targets), label_targets(task.targets)
    pool, held_out = task.pool, task.held_out
    learned = taught.texts if taught else [] if task.pairs else pool[len(held_out) :][: settings.pool_texts]
    if tagged := entity_targets(task.targets):
        fit_tags(network, base, tagged, sample_answered(task.examples, tagged), pool)
    if not labelled:
        return Fitted(network, base, task)

    buckets = ngrams.buckets_for(network.config.num_labels) * base.has_table
    heads, left_out = [], {}
    for target in labelled:
        texts, wanted = rows_to_learn(target, task.examples, learned, taught)
        rows, words = base.features(texts, target.words, buckets)
        heads.append(head := fit_head(target, rows, words, wanted, settings, is_taught=bool(taught)))
        answered, logits = set(task.examples.of(target)[0]), zip(texts, head.left_out.numpy(), strict=True)
        left_out[target.name] = {(row.text, row.pair): own for row, own in logits if row in answered}
    linear = Linear(*(torch.cat(parts, -1) for parts in zip(*(head.linear for head in heads), strict=True)))
    network.prompt.answers.load_state_dict({"weight": linear.weight.T, "bias": linear.bias})
    if buckets:
        network.prompt.ngrams, network.config.ngram_buckets = table_of(linear.table, network), buckets

    model, seen = Fitted(network, base, task), {row.text for row in (*learned, *task.examples.texts)}
    model.left_out, unseen = left_out, [row for row in pool if row.text not in seen][:_MOST_UNSEEN]
    if (
        buckets
        and settings.gate_loss
        and len(unseen) >= gate.FEWEST_TEXTS
        and not (tagged or network.config.text_window)
    ):
        gate.fit_gate(network, labelled, *model.scores(unseen), settings.gate_loss)
    return model


def rows_to_learn(
    target: LabelTarget, examples: Answered, pool: Sequence[Example], taught: Outputs | None = None
) -> tuple[list[Example], Tensor]:
    """The target's examples and then the other texts of the pool, with the probabilities of those that have any."""
    texts, answers = sample_answered(examples, [target]).of(target)
    known = {(row.text, row.pair) for row in texts}
    others = [place for place, row in enumerate(pool) if (row.text, row.pair) not in known]
    wanted = [
        target.encode(answers),
        *([target.probabilities(taught.by_target[target.name][others])] if taught else ()),
    ]
    return texts + [pool[place] for place in others], torch.from_numpy(np.concatenate(wanted, dtype=np.float32))
