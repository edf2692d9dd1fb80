"""Which teachers a task gets."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from ..fitting.base import FrozenBase
from ..fitting.link import Link
from ..fitting.task import Task
from ..messages import InputError, log
from ..storage.checkpoints import default_depth, source_bert
from ..storage.folders import Name
from ..targets.base import Target
from ..targets.kinds import entity_targets, taught_targets
from ..teaching.features.cloze import ClozeEncoder
from ..teaching.files import FileTeacher
from ..teaching.frozen import FrozenTeacher, deep_features
from ..teaching.teacher import Teacher, default_parent, join
from ..training.stages import Checkpoint
from ..tuning.teacher import Architecture, TeacherTuning
from .plan import Plan
from .task import TrainedTeacher

TUNED_EXAMPLES = 800  # With this many examples of labels, BERT is also tuned whole.
_COMPARED_TEXTS = 200


def parents_of(parent: Name | Sequence[Name] | None) -> list[Name]:
    return [parent] if isinstance(parent, str | os.PathLike) else list(parent or ())


@dataclass(frozen=True)
class Teachers:
    """What the user said of them."""

    given: TrainedTeacher | None = None
    parents: Sequence[Name] = ()
    architecture: Architecture | None = None  # of the entities' teacher
    is_shallow: bool = False  # PCBERT at 12 layers would take hours, so it has the base's depth unless it has a parent.

    def can_teach(self, task: Task, plan: Plan) -> bool:
        """Gradient steps can learn from made texts. `fit` needs real ones, and so does a wide tagger."""
        if not (self.given or entity_targets(task.targets) or taught_targets(task.targets)):
            if self.parents:
                raise InputError(
                    "--parent teaches labels and entities, and these targets have no use for it. Leave it out."
                )
            return False
        takes_made_texts = plan.is_tuned and (plan.width or not entity_targets(task.targets))
        if self.parents and not (task.pool or takes_made_texts):
            raise InputError("--parent teaches on unlabelled text. Add --unlabeled.")
        has_parent = self.given or self.parents or entity_targets(task.targets) or source_bert(plan.base)
        return bool(task.pool or (takes_made_texts and has_parent))

    def open(self, task: Task, base: FrozenBase, plan: Plan, folder: Path) -> Teacher:
        """One for all the labels and one for all the entities. Tuning them takes minutes, unless they are cached."""
        if self.given and not (isinstance(self.given, FileTeacher) and self.given.teaches_parent):
            self.given.targets = task.targets
            return self.given

        def tuning(name: Name, targets: Sequence[Target]) -> TeacherTuning:
            own = Task(
                [target.without_clauses() for target in targets],
                task.of(targets).examples,
                pairs=task.pairs,
                max_length=task.max_length,
            )
            return TeacherTuning(Checkpoint.of(name), None, own, plan.hyperparameters.seed, plan.deadline)

        teachers: list[Teacher] = []
        is_shallow = self.is_shallow and not self.parents
        parents = self.parents or [plan.base if is_shallow else default_parent(plan.base)]
        if tagged := entity_targets(task.targets):
            layers = plan.layers or default_depth(plan.base) if is_shallow else None
            of_entities = replace(tuning(parents[0], tagged), layers=layers, architecture=self.architecture)
            teachers.append(of_entities.teacher(plan.hyperparameters, folder))
        if labelled := taught_targets(task.targets):
            teachers.append(frozen := FrozenTeacher(deep_features(task, parents), task, base))
            model, *committee = frozen.deep.encoders
            if isinstance(model, ClozeEncoder) and not committee and len(frozen.task.examples) >= TUNED_EXAMPLES:
                log.info(f"With {TUNED_EXAMPLES} examples or more, the teacher is also tuned. --minutes sets a limit.")
                teachers.append(tuned := tuning(parents[0], labelled).teacher(plan.hyperparameters, folder))
                tuned.scale = _tuned_scale(tuned, frozen)
        return join(teachers)


def _tuned_scale(tuned: Teacher, frozen: FrozenTeacher) -> float:
    """Tuning makes a model far too sure, where the frozen one is calibrated. So it gets at most that one's spread."""
    texts, spreads = (frozen.task.unlabelled.texts or frozen.task.examples.texts)[:_COMPARED_TEXTS], []
    for teacher in (tuned, frozen):
        logits = teacher.label_pool(texts).by_target
        teacher.release()
        centred = (
            Link.of(own).centred(torch.from_numpy(logits[own.name])) for own in taught_targets(frozen.task.targets)
        )
        spreads.append(sum(part.std().item() for part in centred))
    return spreads[1] / max(*spreads, 1e-9)
