"""Texts and their entities as the windows of tokens that a model trains on."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from torch import Tensor

from tokenization_bfpf import BfpfTokenizer

from ..data.entities.tags import to_tag_ids
from ..inference.batching import IGNORE, Batch, Encoded, collate, plain_copy
from ..inference.decoding import windows
from ..targets.base import Answered
from ..targets.entities import Entities, types_of

Tags = tuple[int, ...]  # A token's tag in each set: 0 for O, and then B and I for each type in turn.


class Sentence(NamedTuple):
    """Without `[CLS]` and `[SEP]`. Its tags are `IGNORE` for a target that it has no answer for."""

    ids: list[int]
    tags: list[Tags]
    text: int = 0  # the number of the text that it is from
    states: Tensor | None = None  # (tokens, K): what the teacher made of each token


def to_sentences(
    tagged: Answered,
    targets: Sequence[Entities],
    tokenizer: BfpfTokenizer,
    width: int,
    states: Sequence[Tensor | None] = (),
) -> list[Sentence]:
    """`states` has a line for each character of each text."""
    plain = plain_copy(tokenizer.backend_tokenizer)
    tag_sets = [(tagged.answers[target.name], types_of(tags)) for target in targets for tags in target.tag_sets]
    sentences = []
    for number, tokens in enumerate(plain.encode_batch([row.text for row in tagged.texts], add_special_tokens=False)):
        ids, offsets = tokens.ids, tokens.offsets
        by_set = (
            [IGNORE] * len(ids)
            if (spans := answers[number]) is None
            else to_tag_ids(offsets, [span for span in spans if span.label in types], types)
            for answers, types in tag_sets
        )
        tags, lines = list(zip(*by_set, strict=True)), states[number] if states else None
        lines = None if lines is None else lines[[start for start, _ in offsets]]
        for start, end, _, _ in windows(len(ids), width):
            while start < end and _continues(tags[start]):  # a window must not open inside an entity
                start += 1
            if start < end:
                sentences.append(
                    Sentence(ids[start:end], tags[start:end], number, None if lines is None else lines[start:end])
                )
    return sentences


def _continues(tags: Tags) -> bool:
    return any(tag > 0 and tag % 2 == 0 for tag in tags)


def _runs(sentence: Sentence) -> list[Sentence]:
    """Entities and single other tokens."""
    cuts = [place for place, tags in enumerate(sentence.tags) if not _continues(tags)]
    return [Sentence(sentence.ids[a:b], sentence.tags[a:b]) for a, b in zip(cuts, [*cuts[1:], None], strict=True)]


class MentionReplacement:
    """Replaces entities by others of their type, so that a tagger learns contexts and not only names."""

    def __init__(self, sentences: Sequence[Sentence], rate: float, width: int) -> None:
        self.rate, self.width = rate, width
        self.mentions: dict[Tags, list[Sentence]] = defaultdict(list)
        for run in (run for run in chain.from_iterable(map(_runs, sentences)) if max(run.tags[0]) > 0):
            self.mentions[run.tags[0]].append(run)

    def __call__(self, sentence: Sentence, generator: np.random.Generator) -> Sentence:
        ids, tags = [], []
        for run in _runs(sentence):
            others = self.mentions.get(run.tags[0])
            if others and generator.random() < self.rate:
                run = others[generator.integers(len(others))]
            ids += run.ids
            tags += run.tags
        return Sentence(ids, tags, sentence.text) if len(ids) <= self.width else sentence


def framed(sentence: Sentence, tokenizer: BfpfTokenizer) -> Encoded:
    return Encoded([tokenizer.cls_token_id, *sentence.ids, tokenizer.sep_token_id], [0] * (len(sentence.ids) + 2))


def to_batch(sentences: Sequence[Sentence], tokenizer: BfpfTokenizer, is_plain_tagger: bool = True) -> Batch:
    """A plain tagger has one set of tags, and takes them as its `labels`."""
    batch = collate([framed(sentence, tokenizer) for sentence in sentences])
    tags = np.full((*batch["input_ids"].shape, len(sentences[0].tags[0])), IGNORE)
    for row, sentence in zip(tags, sentences, strict=True):
        row[1 : 1 + len(sentence.tags)] = sentence.tags
    return {**batch, "labels": tags[..., 0]} if is_plain_tagger else {**batch, "tag_ids": tags}
