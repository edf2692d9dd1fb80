"""Which texts a model had as examples. Only hashes are kept, and they are never pushed or exported."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..data.cache_folder import cache_folder
from ..data.examples import Example
from ..data.texts import text_hash
from ..messages import log
from .folders import FAMILIARITY, RULES, TRAINED, file_checksum, form_of, read_json, write_json

FEWEST_TEXTS = 5  # A model keeps a character or an n-gram only if this many texts have it, so it can quote none.


def example_hash(row: Example) -> str:
    return text_hash(Example(row.text.strip(), row.pair and row.pair.strip())).hex()


def write_trained(folder: Path, examples: Iterable[Example]) -> None:
    write_json(folder / TRAINED, {"format_version": 1, "hashes": sorted(set(map(example_hash, examples)))})


def read_trained(folder: Path) -> frozenset[str] | None:
    """None if it is not known, as for a model from the Hub, or an export on another machine."""
    file = folder / TRAINED if (folder / TRAINED).exists() or form_of(folder) != "export" else _kept_apart(folder)
    return frozenset(read_json(file).get("hashes") or ()) if file.exists() else None


def keep_trained_apart(source: Path, export: Path) -> None:
    """An export is made to be published, so its model's hashes stay in this machine's cache."""
    with suppress(OSError):
        _kept_apart(export).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        shutil.copyfile(source / TRAINED, _kept_apart(export))


def _kept_apart(export: Path) -> Path:
    return cache_folder("trained-on") / f"{file_checksum(export / 'model.onnx')}.json"


def copy_training_records(source: Path, target: Path) -> None:
    """For a model that is made from another: its rules, and what is known of the texts that it learned from."""
    for name in (FAMILIARITY, TRAINED, RULES):
        if (source / name).exists():
            shutil.copyfile(source / name, target / name)


def copy_familiarity(source: Path, target: Path) -> None:
    """For a model that is to leave this machine. Version 1 of the file had the characters of single texts."""
    if (source / FAMILIARITY).exists() and read_json(source / FAMILIARITY).get("format_version") != 1:
        shutil.copyfile(source / FAMILIARITY, target / FAMILIARITY)
    elif (source / FAMILIARITY).exists():
        log.info(f"{FAMILIARITY} could quote a training text, so it is left out. Train again to have one.")
