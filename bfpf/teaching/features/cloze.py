"""A BERT that reads each text inside a template. Shapes: C labels, S mask positions, H hidden size."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from modeling_bfpf import BfpfForSequenceClassification
from tokenization_bfpf import BfpfTokenizer

from ...data.examples import Example
from ...data.texts import USUAL_TEXTS
from ...fitting.encoder import Encoder
from ...fitting.templates import compile_template, mask_runs
from ...inference.batching import by_length, collate, encode
from ...inference.torch_backend import TorchBackend, inference, tensors
from ...storage.cache import Arrays, TextCache
from ...storage.checkpoints import load_base, with_head
from ...storage.emoji import emoji_names
from ...training.stages import Checkpoint, fingerprint
from . import int8


@dataclass
class ClozeEncoder(Encoder):
    checkpoint: Checkpoint
    template: str
    max_length: int
    precision: str

    @cached_property
    def model(self) -> tuple[TorchBackend, BfpfTokenizer]:
        base, tokenizer = load_base(self.checkpoint.name, whole=True)
        ids = compile_template(self.template, tokenizer)
        settings = {"template": self.template, "template_ids": ids, "max_text_length": self.max_length}
        backend = TorchBackend(with_head(base, BfpfForSequenceClassification, **settings), tokenizer)
        if self.precision == "int8":
            int8.quantise(backend, [*map(Example, USUAL_TEXTS), Example("".join(USUAL_TEXTS))])
        return backend, tokenizer

    def compute(self, texts: Sequence[Example]) -> list[Arrays]:
        """(S + 1, H) for each text: the state at each mask position, and then the mean state."""
        spelled = [
            Example(row.text.translate(self._spelling), row.pair and row.pair.translate(self._spelling))
            for row in texts
        ]
        return [{"states": states} for states in cloze_states(self.model[0], spelled)]

    @cached_property
    def _spelling(self) -> dict[int, str]:
        """BERT understands an emoji's name better than it does the mean of the name's embeddings."""
        return {ord(character): f" {name} " for character, name in emoji_names(self.model[1]).items()}

    def blocks(self, states: Tensor) -> list[Tensor]:
        """(N, S + 1, H) as a block for each run of mask positions, and one for the mean state."""
        return [block.flatten(1) for block in states.split([*mask_runs(self.template), 1], 1)]

    def word_vectors(self, words: Sequence[str]) -> Tensor:
        """(C, S + 1, H): the directions in which the masks' states point where they are filled with each word."""
        cache, rows = TextCache(fingerprint("words", self)), list(map(Example, words))
        if not all(cached := cache.get(rows)):
            vectors = word_vectors(self.model[0].model, self.model[1], words)
            cache.put(rows, [{"states": vector} for vector in vectors.numpy()])
            return vectors
        return torch.from_numpy(np.stack([entry["states"] for entry in cached if entry]))


def cloze_states(backend: TorchBackend, texts: Sequence[Example]) -> list[np.ndarray]:
    rows, model = encode(backend.tokenizer, texts, backend.max_length), backend.model
    by_place: dict[int, np.ndarray] = {}
    for indices in by_length(rows, backend.batch_tokens):
        inputs = tensors(collate([rows[index] for index in indices]), model)
        with inference(model, approximate=True):
            states = model._features(inputs["input_ids"], inputs["attention_mask"].bool(), inputs["token_type_ids"])
        by_place.update(zip(indices, states.half().cpu().numpy(), strict=True))
    return [by_place[index] for index in range(len(rows))]


def word_vectors(model: BfpfForSequenceClassification, tokenizer: BfpfTokenizer, words: Sequence[str]) -> Tensor:
    """(C, S + 1, H). A word of any length is spread evenly over each run of mask positions, with a norm of 1."""
    embeddings = model.get_input_embeddings().weight.detach().cpu()
    runs = mask_runs(model.config.template)
    vectors, usual = torch.zeros(len(words), sum(runs) + 1, embeddings.shape[1]), embeddings.mean(0)
    for vector, word in zip(vectors, words, strict=True):
        ids = tokenizer.encode(word.replace("_", " "), add_special_tokens=False, split_special_tokens=True)
        if ids := [token for token in ids if token != tokenizer.unk_token_id]:
            for part in vector[:-1].split(runs):
                part.copy_(F.adaptive_avg_pool1d((embeddings[ids] - usual).T, len(part)).T)
                part /= part.norm()
    return vectors
