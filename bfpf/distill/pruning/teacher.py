"""The unpruned model as the teacher of the narrow one."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from modeling_bfpf.base import BfpfPreTrainedModel

from ...data.examples import Example
from ...inference.batching import Batch, Encoded, encode
from ...inference.torch_backend import TorchBackend, inference, raw_scores, recording, tensors
from ...messages import progress
from ...training.processes import run_batches
from ...training.stages import Checkpoint
from ..pool import affordable
from ..soft_labels import SoftLabels
from ..teacher import Teacher

_PCA_ROWS = 8000
_LONGEST_PIECE = 40


def is_tagger(model: BfpfPreTrainedModel) -> bool:
    return hasattr(model.prompt, "tags")


def output_layer(model: BfpfPreTrainedModel) -> nn.Module:
    return model.prompt.tags if is_tagger(model) else model.prompt.answers


def read_outputs(model: BfpfPreTrainedModel, rows: Sequence[Encoded]) -> list[tuple[Tensor, Tensor]]:
    """For each row, what enters the output layer and what leaves it: one line, or for a tagger one a token."""

    def run(batch: Batch) -> list[tuple[Tensor, Tensor]]:
        with inference(model, approximate=True), recording([output_layer(model)]) as calls:
            raw_scores(model, **tensors(batch, model))
        (states,), logits = calls[output_layer(model)]
        sizes = (batch["attention_mask"].sum(1) - 2).tolist() if is_tagger(model) else 1
        return list(zip(states.flatten(1).half().cpu().split(sizes), logits.float().cpu().split(sizes), strict=True))

    return run_batches(run, rows, model)


def token_starts(backend: TorchBackend, texts: Sequence[Example]) -> list[list[int]]:
    """The character at which each of a tagger's tokens starts."""
    return [[start for start, _ in backend.tokenizer.offsets(row.text)[: backend.max_length]] for row in texts]


@dataclass
class UnprunedTeacher(Teacher):
    """A tagger's logits are its emissions here, since the narrow model keeps its CRF."""

    checkpoint: Checkpoint
    hidden_size: int
    backend: TorchBackend = field(compare=False, repr=False)

    def encode(self, texts: Sequence[Example]) -> list[Encoded]:
        return encode(self.backend.tokenizer, texts, self.backend.max_length)

    def cost(self, texts: Sequence[Example]) -> list[int]:
        return [len(row.ids) for row in self.encode(texts)]

    def label(self, texts: Sequence[Example]) -> SoftLabels:
        states, logits = zip(*read_outputs(self.backend.model, self.encode(texts)), strict=True)
        sample = torch.cat(states[:_PCA_ROWS])[:_PCA_ROWS].float()
        centre = sample.mean(0)
        variances, components = torch.linalg.eigh((sample - centre).T @ (sample - centre))
        # The components are half whitened, so that the first few do not make up the whole loss.
        components = (components * variances.clamp(min=1e-6) ** -0.25)[:, -self.hidden_size :]
        components /= ((sample - centre) @ components).std().clamp(min=1e-6)
        outputs = [
            torch.cat([own, (state.float() - centre) @ components], 1)
            for state, own in zip(states, logits, strict=True)
        ]
        if is_tagger(self.backend.model):
            places = map(torch.tensor, token_starts(self.backend, texts))
            outputs = [
                own.new_zeros(len(row.text), own.shape[1]).index_copy(0, starts, own)
                for row, own, starts in zip(texts, outputs, places, strict=True)
            ]
        joined, count = torch.cat(outputs), logits[0].shape[1]
        return SoftLabels(list(texts), joined[:, :count], joined[:, count:].half())


@dataclass(frozen=True)
class SplicedPool:
    """The texts and, while the budget lasts, up to twice as many that join the start of one to the end of another."""

    texts: list[Example]
    tokens: int
    seed: int

    def label(self, teacher: Teacher) -> SoftLabels:
        generator = random.Random(self.seed)

        def spliced(first: Example) -> Example:
            second = generator.choice(self.texts)
            if first.pair is not None:
                return Example(first.text, second.pair)
            lengths = [generator.randint(1, min(len(row.text), _LONGEST_PIECE)) for row in (first, second)]
            return Example(first.text.lstrip()[: lengths[0]] + second.text[-lengths[1] :])

        texts = self.texts + list(map(spliced, 2 * self.texts))
        texts = [text for text, cost in zip(texts, teacher.cost(texts), strict=True) if cost > 2]  # It has a token.
        texts = texts[: affordable(teacher.cost(texts), self.tokens)]
        with progress("Labelling the texts", len(texts)):
            return teacher.label(texts)
