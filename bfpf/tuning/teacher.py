"""A deep model that is tuned whole, once, to be a teacher."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from transformers import PreTrainedModel

from modeling_bfpf import BfpfForPreTraining

from ..fitting.architecture import load_backbone
from ..fitting.base import FrozenBase
from ..fitting.fit import fit
from ..fitting.task import Task, sample_answered
from ..inference.outputs import no_outputs
from ..storage.checkpoints import save
from ..targets.base import Answered
from ..targets.entities import Entities
from ..targets.kinds import entity_targets, label_targets
from ..teaching.models import ModelTeacher, open_teacher
from ..training.options import Deadline, Hyperparameters
from ..training.stages import Checkpoint, run_stage
from .run import TuningRun
from .tune import tune

_FITTED_EXAMPLES = 2500
_VERBALIZER_SCALE = 0.25  # At full scale it fits the examples already, and leaves the encoder nothing to learn.


class Architecture(Protocol):
    """Another way to train a tagger on the examples. It is a dataclass, so that it can be the input of a stage."""

    def train(
        self, backbone: BfpfForPreTraining, target: Entities, examples: Answered, run: TuningRun
    ) -> PreTrainedModel: ...


@dataclass(frozen=True)
class TeacherTuning:
    """These are all that decides the teacher, so another student finds it in the cache."""

    checkpoint: Checkpoint
    layers: int | None  # by default, all of them
    task: Task  # with its examples alone
    seed: int
    deadline: Deadline | None = None
    architecture: Architecture | None = None

    def teacher(self, hyperparameters: Hyperparameters, folder: Path) -> ModelTeacher:
        """The `hyperparameters` say only how to checkpoint and whether to compile."""
        usual = Hyperparameters(self.seed, save_steps=hyperparameters.save_steps, compile=hyperparameters.compile)
        task, name, tagged = self.task, self.checkpoint.name, entity_targets(self.task.targets)
        work = folder / ("teacher" if tagged else "tuned")

        def train() -> Callable[[Path], None]:
            if self.architecture:
                model, tokenizer = load_backbone(name, self.layers, task.max_length, whole=True)
            else:
                base = FrozenBase.open(name, task, self.layers, is_teacher=True)
                examples = sample_answered(task.examples, task.targets, _FITTED_EXAMPLES)
                model, tokenizer = fit(base, replace(task, examples=examples).for_tuning()).network, base.tokenizer
            run = TuningRun(tokenizer, usual, work, None, self.deadline, "Tuning the teacher", is_teacher=True)
            if self.architecture:
                model = self.architecture.train(model, tagged[0], task.examples, run)
            else:
                for parameter in model.prompt.answers.parameters() if label_targets(task.targets) else ():
                    parameter.data *= _VERBALIZER_SCALE
                tune(model, task.examples, no_outputs(task.targets), run)
            return lambda target: save(model, tokenizer, target)

        return open_teacher(run_stage("teacher", self, train, folder), is_tuned_here=True)
