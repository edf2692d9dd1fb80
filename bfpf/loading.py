"""`bfpf.load`."""

from pathlib import Path
from typing import Any

from .classification.predict import Classifier
from .folders import Name, locate, read_json
from .messages import InputError
from .predictor import Predictor


def load(model: Name, *, base: Name | None = None) -> Predictor:
    """Opens a model or an adapter, from a folder or the Hub, without running any code that it holds.

    `base` is an adapter's backbone, if that is no longer where the adapter says.
    """
    folder = locate(model)
    from .backend import TorchBackend
    from .pretraining.predict import MaskFiller

    kind, network, tokenizer = load_torch(folder, base)
    return MaskFiller(network, tokenizer) if kind == "pretrained" else Classifier(TorchBackend(network, tokenizer))


def load_torch(folder: Path, base: Name | None = None) -> tuple[str, Any, Any]:
    """The kind of model, the model with any adapter merged, and its tokenizer."""
    import modeling_bfpf

    from .checkpoints import load_tokenizer, load_whole

    heads = {"pretrained": modeling_bfpf.BfpfForPreTraining, "classifier": modeling_bfpf.BfpfForSequenceClassification}
    if (folder / "adapter_config.json").exists():
        from . import adapters

        kind = "classifier" if "answers" in adapters.task_layers(folder) else "pretrained"
        has_tokenizer = (folder / "tokenizer.json").exists()
        tokenizer = load_tokenizer(folder if has_tokenizer else adapters.backbone_folder(folder, base))
        return kind, adapters.load_merged(heads[kind], folder, base), tokenizer

    config = read_json(folder / "config.json")
    if config.get("model_type") != "bfpf":
        raise InputError(f"{folder}: a {config.get('model_type')!r} model, not BFPF. Train from it with --base.")
    saved_by = config.get("architectures") or []
    kind = next((kind for kind, head in heads.items() if head.__name__ in saved_by), "pretrained")
    return kind, load_whole(heads[kind], folder), load_tokenizer(folder)
