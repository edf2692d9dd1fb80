"""Tasks as PEFT adapters."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from peft import LoraConfig, PeftConfig, PeftModel, get_peft_model
from peft.utils.constants import DUMMY_TARGET_MODULES
from safetensors import safe_open

from . import cards
from .checkpoints import link_parent, load_base, load_whole, reading, save
from .folders import Name, check_out, locate, publish, read_json, read_metrics
from .messages import InputError, log
from .runs import Run

_LINEAR_LAYERS = r".*encoder\.layer\.\d+\..*(query|key|value|dense)"


def prepare(
    backbone: Any, base: Name, layers: int | None, rank: int | None, run: Run
) -> tuple[Callable[[Any], Any], dict[str, Any]]:
    """What makes a new model an adapter of `rank`, or leaves it whole for None, and what its metrics.json must hold."""
    if rank is None:
        return lambda model: model, {}
    name = _backbone_name(base, layers, run.out, run.is_main)
    return partial(attach, backbone=name, rank=rank), {"backbone": checksum(backbone)}


def _backbone_name(base: Name, layers: int | None, out: Path, write: bool) -> str:
    """The name of the checkpoint that an adapter for `base` sits on.

    A BERT cut on the fly is no checkpoint yet, so it is saved as `<out>-base`.
    """
    saved = read_json(locate(base) / "config.json")
    if saved["model_type"] == "bfpf" and layers in (None, saved["num_hidden_layers"]):
        if Path(base).resolve() == out:
            raise InputError(f"{out}: the adapter would replace its own backbone. Choose another --out.")
        return str(Path(base).resolve() if Path(base).is_dir() else base)
    folder = check_out(out.with_name(out.name + "-base"))
    if not write:
        return str(folder)
    model, tokenizer = load_base(base, layers)
    if (folder / "config.json").exists():
        if checksum(load_whole(type(model), folder, ("prompt_encoder.",))) != checksum(model):
            raise InputError(f"{folder}: holds another model, which adapters may need. Move it, or change --out.")
        return str(folder)
    staging = Path(tempfile.mkdtemp(dir=folder.parent, prefix=".bfpf-base-"))
    try:
        save(model, tokenizer, staging)
        link_parent(base, staging, folder)
        cards.write(staging, model.config, "cut", {})
        publish(staging, folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    log.info(f"Saved the adapter's backbone to {folder}. Pass it as --base to share it between tasks.")
    return str(folder)


def checksum(model: Any) -> str:
    """Tells one backbone from another."""
    weights = model.base_model.encoder.layer[-1].output.dense.weight
    return hashlib.sha256(weights.detach().cpu().numpy().tobytes()).hexdigest()[:16]


def attach(model: Any, backbone: str, rank: int) -> PeftModel:
    """Makes the prompt encoder trainable, with LoRA on every linear layer of the encoder unless `rank` is 0."""
    model._task()
    model.name_or_path = backbone
    config = LoraConfig(
        r=rank or 1,
        lora_alpha=2 * rank,
        target_modules=_LINEAR_LAYERS if rank else DUMMY_TARGET_MODULES,
        modules_to_save=["prompt_encoder"],
    )
    return get_peft_model(model, config)


def task_layers(folder: Path) -> set[str]:
    """Names of the prompt encoder's parts in an adapter, which tell its task."""
    with reading(folder), safe_open(folder / "adapter_model.safetensors", "pt") as weights:
        return {key.partition("prompt_encoder.")[2].split(".")[0] for key in weights.keys()}  # noqa: SIM118


def backbone_folder(folder: Path, base: Name | None) -> Path:
    name = base or read_json(folder / "adapter_config.json").get("base_model_name_or_path") or ""
    moved_along = folder.resolve().with_name(Path(name).name or "none")
    if not base and Path(name).is_absolute() and not Path(name).is_dir():
        if not moved_along.is_dir():
            raise InputError(f"{folder}: its backbone {name} is gone. Give the backbone with --base.")
        return moved_along
    return locate(name)


def load_merged(head: Any, folder: Path, base: Name | None) -> Any:
    backbone = backbone_folder(folder, base)
    model = load_whole(head, backbone, ("prompt_encoder.answers.", "prompt_encoder.tags."))
    if read_metrics(folder).get("backbone", checksum(model)) != checksum(model):
        raise InputError(f"{folder}: trained on other weights than those in {backbone}. Give its backbone with --base.")
    with reading(folder):
        adapted = PeftModel(model, PeftConfig.from_pretrained(str(folder)))
        if missing := adapted.load_adapter(str(folder), "default").missing_keys:
            raise InputError(f"{folder}: {missing[0]} is missing. Copy or download the adapter again.")
    adapted.get_base_model()._task()
    return adapted.merge_and_unload()
