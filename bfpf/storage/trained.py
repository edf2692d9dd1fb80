"""Which texts a model had as examples. Only hashes are kept, and they are never pushed."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from ..data.examples import Example
from ..data.texts import text_hash
from .folders import FAMILIARITY, TRAINED, read_json, write_json


def example_hash(row: Example) -> str:
    return text_hash(Example(row.text.strip(), row.pair and row.pair.strip())).hex()


def write_trained(folder: Path, examples: Iterable[Example]) -> None:
    write_json(folder / TRAINED, {"format_version": 1, "hashes": sorted(set(map(example_hash, examples)))})


def read_trained(folder: Path) -> frozenset[str]:
    return frozenset(read_json(folder / TRAINED).get("hashes") or ()) if (folder / TRAINED).exists() else frozenset()


def copy_training_records(source: Path, target: Path) -> None:
    """For a model that is made from another: what is known of the texts that it learned from."""
    for name in (FAMILIARITY, TRAINED):
        if (source / name).exists():
            shutil.copyfile(source / name, target / name)
