"""The record of what BFPF wrote into a folder. Nothing else there is ever replaced, removed or pushed."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..messages import InputError
from .folders import EXPORT, FILES, PARENT_LINK, file_checksum, form_of, matching, read_json, read_metrics, write_json

RECORD = ".bfpf-files.json"


def write_record(folder: Path) -> None:
    write_json(folder / RECORD, {file.name: file_checksum(file) for file in sorted(folder.iterdir())})


def model_files(folder: Path) -> list[str]:
    """The files of the model in `folder`, whether or not the user has edited them since."""
    if (folder / RECORD).exists():
        recorded = read_json(folder / RECORD)
        return [name for name in recorded if name == Path(name).name and (folder / name).is_file()]
    # With no record, the folder was saved by the first release, by a stock Trainer, or downloaded.
    pictures = []
    with suppress(InputError):
        metrics = read_metrics(folder)
        pictures = ["curves.png"] * ("curve" in metrics) + ["confusion.png"] * (
            "accuracy" in metrics.get("student", ())
        )
    return matching(folder, (*FILES[form_of(folder)], *pictures, PARENT_LINK))


def has_changed(folder: Path, name: str) -> bool:
    """Whether the folder has a record of this file, and the file is no longer as it was written."""
    recorded = read_json(folder / RECORD).get(name) if (folder / RECORD).exists() else None
    return recorded not in (None, file_checksum(folder / name))


def replaceable(folder: Path) -> list[str]:
    """The files that BFPF wrote, and that are still as it wrote them."""
    if (folder / RECORD).exists():
        recorded = read_json(folder / RECORD)
        return [RECORD, *(name for name in model_files(folder) if file_checksum(folder / name) == recorded[name])]
    if not ((folder / "tokenization_bfpf.py").exists() or _is_export(folder)):
        return []
    return [name for name in model_files(folder) if name != "README.md" or _is_generated_card(folder / name)]


def in_the_way(folder: Path, patterns: Iterable[str]) -> list[str]:
    """The user's own or edited files that have one of these names."""
    ours = replaceable(folder)
    return [name for name in matching(folder, patterns) if name not in ours]


def _is_export(folder: Path) -> bool:
    with suppress(InputError):
        return {"format_version", "kind"} <= read_json(folder / EXPORT).keys()
    return False


def _is_generated_card(file: Path) -> bool:
    """A generated card ends with this sentence. `make base` puts the project's own card in its place."""
    text = file.read_text(encoding="utf-8", errors="replace")
    return "\n# BFPF " in text and text.endswith("Check the model on your own.\n")
