"""The default teacher of NER: a deep tagger that learns from the examples first, once."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from transformers import PreTrainedModel

from modeling_bfpf import BfpfForPreTraining

from ..data.examples import TaggedExample
from ..distill.student.tagger import train_tagger
from ..distill.student.training import Setting
from ..distill.teachers.models import TaggerTeacher, open_tagger_teacher
from ..storage.checkpoints import save
from ..training.budget import Allowance
from ..training.options import Hyperparameters
from ..training.stages import Checkpoint, run_stage
from .student import load_tagger_base, new_tagger


class Architecture(Protocol):
    """A way to train a tagger on the examples. It is a dataclass, so that it can be the input of a stage."""

    def train(
        self,
        description: str,
        base: BfpfForPreTraining,
        setting: Setting,
        labels: list[str],
        examples: list[TaggedExample],
    ) -> PreTrainedModel: ...


@dataclass(frozen=True)
class Parent:
    """A tagger that is still to be trained. None of the student's settings is among these."""

    checkpoint: Checkpoint
    layers: int | None  # by default, all of them
    architecture: Architecture | None  # by default, the plain tagger
    examples: list[TaggedExample]
    labels: list[str]
    window: int
    seed: int
    allowance: Allowance | None = None

    def trained(self, chosen: Hyperparameters, folder: Path) -> TaggerTeacher:
        """`chosen` says only how to checkpoint and whether to compile."""
        own = Hyperparameters(self.seed, save_steps=chosen.save_steps, compile=chosen.compile)

        def train() -> Callable[[Path], None]:
            base, tokenizer = load_tagger_base(self.checkpoint.name, self.layers, self.window, whole=True)
            setting, description = (
                Setting(tokenizer, own, folder / "teacher", allowance=self.allowance),
                "Training the teacher",
            )
            if self.architecture:
                model = self.architecture.train(description, base, setting, self.labels, self.examples)
            else:
                model = new_tagger(base, self.labels, self.seed)
                del base
                train_tagger(description, model, setting, self.labels, self.examples)
            return lambda target: save(model, tokenizer, target)

        return open_tagger_teacher(run_stage("teacher", self, train, folder))
