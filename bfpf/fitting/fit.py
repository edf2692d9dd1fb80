"""`fit`: from answers and texts to a model, with no gradient step. Shapes: N texts, C labels."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from modeling_bfpf.base import BfpfPreTrainedModel

from ..data.examples import Example, Key
from ..inference.model import Model
from ..inference.outputs import Outputs, split_logits, with_clauses
from ..inference.rules import Rules
from ..inference.torch_backend import TorchBackend
from ..targets.base import Answered
from ..targets.kinds import clause_targets, entity_targets, label_targets
from ..targets.labels import LabelTarget, SeveralLabels
from ..targets.ratings import Rating
from . import gate, ngrams
from .architecture import table_of, with_targets
from .base import FrozenBase
from .clauses import fit_clauses
from .head import fit_head
from .ridge import side_by_side
from .settings import SETTINGS, FitSettings
from .stars import Stars
from .tags import fit_tags
from .task import Task, sample_answered


class Fitted(Model):
    """A model that answers from the features that its base has cached, where those are all that it needs."""

    def __init__(self, network: BfpfPreTrainedModel, base: FrozenBase, task: Task) -> None:
        super().__init__(TorchBackend(network, base.reader.tokenizer))
        self.network, self.base, self.task = network, base, task
        self.rules = Rules(task.rules) if task.rules else None
        self.left_out: dict[str, dict[Key, np.ndarray]] = {}  # for each target and example, its logits if left out

    def outputs(self, rows: Sequence[Example]) -> Outputs:
        return super().outputs(rows) if self.backend.transitions else with_clauses(self.targets, rows, self._read)

    def _read(self, rows: Sequence[Example]) -> Outputs:
        logits = self.logits(rows)
        if self.network.config.ngram_margin is not None:
            logits = gate.gated(self.network, self.base, rows, logits)
        return Outputs(list(rows), split_logits(self.backend, logits.numpy())[0])

    @torch.no_grad()
    def logits(self, rows: Sequence[Example]) -> Tensor:
        """(N, C), from the table and the encoder together."""
        table = table_scores(self.network, self.base.ngrams(rows, self.network.config.ngram_buckets))
        states = torch.from_numpy(self.base.states(rows)).to(self.network.device)
        return self.network.prompt.answers(states).cpu() + table


def table_scores(network: BfpfPreTrainedModel, counts: sparse.csr_matrix) -> Tensor:
    """(N, C), which are zeros if it has no table."""
    if not counts.shape[1]:
        return torch.zeros(counts.shape[0], network.config.num_labels)
    return torch.from_numpy(counts @ network.prompt.ngrams.table.weight.detach().cpu().numpy())


@torch.no_grad()
def fit(base: FrozenBase, task: Task, taught: Outputs | None = None, settings: FitSettings = SETTINGS) -> Fitted:
    """It learns the examples, and a teacher's answers if it is `taught`. Otherwise it self-trains on the pool."""
    network, labelled = with_targets(base.blank, task.targets), label_targets(task.targets)
    pool = task.pool
    unlabelled = [] if task.pairs else pool[len(task.held_out) :][: settings.pool_texts]
    if tagged := entity_targets(task.targets):
        fit_tags(network, base, tagged, sample_answered(task.examples, tagged), pool)
    if not labelled:
        return Fitted(network, base, task)

    buckets = ngrams.buckets_for(network.config.num_labels) * base.has_table
    heads, left_out, stars = {}, {}, None
    for target in sorted(labelled, key=lambda target: not isinstance(target, Rating)):
        own = taught if taught and target.name in taught.by_target else None
        texts, wanted = rows_to_learn(target, task.examples, own.texts if own else unlabelled, own)
        count = len(sample_answered(task.examples, [target]))
        if target.reads_whole:
            rows, words = base.features(texts, target.words, buckets)
            head = fit_head(target, rows, words, wanted, settings, is_taught=bool(own))
        if isinstance(target, Rating):
            stars = stars or Stars.of(target, texts, head)
        elif stars and count and target.is_exclusive:
            head = stars.added_to(head, target, stars.scores(texts, rows), wanted[:count])
        elif isinstance(target, SeveralLabels) and target.by_clause:
            whole, trusted = (head, wanted[: count or None]) if target.reads_whole else (None, wanted)
            head = fit_clauses(base, target, texts, trusted, whole, buckets, stars, settings)
        answered, logits = set(task.examples.of(target)[0]), zip(texts, head.left_out.numpy(), strict=False)
        left_out[target.name] = {(row.text, row.pair): own for row, own in logits if row in answered}
        heads[target.name] = head.linear
    linear = side_by_side([heads[target.name] for target in labelled])
    network.prompt.answers.load_state_dict({"weight": linear.weight.T, "bias": linear.bias})
    if buckets:
        network.prompt.ngrams, network.config.ngram_buckets = table_of(linear.table, network), buckets

    model, learned = Fitted(network, base, task), [*task.examples.texts, *(taught.texts if taught else unlabelled)]
    model.left_out = left_out
    if buckets and settings.gate_loss and not (tagged or network.config.text_window or clause_targets(labelled)):
        gate.fit_gate(network, base, labelled, model.logits, learned, pool, settings)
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
