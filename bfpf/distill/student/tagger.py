"""A tagger as the student. A deep tagger that is to teach is trained in the same way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as F
from transformers import PreTrainedModel

from modeling_bfpf import BfpfForTokenClassification

from ...data.examples import TaggedExample
from ...inference.batching import Batch
from ...inference.torch_backend import best_device
from ...training.trainer import Plan, RateFactors
from ..recipe import RECIPE, StudentRecipe
from ..soft_labels import SoftTags
from .linear import principal_components
from .sentences import MentionReplacement, Sentence, framed, to_batch, to_sentences
from .training import COMPONENTS, Setting, TrainingSet, fit_output_layer, narrow_plan, train_student

Collator = Callable[[Sequence[int], Sequence[int]], Batch]


@dataclass(frozen=True)
class Schedule:
    """A full-width tagger trains on about `tokens` tokens, but within the fewest and the most epochs."""

    tokens: int
    fewest_epochs: float
    most_epochs: float
    learning_rate: float


_SHALLOW = Schedule(130_000, 4, 30, 2e-4)
_DEEP = Schedule(130_000, 2, 8, 6e-5)  # More than 4 layers need fewer epochs and a lower rate.
_DISTILLED = Schedule(250_000, 2, 30, 2e-4)  # A pool has more to teach than the examples alone.
_BATCH_SIZE, _FEWEST_STEPS = 8, 80
_REPLACED = 0.3  # Replacing entities by others of their type teaches contexts, not only names.
# The parts that start from nothing learn faster than the pre-trained ones. `tags.moves` holds the transitions.
_RATE_FACTORS: RateFactors = (
    ("tags.moves", 100.0),
    ("prompt_encoder", 5.0),
    ("lexicon.", 5.0),
    ("fusion.", 5.0),
    ("lora_", 6.0),
)
_STATE_FACTOR = 4.0  # A narrow tagger learns more from its teacher's states than from its few entities.
_CERTAIN = 8.0  # the emission that a new output layer is fitted to give the right tag


def schedule(model: PreTrainedModel, has_pool: bool = False) -> Schedule:
    return _DEEP if model.config.num_hidden_layers > 4 else _DISTILLED if has_pool else _SHALLOW


def augmenting_collator(model: BfpfForTokenClassification, setting: Setting, sentences: list[Sentence]) -> Collator:
    """A sentence that has its teacher's states stays as it is."""
    augment = MentionReplacement(sentences, _REPLACED, model._text_limit())
    width = next((own.states.shape[1] for own in sentences if own.states is not None), 0)

    def collate(items: Sequence[int], draws: Sequence[int]) -> Batch:
        drawn = [
            own
            if (own := sentences[item]).states is not None
            else augment(own, np.random.default_rng([setting.chosen.seed, draw]))
            for item, draw in zip(items, draws, strict=True)
        ]
        batch = to_batch(drawn, setting.tokenizer)
        return {**batch, "states": torch.cat([_states(own, width) for own in drawn]).numpy()} if width else batch

    return collate


def _states(sentence: Sentence, width: int) -> torch.Tensor:
    return torch.zeros(len(sentence.ids), width) if sentence.states is None else sentence.states


def train_tagger(
    description: str,
    model: BfpfForTokenClassification,
    setting: Setting,
    labels: Sequence[str],
    examples: Sequence[TaggedExample],
    pool: SoftTags | None = None,
    recipe: StudentRecipe = RECIPE.student,
    collator: Callable[[BfpfForTokenClassification, Setting, list[Sentence]], Collator] = augmenting_collator,
    fewest_epochs: float | None = None,
) -> PreTrainedModel:
    """Trains on the examples and on a pool that a teacher tagged. Returns the model to save."""
    tokenizer, limit, pool = setting.tokenizer, model._text_limit(), pool or SoftTags([])
    own, states = to_sentences(examples, labels, tokenizer, limit), None
    if pool.hidden_states and setting.width and recipe.state_weight:  # A full-width tagger gains nothing from them.
        # The CRF's loss is a sum over a sentence's tokens, and the squared error is a mean.
        factor = (_STATE_FACTOR * recipe.state_weight * np.mean(list(map(len, pool.hidden_states))) / COMPONENTS) ** 0.5
        states = [factor * own for own in principal_components(pool.hidden_states, COMPONENTS)]
    sentences = own + to_sentences(pool.tagged, labels, tokenizer, limit, states)
    data = TrainingSet(
        [framed(sentence, tokenizer) for sentence in sentences],
        len(own),
        collator(model, setting, sentences),
        lambda index: _CERTAIN * F.one_hot(torch.tensor(sentences[index].tags), model.config.num_labels).float(),
        states and [_states(sentence, states[0].shape[1]) for sentence in sentences],
    )

    if setting.width:
        fit_output_layer(model.to(best_device()), data, tokens=12_000)
        return train_student(model, data, narrow_plan(data, setting, recipe, (("tags.moves", 10.0),)), setting)
    usual, (rows, _) = schedule(model, bool(pool)), data.epoch_tokens
    epochs = np.clip(usual.tokens / count_tokens(sentences), fewest_epochs or usual.fewest_epochs, usual.most_epochs)
    steps = setting.chosen.steps(rows, _BATCH_SIZE, float(epochs), _FEWEST_STEPS)
    return train_student(
        model, data, Plan(description, steps, _BATCH_SIZE, usual.learning_rate, None, _RATE_FACTORS), setting
    )


def count_tokens(sentences: Sequence[Sentence]) -> int:
    """With `[CLS]`, `[SEP]` and the default prompt."""
    return sum(len(sentence.ids) + 4 for sentence in sentences)
