"""The default teacher of NER: a deep tagger that learns from the examples first."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from transformers import PreTrainedModel

from modeling_bfpf import BfpfForPreTraining

from ..data.examples import Example, TaggedExample
from ..distill.soft_labels import SoftLabels
from ..distill.tagging import tag_texts, to_soft_labels
from ..distill.teacher import Teacher
from ..inference.tagger import Tagger
from ..training.budget import Allowance
from ..training.options import Hyperparameters
from ..training.saving import backend_for
from ..training.stages import Checkpoint
from .recipe import TaggerRecipe
from .student import Setting, load_tagger_base, new_tagger, train_tagger


class Architecture(Protocol):
    """A way to train a tagger on the examples. It is a dataclass, so that it can be the input of a stage."""

    def train(
        self,
        description: str,
        base: BfpfForPreTraining,
        setting: Setting,
        labels: list[str],
        examples: list[TaggedExample],
        folder: Path,
    ) -> PreTrainedModel: ...


@dataclass
class FineTunedTeacher(Teacher):
    checkpoint: Checkpoint
    layers: int | None  # by default, all of them
    architecture: Architecture | None  # by default, the plain tagger
    examples: list[TaggedExample]
    labels: list[str]
    window: int
    chosen: Hyperparameters
    recipe: TaggerRecipe
    allowance: Allowance | None = None
    tagger: Tagger = field(init=False, compare=False, repr=False)

    def fit(self, folder: Path) -> None:
        base, tokenizer = load_tagger_base(self.checkpoint.name, self.layers, whole=True)
        setting, description = (
            Setting(tokenizer, self.window, self.chosen, self.recipe, self.allowance),
            "Training the teacher",
        )
        if self.architecture:
            model = self.architecture.train(description, base, setting, self.labels, self.examples, folder)
        else:
            model = new_tagger(base, setting, self.labels)
            train_tagger(description, model, setting, self.labels, self.examples, folder)
        self.tagger = Tagger(backend_for(model, tokenizer, approximate=True))

    def label(self, texts: Sequence[Example]) -> SoftLabels:
        return to_soft_labels(tag_texts(self.tagger.tag, texts), self.labels)
