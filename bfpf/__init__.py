"""Few-shot Chinese text models on a CPU: a 3-layer BERT with a learned prompt."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from .messages import InputError

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime would report its use to its makers.

__all__ = [
    "Annotation",
    "BfpfClassifier",
    "InputError",
    "annotate",
    "base",
    "cache",
    "evaluate",
    "export",
    "inspect",
    "label",
    "load",
    "predict",
    "pretrain",
    "prune",
    "push",
    "review",
    "serve",
    "train_classifier",
    "train_ner",
]

# Each name is imported on first use, so that `bfpf --help` does not wait for torch.
_MODULES = {
    "Annotation": "annotation.annotation",
    "BfpfClassifier": "classification.estimator",
    "annotate": "serving.annotate",
    "base": "storage.shipped",
    "cache": "storage.cache",
    "evaluate": "evaluation.evaluate",
    "export": "exporting.onnx",
    "inspect": "data.inspection",
    "label": "distill.llm.labelling",
    "load": "inference.loading",
    "predict": "inference.files",
    "pretrain": "pretraining.train",
    "prune": "distill.prune",
    "push": "exporting.push",
    "review": "classification.reviewing",
    "serve": "serving.server",
    "train_classifier": "classification.train",
    "train_ner": "ner.train",
}

if TYPE_CHECKING:
    from .annotation.annotation import Annotation
    from .classification.estimator import BfpfClassifier
    from .classification.reviewing import review
    from .classification.train import train_classifier
    from .data.inspection import inspect
    from .distill.llm.labelling import label
    from .distill.prune import prune
    from .evaluation.evaluate import evaluate
    from .exporting.onnx import export
    from .exporting.push import push
    from .inference.files import predict
    from .inference.loading import load
    from .ner.train import train_ner
    from .pretraining.train import pretrain
    from .serving.annotate import annotate
    from .serving.server import serve
    from .storage.cache import cache
    from .storage.shipped import base
else:  # A type checker that saw __getattr__ would accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'bfpf' has no attribute {name!r}")
        return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})
