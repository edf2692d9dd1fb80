"""Opening whatever torch model a folder holds."""

from pathlib import Path
from typing import NamedTuple

from modeling_bfpf import BfpfForPreTraining, BfpfForSequenceClassification, BfpfForTokenClassification
from modeling_bfpf.base import BfpfPreTrainedModel
from tokenization_bfpf import BfpfTokenizer

from ..messages import InputError
from .checkpoints import load_tokenizer, load_whole, read_config
from .folders import Kind, Name, form_of, read_json

HEADS: dict[Kind, type[BfpfPreTrainedModel]] = {
    "pretrained": BfpfForPreTraining,
    "classifier": BfpfForSequenceClassification,
    "tagger": BfpfForTokenClassification,
}


class OpenedModel(NamedTuple):
    kind: Kind
    model: BfpfPreTrainedModel
    tokenizer: BfpfTokenizer


def kind_of(folder: Path) -> Kind | None:
    """None for a folder that holds no BFPF model with a head."""
    if form_of(folder) == "adapter":
        from . import adapters  # peft takes seconds to import.

        parts = adapters.task_layers(folder)
        return "classifier" if parts & {"answers", "targets"} else "tagger" if "tags" in parts else "pretrained"
    if form_of(folder) == "export" or read_json(folder / "config.json").get("model_type") != "bfpf":
        return None
    saved_by = read_config(folder).get("architectures") or []
    if saved_by == ["BfpfModel"]:
        return None
    return next((kind for kind, head in HEADS.items() if head.__name__ in saved_by), "pretrained")


def open_model(folder: Path, base: Name | None = None) -> OpenedModel:
    """An adapter is merged into its backbone, which is `base` if that is given."""
    if form_of(folder) == "export":
        raise InputError(f"{folder}: already an export. Give the model that it was made from.")
    kind = kind_of(folder)
    if kind is None:
        found = read_json(folder / "config.json").get("model_type")
        problem = (
            "a backbone without a head, which cannot predict" if found == "bfpf" else f"a {found!r} model, not BFPF"
        )
        raise InputError(f"{folder}: {problem}. Train from it with --base.")
    if form_of(folder) == "model":
        return OpenedModel(kind, load_whole(HEADS[kind], folder), load_tokenizer(folder))
    from . import adapters

    has_tokenizer = (folder / "tokenizer.json").exists()
    tokenizer = load_tokenizer(folder if has_tokenizer else adapters.backbone_folder(folder, base))
    return OpenedModel(kind, adapters.load_merged(HEADS[kind], folder, base), tokenizer)
