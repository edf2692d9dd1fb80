"""Few-shot Chinese text models on a CPU: a 3-layer BERT with a learned prompt."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .messages import InputError

if TYPE_CHECKING:
    from .classification.train import train_classifier
    from .exporting import export
    from .hub import push
    from .loading import load
    from .ner.train import train_ner
    from .pretraining.train import pretrain

__all__ = ["InputError", "export", "load", "pretrain", "push", "train_classifier", "train_ner"]

# Imported on first use, so that `bfpf --help` does not wait for torch.
_HOMES = {
    "export": "exporting",
    "load": "loading",
    "pretrain": "pretraining.train",
    "push": "hub",
    "train_classifier": "classification.train",
    "train_ner": "ner.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bfpf' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
