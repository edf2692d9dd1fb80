"""Distilling the unpruned model into a narrow one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from transformers import set_seed

from modeling_bfpf.base import BfpfPreTrainedModel
from tokenization_bfpf import BfpfTokenizer

from ...inference.batching import IGNORE, Batch, collate
from ...inference.classifier import MULTI_LABEL
from ...training.options import Hyperparameters
from ...training.trainer import Plan
from ..linear import fit_linear, least_squares
from ..losses import FeatureLoss
from ..pool import affordable
from ..soft_labels import SoftLabels
from ..student import TrainingSet, distil
from .calibration import Calibration
from .recipe import Recipe
from .surgery import narrowed
from .teacher import UnprunedTeacher, is_tagger, output_layer, read_outputs, token_starts

_FITTING_TOKENS, _RIDGE = 60_000, 0.01


def train_narrow(
    teacher: UnprunedTeacher,
    tokenizer: BfpfTokenizer,
    calibration: Calibration,
    soft_labels: SoftLabels,
    width: int,
    training_tokens: int,
    seed: int,
    recipe: Recipe,
    folder: Path,
) -> BfpfPreTrainedModel:
    set_seed(seed)
    whole, rows = teacher.backend.model, teacher.encode(soft_labels.texts)
    model, targets = narrowed(whole, calibration, width), _by_row(teacher, soft_labels)
    if is_tagger(model):
        model.prompt.tags.moves.requires_grad_(False).copy_(whole.prompt.tags.moves.detach())

    count, lengths = soft_labels.logits.shape[1], [len(row.ids) for row in rows]
    fitted = affordable(lengths, _FITTING_TOKENS)
    states = torch.cat([own for own, _ in read_outputs(model, rows[:fitted])]).float()
    logits, hidden = torch.cat(targets[:fitted]).tensor_split([count], 1)
    fit_linear(output_layer(model), states, logits, ridge=_RIDGE)
    loss = FeatureLoss(
        output_layer(model),
        *least_squares(states, hidden, ridge=_RIDGE),
        logits,
        ignores_shift=model.config.problem_type != MULTI_LABEL,
    )

    def make_batch(items: Sequence[int], draws: Sequence[int]) -> Batch:
        batch = {
            **collate([rows[item] for item in items]),
            "targets": torch.cat([targets[item] for item in items]).numpy(),
        }
        # Given labels, a tagger skips its decoding. These are all ignored.
        return {**batch, "labels": np.full_like(batch["input_ids"], IGNORE)} if is_tagger(model) else batch

    tokens = sum(lengths)
    batch_size = max(8, min(len(rows) // 8, round(recipe.batch_tokens * len(rows) / tokens)))
    chosen = Hyperparameters(seed)
    steps = chosen.steps(len(rows), batch_size, min(recipe.most_epochs, training_tokens / tokens))
    plan = Plan(f"Training at width {width}", steps, batch_size, recipe.learning_rate, None, recipe.rate_factors, loss)
    distil(model, tokenizer, TrainingSet(0, len(rows), make_batch), plan, chosen, folder)
    model.set_input_embeddings(model.get_input_embeddings().folded(model.config.pad_token_id))
    return model


def _by_row(teacher: UnprunedTeacher, soft_labels: SoftLabels) -> list[torch.Tensor]:
    """Each text's logits and hidden states side by side: one line, or for a tagger one a token."""
    assert soft_labels.hidden_states is not None
    joined = replace(soft_labels, logits=torch.cat([soft_labels.logits, soft_labels.hidden_states.float()], 1))
    if not is_tagger(teacher.backend.model):
        return list(joined.logits.split(1))
    starts = token_starts(teacher.backend, soft_labels.texts)
    return [own[places] for own, places in zip(joined.by_character(), starts, strict=True)]
