"""A checksum inside each file of weights. Other code that saves the model again leaves it out, so that still opens."""

import zlib
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, uint8

from ..messages import InputError

_FILES, _KEY = "*model*.safetensors", "crc32"


def add_checksums(folder: Path) -> None:
    for file in folder.glob(_FILES):
        tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}  # They are mapped from the file.
        save_file(tensors, file, {"format": "pt", _KEY: _checksum(tensors)})


def verify_checksums(folder: Path) -> None:
    for file in folder.glob(_FILES):
        with safe_open(file, "pt") as saved:
            expected = (saved.metadata() or {}).get(_KEY)
        if expected and expected != _checksum(load_file(file)):
            raise InputError(f"{file}: damaged, since its checksum is not the one it was saved with. Copy it again.")


def _checksum(tensors: dict[str, Tensor]) -> str:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].flatten().view(uint8).numpy().data, checksum)
    return str(checksum)
