"""The pre-trained base that ships in the package, as `--base bfpf`. This module imports no torch."""

import atexit
import hashlib
import shutil
import tempfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from filelock import FileLock
from safetensors.numpy import load_file, save, save_file

from ..data.cache_folder import cache_folder
from ..messages import InputError
from .folders import FEATURE_MAP, METRICS, MODEL_CODE, read_json
from .record import RECORD, replaceable, write_record

PACKED = Path(__file__).with_name("weights")
_WEIGHTS = {"model.safetensors": "model.packed.safetensors", FEATURE_MAP: "feature_map.packed.safetensors"}
_SETTINGS = ("config.json", "tokenizer.json", "tokenizer_config.json", METRICS, "README.md")
_EMBEDDINGS, _SCALES = "bert.embeddings.word_embeddings.weight", "word_embedding_scales"


def base() -> Path:
    """Returns the folder of the pre-trained BFPF that comes with the package. No network is needed.

    `AutoModel.from_pretrained(bfpf.base(), trust_remote_code=True)` and the stock pipelines open it. It is unpacked
    into the cache on first use, and is not to be edited there.
    """
    try:
        return _unpacked(cache_folder("bases"))
    except OSError:  # The cache is read-only, or full.
        return _unpacked(_temporary_folder())


def is_unpacked(folder: Path) -> bool:
    """Whether this is the folder that `base` gives."""
    return folder.resolve().name == f"bfpf-{_checksum()}"


@cache
def _temporary_folder() -> Path:
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _unpacked(parent: Path) -> Path:
    """Each release's base has a folder of its own, so a path to an older one stays good."""
    folder = parent / f"bfpf-{_checksum()}"
    if not _is_whole(folder):
        parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not _is_whole(folder):
                _unpack(folder)
    return folder


def _is_whole(folder: Path) -> bool:
    try:
        return len(replaceable(folder)) > len(read_json(folder / RECORD))
    except InputError:
        return False


def _code() -> list[Path]:
    model, tokenizer = (Path(str(find_spec(name).origin)).parent for name in ("modeling_bfpf", "tokenization_bfpf"))  # type: ignore[union-attr]
    return [*(model / name for name in MODEL_CODE), tokenizer / "tokenization_bfpf.py"]


@cache
def _checksum() -> str:
    files = [*(PACKED / name for name in (*_WEIGHTS.values(), *_SETTINGS)), *_code()]
    return hashlib.blake2b(b"".join(file.read_bytes() for file in files), digest_size=6).hexdigest()


def _unpack(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for file in (*(PACKED / name for name in _SETTINGS), *_code()):
        shutil.copyfile(file, folder / file.name)
    for name, packed in _WEIGHTS.items():
        arrays = {key: array.astype(np.float32) for key, array in load_file(PACKED / packed).items()}
        if _SCALES in arrays:
            arrays[_EMBEDDINGS] *= arrays.pop(_SCALES)
        (folder / name).write_bytes(save(arrays, {"format": "pt"}))  # So a full disk raises an OSError.
    write_record(folder)


def pack(model: Path, folder: Path = PACKED) -> None:
    """Stores a base at a third of its size: the word embeddings in int8 with a scale each, and the rest in float16."""
    folder.mkdir(exist_ok=True)
    for name in _SETTINGS:
        shutil.copyfile(model / name, folder / name)
    for name, packed in _WEIGHTS.items():
        whole = load_file(model / name)
        arrays = {key: array.astype(np.float16) for key, array in whole.items()}
        if _EMBEDDINGS in whole:
            arrays[_SCALES] = np.abs(whole[_EMBEDDINGS]).max(1, keepdims=True).clip(1e-12) / 127
            arrays[_EMBEDDINGS] = np.round(whole[_EMBEDDINGS] / arrays[_SCALES]).astype(np.int8)
        save_file(arrays, folder / packed)
