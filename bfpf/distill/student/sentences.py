"""Tagged texts as the token windows that a tagger trains on."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from tokenization_bfpf import BfpfTokenizer

from ...data.entities.tags import to_tag_ids
from ...data.examples import TaggedExample
from ...inference.batching import IGNORE, Batch, Encoded, collate, pad, plain_copy
from ...inference.decoding import windows


class Sentence(NamedTuple):
    """Without `[CLS]` and `[SEP]`. A tag is 0 for O, and then B and I for each label in turn."""

    ids: list[int]
    tags: list[int]
    states: Tensor | None = None  # (tokens, K): what the teacher made of each token


def to_sentences(
    examples: Sequence[TaggedExample],
    labels: Sequence[str],
    tokenizer: BfpfTokenizer,
    width: int,
    states: Sequence[Tensor] | None = None,
) -> list[Sentence]:
    """`states` has a line for each character of each text."""
    plain = plain_copy(tokenizer.backend_tokenizer)
    encoded = plain.encode_batch([example.text for example in examples], add_special_tokens=False)
    sentences = []
    for number, (example, found) in enumerate(zip(examples, encoded, strict=True)):
        ids, tags = found.ids, to_tag_ids(found.offsets, example.spans, labels)
        own = states[number][[start for start, _ in found.offsets]] if states else None
        for start, end, _, _ in windows(len(ids), width):
            while start < end and _continues(tags[start]):  # a window must not open inside an entity
                start += 1
            if start < end:
                sentences.append(Sentence(ids[start:end], tags[start:end], None if own is None else own[start:end]))
    return sentences


def _continues(tag: int) -> bool:
    return tag > 0 and tag % 2 == 0


def _runs(sentence: Sentence) -> list[Sentence]:
    """Entities and single other tokens."""
    cuts = [place for place, tag in enumerate(sentence.tags) if not _continues(tag)]
    return [Sentence(sentence.ids[a:b], sentence.tags[a:b]) for a, b in zip(cuts, [*cuts[1:], None], strict=True)]


class MentionReplacement:
    """Replaces entities by others of their type, so that a tagger learns contexts and not only names."""

    def __init__(self, sentences: Sequence[Sentence], rate: float, width: int) -> None:
        self.rate, self.width = rate, width
        self.mentions: dict[int, list[Sentence]] = defaultdict(list)
        for run in (run for sentence in sentences for run in _runs(sentence) if run.tags[0]):
            self.mentions[run.tags[0]].append(run)

    def __call__(self, sentence: Sentence, generator: np.random.Generator) -> Sentence:
        ids, tags = [], []
        for run in _runs(sentence):
            others = self.mentions.get(run.tags[0])
            if others and generator.random() < self.rate:
                run = others[generator.integers(len(others))]
            ids += run.ids
            tags += run.tags
        return Sentence(ids, tags) if len(ids) <= self.width else sentence


def framed(sentence: Sentence, tokenizer: BfpfTokenizer) -> Encoded:
    return Encoded([tokenizer.cls_token_id, *sentence.ids, tokenizer.sep_token_id], [0] * (len(sentence.ids) + 2))


def to_batch(sentences: Sequence[Sentence], tokenizer: BfpfTokenizer) -> Batch:
    labels = pad([[IGNORE, *sentence.tags, IGNORE] for sentence in sentences], IGNORE)
    return {**collate([framed(sentence, tokenizer) for sentence in sentences]), "labels": labels}
