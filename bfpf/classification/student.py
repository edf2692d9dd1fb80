"""Training the student on the examples and on the teacher's soft labels. Shapes: N texts, C labels."""

from contextlib import nullcontext
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import PreTrainedModel, set_seed

from ..data.examples import Example
from ..data.labels.reading import labels_of
from ..distill.file_teacher import LabelFile
from ..distill.linear import least_squares, principal_components
from ..distill.losses import HiddenStateLoss, match_logits
from ..distill.model_teacher import ClassifierTeacher
from ..distill.soft_labels import SoftLabels
from ..distill.student import distil
from ..distill.teacher import Teacher
from ..messages import progress
from ..training.adapters import Adapter
from ..training.budget import Allowance, Budget
from ..training.options import Hyperparameters
from ..training.runs import Run
from ..training.trainer import Loss, Plan
from . import multi_label, verbalizer
from .cloze import ClozeClassifier
from .recipe import StudentRecipe
from .sampling import resampled, sharpened
from .task import Task, one_hot

_PROBES = 100


@dataclass(frozen=True)
class Targets:
    """What the student trains on: the examples, and then some of the pool."""

    rows: list[Example]
    probabilities: Tensor  # (N, C)
    matches_logits: bool = False
    states: Tensor | None = None  # (N, components): the teacher's hidden states, and zeros for the examples


