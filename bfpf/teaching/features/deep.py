"""The features of one deep model, or of a committee's side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ...data.examples import Example
from ...data.texts import LONGEST_WHOLE, USUAL_LENGTH, WINDOW
from ...fitting import templates
from ...fitting.base import centred_words
from ...fitting.encoder import token_counts
from ...storage.checkpoints import load_tokenizer
from ...storage.download import locate
from ...storage.folders import Json, Name, read_json
from ...training.stages import Checkpoint
from .cloze import ClozeEncoder
from .int8 import precision
from .sentence import SentenceEncoder, is_embedding_model


@dataclass(frozen=True)
class DeepFeatures:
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

    def cost(self, texts: Sequence[Example]) -> list[int]:
        return [len(self.encoders) * count for count in token_counts(texts, self.max_length)]

    def of(self, texts: Sequence[Example]) -> list[Tensor]:
        """Blocks (texts, width) in float16. A long text gets the mean of its windows."""
        windows = [self._windows(row) for row in texts]
        counts, blocks = np.array(list(map(len, windows))), []
        for encoder in self.encoders:
            states = encoder.states(list(chain.from_iterable(windows)))
            if len(states) > len(texts):
                states = np.stack([part.mean(0) for part in np.split(states, counts.cumsum()[:-1])])
            blocks += encoder.blocks(torch.from_numpy(states))
        return blocks

    def has_read(self, row: Example) -> bool:
        return all(encoder.has_read(window) for encoder in self.encoders for window in self._windows(row))

    def of_words(self, words: Sequence[str | None]) -> Tensor:
        """(labels, width of all the blocks): the direction of each label's word, or zeros where it has none."""
        vectors = (encoder.word_vectors([word or "" for word in words]).flatten(1) for encoder in self.encoders)
        return centred_words(torch.cat(list(vectors), 1), words)

    def release(self) -> None:
        for encoder in self.encoders:
            encoder.release()

    def _windows(self, row: Example) -> list[Example]:
        if all(encoder.max_length == self.max_length for encoder in self.encoders) or len(row.text) <= WINDOW:
            return [row]
        text = row.text[: self.max_length]
        size = -(-len(text) // -(-len(text) // WINDOW))  # as few windows as can be, and of one length
        return [Example(text[start : start + size]) for start in range(0, len(text), size)]


def _encoder(name: Name, pairs: bool, max_length: int, template: str | None) -> ClozeEncoder | SentenceEncoder:
    folder = locate(name)
    arithmetic = precision(read_json(folder / "config.json").get("hidden_size", 0))
    if is_embedding_model(name):
        pooling = read_json(file) if (file := folder / "1_Pooling/config.json").exists() else {}
        return SentenceEncoder(Checkpoint.of(name), pooling, pairs, max_length, arithmetic)
    template = template or templates.for_teacher(load_tokenizer(folder), pairs)
    return ClozeEncoder(Checkpoint.of(name), template, max_length, arithmetic)
