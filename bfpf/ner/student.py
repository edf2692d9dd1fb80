"""Training the plain CRF tagger. A deep one is a teacher, and a shallow one is the student."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from transformers import PreTrainedModel, set_seed

from modeling_bfpf import BfpfForPreTraining, BfpfForTokenClassification
from tokenization_bfpf import BfpfTokenizer

from ..data.entities.tags import tag_names
from ..data.examples import TaggedExample
from ..distill.student import TrainingSet, distil
from ..inference.batching import Batch
from ..storage.checkpoints import load_base, load_tokenizer, with_head
from ..storage.download import locate
from ..storage.folders import Name
from ..training.adapters import Adapter
from ..training.budget import Allowance
from ..training.options import Hyperparameters
from ..training.trainer import Plan
from .recipe import TaggerRecipe
from .sentences import MentionReplacement, Sentence, to_batch, to_sentences

Collator = Callable[[Sequence[int], Sequence[int]], Batch]
_ANY_LENGTH = 1_000_000


@dataclass(frozen=True)
class Setting:
    """What the training of a tagger needs besides its model and its data."""

    tokenizer: BfpfTokenizer
    window: int
    chosen: Hyperparameters
    recipe: TaggerRecipe
    allowance: Allowance | None = None


def load_tagger_base(name: Name, layers: int | None, whole: bool = False) -> tuple[BfpfForPreTraining, BfpfTokenizer]:
    """As `load_base`, with a tokenizer that gives one token a character and takes a text of any length."""
    model, _ = load_base(name, layers, whole)
    options = {"split_characters": True, "split_special_tokens": True, "model_max_length": _ANY_LENGTH}
    return model, load_tokenizer(locate(name), **options)


def new_tagger(
    base: BfpfForPreTraining, setting: Setting, labels: Sequence[str], **config: object
) -> BfpfForTokenClassification:
    set_seed(setting.chosen.seed)
    tags = tag_names(labels)
    model = with_head(
        base,
        BfpfForTokenClassification,
        id2label=dict(enumerate(tags)),
        label2id={tag: index for index, tag in enumerate(tags)},
        window=setting.window,
        hidden_dropout_prob=setting.recipe.dropout,
        **config,
    )
    model.get_input_embeddings().requires_grad_(False)
    with torch.no_grad():
        model.prompt.tags.bias[0] = 3.0  # Most tokens are O, and learning that would take the first steps.
    return model


def augmenting_collator(model: BfpfForTokenClassification, setting: Setting, sentences: list[Sentence]) -> Collator:
    augment = MentionReplacement(sentences, setting.recipe.mention_replacement, model._text_limit())

    def collate(items: Sequence[int], draws: Sequence[int]) -> Batch:
        generators = (np.random.default_rng([setting.chosen.seed, draw]) for draw in draws)
        return to_batch(list(map(augment, (sentences[item] for item in items), generators)), setting.tokenizer)

    return collate


def train_tagger(
    description: str,
    model: BfpfForTokenClassification,
    setting: Setting,
    labels: Sequence[str],
    examples: Sequence[TaggedExample],
    folder: Path,
    *,
    pool: Sequence[TaggedExample] = (),
    adapter: Adapter | None = None,
    collator: Callable[[BfpfForTokenClassification, Setting, list[Sentence]], Collator] = augmenting_collator,
) -> PreTrainedModel:
    """Trains on the examples and a pool that a teacher tagged. Returns `model`, under PEFT if it has an adapter."""
    tokenizer, chosen, recipe = setting.tokenizer, setting.chosen, setting.recipe
    own = to_sentences(examples, labels, tokenizer, model._text_limit())
    sentences = own + to_sentences(pool, labels, tokenizer, model._text_limit())
    rows = TrainingSet(len(own), len(sentences) - len(own), collator(model, setting, sentences))

    schedule = recipe.schedule(model.config, bool(pool))
    epochs = float(np.clip(schedule.tokens / count_tokens(sentences), schedule.fewest_epochs, schedule.most_epochs))
    steps = chosen.steps(len(rows.epoch()), recipe.batch_size, epochs, at_least=recipe.fewest_steps)
    plan = Plan(description, steps, recipe.batch_size, schedule.learning_rate, rate_factors=recipe.rate_factors)
    trained = adapter.attach(model) if adapter else model
    distil(trained, tokenizer, rows, plan, chosen, folder, setting.allowance)
    return trained


def count_tokens(sentences: Sequence[Sentence]) -> int:
    """With `[CLS]`, `[SEP]` and the default prompt."""
    return sum(len(sentence.ids) + 4 for sentence in sentences)