def split_pool(pool: SoftLabels, seed: int, recipe: StudentRecipe) -> tuple[SoftLabels, SoftLabels]:
    """The shuffled texts to train on, and those that are held out."""
    order = torch.randperm(len(pool), generator=torch.Generator().manual_seed(seed)).tolist()
    count = min(len(pool) // 20, recipe.held_out_rows)
    return pool.select(order[count:]), pool.select(order[:count])


def choose_targets(
    task: Task, pool: SoftLabels, teacher: Teacher | None, little: bool, seed: int, recipe: StudentRecipe
) -> Targets:
    # A file's logits are mostly made up. With two labels and no hidden states, a probability says all there is.
    has_much = bool(pool) and not (little or task.multi_label or isinstance(teacher, LabelFile))
    matches_states = has_much and pool.hidden_states is not None
    matches_logits = matches_states or (has_much and len(task.labels) > 2)
    is_trained = isinstance(teacher, LabelFile | ClassifierTeacher)  # These need no correction.
    corrected = not (task.multi_label or is_trained or (has_much and len(task.labels) > 2))
    if corrected:
        pool = pool.select(resampled(sharpened(pool.logits), task.class_prior, recipe.most_repeats, seed))
    if task.multi_label:
        soft = (pool.logits * (1.0 if little or is_trained else recipe.multi_label_sharpness)).sigmoid()
    else:
        soft = sharpened(pool.logits) if corrected and not matches_logits else pool.logits.softmax(1)
    states = None
    if matches_states and pool.hidden_states is not None:
        states = F.pad(principal_components(pool.hidden_states, recipe.state_components), (0, 0, len(task.examples), 0))
    probabilities = torch.cat([one_hot(task.examples, task.labels), soft])
    return Targets(task.examples + pool.texts, probabilities, matches_logits, states)


def train_student(
    student: ClozeClassifier,
    task: Task,
    teacher: Teacher | None,
    soft_labels: SoftLabels | None,
    adapter: Adapter | None,
    chosen: Hyperparameters,
    recipe: StudentRecipe,
    budget: Budget | None,
    run: Run,
) -> tuple[PreTrainedModel, SoftLabels]:
    """Returns the model to save, which may be under PEFT, and the part of the pool that it did not train on."""
    set_seed(chosen.seed)
    soft_labels = soft_labels or SoftLabels([], torch.zeros(0, len(task.labels)))
    little = sum(student.lengths(task.examples + soft_labels.texts)) < recipe.little_text
    if adapter:  # It has too few weights to reproduce a teacher's hidden states as well as its answers.
        soft_labels = replace(soft_labels, hidden_states=None)
    pool, held_out = split_pool(soft_labels, chosen.seed, recipe)
    targets = choose_targets(task, pool, teacher, little, chosen.seed, recipe)
    probes, loss = _initialise(student, task, targets, soft_labels, little, chosen.seed, recipe)

    model = adapter.attach(student.model) if adapter else student.model
    rows = student.training_set(targets.rows, targets.probabilities, len(task.examples), targets.states)
    tokens = sum(student.lengths(targets.rows))
    epochs = recipe.multi_label_epochs if task.multi_label else max(1.0, min(recipe.epochs, recipe.tokens / tokens))
    size, rate = recipe.batch_size, recipe.learning_rate / (1 if not little else 1.5 if held_out else 5)
    if targets.states is not None:
        size *= 2 if tokens < recipe.short_text * len(targets.rows) else 1
        rate = recipe.learning_rate_with_states
    steps = chosen.steps(len(rows.epoch()), size, epochs, at_least=12)
    plan = Plan("Training the student", steps, size, rate, rate_factors=recipe.rate_factors, loss=loss)
    allowance = Allowance(budget, 1.0, 2 * len(held_out) + len(task.test) + little * len(probes)) if budget else None
    with student.weight_interpolation(probes) if little else nullcontext():
        distil(model, student.tokenizer, rows, plan, chosen, run.folder, allowance)

    if task.multi_label:
        return model, held_out
    if little and pool and set(labels_of(task.examples)) == set(task.labels):
        _centre(student, student.features(task.examples), one_hot(task.examples, task.labels))
    if held_out:  # The teacher's confidence was calibrated on left-out examples, so the student takes it over.
        own = student.logits(student.features(held_out.texts))
        student.scale_logits(verbalizer.temperature(own, held_out.logits.softmax(1)))
    return model, held_out


def _initialise(
    student: ClozeClassifier,
    task: Task,
    targets: Targets,
    pool: SoftLabels,
    little: bool,
    seed: int,
    recipe: StudentRecipe,
) -> tuple[list[Example], Loss | None]:
    """Fits the verbalizer in closed form to some of the rows. Returns a few of those, and the loss to go on with."""
    examples = len(task.examples)
    chosen = torch.randperm(examples, generator=torch.Generator().manual_seed(seed))[
        : recipe.most_initial_rows
    ].tolist()
    last = recipe.most_initial_rows if little else recipe.initial_rows + examples * (targets.states is not None)
    chosen += range(examples, min(len(targets.rows), last))
    rows, wanted = [targets.rows[index] for index in chosen], targets.probabilities[chosen]
    with progress("Initialising the student", len(rows)):
        features = student.features(rows)
    if task.multi_label:
        linear = multi_label.fit_linear(features, wanted, recipe.mask_weight)
        factor, bias = multi_label.combine(linear.left_out[None], wanted)
        student.set_verbalizer(factor * linear.weight, factor * linear.bias + bias)
    else:
        penalty = 2.0 if little or not pool else 10.0 if targets.matches_logits else 40.0
        student.fit_verbalizer(features, wanted, recipe.mask_weight, penalty)
    if little and pool.label_embeddings is not None:
        real_texts = examples + (len(pool) if task.unlabelled.texts else 0)
        _add_label_embeddings(student, pool.label_embeddings, features, min(1.0, (32 / real_texts) ** 0.5))
    if targets.states is None:
        return rows[:_PROBES], match_logits if targets.matches_logits else None
    states = targets.states[chosen]
    to_states = least_squares(features.flatten(1), states, states.any(1).float(), recipe.state_ridge)
    return rows[:_PROBES], HiddenStateLoss(match_logits, student.model.prompt.answers, *to_states, recipe.state_weight)


def _add_label_embeddings(student: ClozeClassifier, embeddings: Tensor, features: Tensor, weight: float) -> None:
    """Also scores the mean state along the teacher's label embeddings, which cover words that no training text has."""
    vectors = torch.zeros_like(student.word_vectors)
    vectors[:, -1] = embeddings
    extra, extra_bias = verbalizer.from_words(features, vectors)
    extra_logits = features.flatten(1) @ extra.T + extra_bias
    factor = weight * verbalizer.spread(student.logits(features)) / verbalizer.spread(extra_logits)
    own, bias = student.get_verbalizer()
    student.set_verbalizer(own + factor * extra, bias + factor * extra_bias)
    student.scale_logits(1 / (1 + weight))


def _centre(student: ClozeClassifier, features: Tensor, targets: Tensor) -> None:
    """Makes the labels' mean scores on the examples equal, but for a small bias toward the common labels."""
    counts = targets.sum(0).clamp(min=1)
    means = (targets.T @ student.logits(features) / counts[:, None]).mean(0)
    weight, bias = student.get_verbalizer()
    student.set_verbalizer(weight, bias - means + counts.log() / 2)
