"""Opening whatever torch model a folder holds."""

from pathlib import Path
from typing import NamedTuple

from modeling_bfpf import BfpfForPreTraining, BfpfForSequenceClassification, BfpfForTokenClassification
from modeling_bfpf.base import BfpfPreTrainedModel
from tokenization_bfpf import BfpfTokenizer

from ..messages import InputError
from .checkpoints import load_tokenizer, load_whole
from .folders import Kind, Name, read_json

HEADS: dict[Kind, type[BfpfPreTrainedModel]] = {
    "pretrained": BfpfForPreTraining,
    "classifier": BfpfForSequenceClassification,
    "tagger": BfpfForTokenClassification,
}


class OpenedModel(NamedTuple):
    kind: Kind
    model: BfpfPreTrainedModel
    tokenizer: BfpfTokenizer


def open_model(folder: Path, base: Name | None = None) -> OpenedModel:
    """An adapter is merged into its backbone, which is `base` if that is given."""
    kind: Kind
    if (folder / "adapter_config.json").exists():
        from . import adapters  # peft takes seconds to import

        parts = adapters.task_layers(folder)
        kind = "classifier" if "answers" in parts else "tagger" if "tags" in parts else "pretrained"
        has_tokenizer = (folder / "tokenizer.json").exists()
        tokenizer = load_tokenizer(folder if has_tokenizer else adapters.backbone_folder(folder, base))
        return OpenedModel(kind, adapters.load_merged(HEADS[kind], folder, base), tokenizer)

    config = read_json(folder / "config.json")
    if config.get("model_type") != "bfpf":
        raise InputError(f"{folder}: a {config.get('model_type')!r} model, not BFPF. Train from it with --base.")
    saved_by = config.get("architectures") or []
    if saved_by == ["BfpfModel"]:
        raise InputError(f"{folder}: a backbone without a head, which cannot predict. Train from it with --base.")
    kind = next((kind for kind, head in HEADS.items() if head.__name__ in saved_by), "pretrained")
    return OpenedModel(kind, load_whole(HEADS[kind], folder), load_tokenizer(folder))
