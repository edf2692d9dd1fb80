"""Opening a task that was saved as a PEFT adapter."""

import hashlib
import json
from pathlib import Path

from peft import PeftConfig, PeftModel
from safetensors import safe_open

from modeling_bfpf.base import BfpfPreTrainedModel

from ..messages import InputError
from .checkpoints import Head, check_values, load_whole, reading
from .download import locate
from .folders import Name, read_json, read_metrics


def backbone_checksum(model: BfpfPreTrainedModel) -> str:
    """Tells one backbone from another."""
    weights = model.base_model.encoder.layer[-1].output.dense.weight
    return hashlib.sha256(weights.detach().cpu().numpy().tobytes()).hexdigest()[:16]


def task_layers(folder: Path) -> set[str]:
    """Names of the prompt encoder's parts in an adapter, which tell its task, and "targets" if it has named ones."""
    with reading(folder), safe_open(folder / "adapter_model.safetensors", "pt") as weights:
        keys = {key.partition("prompt_encoder.")[2].split(".")[0]: key for key in weights.keys()}  # noqa: SIM118
        task = weights.get_tensor(keys["task"]).numpy().tobytes().partition(b"\0")[0] if "task" in keys else b"{}"
        return {*keys, *["targets"] * bool(json.loads(task).get("targets"))}


def backbone_folder(folder: Path, base: Name | None) -> Path:
    name = base or read_json(folder / "adapter_config.json").get("base_model_name_or_path") or ""
    moved_along = folder.resolve().with_name(Path(name).name or "none")
    if not base and Path(name).is_absolute() and not Path(name).is_dir():
        if not moved_along.is_dir():
            raise InputError(f"{folder}: its backbone {name} is gone. Give the backbone with --base.")
        return moved_along
    return locate(name)


def load_merged(head: type[Head], folder: Path, base: Name | None) -> Head:
    backbone = backbone_folder(folder, base)
    model = load_whole(head, backbone, ("prompt_encoder.answers.", "prompt_encoder.tags."))
    if read_metrics(folder).get("backbone", backbone_checksum(model)) != backbone_checksum(model):
        raise InputError(f"{folder}: trained on other weights than those in {backbone}. Give its backbone with --base.")
    with reading(folder):
        adapted = PeftModel(model, PeftConfig.from_pretrained(str(folder)))
        if missing := adapted.load_adapter(str(folder), "default").missing_keys:
            raise InputError(f"{folder}: {missing[0]} is missing. Copy or download the adapter again.")
    adapted.get_base_model()._task()
    merged = adapted.merge_and_unload()
    check_values(merged, folder)
    return merged
