"""Teachers that are made for a task: a head on a deep model's features, or the deep model tuned whole, once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from modeling_bfpf import BfpfForPreTraining

from ..inference.outputs import no_outputs
from ..inference.torch_backend import TorchBackend
from ..messages import log
from ..storage.checkpoints import save
from ..student.run import StudentRun
from ..student.verbalizer import fit_verbalizer
from ..targets.base import Answered, Target
from ..targets.entities import Entities
from ..targets.kinds import entity_targets, label_targets
from ..targets.labels import LabelTarget
from ..teacher.base import Teacher, join
from ..teacher.features import templates
from ..teacher.linear import LinearTeacher
from ..teacher.link import Link
from ..teacher.models import ModelTeacher, open_teacher
from ..teacher.settings import HeadSettings
from ..training.budget import TimeShare, seconds_a_token
from ..training.options import Hyperparameters
from ..training.stages import Checkpoint, run_stage
from .architecture import load_backbone, new_model
from .fitting import fit_model

_MOST_HELD_OUT = 200
_VERBALIZER_SCALE = 0.25  # At full scale it fits the examples already, and leaves the encoder nothing to learn.


class Architecture(Protocol):
    """Another way to train a tagger on the examples. It is a dataclass, so that it can be the input of a stage."""

    def train(
        self, backbone: BfpfForPreTraining, target: Entities, examples: Answered, run: StudentRun
    ) -> PreTrainedModel: ...


@dataclass(frozen=True)
class Tuning:
    """A deep model that is still to be tuned. None of the student's settings is among these."""

    checkpoint: Checkpoint
    layers: int | None  # by default, all of them
    targets: list[Target]
    examples: Answered
    max_length: int
    seed: int
    pairs: bool = False
    architecture: Architecture | None = None
    time_share: TimeShare | None = None

    def seconds(self) -> float:
        """About how long it takes, if it is not cached. Training on a token costs three times as much as reading it."""
        tokens = sum(min(len(row.text), self.max_length) + 4 for row in self.examples.texts)
        trained = (
            np.clip(130_000, 2 * tokens, 8 * tokens)
            if entity_targets(self.targets)
            else np.clip(120_000, tokens, 4 * tokens)
        )
        return 3 * float(trained) * seconds_a_token(self.checkpoint.name, self.layers)

    def teacher(self, hyperparameters: Hyperparameters, folder: Path) -> ModelTeacher:
        """The `hyperparameters` say only how to checkpoint and whether to compile."""
        usual = Hyperparameters(self.seed, save_steps=hyperparameters.save_steps, compile=hyperparameters.compile)
        tagged = entity_targets(self.targets)

        def train() -> Callable[[Path], None]:
            backbone, tokenizer = load_backbone(
                self.checkpoint.name, self.layers, self.max_length if tagged else None, whole=True
            )
            work = folder / ("teacher" if tagged else "tuned")
            run = StudentRun(
                tokenizer, usual, work, time_share=self.time_share, description="Training the teacher", is_teacher=True
            )
            if self.architecture:
                model = self.architecture.train(backbone, tagged[0], self.examples, run)
            else:  # With no slots, which a model that was never pre-trained with them would first have to get used to.
                model = new_model(
                    backbone, tokenizer, self.targets, templates.for_student(0, self.pairs), self.max_length, self.seed
                )
                del backbone
                if labelled := label_targets(self.targets):
                    fit_verbalizer(
                        TorchBackend(model, tokenizer),
                        labelled,
                        self.examples,
                        no_outputs(labelled),
                        run,
                        1.0,
                        HeadSettings(),
                    )
                    for parameter in model.prompt.answers.parameters():
                        parameter.data *= _VERBALIZER_SCALE
                fit_model(model, self.targets, self.examples, run)
            return lambda target: save(model, tokenizer, target)

        return open_teacher(run_stage("teacher", self, train, folder), is_tuned_here=True)


@dataclass(frozen=True)
class Contest:
    """With many examples, the deep model is tuned on most of them. It joins the head if that helps on the others.

    The two make different mistakes, so the mean of their logits is usually better than either.
    """

    head: LinearTeacher
    tuning: Tuning

    def seconds(self) -> float:
        return self.tuning.seconds()

    def teacher(self, hyperparameters: Hyperparameters, folder: Path) -> Teacher:
        examples, left_out = self.head.left_out()
        self.head.release()
        count = min(_MOST_HELD_OUT, len(examples) // 10)
        held_out, every = examples.select(range(count)), self.tuning.examples
        texts = {(row.text, row.pair) for row in held_out.texts}
        others = every.select(place for place, row in enumerate(every.texts) if (row.text, row.pair) not in texts)
        tuned = replace(self.tuning, examples=others).teacher(hyperparameters, folder)
        compared = _compared(self.head.targets, held_out, left_out, tuned.label(held_out.texts).by_target)
        tuned.scale = _tuned_scale(compared)
        # So few examples tell log losses apart far better than accuracies.
        alone, together = np.sum([part.losses(tuned.scale) for part in compared], 0) / count
        log.info(
            f"On {count} held-out examples, the head's log loss is {alone:.2f}, and with the tuned model "
            f"{together:.2f}. So {'both teach' if together < alone else 'the head teaches alone'}."
        )
        if together < alone:
            return join([tuned, self.head])
        tuned.release()
        return self.head


class _Comparison(NamedTuple):
    """The logits of both teachers for the held-out examples of one target."""

    link: Link
    of_head: Tensor
    of_tuned: Tensor
    gold: Tensor

    def losses(self, scale: float) -> list[Tensor]:
        """Of the head alone, and of its mean with the tuned model at this scale."""
        return [
            self.link.loss(logits, self.gold) for logits in (self.of_head, (self.of_head + scale * self.of_tuned) / 2)
        ]


def _compared(
    targets: Sequence[LabelTarget],
    held_out: Answered,
    by_head: dict[str, dict[int, np.ndarray]],
    by_tuned: dict[str, np.ndarray],
) -> list[_Comparison]:
    compared = []
    for target in targets:
        if places := [place for place, answer in enumerate(held_out.answers[target.name]) if answer is not None]:
            of_head = np.stack([by_head[target.name][place] for place in places])
            arrays = of_head, by_tuned[target.name][places], target.encode(held_out.of(target)[1])
            compared.append(_Comparison(Link.of(target), *map(torch.tensor, arrays)))
    return compared


def _tuned_scale(compared: Sequence[_Comparison]) -> float:
    """Tuning makes a model far too sure, where the head is calibrated. So it gets at most the head's spread."""
    spreads = np.sum(
        [[part.link.centred(logits).std() for logits in (part.of_head, part.of_tuned)] for part in compared], 0
    )
    return float(spreads[0] / max(*spreads, 1e-9))
