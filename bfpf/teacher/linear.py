"""The default teacher of labels: a linear head for each target, on a deep model's frozen features."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from ..data.examples import Example
from ..inference.outputs import Outputs
from ..messages import log
from ..storage.folders import Json
from ..targets.base import Answered
from ..targets.labels import LabelTarget
from ..training.budget import seconds_a_token
from .assembly import MOST_EXAMPLES, Assembled, assemble
from .base import Teacher
from .features.features import Features
from .head import Head
from .ngrams import Ngrams
from .pool import sample_answered
from .ridge import Blocks, Linear
from .scaler import Scaler
from .settings import HeadSettings

_HEADS = "heads.safetensors"
_SENTIMENT_WEIGHT = 0.4  # of the block of the mask that asks for a sentiment, among the three


@dataclass
class LinearTeacher(Teacher):
    """The deep model reads each text once, for all the targets."""

    features: Features
    targets: list[LabelTarget]
    examples: Answered
    real_texts: frozenset[str]  # It self-trains on these alone, and not on texts that were made from them.
    settings: HeadSettings = HeadSettings()
    scaler: Scaler = field(init=False, compare=False, repr=False)
    heads: list[Head] = field(init=False, compare=False, repr=False)

    def cost(self, texts: Sequence[Example]) -> list[int]:
        return self.features.cost(texts)

    def seconds_a_token(self) -> float:
        return max(
            seconds_a_token(model.checkpoint.name, precision=model.precision) for model in self.features.encoders
        )

    def megabytes(self) -> float:
        return sum(model.checkpoint.megabytes() for model in self.features.encoders)

    def follows_sentiment(self) -> bool:
        is_weighed = bool(self.examples) and self.features.asks_for_sentiment
        return is_weighed and any(head.block_weights[0] > _SENTIMENT_WEIGHT for head in self.heads)

    def left_out(self) -> tuple[Answered, dict[str, dict[int, np.ndarray]]]:
        """The examples that it learns from, and for each target the logits of each had it been left out."""
        examples, _, assembled = self._learn([])
        return examples, {head.target.name: logits for head, logits in assembled}

    def _learn(self, pool: Sequence[Example]) -> tuple[Answered, Blocks, list[Assembled]]:
        """The rows are those of the pool, and then of the examples."""
        examples = sample_answered(self.examples, self.targets, MOST_EXAMPLES)
        texts = [*pool, *examples.texts]
        deep, words = self.features.of(texts), [self.features.of_words(target.words) for target in self.targets]
        self.scaler = Scaler.fit(deep, texts)
        rows = self.scaler(texts, deep)
        del deep
        real, assembled = [place for place, row in enumerate(pool) if row.text in self.real_texts], []
        for target, vectors in zip(self.targets, words, strict=True):
            given = enumerate(examples.answers[target.name], len(pool))
            answers = {place: answer for place, answer in given if answer is not None}
            assembled.append(assemble(target, texts, rows.__getitem__, vectors, answers, real, self.settings))
        self.heads = [head for head, _ in assembled]
        return examples, rows, assembled

    def label_pool(self, texts: Sequence[Example]) -> Outputs:
        examples, rows, assembled = self._learn(texts)
        if len(self.examples) > MOST_EXAMPLES:
            log.info(
                f"The teacher learns from {len(examples):,} of the {len(self.examples):,} examples, with every row of "
                "a rare label. The student learns from all."
            )
        outputs = self._outputs(texts, rows[: len(texts)])
        for target, (_, left_out) in zip(self.targets, assembled, strict=True):
            for place in left_out.keys() & range(len(texts)):
                outputs.by_target[target.name][place] = left_out[place]
            if answers := examples.of(target)[1]:
                guesses = target.answers(
                    np.stack([logits for place, logits in left_out.items() if place >= len(texts)])
                )
                right = np.mean([set(guess) == set(answer) for guess, answer in zip(guesses, answers, strict=True)])
                about = f" of {target.name}" * bool(target.name)
                log.info(
                    f"The teacher gets {right:.0%} of {len(answers):,} examples{about} right when each is left out."
                )
        return outputs

    def label(self, texts: Sequence[Example]) -> Outputs:
        return self._outputs(texts, self.scaler(texts, self.features.of(texts)))

    def release(self) -> None:
        self.features.release()

    def _outputs(self, texts: Sequence[Example], rows: Blocks) -> Outputs:
        weights = np.mean([head.block_weights for head in self.heads], 0).tolist()
        states = torch.cat([weight**0.5 * block for weight, block in zip(weights, rows.dense, strict=True)], 1)
        return Outputs(
            list(texts), {head.target.name: head(texts, rows).numpy() for head in self.heads}, states.numpy()
        )

    def save(self, folder: Path) -> Json:
        tensors = {f"centre.{block}": centre for block, centre in enumerate(self.scaler.centres)}
        tensors["scales"] = torch.stack(self.scaler.scales)
        if self.scaler.ngrams:
            tensors |= {name: torch.from_numpy(values) for name, values in asdict(self.scaler.ngrams).items()}
        for number, (dense, ngrams, bias) in enumerate(head.linear for head in self.heads):
            tensors |= {f"{number}.dense.{block}": weights.contiguous() for block, weights in enumerate(dense)}
            tensors |= {f"{number}.bias": bias} | (
                {} if ngrams is None else {f"{number}.ngrams": torch.from_numpy(ngrams).half().contiguous()}
            )
        save_file(tensors, folder / _HEADS)
        heads = [
            {
                "name": head.target.name,
                "words": head.target.words,
                "block_weights": head.block_weights,
                "name_weight": head.name_weight,
            }
            for head in self.heads
        ]
        return {"kind": "heads", "features": self.features.settings(), "heads": heads}

    @classmethod
    def open(cls, folder: Path, saved: Json, targets: Sequence[LabelTarget]) -> Self:
        tensors, by_name = load_file(folder / _HEADS), {target.name: target for target in targets}
        targets = [
            type(target := by_name[head["name"]])(target.name, target.labels, tuple(head["words"]))
            for head in saved["heads"]
        ]
        teacher = cls(Features.from_settings(saved["features"]), targets, Answered([], {}), frozenset())
        blocks = range(len(tensors["scales"]))
        ngrams = Ngrams(tensors["keys"].numpy(), tensors["rarity"].numpy()) if "keys" in tensors else None
        teacher.scaler, teacher.heads = (
            Scaler([tensors[f"centre.{block}"] for block in blocks], list(tensors["scales"]), ngrams),
            [],
        )
        for number, (target, head) in enumerate(zip(targets, saved["heads"], strict=True)):
            table = tensors[f"{number}.ngrams"].float().numpy() if f"{number}.ngrams" in tensors else None
            linear = Linear([tensors[f"{number}.dense.{block}"] for block in blocks], table, tensors[f"{number}.bias"])
            teacher.heads.append(Head(target, linear, head["block_weights"], head["name_weight"]))
        return teacher
