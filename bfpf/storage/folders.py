"""What a model folder holds. This module imports no torch."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from ..messages import InputError

DEFAULT_BASE = "google-bert/bert-base-chinese"
SHIPPED_BASE = "bfpf"
METRICS = "metrics.json"
EXPORT = "export.json"
FAMILIARITY = "familiarity.json"
ERRORS = "errors.jsonl"  # It holds the user's texts, so it is never pushed.
TRAINED = "trained-on.json"  # Hashes can confirm a guess at a text, so this is never pushed or exported.
FEATURE_MAP = "feature_map.safetensors"
RULES = "rules.json"
TEACHER = "teacher.zip"  # It has learned single texts, so it is never pushed or exported.
PARENT_LINK = ".parent"
PRIVATE = (ERRORS, TRAINED, TEACHER, PARENT_LINK)
Name = str | os.PathLike[str]
Kind = Literal["pretrained", "classifier", "tagger"]
Form = Literal["model", "adapter", "export"]
Json = dict[str, Any]  # what the json module gives

_MODULES = "configuration_bfpf modeling_bfpf answering base clauses crf encoder entities heads pcbert prompt rows"
MODEL_CODE = tuple(f"{name}.py" for name in (*_MODULES.split(), "tagging", "targets", "template"))
_SHARDS = ("model-*-of-*.safetensors", "model.safetensors.index.json")
_TOKENIZER = ("tokenizer.json", "tokenizer_config.json", "tokenization_bfpf.py")

# The files that each form of a model is saved as, less its pictures.
FILES: dict[Form, tuple[str, ...]] = {
    "model": (
        "README.md",
        METRICS,
        FAMILIARITY,
        TRAINED,
        TEACHER,
        RULES,
        "config.json",
        "model.safetensors",
        FEATURE_MAP,
        *_SHARDS,
        *_TOKENIZER,
        *MODEL_CODE,
    ),
    "adapter": (
        "README.md",
        METRICS,
        FAMILIARITY,
        TRAINED,
        TEACHER,
        "adapter_config.json",
        "adapter_model.safetensors",
        *_TOKENIZER,
    ),
    "export": ("README.md", EXPORT, FAMILIARITY, RULES, "model.onnx", "tokenizer.json"),
}
PICTURES: dict[Kind, tuple[str, ...]] = {"pretrained": ("curves.png",), "classifier": ("confusion.png",), "tagger": ()}
MODEL_FILES = sorted({name for names in (*FILES.values(), *PICTURES.values()) for name in names})


def form_of(folder: Path) -> Form:
    """`export.json` alone does not make an export, since Label Studio gives its files that name too."""
    if (folder / "adapter_config.json").exists():
        return "adapter"
    is_export = (folder / "model.onnx").exists() or not (folder / "config.json").exists()
    return "export" if is_export and (folder / EXPORT).exists() else "model"


def matching(folder: Path, patterns: Iterable[str]) -> list[str]:
    return sorted({file.name for pattern in patterns for file in folder.glob(pattern)})


def read_json(path: Path) -> Json:
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise InputError(f"{path.parent}: no {path.name}, so this is not a whole model folder.") from None
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise InputError(f"{path}: damaged. Copy or download the model again.")
    return content


def write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, ensure_ascii=False, indent=2) + "\n", encoding="utf-8")


def read_metrics(folder: Path) -> Json:
    metrics = read_json(folder / METRICS) if (folder / METRICS).exists() else {}
    for column in (metrics, *metrics.get("targets", {}).values()):  # Up to version 4, two keys had other names.
        column |= {new: column.pop(old) for old, new in (("child", "student"), ("parent", "teacher")) if old in column}
    return metrics


def file_checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "blake2b").hexdigest()[:32]


def weights_checksum(folder: Path) -> str:
    """Changes when a model's weights, settings or vocabulary do, and not when its folder is moved."""
    defining = ("*.safetensors", "pytorch_model*.bin", "model.onnx", "*config.json", "tokenizer.json", "vocab.txt")
    return "".join(file_checksum(folder / name) for name in matching(folder, defining))
