"""Teachers that are made for a task: a head on a deep model's features, or the deep model tuned whole, once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np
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
from ..teacher.base import Teacher
from ..teacher.features import templates
from ..teacher.linear import LinearTeacher
from ..teacher.models import ModelTeacher, open_teacher
from ..teacher.settings import HeadSettings
from ..training.budget import TimeShare, seconds_a_token
from ..training.options import Hyperparameters
from ..training.stages import Checkpoint, run_stage
from .architecture import load_backbone, new_model
from .fitting import fit_model

_MOST_HELD_OUT = 300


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
                fit_model(model, self.targets, self.examples, run)
            return lambda target: save(model, tokenizer, target)

        return open_teacher(run_stage("teacher", self, train, folder), is_tuned_here=True)


@dataclass(frozen=True)
class Contest:
    """With many examples, the deep model is tuned on most of them, and teaches if it beats the head on the others."""

    head: LinearTeacher
    tuning: Tuning

    def seconds(self) -> float:
        return self.tuning.seconds()

    def teacher(self, hyperparameters: Hyperparameters, folder: Path) -> Teacher:
        examples, left_out = self.head.left_out()
        self.head.release()
        count = min(_MOST_HELD_OUT, len(examples) // 8)
        held_out, every = examples.select(range(count)), self.tuning.examples
        texts = {(row.text, row.pair) for row in held_out.texts}
        others = every.select(place for place, row in enumerate(every.texts) if (row.text, row.pair) not in texts)
        tuned = replace(self.tuning, examples=others).teacher(hyperparameters, folder)
        by_tuned, scores = tuned.label(held_out.texts).by_target, []
        for target in self.head.targets:
            if places := [place for place, answer in enumerate(held_out.answers[target.name]) if answer is not None]:
                gold, by_head = held_out.of(target)[1], np.stack([left_out[target.name][place] for place in places])
                scores.append([_accuracy(target, logits, gold) for logits in (by_head, by_tuned[target.name][places])])
        of_head, of_tuned = np.mean(scores, 0)
        winner = "the tuned model" if of_tuned >= of_head else "the head"
        log.info(
            f"On {count} held-out examples, the head scores {of_head:.1%} and the tuned model {of_tuned:.1%}, so "
            f"{winner} teaches."
        )
        if of_tuned < of_head:
            tuned.release()
        return tuned if of_tuned >= of_head else self.head


def _accuracy(target: Target, logits: np.ndarray, gold: Sequence[tuple[str, ...]]) -> float:
    return float(
        np.mean([set(guess) == set(answer) for guess, answer in zip(target.answers(logits), gold, strict=True)])
    )
