"""Training the student on the examples and on the teacher's soft labels. Shapes: N texts, C labels."""

from contextlib import nullcontext

import torch
from torch import Tensor
from transformers import PreTrainedModel, set_seed

from ..distill.losses import match_logits
from ..distill.soft_labels import SoftLabels
from ..distill.student import distil
from ..messages import progress
from ..training.adapters import Adapter
from ..training.options import Hyperparameters
from ..training.runs import Run
from ..training.trainer import Plan
from . import verbalizer
from .cloze import ClozeClassifier
from .recipe import StudentRecipe
from .sampling import resampled, sharpened
from .task import Task, one_hot


def train_student(
    student: ClozeClassifier,
    task: Task,
    soft_labels: SoftLabels | None,
    adapter: Adapter | None,
    chosen: Hyperparameters,
    recipe: StudentRecipe,
    run: Run,
) -> PreTrainedModel:
    """Returns the model to save: the student's own, or that under PEFT."""
    set_seed(chosen.seed)
    soft_labels = soft_labels or SoftLabels([], torch.zeros(0, len(task.labels)))
    examples, pool, logits = task.examples, soft_labels.texts, soft_labels.logits
    little = sum(student.lengths(examples + pool)) < recipe.little_text
    matches_logits = bool(pool) and not little and len(task.labels) > 2  # With two labels, a probability says it all.
    generator = torch.Generator().manual_seed(chosen.seed)
    order = torch.randperm(len(pool), generator=generator).tolist()
    held_out = order[: min(len(pool) // 20, recipe.calibration_rows)]
    used = order[len(held_out) :]
    if not matches_logits:
        kept = resampled(sharpened(logits[used]), task.class_prior, recipe.most_repeats, chosen.seed)
        used = [used[index] for index in kept]
    rows, gold = examples + [pool[index] for index in used], one_hot(examples, task.labels)
    targets = torch.cat([gold, logits[used].softmax(1) if matches_logits else sharpened(logits[used])])

    initial = torch.randperm(len(examples), generator=generator)[: recipe.most_initial_rows].tolist()
    initial += range(len(examples), min(len(rows), recipe.most_initial_rows if little else recipe.initial_rows))
    with progress("Initialising the student", len(initial)):
        features = student.features([rows[index] for index in initial])
    penalty = 2.0 if little or not used else 10.0 if matches_logits else 40.0
    student.fit_verbalizer(features, targets[initial], recipe.mask_weight, penalty)
    if little and soft_labels.label_embeddings is not None:
        real_texts = len(examples) + (len(pool) if task.unlabelled.texts else 0)
        _add_label_embeddings(student, soft_labels.label_embeddings, features, min(1.0, (32 / real_texts) ** 0.5))

    model = adapter.attach(student.model) if adapter else student.model
    training_set = student.training_set(rows, targets, len(examples))
    epochs = max(1.0, min(recipe.epochs, recipe.tokens / sum(student.lengths(rows))))
    plan = Plan(
        "Training the student",
        chosen.steps(len(training_set.epoch()), recipe.batch_size, epochs, at_least=12),
        recipe.batch_size,
        recipe.learning_rate / (1 if not little else 1.5 if held_out else 5),
        rate_factors=recipe.rate_factors,
        loss=match_logits if matches_logits else None,
    )
    probes = [rows[index] for index in initial[: recipe.calibration_rows]]
    with student.weight_interpolation(probes) if little else nullcontext():
        distil(model, student.tokenizer, training_set, plan, chosen, run.folder)

    if little and examples and used:
        _centre(student, student.features(examples), gold)
    if held_out:  # The teacher's confidence was calibrated on left-out examples, so the student takes it over.
        own = student.logits(student.features([pool[index] for index in held_out]))
        student.scale_logits(verbalizer.temperature(own, logits[held_out].softmax(1)))
    return model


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
