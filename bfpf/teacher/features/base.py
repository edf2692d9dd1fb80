"""The features that a base has learned from its teacher. They take less time to compute than to read from the cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from modeling_bfpf import BfpfForSequenceClassification

from ...data.examples import Example
from ...inference.torch_backend import TorchBackend
from ...storage.checkpoints import load_base, with_head
from ...storage.download import locate
from ...storage.feature_map import FeatureMap
from ...storage.folders import Name
from . import templates
from .cloze import cloze_states
from .features import LONGEST_WHOLE, WINDOW, centred_words


@dataclass(frozen=True)
class BaseFeatures:
    backend: TorchBackend  # a classifier in the base's own template
    feature_map: FeatureMap

    @classmethod
    def open(cls, base: Name, max_length: int = WINDOW) -> Self | None:
        """None for a base that had no teacher."""
        if not (feature_map := FeatureMap.load(locate(base))):
            return None
        model, tokenizer = load_base(base)
        ids = templates.compile_template(templates.for_base(model.config.prompt_length), tokenizer)
        window = WINDOW if max_length > LONGEST_WHOLE else None
        settings = {"template_ids": ids, "max_text_length": max_length, "text_window": window}
        return cls(TorchBackend(with_head(model, BfpfForSequenceClassification, **settings), tokenizer), feature_map)

    def of(self, texts: Sequence[Example]) -> list[Tensor]:
        return self.feature_map(self._states(texts))

    def of_words(self, words: Sequence[str | None]) -> list[Tensor]:
        """A label's word is read as a text."""
        return self.feature_map(centred_words(lambda names: self._states(list(map(Example, names))).float(), words))

    def _states(self, texts: Sequence[Example]) -> Tensor:
        return torch.from_numpy(np.stack(cloze_states(self.backend, texts)))
