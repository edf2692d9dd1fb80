"""Training a student of any width, for any targets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel, set_seed

from modeling_bfpf.base import BfpfPreTrainedModel

from ..inference.batching import Batch
from ..inference.torch_backend import (
    best_device,
    cpu_gains_from_bfloat16,
    inference,
    output_layers,
    raw_scores,
    recording,
    tensors,
)
from ..messages import progress
from ..training.budget import planned
from ..training.processes import run_batches
from ..training.trainer import TrainingPlan, fit
from .calibration import calibrate
from .linear import fit_linear, least_squares
from .run import StudentRun
from .surgery import ProjectedEmbedding, narrowed
from .training_set import TrainingSet

_CALIBRATION_TOKENS, _FITTING_TOKENS = 12_000, 40_000  # These are several times the rows that the regressions need.
_RIDGE, _WIDE_RIDGE = 0.01, 0.3
_SORTED_ROWS = 400


def train_student(
    model: BfpfPreTrainedModel, data: TrainingSet, plan: TrainingPlan, run: StudentRun
) -> PreTrainedModel:
    """Narrows `model` if the run has a width, and trains it. Any verbalizer of its must be fitted already.

    The loss is the targets' own, plus squared error on the teacher's states. Returns the model to save.
    """
    model.to(best_device())
    if run.width and data.sentences:
        _fit_output_layers(model, data, _CALIBRATION_TOKENS, ["emissions"])
    set_seed(run.hyperparameters.seed)
    if run.width == model.config.hidden_size:
        words = model.get_input_embeddings().weight.detach()
        model.set_input_embeddings(ProjectedEmbedding(words, torch.eye(run.width, device=words.device)))
    elif run.width:
        sample = data.first_rows(_CALIBRATION_TOKENS)
        with progress("Narrowing the student", len(sample)):
            calibration = calibrate(model, [data.rows[index] for index in sample], run.hyperparameters.seed)
            model = narrowed(model, calibration, run.width)
        _fit_output_layers(model, data, _FITTING_TOKENS, list(data.wanted))
    else:
        model.get_input_embeddings().requires_grad_(False)
    trained = run.adapter.attach(model) if run.adapter else model
    if any(wanted.states for wanted in data.wanted.values()):
        plan = replace(plan, loss=_matching_loss(model, data, bool(run.width)))

    _fit(trained, data, replace(plan, cpu_bfloat16=cpu_gains_from_bfloat16(model.config.hidden_size)), run)
    if run.width:
        model.set_input_embeddings(model.get_input_embeddings().folded(model.config.pad_token_id))
    return trained


def _fit_output_layers(model: BfpfPreTrainedModel, data: TrainingSet, tokens: int, names: list[str]) -> None:
    sample = data.first_rows(tokens)
    inputs = _layers_inputs(model, data, sample)
    for name in names:
        fit_linear(
            output_layers(model)[name],
            inputs[name],
            torch.cat(list(map(data.wanted[name].scores, sample))),
            ridge=_RIDGE,
        )


def _layers_inputs(model: BfpfPreTrainedModel, data: TrainingSet, sample: list[int]) -> dict[str, Tensor]:
    """(lines, width) for each output layer, on some of the rows."""
    layers = output_layers(model)

    def read(batch: Batch) -> list[tuple[Tensor, ...]]:
        with inference(model, approximate=True), recording(list(layers.values())) as calls:
            raw_scores(model, **tensors(batch, model))
        lines = {"logits": 1, "emissions": (batch["attention_mask"].sum(1) - 2).tolist()}
        parts = (calls[layer][0][0].flatten(1).float().cpu().split(lines[name]) for name, layer in layers.items())
        return [tuple(part.clone() for part in row) for row in zip(*parts, strict=True)]

    rows = run_batches(read, [data.rows[index] for index in sample], model)
    return {name: torch.cat(parts) for name, parts in zip(layers, zip(*rows, strict=True), strict=True)}


def _matching_loss(model: BfpfPreTrainedModel, data: TrainingSet, is_narrow: bool) -> "_WithStates":
    sample = data.first_rows(_FITTING_TOKENS if is_narrow else 2 * _CALIBRATION_TOKENS)
    inputs, maps = _layers_inputs(model, data, sample), {}
    for name, (_, by_row) in data.wanted.items():
        # A teacher that gives every text the same answer has no states to match.
        if by_row and (states := torch.cat([by_row[index] for index in sample])).any():
            fitted = least_squares(inputs[name], states, states.any(1).float(), _RIDGE if is_narrow else _WIDE_RIDGE)
            maps[f"{name}_states"] = output_layers(model)[name], *fitted
    return _WithStates(maps)


@dataclass(frozen=True)
class _WithStates:
    """The states that enter each of the student's output layers reach the teacher's through a fixed linear map."""

    maps: dict[
        str, tuple[nn.Module, Tensor, Tensor]
    ]  # the layer, a weight and a bias, under the states' key in a batch

    def __call__(self, model: PreTrainedModel, batch: dict[str, Tensor]) -> Tensor:
        with recording([layer for layer, _, _ in self.maps.values()]) as calls:
            loss = model(**{key: part for key, part in batch.items() if not key.endswith("_states")}).loss
        for key, (layer, weight, bias) in self.maps.items():
            wanted = batch[key]
            mapped = F.linear(calls[layer][0][0].flatten(1).float(), weight.to(wanted), bias.to(wanted))
            loss = loss + ((mapped - wanted).square().sum(1) * wanted.any(1)).mean()
        return loss


def _fit(model: PreTrainedModel, data: TrainingSet, plan: TrainingPlan, run: StudentRun) -> None:
    hyperparameters, lengths = run.hyperparameters, np.array([len(row.ids) for row in data.rows])
    size = hyperparameters.batch_size or plan.batch_size

    @lru_cache(maxsize=2)
    def order(number: int) -> np.ndarray:
        """An epoch. In a narrow model padding costs as much as the layers do, so a batch's rows are of like length."""
        generator = np.random.default_rng([hyperparameters.seed, number])
        epoch = data.epoch(generator)
        if not run.width or len(epoch) < _SORTED_ROWS:
            return epoch
        keys = np.log(lengths[epoch]) + generator.normal(0, 0.3, len(epoch))
        batches = np.split(epoch[keys.argsort()], range(size, len(epoch), size))
        return np.concatenate([batches[index] for index in generator.permutation(len(batches) - 1)] + batches[-1:])

    def make_batch(draws: Sequence[int]) -> Batch:
        places = (divmod(draw, count) for draw in draws)
        return data.collate([int(order(number)[place]) for number, place in places], draws)

    count = len(order(0))
    if time_share := run.time_share:
        timing = (model, run.tokenizer, make_batch, plan, hyperparameters, run.folder)
        plan = replace(plan, steps=planned(run.folder, "steps", lambda: time_share.steps(*timing)))
    fit(model, run.tokenizer, make_batch, plan, hyperparameters, run.folder)
