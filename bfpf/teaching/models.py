"""A trained model as the teacher: one of BFPF's own, or any fine-tuned model that transformers can load."""

import shutil
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors.torch import load_file, save_file

from ..data.examples import Example, Span
from ..data.texts import USUAL_TEXTS
from ..fitting.encoder import Encoder
from ..inference.loading import open_predictor
from ..inference.model import Model
from ..inference.outputs import Outputs
from ..inference.torch_backend import TorchBackend
from ..messages import InputError
from ..storage.cache import Arrays
from ..storage.download import locate
from ..storage.folders import Json, Name, form_of, matching, read_json
from ..targets.base import Target
from ..targets.entities import Tagging, as_outputs
from ..training.stages import Checkpoint
from .features import int8
from .stock import StockClassifier, StockTagger
from .teacher import Teacher

_MOST_TOKENS = 10_000


@dataclass
class ModelTeacher(Encoder, Teacher):
    """Its outputs for each text are cached. A BFPF model in torch gives its hidden states too."""

    checkpoint: Checkpoint
    precision: str
    targets: list[Target] = field(compare=False)  # the student's, whose labels may be in another order
    base: Name | None = field(default=None, compare=False)
    is_tuned_here: bool = field(default=False, compare=False)  # It then exists only in the cache.
    scale: float = field(default=1.0, compare=False)  # of its logits
    max_length: int = field(default=_MOST_TOKENS, init=False)

    @cached_property
    def model(self) -> Model | StockClassifier | StockTagger:
        return _open(locate(self.checkpoint.name), self.base)[0]

    @cached_property
    def _own_targets(self) -> list[Target]:
        return self.model.targets

    def megabytes(self) -> float:
        return self.checkpoint.megabytes()

    def compute(self, texts: Sequence[Example]) -> list[Arrays]:
        outputs, entries = self.model.outputs(texts), [Arrays() for _ in texts]
        for number, target in enumerate(self._own_targets):
            for entry, output in zip(entries, outputs.by_target[target.name], strict=True):
                entry[str(number)] = _packed(output, target) if target.by_token else output.astype(np.float32)
        for name, states in (("text", outputs.text_states), ("tokens", outputs.token_states)):
            for entry, state in () if states is None else zip(entries, states, strict=True):
                entry[name] = state.astype(np.float16)
        return entries

    def read(self, texts: Sequence[Example]) -> None:
        deque(self.encode(texts), 0)

    def label(self, texts: Sequence[Example]) -> Outputs:
        entries = [entry for _, entry in sorted(self.encode(texts), key=lambda pair: pair[0])]
        wanted, by_target = {target.name: target.labels for target in self.targets}, {}
        for number, target in (
            (number, target) for number, target in enumerate(self._own_targets) if target.name in wanted
        ):
            outputs = [entry[str(number)] for entry in entries]
            if target.by_token:
                by_target[target.name] = as_outputs(_unpacked(output, target) for output in outputs)
            else:
                columns = list(map(target.labels.index, wanted[target.name]))
                by_target[target.name] = self.scale * np.stack(outputs)[:, columns]
        text_states = np.stack([entry["text"] for entry in entries]) if "text" in entries[0] else None
        return Outputs(
            list(texts), by_target, text_states, [entry["tokens"] for entry in entries if "tokens" in entry] or None
        )

    def save(self, folder: Path) -> Json:
        """The user's own model is only named."""
        if not self.is_tuned_here:
            return {"kind": "model", "model": self.checkpoint.as_json()}
        source = locate(self.checkpoint.name)
        for name in matching(source, ("*.json",)):
            shutil.copyfile(source / name, folder / name)
        weights = load_file(source / "model.safetensors")
        halved = {name: tensor.half() if tensor.is_floating_point() else tensor for name, tensor in weights.items()}
        save_file(halved, folder / "model.safetensors", {"format": "pt"})
        return {"kind": "model", "scale": self.scale}


def _packed(tagging: Tagging, target: Target) -> np.ndarray:
    """A line of start, end, type and score for each entity, under one that has the probability of them all."""
    lines = [
        (a, b, target.labels.index(label), score)
        for (a, b, label), score in zip(tagging.spans, tagging.scores, strict=True)
    ]
    return np.array([(0, 0, 0, tagging.probability), *lines], np.float64)


def _unpacked(packed: np.ndarray, target: Target) -> Tagging:
    spans = tuple(Span(start, end, target.labels[label]) for start, end, label in packed[1:, :3].astype(int).tolist())
    return Tagging(spans, tuple(packed[1:, 3].tolist()), float(packed[0, 3]))


def _open(folder: Path, base: Name | None) -> tuple[Model | StockClassifier | StockTagger, str]:
    """The model and its arithmetic. A BFPF model in torch is changed to give its states and to run fast."""
    if form_of(folder) == "model" and (config := read_json(folder / "config.json")).get("model_type") != "bfpf":
        saved_by = str(config.get("architectures"))
        if "SequenceClass" in saved_by or "TokenClass" in saved_by:
            return (StockTagger if "TokenClass" in saved_by else StockClassifier)(folder), "float32"
    elif isinstance(model := open_predictor(folder, base), Model):
        if not isinstance(backend := model.backend, TorchBackend):
            return model, "float32"
        backend.gives_states, backend.approximate, backend.model.config.ngram_margin = True, True, None
        if (arithmetic := int8.precision(backend.model.config.hidden_size)) == "int8":
            texts = (*USUAL_TEXTS, "".join(USUAL_TEXTS))
            int8.quantise(backend, [Example(text, text if backend.needs_pair else None) for text in texts])
        return model, arithmetic
    raise InputError(
        f"{folder}: not a trained classifier or tagger. A model that must first learn the task goes in --parent."
    )


def open_teacher(name: Name, base: Name | None = None, is_tuned_here: bool = False) -> ModelTeacher:
    model, arithmetic = _open(folder := locate(name), base)
    teacher = ModelTeacher(
        Checkpoint.of(folder if Path(name).is_dir() else name), arithmetic, model.targets, base, is_tuned_here
    )
    vars(teacher).update(model=model, _own_targets=model.targets)
    return teacher
