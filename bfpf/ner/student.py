"""A new tagger for a task, before it has learned anything."""

from collections.abc import Sequence

import torch
from transformers import set_seed

from modeling_bfpf import BfpfForPreTraining, BfpfForTokenClassification
from tokenization_bfpf import BfpfTokenizer

from ..data.entities.tags import tag_names
from ..storage.checkpoints import load_base, with_head
from ..storage.folders import Name
from ..storage.vocabulary import rebuilt

_ANY_LENGTH, _DROPOUT = 1_000_000, 0.1


def load_tagger_base(
    name: Name, layers: int | None, window: int, whole: bool = False
) -> tuple[BfpfForPreTraining, BfpfTokenizer]:
    """As `load_base`, with a tokenizer that gives one token a character and takes a text of any length."""
    model, tokenizer = load_base(name, layers, whole)
    model.config.window = min(window, model.config.max_position_embeddings - model.config.prompt_length - 2)
    options = {"split_characters": True, "split_special_tokens": True, "model_max_length": _ANY_LENGTH}
    return model, rebuilt(tokenizer, None, **options)


def new_tagger(
    base: BfpfForPreTraining, labels: Sequence[str], seed: int, **config: object
) -> BfpfForTokenClassification:
    set_seed(seed)
    tags = tag_names(labels)
    model = with_head(
        base,
        BfpfForTokenClassification,
        id2label=dict(enumerate(tags)),
        label2id={tag: index for index, tag in enumerate(tags)},
        hidden_dropout_prob=_DROPOUT,
        **config,
    )
    with torch.no_grad():
        model.prompt.tags.bias[0] = 3.0  # Most tokens are O, and learning that would take the first steps.
    return model
