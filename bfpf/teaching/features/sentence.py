"""A sentence-embedding model, or any other encoder, read through its pooled vectors. Shapes: H hidden size."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import AutoModel
from transformers.utils import ModelOutput

from ...data.examples import Example
from ...fitting.encoder import Encoder
from ...storage.cache import Arrays
from ...storage.download import locate
from ...storage.folders import Json, Name, read_json
from ...training.stages import Checkpoint
from .stock import StockModel


def is_embedding_model(name: Name) -> bool:
    """Models that sentence-transformers saved, and encoders that cannot be read through BERT's `[MASK]`."""
    folder = locate(name)
    config = read_json(folder / "config.json") if (folder / "config.json").exists() else {}
    is_marked = (folder / "modules.json").exists() or (folder / "1_Pooling").exists()
    return is_marked or config.get("model_type", "bert") not in ("bert", "bfpf")


@dataclass
class SentenceEncoder(Encoder):
    checkpoint: Checkpoint
    pooling: Json
    pairs: bool
    max_length: int
    precision: str

    @cached_property
    def model(self) -> StockModel:
        return StockModel(locate(self.checkpoint.name), AutoModel, self.max_length + 2)

    def compute(self, texts: Sequence[Example]) -> list[Arrays]:
        """(1, H) for each text. A pair (u, v) gives u, v, |u - v| and u × v side by side, as in Sentence-BERT."""
        vectors = first = self._vectors([row.text for row in texts])
        if self.pairs:
            second = self._vectors([row.pair or "" for row in texts])
            vectors = torch.cat([first, second, (first - second).abs(), first * second * first.shape[1] ** 0.5], 1)
        return [{"states": vector} for vector in vectors[:, None].half().numpy()]

    def blocks(self, states: Tensor) -> list[Tensor]:
        return [states.flatten(1)]

    def word_vectors(self, words: Sequence[str]) -> Tensor:
        return torch.from_numpy(self.states(list(map(Example, words)))).float()

    def _vectors(self, texts: list[str]) -> Tensor:
        return F.normalize(self.model.read(list(map(Example, texts)), self._pool))

    def _pool(self, output: ModelOutput, mask: Tensor) -> Tensor:
        states, mode = output.last_hidden_state, self.pooling.get("pooling_mode")
        if self.pooling.get("pooling_mode_cls_token") or mode == "cls":
            return states[:, 0]
        if self.pooling.get("pooling_mode_lasttoken") or mode == "lasttoken":
            return states[torch.arange(len(states), device=states.device), mask.cumsum(1).argmax(1)]
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
