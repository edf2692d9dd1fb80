"""A classifier that reads its text inside a template. The teacher and the student are each one of these.

Shapes: N texts, C labels, S mask positions, H hidden size.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from modeling_bfpf import BfpfForPreTraining, BfpfForSequenceClassification
from modeling_bfpf.template import MASK
from tokenization_bfpf import BfpfTokenizer

from ..data.examples import Example
from ..distill.student import TrainingSet
from ..inference.batching import Batch, Encoded, collate, encode
from ..inference.torch_backend import TorchBackend, inference, tensors
from ..storage.checkpoints import with_head
from ..training.processes import run_batches
from . import verbalizer
from .task import LabelWords
from .templates import compile_template


class ClozeClassifier:
    def __init__(
        self, base: BfpfForPreTraining, tokenizer: BfpfTokenizer, words: LabelWords, template: str, max_length: int
    ) -> None:
        ids = compile_template(template, tokenizer)
        self.tokenizer, self._template_length = tokenizer, len(ids)
        self.model = with_head(
            base,
            BfpfForSequenceClassification,
            id2label=dict(enumerate(words)),
            label2id={label: index for index, label in enumerate(words)},
            label_words=words,
            template=template,
            template_ids=ids,
            max_text_length=max_length,
        )
        self.model.get_input_embeddings().requires_grad_(False)
        self.backend = TorchBackend(self.model, tokenizer)
        self.word_vectors = verbalizer.word_vectors(self.model, tokenizer, list(words.values()), ids.count(MASK))

    def encode(self, rows: Sequence[Example]) -> list[Encoded]:
        return encode(self.backend.tokenizer, rows, self.backend.max_length)

    def lengths(self, rows: Sequence[Example]) -> list[int]:
        """The tokens that the model reads for each row, template included."""
        return [len(row.ids) + self._template_length for row in self.encode(rows)]

    def features(self, rows: Sequence[Example]) -> Tensor:
        """(N, S + 1, H): the state at each mask position, and then the mean state."""

        def run(batch: Batch) -> np.ndarray:
            inputs = tensors(batch, self.model)
            with inference(self.model, approximate=True):
                mask = inputs["attention_mask"].bool()
                return self.model._features(inputs["input_ids"], mask, inputs["token_type_ids"]).float().cpu().numpy()

        return torch.from_numpy(np.stack(run_batches(run, self.encode(rows), self.model)))

    @torch.no_grad()
    def logits(self, features: Tensor) -> Tensor:
        return self.model.prompt.answers(features.to(self.model.device)).cpu()

    def get_verbalizer(self) -> tuple[Tensor, Tensor]:
        """The weight (C, (S + 1) × H) and the bias (C,)."""
        return self.model.prompt.answers.weight.detach().cpu(), self.model.prompt.answers.bias.detach().cpu()

    @torch.no_grad()
    def set_verbalizer(self, weight: Tensor, bias: Tensor) -> None:
        self.model.prompt.answers.weight.copy_(weight)
        self.model.prompt.answers.bias.copy_(bias)

    def fit_verbalizer(
        self, features: Tensor, targets: Tensor, mask_weight: float = 1.0, penalty: float = 2.0
    ) -> Tensor:
        """Sets the verbalizer in closed form, and returns the leave-one-out logits."""
        weight, bias, left_out = verbalizer.from_examples(features, targets, self.word_vectors, mask_weight, penalty)
        self.set_verbalizer(weight, bias)
        return left_out

    def scale_logits(self, factor: float) -> None:
        self.set_verbalizer(*(part * factor for part in self.get_verbalizer()))

    def training_set(
        self, rows: Sequence[Example], targets: Tensor, examples: int, states: Tensor | None = None
    ) -> TrainingSet:
        """The first `examples` of `rows` are the user's. `targets` (N, C) are probabilities."""
        encoded = self.encode(rows)

        def batch(items: Sequence[int], draws: Sequence[int]) -> Batch:
            inputs = {**collate([encoded[index] for index in items]), "labels": targets[list(items)].numpy()}
            return inputs if states is None else {**inputs, "teacher_states": states[list(items)].numpy()}

        return TrainingSet(examples, len(rows) - examples, batch)

    @contextmanager
    def weight_interpolation(self, probes: Sequence[Example]) -> Iterator[None]:
        """After the block has fine-tuned the model, averages its weights with the starting ones (WiSE-FT).

        A little text pulls a model too far, and the average acts like an ensemble of before and after. The logits
        are then scaled back to their earlier spread on `probes`.
        """
        trained = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        start = [parameter.detach().clone() for parameter in trained]
        spread = verbalizer.spread(self.logits(self.features(probes)))
        yield
        with torch.no_grad():
            for parameter, before in zip(trained, start, strict=True):
                parameter.lerp_(before, 0.5)
        self.scale_logits(float(spread / verbalizer.spread(self.logits(self.features(probes)))))
