"""Which teachers a task gets."""

from collections.abc import Sequence
from dataclasses import replace

from ..data.texts import length_for
from ..messages import InputError
from ..storage.checkpoints import default_depth, source_bert
from ..storage.folders import Name
from ..targets.base import Answered, Target
from ..targets.kinds import entity_targets, label_targets
from ..teacher.base import Teacher, default_parent
from ..teacher.features.cloze import ClozeEncoder
from ..teacher.features.features import Features
from ..teacher.files import FileTeacher
from ..teacher.linear import LinearTeacher
from ..training.budget import Budget, TimeShare, seconds_a_token
from ..training.options import ModelOptions
from ..training.stages import Checkpoint
from .defaults import DEFAULTS, Defaults
from .task import Task, TrainedTeacher
from .tuning import Architecture, Contest, Tuning

PlannedTeacher = Teacher | Tuning | Contest
_TUNING_TIME = 0.45  # Under --minutes, this fraction of the time goes to tuning a teacher.


def plan_teachers(
    task: Task,
    options: ModelOptions,
    seed: int,
    given: TrainedTeacher | None = None,
    parents: Sequence[Name] = (),
    quick: bool = False,
    budget: Budget | None = None,
    architecture: Architecture | None = None,
    is_shallow: bool = False,
    defaults: Defaults = DEFAULTS,
) -> list[PlannedTeacher]:
    """One for all the labels and one for all the entities, or none if the student learns from the examples alone."""
    if quick and not task.examples:
        raise InputError("--quick trains on the examples alone, and there are none. Leave it out.")
    if given and not (isinstance(given, FileTeacher) and given.teaches_parent):
        given.targets = task.targets
        return [given]
    if entity_targets(task.targets):  # A narrow tagger learns little from the examples alone.
        is_taught = bool(task.unlabelled.texts or options.small or options.width)
        if parents and not is_taught:
            raise InputError("--parent teaches on unlabelled text. Add --unlabeled.")
    else:
        is_taught = bool(task.unlabelled.texts or parents or source_bert(options.base))
    if quick or not is_taught:
        return []

    teachers: list[PlannedTeacher] = []
    time_share = TimeShare(budget, _TUNING_TIME) if budget else None
    if tagged := entity_targets(task.targets):
        is_shallow = is_shallow and not parents
        name = options.base if is_shallow else parents[0] if parents else default_parent(options.base)
        layers, examples = (options.layers or default_depth(name) if is_shallow else None), _examples_of(task, tagged)
        if budget:  # A teacher that has not seen each example twice is no better than the student alone.
            characters = sum(len(row.text) for row in [*examples.texts * 6, *task.test.texts])
            budget.require(characters * seconds_a_token(name, layers))
        teachers.append(
            Tuning(
                Checkpoint.of(name),
                layers,
                list(tagged),
                examples,
                task.max_length,
                seed,
                False,
                architecture,
                time_share,
            )
        )
    if labelled := label_targets(task.targets):
        head = linear_teacher(task, parents or [default_parent(options.base)], defaults)
        model, *committee = head.features.encoders
        tuning = Tuning(model.checkpoint, None, list(labelled), head.examples, task.max_length, seed, task.pairs)
        has_time = not budget or tuning.seconds() < _TUNING_TIME * budget.seconds_left()
        is_tunable = isinstance(model, ClozeEncoder) and not committee and has_time
        teachers.append(Contest(head, tuning) if is_tunable and len(head.examples) >= defaults.tuned_examples else head)
    return teachers


def linear_teacher(task: Task, parents: Sequence[Name], defaults: Defaults = DEFAULTS) -> LinearTeacher:
    targets = label_targets(task.targets)
    length = (
        length_for(task.examples.texts + task.unlabelled.texts) if entity_targets(task.targets) else task.max_length
    )
    features = Features.open(parents, task.pairs, length, task.template)
    real = frozenset(row.text for row in task.unlabelled.texts)
    return LinearTeacher(features, targets, _examples_of(task, targets), real, defaults.head)


def _examples_of(task: Task, targets: Sequence[Target]) -> Answered:
    """So a changed label does not have the entities' teacher tuned again."""
    return replace(
        task.examples, answers={target.name: task.examples.answers[target.name] for target in targets}
    ).examples()
