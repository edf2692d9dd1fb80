"""What a teacher says of some texts."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from ..data.examples import Example

_TENSORS = ("logits", "hidden_states", "label_embeddings")


@dataclass(frozen=True)
class SoftLabels:
    """A teacher's outputs, in the form in which they are cached.

    Attributes:
        texts: The texts that were labelled.
        logits: For classification, (texts, labels). For NER, (characters, tags): one row for each character of each
            text in turn, so that the teacher and the student need not share a tokenizer.
        hidden_states: (texts, width), the features from which the teacher made its logits, if it has any.
        label_embeddings: (labels, hidden size), each label's direction among the student's word embeddings, if the
            teacher has the same embeddings.
    """

    texts: list[Example]
    logits: Tensor
    hidden_states: Tensor | None = None
    label_embeddings: Tensor | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def __add__(self, other: Self) -> Self:
        states = [part.hidden_states for part in (self, other) if part.hidden_states is not None]
        return replace(
            self,
            texts=self.texts + other.texts,
            logits=torch.cat([self.logits, other.logits]),
            hidden_states=torch.cat(states) if len(states) == 2 else None,
        )

    def select(self, indices: Sequence[int]) -> Self:
        """Some of a classifier's rows."""
        states = None if self.hidden_states is None else self.hidden_states[list(indices)]
        texts = [self.texts[index] for index in indices]
        return replace(self, texts=texts, logits=self.logits[list(indices)], hidden_states=states)

    def by_character(self) -> Sequence[Tensor]:
        """A tagger's logits, as (characters, tags) for each text."""
        return self.logits.split([len(example.text) for example in self.texts])

    def save(self, file: Path) -> None:
        texts = json.dumps([(example.text, example.pair) for example in self.texts], ensure_ascii=False)
        tensors = {name: part.contiguous() for name in _TENSORS if (part := getattr(self, name)) is not None}
        save_file({**tensors, "texts": torch.frombuffer(bytearray(texts.encode()), dtype=torch.uint8)}, file)

    @classmethod
    def load(cls, file: Path) -> Self:
        tensors = load_file(file)
        texts = json.loads(tensors.pop("texts").numpy().tobytes())
        return cls([Example(text, pair) for text, pair in texts], **tensors)
