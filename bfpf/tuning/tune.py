"""`tune`: gradient steps on the targets' own loss, and on squared error to a teacher's states."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel, set_seed

from modeling_bfpf.base import BfpfPreTrainedModel

from ..inference.batching import Batch
from ..inference.outputs import Outputs
from ..inference.torch_backend import (
    best_device,
    cpu_gains_from_bfloat16,
    inference,
    output_layers,
    raw_scores,
    recording,
    tensors,
)
from ..targets.base import Answered
from ..training.processes import run_batches
from ..training.trainer import TrainingPlan, train_steps
from .embedding import ProjectedEmbedding
from .linear import fit_linear, least_squares
from .plans import plan_training
from .run import TuningRun
from .training_set import TrainingSet, training_set

FEW_TOKENS, MANY_TOKENS = 12_000, 40_000  # These are several times the rows that the regressions need.
_RIDGE, _WIDE_RIDGE = 0.01, 0.3
_SORTED_ROWS = 400


def tune(
    model: BfpfPreTrainedModel, examples: Answered, pool: Outputs, run: TuningRun, fewest_epochs: float | None = None
) -> PreTrainedModel:
    """Trains `model` in place, on the examples and on a pool that a teacher labelled. Returns the model to save."""
    if is_narrow := bool(model.config.head_size and pool and not run.adapter):
        words = model.get_input_embeddings().weight.detach()
        model.set_input_embeddings(ProjectedEmbedding(words, torch.eye(words.shape[1], device=words.device)))
    with encoder_reading_all(model):
        return take_steps(model, training_set(model, examples, pool, run, is_narrow), run, fewest_epochs)


@contextmanager
def encoder_reading_all(model: BfpfPreTrainedModel) -> Iterator[float | None]:
    """Lifts the margin above which the n-gram table answers alone, and yields it."""
    margin, model.config.ngram_margin = model.config.ngram_margin, None
    yield margin
    model.prompt.task["ngram_margin"] = model.config.ngram_margin = margin


def take_steps(
    model: BfpfPreTrainedModel, data: TrainingSet, run: TuningRun, fewest_epochs: float | None = None
) -> PreTrainedModel:
    """An n-gram table stays as it is, since steps would fill the buckets that its floor left empty."""
    plan = plan_training(model.to(best_device()), data, run, fewest_epochs)
    set_seed(run.hyperparameters.seed)
    if data.sentences and not model.prompt.tags.weight.any():  # Through zeros, no gradient would reach the encoder.
        nn.init.normal_(model.prompt.tags.weight, std=model.config.initializer_range)
    trained = run.adapter.attach(model) if run.adapter else model.requires_grad_(True)
    for name, weight in model.named_parameters():
        if any(part in name for part in (".ngrams.", ".gate", "word_embeddings.weight", "pbert.")):
            weight.requires_grad_(False)
    if any(wanted.states for wanted in data.wanted.values()):
        plan = replace(plan, loss=_matching_loss(model, data))
    _train(trained, data, replace(plan, cpu_bfloat16=cpu_gains_from_bfloat16(model.config.hidden_size)), run)
    if data.is_narrow:
        model.set_input_embeddings(model.get_input_embeddings().folded(model.config.pad_token_id))
    return trained


def fit_output_layers(model: BfpfPreTrainedModel, data: TrainingSet, tokens: int, names: list[str]) -> None:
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


def _matching_loss(model: BfpfPreTrainedModel, data: TrainingSet) -> "_WithStates":
    sample = data.first_rows(MANY_TOKENS if data.is_narrow else 2 * FEW_TOKENS)
    inputs, maps = _layers_inputs(model, data, sample), {}
    for name, (_, by_row) in data.wanted.items():
        # A teacher that gives every text the same answer has no states to match.
        if by_row and (states := torch.cat([by_row[index] for index in sample])).any():
            fitted = least_squares(
                inputs[name], states, states.any(1).float(), _RIDGE if data.is_narrow else _WIDE_RIDGE
            )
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


def _train(model: PreTrainedModel, data: TrainingSet, plan: TrainingPlan, run: TuningRun) -> None:
    hyperparameters, lengths = run.hyperparameters, np.array([len(row.ids) for row in data.rows])
    size = hyperparameters.batch_size or plan.batch_size

    @lru_cache(maxsize=2)
    def order(number: int) -> np.ndarray:
        """An epoch. In a narrow model padding costs as much as the layers do, so a batch's rows are of like length."""
        generator = np.random.default_rng([hyperparameters.seed, number])
        epoch = data.epoch(generator)
        if not data.is_narrow or len(epoch) < _SORTED_ROWS:
            return epoch
        keys = np.log(lengths[epoch]) + generator.normal(0, 0.3, len(epoch))
        batches = np.split(epoch[keys.argsort()], range(size, len(epoch), size))
        return np.concatenate([batches[index] for index in generator.permutation(len(batches) - 1)] + batches[-1:])

    def make_batch(draws: Sequence[int]) -> Batch:
        places = (divmod(draw, count) for draw in draws)
        return data.collate([int(order(number)[place]) for number, place in places], draws)

    count = len(order(0))
    train_steps(model, run.tokenizer, make_batch, plan, hyperparameters, run.folder)
