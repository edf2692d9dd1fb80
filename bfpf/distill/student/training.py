"""Training a student of any width, for any task. Shapes: K numbers of the teacher's to match."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel, set_seed

from modeling_bfpf.base import BfpfPreTrainedModel
from tokenization_bfpf import BfpfTokenizer

from ...inference.batching import Batch, Encoded
from ...inference.torch_backend import (
    best_device,
    cpu_gains_from_bfloat16,
    inference,
    output_layer,
    raw_scores,
    recording,
    tensors,
)
from ...messages import progress
from ...training.adapters import Adapter
from ...training.budget import Allowance, planned
from ...training.options import Hyperparameters
from ...training.processes import run_batches
from ...training.trainer import Plan, RateFactors, fit
from ..pool import affordable
from ..recipe import StudentRecipe
from .calibration import calibrate
from .linear import fit_linear, least_squares
from .surgery import ProjectedEmbedding, narrowed

_CALIBRATION_TOKENS, _FITTING_TOKENS = 12_000, 40_000  # These are several times the rows that the regressions need.
_RIDGE, _WIDE_RIDGE = 0.01, 0.3
_SORTED_ROWS, _BATCH_TOKENS, _MOST_EPOCHS, _FEWEST_STEPS = 400, 1600, 20, 80
COMPONENTS = 96  # of the teacher's hidden states, which say more of each text than its answer does


@dataclass(frozen=True)
class TrainingSet:
    """The user's examples, numbered from 0, and after them the pool that a teacher labelled.

    A row has one line of outputs if it is a classifier's, and a line for each token if it is a tagger's.
    """

    rows: list[Encoded]
    examples: int
    # A batch with `labels`, from the numbers of some rows and those of their draws, which seed any augmentation.
    collate: Callable[[Sequence[int], Sequence[int]], Batch]
    logits: Callable[[int], Tensor]  # (lines, outputs): what a new output layer should give a row
    states: list[Tensor] | None = None  # (lines, K) for each row, and zeros where the teacher gave none
    repeats: np.ndarray | None = None  # how often each row of the pool is drawn in an epoch, on average

    def epoch(self, generator: np.random.Generator) -> np.ndarray:
        """The examples are repeated up to three times, so that a large pool does not drown them."""
        pool = np.arange(self.examples, len(self.rows))
        if self.repeats is not None:
            ends = np.append(0, self.repeats.cumsum())  # Systematic sampling, so that few texts are missed or doubled.
            pool = pool[np.searchsorted(ends, np.arange(len(pool)) + generator.random()).clip(1, len(pool)) - 1]
        times = min(3, max(1, len(pool) // (8 * max(1, self.examples))))
        return generator.permutation(np.concatenate([np.tile(np.arange(self.examples), times), pool]))

    @property
    def epoch_tokens(self) -> tuple[int, int]:
        """The rows in an epoch, and about how many tokens they hold with their prompts."""
        epoch = self.epoch(np.random.default_rng(0))
        return len(epoch), sum(len(self.rows[index].ids) + 2 for index in epoch)


@dataclass(frozen=True)
class Setting:
    """What the training of a student needs besides its model and its data."""

    tokenizer: BfpfTokenizer
    chosen: Hyperparameters
    folder: Path
    width: int | None = None  # by default, the model's own
    adapter: Adapter | None = None
    allowance: Allowance | None = None


def train_student(model: BfpfPreTrainedModel, data: TrainingSet, plan: Plan, setting: Setting) -> PreTrainedModel:
    """Narrows `model` if the setting has a width, and trains it. Its output layer must be fitted already.

    The loss is the task's own, plus squared error on the teacher's states. Returns the model to save.
    """
    set_seed(setting.chosen.seed)
    model.to(best_device())
    if setting.width == model.config.hidden_size:
        words = model.get_input_embeddings().weight.detach()
        model.set_input_embeddings(ProjectedEmbedding(words, torch.eye(setting.width, device=words.device)))
    elif setting.width:
        sample = first_rows(data, _CALIBRATION_TOKENS)
        with progress("Narrowing the student", len(sample)):
            calibration = calibrate(model, [data.rows[index] for index in sample], setting.chosen.seed)
            model = narrowed(model, calibration, setting.width)
        fit_output_layer(model, data)
    else:
        model.get_input_embeddings().requires_grad_(False)
    trained = setting.adapter.attach(model) if setting.adapter else model
    if data.states:
        inputs, sample = _output_layers_inputs(
            model, data, _FITTING_TOKENS if setting.width else _CALIBRATION_TOKENS * 2
        )
        states = torch.cat([data.states[index] for index in sample])
        if states.any():  # A teacher that gives every text the same answer has none to match.
            to_states = least_squares(inputs, states, states.any(1).float(), _RIDGE if setting.width else _WIDE_RIDGE)
            plan = replace(plan, loss=_WithStates(output_layer(model), *to_states))

    _fit(trained, data, replace(plan, cpu_bfloat16=cpu_gains_from_bfloat16(model.config.hidden_size)), setting)
    if setting.width:
        model.set_input_embeddings(model.get_input_embeddings().folded(model.config.pad_token_id))
    return trained


def narrow_plan(data: TrainingSet, setting: Setting, recipe: StudentRecipe, factors: RateFactors = ()) -> Plan:
    rows, tokens = data.epoch_tokens
    size = max(8, min(rows // 8, round(_BATCH_TOKENS * rows / tokens)))
    steps = setting.chosen.steps(rows, size, min(_MOST_EPOCHS, max(1, recipe.tokens / tokens)), _FEWEST_STEPS)
    # The projection of the word embeddings moves every character at once.
    factors = (("projection", 0.3), *factors)
    return Plan("Training the student", steps, size, recipe.learning_rate, None, factors, muon=recipe.muon)


def first_rows(data: TrainingSet, tokens: int) -> list[int]:
    """A fixed random sample of about this many tokens."""
    order = np.random.default_rng(0).permutation(len(data.rows)).tolist()
    return order[: affordable([len(data.rows[index].ids) for index in order], tokens)]


def fit_output_layer(model: BfpfPreTrainedModel, data: TrainingSet, tokens: int = _FITTING_TOKENS) -> None:
    inputs, sample = _output_layers_inputs(model, data, tokens)
    fit_linear(output_layer(model), inputs, torch.cat(list(map(data.logits, sample))), ridge=_RIDGE)


def _output_layers_inputs(model: BfpfPreTrainedModel, data: TrainingSet, tokens: int) -> tuple[Tensor, list[int]]:
    """(lines, width) for a sample of the rows, and their numbers."""
    layer, sample = output_layer(model), first_rows(data, tokens)

    def run(batch: Batch) -> list[Tensor]:
        with inference(model, approximate=True), recording([layer]) as calls:
            raw_scores(model, **tensors(batch, model))
        inputs = calls[layer][0][0].flatten(1).float().cpu()
        lines = (batch["attention_mask"].sum(1) - 2).tolist() if hasattr(model, "_emissions") else 1
        return [own.clone() for own in inputs.split(lines)]

    return torch.cat(run_batches(run, [data.rows[index] for index in sample], model)), sample


@dataclass(frozen=True)
class _WithStates:
    """The states that enter the student's output layer reach the teacher's through a fixed linear map."""

    layer: nn.Module
    weight: Tensor
    bias: Tensor

    def __call__(self, model: PreTrainedModel, batch: dict[str, Tensor]) -> Tensor:
        wanted = batch.pop("states")
        with recording([self.layer]) as calls:
            loss = model(**batch).loss
        mapped = F.linear(calls[self.layer][0][0].flatten(1).float(), self.weight.to(wanted), self.bias.to(wanted))
        return loss + ((mapped - wanted).square().sum(1) * wanted.any(1)).mean()


def _fit(model: PreTrainedModel, data: TrainingSet, plan: Plan, setting: Setting) -> None:
    chosen, lengths = setting.chosen, np.array([len(row.ids) for row in data.rows])
    size = chosen.batch_size or plan.batch_size

    @lru_cache(maxsize=2)
    def order(number: int) -> np.ndarray:
        """An epoch. In a narrow model padding costs as much as the layers do, so a batch's rows are of like length."""
        generator = np.random.default_rng([chosen.seed, number])
        epoch = data.epoch(generator)
        if not setting.width or len(epoch) < _SORTED_ROWS:
            return epoch
        keys = np.log(lengths[epoch]) + generator.normal(0, 0.3, len(epoch))
        batches = np.split(epoch[keys.argsort()], range(size, len(epoch), size))
        return np.concatenate([batches[index] for index in generator.permutation(len(batches) - 1)] + batches[-1:])

    def make_batch(draws: Sequence[int]) -> Batch:
        places = (divmod(draw, count) for draw in draws)
        return data.collate([int(order(number)[place]) for number, place in places], draws)

    count = len(order(0))
    if allowance := setting.allowance:
        timing = (model, setting.tokenizer, make_batch, plan, chosen, setting.folder)
        plan = replace(plan, steps=planned(setting.folder, "steps", lambda: allowance.steps(*timing)))
    fit(model, setting.tokenizer, make_batch, plan, chosen, setting.folder)
