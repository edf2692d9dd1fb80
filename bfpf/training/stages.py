"""Stages: costly steps whose results are cached under a hash of their inputs alone."""

import dataclasses
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np
import torch

from ..data.cache_folder import cache_folder
from ..messages import InputError, log
from ..storage.download import locate
from ..storage.folders import Json, Name, matching, weights_checksum
from .processes import processes

_METHOD_VERSION = 7  # Raise this when a change to the code changes what a stage makes of the same inputs.
_MOST_CACHED_BYTES = 4 * 10**9


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A saved model as the input of a stage. Its content counts, and its name does not."""

    name: Name = dataclasses.field(compare=False)
    checksum: str

    @classmethod
    def of(cls, name: Name) -> Self:
        return cls(name, weights_checksum(locate(name)))

    def as_json(self) -> Json:
        return {
            "name": str(Path(self.name).resolve() if Path(self.name).is_dir() else self.name),
            "checksum": self.checksum,
        }

    @classmethod
    def from_json(cls, saved: Json) -> Self:
        """The model must still be the one that was named."""
        if (checkpoint := cls.of(saved["name"])).checksum != saved["checksum"]:
            raise InputError(f"{saved['name']} has changed since it taught this model. Put it back, or train again.")
        return checkpoint

    def megabytes(self) -> float:
        folder = locate(self.name)
        return (
            sum(
                (folder / name).stat().st_size
                for name in matching(folder, ("*.safetensors", "*.onnx")) or matching(folder, ("*.bin",))
            )
            / 1e6
        )


def fingerprint(*inputs: object) -> str:
    """A hash of plain values, arrays, and containers and dataclasses of those, less fields with `compare=False`."""
    digest = hashlib.sha256()
    for part in _serialised(inputs):
        digest.update(part)
    return digest.hexdigest()


def _serialised(value: object) -> Iterator[bytes]:
    if isinstance(value, str | int | float | os.PathLike | None):
        yield f"{value!r},".encode()
    elif isinstance(value, torch.Tensor):
        yield from _serialised(value.detach().cpu().numpy())
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode() + value.tobytes()
    elif dataclasses.is_dataclass(value):
        compared = [getattr(value, field.name) for field in dataclasses.fields(value) if field.compare]
        yield from _serialised((type(value).__qualname__, *compared))
    elif isinstance(value, frozenset):
        yield from _serialised(sorted(value))
    elif isinstance(value, np.generic):
        yield from _serialised(value.item())
    elif isinstance(value, Mapping | list | tuple):
        yield f"{len(value)}[".encode()
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _serialised(item)
    else:
        raise TypeError(f"A {type(value).__name__} cannot be the input of a stage. Make it a dataclass.")


def run_stage(name: str, inputs: object, compute: Callable[[], Callable[[Path], None]], fallback: Path) -> Path:
    """The folder that holds the result of `compute`, made now or in an earlier run with the same `inputs`.

    Every process computes, and the first one calls what that returns, to save it. `fallback` holds the result if the
    cache is read-only.
    """
    state, cache = processes(), _cache_folder(fallback)
    folder = cache / f"{name.replace(' ', '-')}-{fingerprint(_METHOD_VERSION, inputs)[:32]}"
    finished = folder.exists()
    state.wait_for_everyone()
    if finished:
        log.info(f"Using the {name} in {folder}.")
        folder.touch()
        return folder
    save = compute()
    if state.is_main_process:
        with tempfile.TemporaryDirectory(dir=cache, prefix=".") as scratch:
            staging = Path(scratch, "result")
            staging.mkdir()
            save(staging)
            if not folder.exists():  # Another run may have finished the same stage meanwhile.
                staging.rename(folder)
        with suppress(FileNotFoundError):  # Another run may be evicting too.
            _evict(cache, keep=folder)
    state.wait_for_everyone()
    return folder


def _cache_folder(fallback: Path) -> Path:
    cache = cache_folder("stages")
    if not os.access(next(folder for folder in (cache, *cache.parents) if folder.exists()), os.W_OK):
        cache = fallback / "stages"
    cache.mkdir(parents=True, exist_ok=True, mode=0o700)  # The models have learned from the user's texts.
    return cache


def _evict(cache: Path, keep: Path) -> None:
    """Removes the results that were used longest ago, once the cache is over its size."""
    total = 0
    for folder in sorted(cache.glob("[!.]*"), key=lambda folder: -folder.stat().st_mtime):
        total += sum(file.stat().st_size for file in folder.rglob("*"))
        if total > _MOST_CACHED_BYTES and folder != keep:
            shutil.rmtree(folder, ignore_errors=True)
