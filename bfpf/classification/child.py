"""The child's part: learning from the examples and from what the parent labelled. Shapes: N texts, C labels."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..rows import Row
from ..runs import Hyperparameters
from ..teaching import mixture
from ..training import Plan
from . import answers
from .learner import Learner
from .lesson import Lesson, balanced, sharpened

_BATCH_SIZE, _EPOCHS, _RATE = 16, 1.5, 1.5e-4
_TOKENS = 250_000  # with more than these in all the epochs, there are fewer epochs
_BOOSTS = (("lora_", 6.0), ("answers", 3.0), ("prompt_encoder", 10.0))
_LITTLE_TEXT = 50_000  # tokens; on fewer, full tuning forgets more than it learns
_SLOT_WEIGHT = 0.2  # an untuned child's answer slot says little; its mean state says more
_START_ROWS, _MOST_START_ROWS, _KEPT_BACK = 600, 2500, 100


def train_child(
    child: Learner,
    examples: list[Row],
    targets: Tensor,
    lesson: Lesson,
    shares: Tensor,
    chosen: Hyperparameters,
    folder: Path,
    wrap: Callable[[Any], Any],
) -> Any:
    """Returns the model to save, which is `wrap` of the child's: itself, or itself under PEFT."""
    pool, logits = lesson.texts, lesson.logits
    little = sum(child.lengths(examples + pool)) < _LITTLE_TEXT
    copies = bool(pool) and not little and len(shares) > 2  # with two labels, a soft label is all that the parent said
    generator = torch.Generator().manual_seed(chosen.seed)
    order = torch.randperm(len(pool), generator=generator).tolist()
    kept_back = order[: min(len(pool) // 20, _KEPT_BACK)]
    taught = order[len(kept_back) :]
    if not copies:
        taught = [taught[index] for index in balanced(sharpened(logits[taught]), shares, chosen.seed)]
    rows = examples + [pool[index] for index in taught]
    wanted = torch.cat([targets, logits[taught].softmax(1) if copies else sharpened(logits[taught])])

    start = torch.randperm(len(examples), generator=generator)[:_MOST_START_ROWS].tolist()
    start += range(len(examples), min(len(rows), _MOST_START_ROWS if little else _START_ROWS))
    found = child.features([rows[index] for index in start], "Child reads texts")
    penalty = 2.0 if little or not taught else 10.0 if copies else 40.0
    child.fit_answers(found, wanted[start], _SLOT_WEIGHT, penalty)
    if little and lesson.directions is not None:
        real = len(examples) + (0 if lesson.generated else len(pool))
        child.add_directions(lesson.directions, found, weight=min(1.0, (32 / real) ** 0.5))

    model = wrap(child.model)
    epochs = max(1.0, min(_EPOCHS, _TOKENS / sum(child.lengths(rows))))
    steps = chosen.steps(mixture(len(examples), len(taught), chosen.seed)[0], _BATCH_SIZE, epochs, at_least=12)
    rate = _RATE / (1 if not little else 1.5 if kept_back else 5)
    plan = Plan("Training the child", steps, _BATCH_SIZE, rate, boosts=_BOOSTS, loss=copying_loss if copies else None)
    if little:
        probes = [rows[index] for index in start[:_KEPT_BACK]]
        child.tune_halfway(rows, wanted, len(examples), probes, plan, chosen, folder, model)
    else:
        child.tune(rows, wanted, len(examples), plan, chosen, folder, model)
    if little and examples and taught:
        child.centre(child.features(examples, "Calibrating"), targets)
    if kept_back:  # back to the parent's confidence, which its left-out examples calibrated
        own = child.logits(child.features([pool[index] for index in kept_back], "Calibrating"))
        child.scale(answers.temperature(own, logits[kept_back].softmax(1)))
    return model


def copying_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """Cross-entropy where `wanted` (N, C) is certain, as for an example; elsewhere, squared error on its logits.

    Cross-entropy hears only the likeliest few labels. Squared error hears all C, so each text teaches more.
    Its factor gives the two gradients about the same size.
    """
    error = logits - wanted.clamp(min=1e-12).log()
    squared = error.var(1, correction=0) * logits.shape[1] ** 0.5  # a shift of all the logits is no error
    return torch.where(wanted.amax(1) == 1, F.cross_entropy(logits, wanted, reduction="none"), squared).mean()
