"""Finding a saved model, and writing one without putting an existing folder at risk. It imports no torch."""

import hashlib
import json
import os
import shutil
from functools import cache
from pathlib import Path
from typing import Any, Literal

from ..messages import InputError

DEFAULT_BASE = "google-bert/bert-base-chinese"
METRICS = "metrics.json"
EXPORT = "export.json"
PARENT_LINK = ".parent"
Name = str | os.PathLike[str]
Kind = Literal["pretrained", "classifier", "tagger"]
Json = dict[str, Any]  # what the json module gives

# All that BFPF writes into a model folder. Nothing else is replaced, downloaded or pushed.
MODEL_FILES = [
    *("README.md", METRICS, "curves.png", "confusion.png"),
    *("config.json", "model.safetensors", "model-*-of-*.safetensors", "model.safetensors.index.json"),
    *("adapter_config.json", "adapter_model.safetensors", EXPORT, "model.onnx"),
    *("tokenizer.json", "tokenizer_config.json", "vocab.txt", "special_tokens_map.json"),
    *("configuration_bfpf.py", "modeling_bfpf.py", "tokenization_bfpf.py"),
    *("base.py", "encoder.py", "heads.py", "prompt.py", "template.py", "crf.py", "pcbert.py", "tagging.py"),
]
_DEFINING_FILES = ("*.safetensors", "model.onnx", "*config.json", "tokenizer.json", "vocab.txt")


def locate(name: Name) -> Path:
    """A local folder, or a Hub repository's settings, tokenizer and safetensors. Code is never fetched."""
    if Path(name).is_dir():
        return Path(name)
    if Path(name).is_absolute() or Path(name).exists() or str(name).startswith("."):
        raise InputError(f"{name}: no such model folder.")
    from huggingface_hub import errors

    try:
        wanted = [file for file in MODEL_FILES if not file.endswith((".py", ".png", ".md"))]
        return _download(str(name), tuple(wanted))
    except (OSError, errors.HFValidationError, errors.HfHubHTTPError) as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(f"{name}: not a model folder, and not to be had from the Hub ({reason:.120}).") from error


@cache
def _download(repository: str, files: tuple[str, ...]) -> Path:
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(repository, allow_patterns=list(files)))


def read_json(path: Path) -> Json:
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise InputError(f"{path.parent}: no {path.name}, so this is not a whole model folder.") from None
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise InputError(f"{path}: damaged. Copy or download the model again.")
    return content


def write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, ensure_ascii=False, indent=2) + "\n", encoding="utf-8")


def read_metrics(folder: Path) -> Json:
    return read_json(folder / METRICS) if (folder / METRICS).exists() else {}


def weights_checksum(name: Name) -> str:
    """Changes when a model's weights, settings or vocabulary do, and not when its folder is moved."""
    digest = hashlib.blake2b(digest_size=16)
    files = {file for pattern in _DEFINING_FILES for file in locate(name).glob(pattern)}
    for file in sorted(files):
        with file.open("rb") as content:
            digest.update(hashlib.file_digest(content, "blake2b").digest())
    return digest.hexdigest()


def check_out(out: Name) -> Path:
    """`out` as an absolute path, if writing a model there destroys nothing but an earlier model."""
    path = Path(out).resolve()
    if not next(folder for folder in (path, *path.parents) if folder.exists()).is_dir():
        raise InputError(f"{out}: a file is in the way. Choose another --out.")
    clashes = [file.name for pattern in MODEL_FILES for file in path.glob(pattern)]
    if clashes and not any((path / mark).exists() for mark in ("tokenization_bfpf.py", EXPORT)):
        raise InputError(f"{out}: holds {clashes[0]} and is not a BFPF model folder. Choose another --out.")
    return path


def publish(finished: Path, out: Path) -> None:
    """Moves a finished model into `out`, in place of the model there. Other files in `out` stay."""
    out.mkdir(parents=True, exist_ok=True)
    fresh = {file.name for file in finished.iterdir()}
    stale = [file for pattern in (*MODEL_FILES, PARENT_LINK) for file in out.glob(pattern) if file.name not in fresh]
    for name in fresh:
        shutil.move(finished / name, out / name)
    for file in stale:
        file.unlink()
    finished.rmdir()
