"""`bfpf.load`."""

from pathlib import Path
from typing import Any

from .classification.predict import Classifier
from .folders import EXPORT, Name, locate, read_json
from .messages import InputError
from .ner.predict import Tagger
from .onnx_backend import OnnxBackend
from .predictor import Predictor

PREDICTORS: dict[str, Any] = {"classifier": Classifier, "tagger": Tagger}


def load(model: Name, *, base: Name | None = None) -> Predictor:
    """Opens a model, an adapter or an export, from a folder or the Hub, without running any code that it holds.

    `base` is an adapter's backbone, if that is no longer where the adapter says.
    """
    folder = locate(model)
    if (folder / EXPORT).exists():
        backend = OnnxBackend(folder)
        return PREDICTORS[backend.kind](backend)

    # Imported here so that an export runs without torch.
    from .backend import TorchBackend
    from .pretraining.predict import MaskFiller

    kind, network, tokenizer = load_torch(folder, base)
    return (
        MaskFiller(network, tokenizer) if kind == "pretrained" else PREDICTORS[kind](TorchBackend(network, tokenizer))
    )


def load_torch(folder: Path, base: Name | None = None) -> tuple[str, Any, Any]:
    """The kind of model, the model with any adapter merged, and its tokenizer."""
    import modeling_bfpf

    from .checkpoints import load_tokenizer, load_whole

    heads = {
        "pretrained": modeling_bfpf.BfpfForPreTraining,
        "classifier": modeling_bfpf.BfpfForSequenceClassification,
        "tagger": modeling_bfpf.BfpfForTokenClassification,
    }
    if (folder / "adapter_config.json").exists():
        from . import adapters

        parts = adapters.task_layers(folder)
        kind = "classifier" if "answers" in parts else "tagger" if "tags" in parts else "pretrained"
        has_tokenizer = (folder / "tokenizer.json").exists()
        tokenizer = load_tokenizer(folder if has_tokenizer else adapters.backbone_folder(folder, base))
        return kind, adapters.load_merged(heads[kind], folder, base), tokenizer

    config = read_json(folder / "config.json")
    if config.get("model_type") != "bfpf":
        raise InputError(f"{folder}: a {config.get('model_type')!r} model, not BFPF. Train from it with --base.")
    saved_by = config.get("architectures") or []
    if saved_by == ["BfpfModel"]:
        raise InputError(f"{folder}: a backbone without a head, which cannot predict. Train from it with --base.")
    kind = next((kind for kind, head in heads.items() if head.__name__ in saved_by), "pretrained")
    return kind, load_whole(heads[kind], folder), load_tokenizer(folder)
