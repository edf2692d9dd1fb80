"""A classifier in the making, parent or child."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from modeling_bfpf import BfpfForSequenceClassification
from modeling_bfpf.template import ANSWER

from ..backend import TorchBackend
from ..batching import Batch, collate, encode
from ..checkpoints import with_head
from ..rows import Row
from ..runs import Hyperparameters
from ..teaching import mixture
from ..training import Plan, fit
from . import answers
from .templates import compile_template


class Learner:
    def __init__(self, base: Any, tokenizer: Any, words: dict[str, str | None], template: str, limit: int) -> None:
        ids = compile_template(template, tokenizer)
        self.tokenizer = tokenizer
        self.model = with_head(
            base,
            BfpfForSequenceClassification,
            id2label=dict(enumerate(words)),
            label2id={label: index for index, label in enumerate(words)},
            label_words=words,
            template=template,
            template_ids=ids,
            max_text_length=limit,
        )
        self.model.get_input_embeddings().requires_grad_(False)
        self.backend = TorchBackend(self.model, tokenizer)
        self.words = answers.word_vectors(self.model, tokenizer, list(words.values()), ids.count(ANSWER))

    def lengths(self, rows: Sequence[Row]) -> list[int]:
        """Tokens that the model reads for each row, template included."""
        extra = len(self.model.config.template_ids)
        return [len(row.ids) + extra for row in encode(self.backend.tokenizer, rows, self.backend.max_length)]

    def features(self, rows: Sequence[Row], description: str) -> Tensor:
        encoded = encode(self.backend.tokenizer, rows, self.backend.max_length)
        return answers.features(self.model, encoded, description)

    @torch.no_grad()
    def logits(self, features: Tensor) -> Tensor:
        return self.model.prompt.answers(features.to(self.model.device)).cpu()

    def fit_answers(self, features: Tensor, targets: Tensor, slot_weight: float = 1.0, penalty: float = 2.0) -> Tensor:
        """Sets the answer vectors in closed form, and returns the leave-one-out logits."""
        weight, bias, left_out = answers.from_examples(features, targets, self.words, slot_weight, penalty)
        answers.install(self.model, weight, bias)
        return left_out

    def scale(self, factor: float) -> None:
        head = self.model.prompt.answers
        answers.install(self.model, head.weight * factor, head.bias * factor)

    def add_directions(self, directions: Tensor, features: Tensor, weight: float) -> None:
        """Also scores the mean state along `directions`, which speak for words that no training text holds."""
        vectors = torch.zeros_like(self.words)
        vectors[:, -1] = directions
        extra, bias = answers.from_words(features, vectors)
        factor = weight * answers.spread(self.logits(features)) / answers.spread(features.flatten(1) @ extra.T + bias)
        head = self.model.prompt.answers
        answers.install(self.model, head.weight.cpu() + factor * extra, head.bias.cpu() + factor * bias)
        self.scale(1 / (1 + weight))

    def centre(self, features: Tensor, targets: Tensor) -> None:
        """Levels the labels' scores over real examples, but for a lean toward the common labels."""
        counts = targets.sum(0).clamp(min=1)
        usual = (targets.T @ self.logits(features) / counts[:, None]).mean(0)
        head = self.model.prompt.answers
        answers.install(self.model, head.weight, head.bias.cpu() - usual + counts.log() / 2)

    def tune(
        self,
        rows: Sequence[Row],
        targets: Tensor,
        examples: int,
        plan: Plan,
        chosen: Hyperparameters,
        folder: Path,
        wrapped: Any = None,
    ) -> None:
        """Trains on `rows`, of which the first `examples` are the user's. `wrapped` is the model under PEFT."""
        encoded = encode(self.backend.tokenizer, rows, self.backend.max_length)
        _, item = mixture(examples, len(rows) - examples, chosen.seed)

        def make_batch(draws: Sequence[int]) -> Batch:
            items = [item(draw) for draw in draws]
            return {**collate([encoded[index] for index in items]), "labels": targets[items].numpy()}

        fit(wrapped or self.model, self.tokenizer, make_batch, plan, chosen, folder)

    def tune_halfway(
        self,
        rows: Sequence[Row],
        targets: Tensor,
        examples: int,
        probes: Sequence[Row],
        plan: Plan,
        chosen: Hyperparameters,
        folder: Path,
        wrapped: Any = None,
    ) -> None:
        """Tunes, then keeps half of the change, and the earlier confidence on `probes`.

        A little text pulls a model too far; the midpoint acts like an ensemble of before and after.
        """
        trained = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        start = [parameter.detach().clone() for parameter in trained]
        confidence = answers.spread(self.logits(self.features(probes, "Calibrating")))
        self.tune(rows, targets, examples, plan, chosen, folder, wrapped)
        with torch.no_grad():
            for parameter, before in zip(trained, start, strict=True):
                parameter.lerp_(before, 0.5)
        self.scale(float(confidence / answers.spread(self.logits(self.features(probes, "Calibrating")))))
