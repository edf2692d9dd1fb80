"""A tagger as a teacher, and the conversions between entities and soft labels."""

from collections.abc import Callable, Sequence

import torch

from ..data.entities.tags import tag_names, to_spans, to_tag_ids
from ..data.examples import Example, TaggedExample
from ..training.processes import map_in_chunks
from .soft_labels import SoftLabels

_IMPOSSIBLE = -30.0


def tag_texts(tag: Callable[[list[str]], list[TaggedExample]], texts: Sequence[Example]) -> list[TaggedExample]:
    return map_in_chunks(lambda chunk: tag([example.text for example in chunk]), texts)


def to_soft_labels(tagged: Sequence[TaggedExample], labels: Sequence[str]) -> SoftLabels:
    """Logits that are certain of each character's BIO tag."""
    tags = [tag for text, spans in tagged for tag in to_tag_ids([(n, n + 1) for n in range(len(text))], spans, labels)]
    logits = _IMPOSSIBLE * (1 - torch.eye(len(tag_names(labels))))[tags]
    return SoftLabels([Example(example.text) for example in tagged], logits)


def to_entities(soft_labels: SoftLabels, labels: Sequence[str]) -> list[TaggedExample]:
    """The entities that each character's likeliest tag makes."""
    names = tag_names(labels)
    return [
        TaggedExample(example.text, to_spans([names[tag] for tag in logits.argmax(1).tolist()], closed=False))
        for example, logits in zip(soft_labels.texts, soft_labels.by_character(), strict=True)
    ]
