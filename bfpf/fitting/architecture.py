"""A new model for some targets, before it has learned anything."""

from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor

from modeling_bfpf import BfpfForPreTraining, BfpfForSequenceClassification, BfpfForTokenClassification
from modeling_bfpf.base import BfpfPreTrainedModel
from modeling_bfpf.crf import Tags
from modeling_bfpf.prompt import NgramScores, Verbalizer
from modeling_bfpf.template import MASK
from tokenization_bfpf import BfpfTokenizer

from ..data.texts import WINDOW
from ..messages import log
from ..storage.checkpoints import load_base, with_head
from ..storage.folders import Kind, Name
from ..storage.vocabulary import rebuilt
from ..targets.base import Target
from ..targets.kinds import MULTI_LABEL, entity_targets, label_targets
from . import templates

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


def new_tagger(backbone: BfpfForPreTraining, **config: object) -> BfpfForTokenClassification:
    """It has no tags yet."""
    return with_head(backbone, BfpfForTokenClassification, hidden_dropout_prob=_TAGGER_DROPOUT, **config)


def new_classifier(
    backbone: BfpfForPreTraining, tokenizer: BfpfTokenizer, template: str, max_length: int, finds_entities: bool
) -> BfpfForSequenceClassification:
    """It has no labels yet."""
    ids = templates.compile_template(template, tokenizer)
    room, pairs = backbone.config.max_position_embeddings - len(ids) - 2, "{text_pair}" in template
    window = min(WINDOW, room) if max_length > room and not (pairs or finds_entities) else None
    if window:
        log.info(f"A text is read in windows of {window} tokens, up to {max_length:,} in all.")
        tokenizer.model_max_length = max_length + 2
    elif max_length > room and pairs:
        log.info(f"The model has positions for {room} tokens of a pair, and reads that many.")
    config = {"max_text_length": max_length if window else min(max_length, room), "text_window": window}
    tagging = {"hidden_dropout_prob": _TAGGER_DROPOUT, "targets": [{"tag_sets": [["O"]]}]} if finds_entities else {}
    return with_head(backbone, BfpfForSequenceClassification, template=template, template_ids=ids, **config, **tagging)


@torch.no_grad()
def with_targets(blank: BfpfPreTrainedModel, targets: Sequence[Target]) -> BfpfPreTrainedModel:
    """A model that shares the weights of `blank`, and has output layers of its own, which have learned nothing."""
    model = deepcopy(blank, {id(weight): weight for weight in blank.parameters()})
    config, prompt, labelled = model.config, model.prompt, label_targets(targets)
    tag_sets = [tags for target in entity_targets(targets) for tags in target.tag_sets]
    if kind_for(targets) == "tagger":
        config.update(output_names(tag_sets[0]))
    elif labelled and not labelled[0].name:
        config.update(output_names(labelled[0].labels))
        config.problem_type = None if labelled[0].is_exclusive else MULTI_LABEL
    else:
        config.update(
            output_names(
                [f"{target.name}: {label}" for target in labelled for head in target.heads for label in head.labels]
            )
        )
        config.problem_type, config.targets = MULTI_LABEL, [target.settings() for target in targets]
    layers: dict[str, torch.nn.Module] = {}
    if labelled:
        layers["answers"] = Verbalizer(config.num_labels, (config.template_ids or []).count(MASK), config.hidden_size)
    if tag_sets:
        layers["tags"] = Tags(prompt.tags.weight.shape[1], sum(map(len, tag_sets)))
    for name, layer in layers.items():
        prompt.add_module(name, layer.to(model.device))
        for weight in layer.parameters():
            weight.zero_()
    if tag_sets:
        prompt.tags.bias[[tag == "O" for tags in tag_sets for tag in tags]] = _OUTSIDE
    return model


def table_of(weights: Tensor, model: BfpfPreTrainedModel) -> NgramScores:
    table = NgramScores(*weights.shape)
    table.table.weight.data = weights.contiguous()
    return table.to(model.device)


def output_names(names: Sequence[str]) -> dict[str, object]:
    return {"id2label": dict(enumerate(names)), "label2id": {name: index for index, name in enumerate(names)}}
