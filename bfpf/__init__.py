"""Few-shot Chinese text models on a CPU: a 3-layer BERT with a learned prompt."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from .messages import InputError

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime would report its use to its makers.
# oneDNN keeps a kernel for each shape of batch, a thousand by default. Those take gigabytes, and few are used again.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")
os.environ.setdefault("LRU_CACHE_CAPACITY", "32")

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
    "report",
    "review",
    "serve",
    "train_classifier",
    "train_model",
    "train_ner",
]

# Each name is imported on first use, so that `bfpf --help` does not wait for torch.
_MODULES = {
    "Annotation": "annotation.annotation",
    "BfpfClassifier": "tasks.estimator",
    "annotate": "serving.annotate",
    "base": "storage.shipped",
    "cache": "storage.cache",
    "evaluate": "tasks.evaluate",
    "export": "exporting.onnx",
    "inspect": "tasks.inspection",
    "label": "teaching.llm.labelling",
    "load": "tasks.loading",
    "predict": "tasks.predict",
    "pretrain": "pretraining.train",
    "prune": "narrowing.prune",
    "push": "exporting.push",
    "report": "reporting.report",
    "review": "tasks.review",
    "serve": "serving.server",
    "train_classifier": "tasks.fronts",
    "train_model": "tasks.fronts",
    "train_ner": "tasks.fronts",
}

if TYPE_CHECKING:
    from .annotation.annotation import Annotation
    from .exporting.onnx import export
    from .exporting.push import push
    from .narrowing.prune import prune
    from .pretraining.train import pretrain
    from .reporting.report import report
    from .serving.annotate import annotate
    from .serving.server import serve
    from .storage.cache import cache
    from .storage.shipped import base
    from .tasks.estimator import BfpfClassifier
    from .tasks.evaluate import evaluate
    from .tasks.fronts import train_classifier, train_model, train_ner
    from .tasks.inspection import inspect
    from .tasks.loading import load
    from .tasks.predict import predict
    from .tasks.review import review
    from .teaching.llm.labelling import label
else:  # A type checker that saw __getattr__ would accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'bfpf' has no attribute {name!r}")
        return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})
