"""The default teacher of labels: the heads that `fit` makes, on a deep model's frozen features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from scipy import sparse
from torch.nn import functional as F

from ..data.examples import Example
from ..data.texts import length_for
from ..fitting import ngrams
from ..fitting.base import FrozenBase
from ..fitting.fit import rows_to_learn
from ..fitting.head import fit_head
from ..fitting.ridge import Features, Linear
from ..fitting.settings import SETTINGS, FitSettings
from ..fitting.task import Task, sample_answered
from ..inference.outputs import Outputs
from ..storage.folders import Json, Name
from ..targets.kinds import entity_targets, taught_targets
from .features.deep import DeepFeatures
from .teacher import Teacher

HEADS = "heads.safetensors"
_MOST_EXAMPLES = 6000


def deep_features(task: Task, parents: Sequence[Name]) -> DeepFeatures:
    length = (
        length_for(task.examples.texts + task.unlabelled.texts) if entity_targets(task.targets) else task.max_length
    )
    return DeepFeatures.open(parents, task.pairs, length, task.template)


def features_of(deep: DeepFeatures, texts: Sequence[Example], counts: sparse.csr_matrix) -> Features:
    blocks = deep.of(texts)
    return Features(torch.cat(blocks, 1), counts, [block.shape[1] for block in blocks])


@dataclass
class FrozenTeacher(Teacher):
    """The deep model reads each text once, for all the targets. The n-grams are those of its student's `base`."""

    deep: DeepFeatures
    task: Task
    base: FrozenBase
    settings: FitSettings = SETTINGS
    heads: dict[str, Linear] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        targets = taught_targets(self.task.targets)
        self.task = replace(
            self.task.of(targets), examples=sample_answered(self.task.examples, targets, _MOST_EXAMPLES)
        )
        self._buckets = ngrams.buckets_for(sum(len(target.labels) for target in targets)) * self.base.has_table

    def cost(self, texts: Sequence[Example]) -> list[int]:
        return self.deep.cost(texts)

    def megabytes(self) -> float:
        return sum(model.checkpoint.megabytes() for model in self.deep.encoders)

    def read(self, texts: Sequence[Example]) -> None:
        self.deep.of(texts)

    def release(self) -> None:
        self.deep.release()

    def _features(self, texts: Sequence[Example]) -> Features:
        return features_of(self.deep, texts, self.base.ngrams(texts, self._buckets))

    def label_pool(self, texts: Sequence[Example]) -> Outputs:
        """It self-trains on the user's own texts among them, and gives each of those its logits when left out."""
        self.read([*self.task.examples.texts, *texts])
        own = set() if self.task.pairs else {row.text for row in self.task.unlabelled.texts}
        pool, rows, by_target = (
            [row for row in texts if row.text in own][: self.settings.pool_texts],
            self._features(texts),
            {},
        )
        for target in taught_targets(self.task.targets):
            learned, wanted = rows_to_learn(target, self.task.examples, pool)
            counts, names = self.base.ngrams_to_learn(learned or texts, target.words, self._buckets)
            words = Features(self.deep.of_words(target.words), names, rows.widths)
            head = fit_head(target, features_of(self.deep, learned or texts, counts), words, wanted, self.settings)
            left_out = dict(
                zip((row.text for row in learned[len(wanted) :]), head.left_out[len(wanted) :], strict=False)
            )
            logits = zip(texts, head.linear(rows), strict=True)
            by_target[target.name] = np.stack([left_out.get(row.text, given) for row, given in logits])
            self.heads[target.name] = head.linear
        parts = (F.normalize(part.float() - part.float().mean(0)).half() for part in rows.states.split(rows.widths, 1))
        return Outputs(list(texts), by_target, torch.cat(list(parts), 1).numpy())

    def label(self, texts: Sequence[Example]) -> Outputs:
        rows = self._features(texts)
        return Outputs(list(texts), {name: head(rows).numpy() for name, head in self.heads.items()})

    def save(self, folder: Path) -> Json:
        heads = enumerate(self.heads.values())
        save_file(
            {f"{n}.{name}": part.contiguous() for n, head in heads for name, part in head._asdict().items()},
            folder / HEADS,
        )
        return {"kind": "heads", "features": self.deep.settings(), "heads": [{"name": name} for name in self.heads]}
