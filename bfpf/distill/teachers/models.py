"""A trained model as the teacher: one of BFPF's own, or any fine-tuned model that transformers can load."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch

from ...data.examples import Example, Span, TaggedExample
from ...data.texts import USUAL_TEXTS
from ...inference.classifier import Classifier
from ...inference.loading import load
from ...inference.predictor import Predictor
from ...inference.tagger import Tagger
from ...inference.torch_backend import TorchBackend
from ...messages import InputError
from ...storage.cache import Arrays
from ...storage.download import locate
from ...storage.folders import Name, form_of, read_json
from ...training.budget import seconds_a_token
from ...training.stages import Checkpoint
from ..features import int8
from ..features.encoder import Encoder
from ..soft_labels import SoftLabels, SoftTags
from .base import Teacher
from .stock import StockClassifier, StockTagger

_MOST_TOKENS = 10_000


@dataclass
class _Trained(Encoder):
    """Its outputs for each text are cached. A BFPF model in torch gives its hidden states after its scores."""

    checkpoint: Checkpoint
    precision: str
    labels: list[str] = field(compare=False)
    max_length: int = field(default=_MOST_TOKENS, init=False)

    def with_labels(self, labels: list[str]) -> Self:
        """The same labels, in the student's order."""
        return replace(self, labels=labels)

    def seconds_a_token(self) -> float:
        is_whole = form_of(locate(self.checkpoint.name)) == "model"
        return seconds_a_token(self.checkpoint.name, precision=self.precision) if is_whole else 0.0

    def _outputs(self, texts: Sequence[Example]) -> list[Arrays]:
        found = dict(self.encode(texts))
        return [found[index] for index in range(len(texts))]


@dataclass
class ClassifierTeacher(_Trained, Teacher[SoftLabels]):
    predictor: Classifier | StockClassifier = field(compare=False, repr=False)

    @property
    def multi_label(self) -> bool:
        return self.predictor.multi_label

    def compute(self, texts: Sequence[Example]) -> list[Arrays]:
        count = len(self.predictor.labels)
        outputs = self.predictor.logits(texts)
        return [{"logits": own[:count].astype(np.float32), "states": own[count:].astype(np.float16)} for own in outputs]

    def label(self, texts: Sequence[Example]) -> SoftLabels:
        found = self._outputs(texts)
        logits, states = (torch.from_numpy(np.stack([own[name] for own in found])) for name in ("logits", "states"))
        order = list(map(self.predictor.labels.index, self.labels))
        return SoftLabels(list(texts), logits[:, order], states if states.numel() else None)


@dataclass
class TaggerTeacher(_Trained, Teacher[SoftTags]):
    predictor: Tagger | StockTagger = field(compare=False, repr=False)

    def compute(self, texts: Sequence[Example]) -> list[Arrays]:
        lines = [row.text for row in texts]
        if isinstance(self.predictor, Tagger):
            found = self.predictor.tag_with_states(lines)
        else:
            found = [(own, np.zeros((len(own.text), 0), np.float16)) for own in self.predictor.tag(lines)]
        number = self.predictor.labels.index
        return [
            {"spans": np.array([(a, b, number(label)) for a, b, label in own.spans], np.int32), "states": states}
            for own, states in found
        ]

    def label(self, texts: Sequence[Example]) -> SoftTags:
        found, names = self._outputs(texts), self.predictor.labels
        spans = ([Span(start, end, names[label]) for start, end, label in own["spans"].tolist()] for own in found)
        tagged = [TaggedExample(row.text, own) for row, own in zip(texts, spans, strict=True)]
        return SoftTags(
            tagged, [torch.from_numpy(own["states"]) for own in found] if found[0]["states"].shape[1] else None
        )


def _stock_architecture(folder: Path) -> str | None:
    """The class that saved a model which is not BFPF's own."""
    if form_of(folder) != "model" or (config := read_json(folder / "config.json")).get("model_type") == "bfpf":
        return None
    return str(config.get("architectures"))


def as_teacher(checkpoint: Checkpoint, predictor: Predictor) -> ClassifierTeacher | TaggerTeacher | None:
    """A BFPF model in torch is changed in place, to give its hidden states and to run as fast as it can."""
    if not isinstance(predictor, Classifier | Tagger):
        return None
    backend, arithmetic = predictor.backend, "float32"
    if isinstance(backend, TorchBackend):
        backend.is_teacher, arithmetic = True, int8.precision(backend.model.config.hidden_size)
        if arithmetic == "int8":
            usual = [
                Example(text, text if backend.needs_pair else None) for text in (*USUAL_TEXTS, "".join(USUAL_TEXTS))
            ]
            int8.quantise(backend, usual)
    if isinstance(predictor, Tagger):
        return TaggerTeacher(checkpoint, arithmetic, predictor.labels, predictor)
    return ClassifierTeacher(checkpoint, arithmetic, predictor.labels, predictor)


def open_teacher(name: Name, base: Name | None = None) -> ClassifierTeacher | TaggerTeacher | None:
    """None for a model that is trained for neither task."""
    folder = locate(name)
    saved_by, checkpoint = _stock_architecture(folder), Checkpoint.of(folder)
    if saved_by is None:
        return as_teacher(checkpoint, load(folder, base=base))
    if "SequenceClass" in saved_by:
        return ClassifierTeacher(checkpoint, "float32", (classifier := StockClassifier(folder)).labels, classifier)
    if "TokenClass" in saved_by:
        return TaggerTeacher(checkpoint, "float32", (tagger := StockTagger(folder)).labels, tagger)
    return None


def open_classifier_teacher(name: Name) -> ClassifierTeacher:
    if not isinstance(teacher := open_teacher(name), ClassifierTeacher):
        raise InputError(f"{name}: not a trained classifier. A model that must first learn the task goes in --parent.")
    return teacher


def open_tagger_teacher(name: Name, option: str = "--teacher") -> TaggerTeacher:
    if not isinstance(teacher := open_teacher(name), TaggerTeacher):
        raise InputError(f"{name}: not a tagger. For {option}, give a model that is trained for token classification.")
    return teacher
