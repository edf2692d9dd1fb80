"""The features of one deep model, or of a committee's side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ...data.examples import Example
from ...data.texts import USUAL_LENGTH
from ...storage.checkpoints import load_tokenizer
from ...storage.download import locate
from ...storage.folders import Json, Name, read_json
from ...training.stages import Checkpoint
from . import templates
from .cloze import ClozeEncoder
from .encoder import token_counts
from .int8 import precision
from .sentence import SentenceEncoder, is_embedding_model

WINDOW = 128  # A text that is longer than a model's positions is read in windows of this many tokens.
LONGEST_WHOLE = 512


@dataclass(frozen=True)
class Features:
    encoders: list[ClozeEncoder | SentenceEncoder]
    max_length: int

    @classmethod
    def open(
        cls, models: Sequence[Name], pairs: bool, max_length: int = USUAL_LENGTH, template: str | None = None
    ) -> Self:
        """No weights are loaded until a text is found that is not cached."""
        length = WINDOW if max_length > LONGEST_WHOLE and not pairs else max_length
        return cls([_encoder(name, pairs, length, template) for name in models], max_length)

    def settings(self) -> Json:
        """What `from_settings` opens the same features from, on this machine or another."""
        template = next((model.template for model in self.encoders if isinstance(model, ClozeEncoder)), None)
        return {
            "models": [model.checkpoint.as_json() for model in self.encoders],
            "pairs": any(
                model.pairs if isinstance(model, SentenceEncoder) else "{text_pair}" in model.template
                for model in self.encoders
            ),
            "max_length": self.max_length,
            "templates": [getattr(model, "template", template) for model in self.encoders],
        }

    @classmethod
    def from_settings(cls, saved: Json) -> Self:
        models = zip(saved["models"], saved["templates"], strict=True)
        opened = (
            cls.open([Checkpoint.from_json(model).name], saved["pairs"], saved["max_length"], template)
            for model, template in models
        )
        return cls([features.encoders[0] for features in opened], saved["max_length"])

    @property
    def asks_for_sentiment(self) -> bool:
        """Whether the first block is the state at a mask that does."""
        return getattr(self.encoders[0], "template", None) == templates.FOR_CHINESE_TEACHER

    def cost(self, texts: Sequence[Example]) -> list[int]:
        return [len(self.encoders) * count for count in token_counts(texts, self.max_length)]

    def of(self, texts: Sequence[Example]) -> list[Tensor]:
        """Blocks (texts, width) in float16. A long text gets the mean of its windows."""
        windows = [self._windows(row) for row in texts]
        owners, blocks = np.repeat(np.arange(len(texts)), list(map(len, windows))), []
        for encoder in self.encoders:
            states = None
            for index, entry in sorted(encoder.encode(list(chain.from_iterable(windows))), key=itemgetter(0)):
                states = np.zeros((len(texts), *entry["states"].shape), np.float16) if states is None else states
                states[owners[index]] += entry["states"] / len(windows[owners[index]])
            blocks += encoder.blocks(torch.from_numpy(states))
        return blocks

    def of_words(self, words: Sequence[str | None]) -> list[Tensor]:
        """For each block, (labels, width): the direction of each label's word, or zeros where it has none."""
        return [
            block for encoder in self.encoders for block in encoder.blocks(centred_words(encoder.word_vectors, words))
        ]

    def release(self) -> None:
        for encoder in self.encoders:
            encoder.release()

    def _windows(self, row: Example) -> list[Example]:
        if all(encoder.max_length == self.max_length for encoder in self.encoders) or len(row.text) <= WINDOW:
            return [row]
        text = row.text[: self.max_length]
        size = -(-len(text) // -(-len(text) // WINDOW))  # as few windows as can be, and of one length
        return [Example(text[start : start + size]) for start in range(0, len(text), size)]


def centred_words(vectors_of: Callable[[list[str]], Tensor], words: Sequence[str | None]) -> Tensor:
    """What all the words have in common says nothing of which label applies."""
    vectors, named = vectors_of([word or "" for word in words]), torch.tensor(list(map(bool, words)))
    return (vectors - vectors[named].mean(0) * (named.sum() > 1)).nan_to_num() * named[:, None, None]


def _encoder(name: Name, pairs: bool, max_length: int, template: str | None) -> ClozeEncoder | SentenceEncoder:
    folder = locate(name)
    arithmetic = precision(read_json(folder / "config.json").get("hidden_size", 0))
    if is_embedding_model(name):
        pooling = read_json(file) if (file := folder / "1_Pooling/config.json").exists() else {}
        return SentenceEncoder(Checkpoint.of(name), pooling, pairs, max_length, arithmetic)
    template = template or templates.for_teacher(load_tokenizer(folder), pairs)
    return ClozeEncoder(Checkpoint.of(name), template, max_length, arithmetic)
