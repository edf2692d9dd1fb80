"""A sentence-embedding model as the teacher: its pooled vectors under a linear head. Shapes: N texts, H hidden size."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import AutoModel
from transformers.utils import ModelOutput

from ..data.examples import Example
from ..distill.soft_labels import SoftLabels
from ..distill.stock import StockModel
from ..distill.teacher import Teacher
from ..messages import log, progress
from ..storage.download import locate
from ..storage.folders import Name, read_json
from ..training.processes import map_in_chunks
from ..training.stages import Checkpoint
from . import verbalizer
from .task import LabelWords, one_hot

_BERT_SIZE = 12 * 768**2
_PROBES = 300


def is_embedding_model(name: Name) -> bool:
    """Models that sentence-transformers saved, and encoders that cannot be read through BERT's `[MASK]`."""
    folder = locate(name)
    model_type = (
        read_json(folder / "config.json").get("model_type", "bert") if (folder / "config.json").exists() else "bert"
    )
    return (folder / "modules.json").exists() or (folder / "1_Pooling").exists() or model_type not in ("bert", "bfpf")


class SentenceEncoder:
    def __init__(self, name: Name, max_length: int) -> None:
        folder = locate(name)
        self._stock = StockModel(folder, AutoModel, max_length + 2)
        file = folder / "1_Pooling/config.json"
        self._pooling = read_json(file) if file.exists() else {}

    def features(self, rows: Sequence[Example]) -> Tensor:
        """(N, 1, H). A pair (u, v) gives u, v, |u - v| and u × v side by side, as in Sentence-BERT."""
        first = self._vectors([row.text for row in rows])
        if all(row.pair is None for row in rows):
            return first[:, None]
        second, scale = self._vectors([row.pair or "" for row in rows]), first.shape[1] ** 0.5
        return torch.cat([first, second, (first - second).abs(), first * second * scale], 1)[:, None]

    def lengths(self, rows: Sequence[Example]) -> list[int]:
        """In tokens of a 12-layer BERT, at about a token a character."""
        config, limit = self._stock.model.config, self._stock.max_length
        size = getattr(config, "num_hidden_layers", 12) * config.hidden_size**2 / _BERT_SIZE
        return [1 + round(size * (min(len(row.text), limit) + min(len(row.pair or ""), limit))) for row in rows]

    def _vectors(self, texts: list[str]) -> Tensor:
        found = map_in_chunks(lambda chunk: self._stock.read(chunk, self._pool).numpy(), list(map(Example, texts)))
        return F.normalize(torch.from_numpy(np.stack(found)))

    def _pool(self, output: ModelOutput, mask: Tensor) -> Tensor:
        states, mode = output.last_hidden_state, self._pooling.get("pooling_mode")
        if self._pooling.get("pooling_mode_cls_token") or mode == "cls":
            return states[:, 0]
        if self._pooling.get("pooling_mode_lasttoken") or mode == "lasttoken":
            return states[torch.arange(len(states)), mask.cumsum(1).argmax(1)]
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


@dataclass
class EmbeddingTeacher(Teacher):
    checkpoint: Checkpoint
    examples: list[Example]
    label_words: LabelWords
    probes: list[Example]  # some unlabelled texts, on which its scores are centred if there are no examples
    max_length: int
    left_out_accuracy: float | None = field(default=None, compare=False)

    def fit(self, folder: Path) -> None:
        self._encoder = SentenceEncoder(self.checkpoint.name, self.max_length)
        rows = self.examples or self.probes[:_PROBES]
        with progress("Fitting the teacher", len(rows)):
            features = self._encoder.features(rows)
        words = self._word_vectors(features)
        if not self.examples:
            self._weight, self._bias = verbalizer.from_words(features, words)
            return
        targets = one_hot(self.examples, list(self.label_words))
        self._weight, self._bias, left_out = verbalizer.from_examples(features, targets, words, 1.0, 2.0)
        self.left_out_accuracy = (left_out.argmax(1) == targets.argmax(1)).float().mean().item()
        log.info(
            f"The teacher uses the sentence embeddings of {self.checkpoint.name} and gets "
            f"{self.left_out_accuracy:.0%} of {len(rows):,} examples right when each is left out."
        )

    def _word_vectors(self, features: Tensor) -> Tensor:
        """The embedding of each label's word, or zeros where it has none."""
        vectors = features.new_zeros(len(self.label_words), *features.shape[1:])
        named = {index: word for index, word in enumerate(self.label_words.values()) if word}
        if len(named) > 1:
            found = self._encoder.features([Example(word) for word in named.values()])
            vectors[list(named), :, : found.shape[2]] = found - found.mean(0)
        return vectors

    def cost(self, texts: Sequence[Example]) -> list[int]:
        return self._encoder.lengths(texts)

    def label(self, texts: Sequence[Example]) -> SoftLabels:
        features = self._encoder.features(texts).flatten(1)
        return SoftLabels(list(texts), features @ self._weight.T + self._bias, features.half())
