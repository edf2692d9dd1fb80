"""A new model for some targets, before it has learned anything."""

from collections.abc import Sequence

import torch
from transformers import set_seed

from modeling_bfpf import BfpfForPreTraining, BfpfForSequenceClassification, BfpfForTokenClassification
from modeling_bfpf.base import BfpfPreTrainedModel
from modeling_bfpf.targets import tag_sets
from tokenization_bfpf import BfpfTokenizer

from ..messages import log
from ..storage.checkpoints import load_base, with_head
from ..storage.folders import Kind, Name
from ..storage.vocabulary import rebuilt
from ..targets.base import Target
from ..targets.entities import Entities
from ..targets.kinds import MULTI_LABEL, entity_targets, label_targets
from ..teacher.features import templates
from ..teacher.features.features import WINDOW

_ANY_LENGTH, _TAGGER_DROPOUT = 1_000_000, 0.1
_OUTSIDE = 3.0  # Most tokens are O, and learning that would take the first steps.


def kind_for(targets: Sequence[Target]) -> Kind:
    """The classifier's head can answer any targets. A lone set of tags gets the head that the stock pipeline knows."""
    tagged = entity_targets(targets)
    return "tagger" if tagged and not tagged[0].name and len(tagged[0].tag_sets) < 2 else "classifier"


def load_backbone(
    name: Name, layers: int | None, window: int | None = None, whole: bool = False, skip_emoji: bool = False
) -> tuple[BfpfForPreTraining, BfpfTokenizer]:
    """With a `window`, it is for entities: its tokenizer gives one token a character, and takes any length."""
    model, tokenizer = load_base(name, layers, whole)
    if not window:
        return model, tokenizer
    model.config.window = min(window, model.config.max_position_embeddings - model.config.prompt_length - 2)
    if model.config.window < window:
        log.info(f"The model has positions for {model.config.window} tokens, so its windows are that long.")
    options = {"split_characters": True, "split_special_tokens": True, "model_max_length": _ANY_LENGTH}
    return model, rebuilt(tokenizer, None, skip_emoji=skip_emoji, **options)


def new_tagger(
    backbone: BfpfForPreTraining, target: Entities, seed: int, **config: object
) -> BfpfForTokenClassification:
    set_seed(seed)
    model = with_head(
        backbone,
        BfpfForTokenClassification,
        **output_names(target.tag_sets[0]),
        hidden_dropout_prob=_TAGGER_DROPOUT,
        **config,
    )
    with torch.no_grad():
        model.prompt.tags.bias[0] = _OUTSIDE
    return model


def new_model(
    backbone: BfpfForPreTraining,
    tokenizer: BfpfTokenizer,
    targets: Sequence[Target],
    template: str,
    max_length: int,
    seed: int,
    **config: object,
) -> BfpfPreTrainedModel:
    if kind_for(targets) == "tagger":
        return new_tagger(backbone, entity_targets(targets)[0], seed)
    ids = templates.compile_template(template, tokenizer)
    room, pairs = backbone.config.max_position_embeddings - len(ids) - 2, "{text_pair}" in template
    window = min(WINDOW, room) if max_length > room and not (pairs or entity_targets(targets)) else None
    if window:
        log.info(f"A text is read in windows of {window} tokens, up to {max_length:,} in all.")
        tokenizer.model_max_length = max_length + 2
    elif max_length > room and pairs:
        log.info(f"The model has positions for {room} tokens of a pair, and reads that many.")
    labelled = label_targets(targets)
    if labelled and not labelled[0].name:
        [target] = labelled
        config |= {**output_names(target.labels), "label_words": dict(zip(target.labels, target.words, strict=True))}
        config["problem_type"] = None if target.is_exclusive else MULTI_LABEL
    else:
        names = [f"{target.name}: {label}" for target in labelled for label in target.labels]
        config |= {
            **output_names(names),
            "problem_type": MULTI_LABEL,
            "targets": [target.settings() for target in targets],
        }
    if entity_targets(targets):
        config["hidden_dropout_prob"] = _TAGGER_DROPOUT
    lengths = {"max_text_length": max_length if window else min(max_length, room), "text_window": window}
    set_seed(seed)
    model = with_head(backbone, BfpfForSequenceClassification, template=template, template_ids=ids, **lengths, **config)
    with torch.no_grad():
        for columns, _ in tag_sets(model.config):
            model.prompt.tags.bias[columns.start] = _OUTSIDE
    return model


def output_names(names: Sequence[str]) -> dict[str, object]:
    return {"id2label": dict(enumerate(names)), "label2id": {name: index for index, name in enumerate(names)}}
