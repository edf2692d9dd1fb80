"""The default teacher for several labels a text: deep features, character n-grams, and the labels' own names."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from ..data.examples import Example
from ..distill.pool import affordable
from ..distill.soft_labels import SoftLabels
from ..distill.teacher import Teacher
from ..inference.metrics import label_scores
from ..messages import log, progress
from ..storage.checkpoints import load_base
from ..training.stages import Checkpoint
from . import multi_label, templates
from .cloze import ClozeClassifier
from .embedding_teacher import SentenceEncoder, is_embedding_model
from .ngrams import joined, ngram_vectorizer
from .recipe import TeacherRecipe
from .task import LabelWords, one_hot
from .verbalizer import ridge


class MultiLabelHead:
    """Each kind of evidence gives scores, which are weighed by how well they predict left-out examples."""

    def __init__(self, examples: Sequence[Example], features: Sequence[Tensor], label_words: LabelWords) -> None:
        self._label_words = label_words
        targets = one_hot(examples, list(label_words))
        self._linear = [multi_label.fit_linear(own, targets) for own in features]
        self._vectorizer = ngram_vectorizer()
        ngrams = self._vectorizer.fit_transform(joined(examples))
        dual, left_out = ridge(
            torch.from_numpy((ngrams @ ngrams.T).toarray()), multi_label.standardised(targets), 0.3, False
        )
        self._ngram_weights = ngrams.T @ dual.numpy()
        parts = [*(own.left_out for own in self._linear), left_out, multi_label.name_matches(examples, label_words)]
        self._weights, self._bias = multi_label.combine(torch.stack(parts), targets)
        self.left_out = self._combined(parts)

    def logits(self, texts: Sequence[Example], features: Sequence[Tensor]) -> Tensor:
        parts = [linear(own) for linear, own in zip(self._linear, features, strict=True)]
        ngrams = torch.from_numpy(self._vectorizer.transform(joined(texts)) @ self._ngram_weights).float()
        return self._combined([*parts, ngrams, multi_label.name_matches(texts, self._label_words)])

    def _combined(self, parts: list[Tensor]) -> Tensor:
        return torch.einsum("p,pnc->nc", self._weights, torch.stack(parts)) + self._bias


@dataclass
class MultiLabelTeacher(Teacher):
    checkpoints: list[Checkpoint]
    examples: list[Example]
    label_words: LabelWords
    template: str | None
    pairs: bool
    max_length: int
    recipe: TeacherRecipe

    def fit(self, folder: Path) -> None:
        self._encoders = [self._encoder(checkpoint) for checkpoint in self.checkpoints]
        rows = random.Random(0).sample(self.examples, len(self.examples))
        rows = rows[: affordable(self.cost(rows), self.recipe.example_tokens)]
        with progress("Fitting the teacher", len(rows) * len(self._encoders)):
            self._head = MultiLabelHead(rows, self._features(rows), self.label_words)
        f1 = label_scores(rows, self._head.left_out.sigmoid().numpy(), list(self.label_words))["micro_f1"]
        log.info(f"The teacher has a micro-F1 of {f1:.0%} on {len(rows):,} examples when each is left out.")

    def _encoder(self, checkpoint: Checkpoint) -> ClozeClassifier | SentenceEncoder:
        if is_embedding_model(checkpoint.name):
            return SentenceEncoder(checkpoint.name, self.max_length)
        base, tokenizer = load_base(checkpoint.name, whole=True)
        template = self.template or templates.for_topics(tokenizer, self.pairs)
        return ClozeClassifier(base, tokenizer, self.label_words, template, self.max_length)

    def _features(self, texts: Sequence[Example]) -> list[Tensor]:
        return [encoder.features(texts) for encoder in self._encoders]

    def cost(self, texts: Sequence[Example]) -> list[int]:
        return list(map(sum, zip(*(encoder.lengths(texts) for encoder in self._encoders), strict=True)))

    def label(self, texts: Sequence[Example]) -> SoftLabels:
        return SoftLabels(list(texts), self._head.logits(texts, self._features(texts)))
