"""Few-shot Chinese text models on a CPU: a 3-layer BERT with a learned prompt."""

from importlib import import_module
from typing import TYPE_CHECKING

from .messages import InputError

__all__ = ["InputError", "export", "inspect", "load", "pretrain", "push", "train_classifier", "train_ner"]

# Each name is imported on first use, so that `bfpf --help` does not wait for torch.
_MODULES = {
    "export": "exporting.onnx",
    "inspect": "data.inspection",
    "load": "inference.loading",
    "pretrain": "pretraining.train",
    "push": "exporting.push",
    "train_classifier": "classification.train",
    "train_ner": "ner.train",
}

if TYPE_CHECKING:
    from .classification.train import train_classifier
    from .data.inspection import inspect
    from .exporting.onnx import export
    from .exporting.push import push
    from .inference.loading import load
    from .ner.train import train_ner
    from .pretraining.train import pretrain
else:  # A type checker that saw __getattr__ would accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'bfpf' has no attribute {name!r}")
        return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})
