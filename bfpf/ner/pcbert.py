"""PCBERT's stages before C-BERT: the source tagger, label extension, and P-BERT."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from huggingface_hub import cached_assets_path

from modeling_bfpf import BfpfForPreTraining

from ..adapters import checksum
from ..checkpoints import load_whole, save
from ..messages import InputError, log
from ..rows import Columns, Source, source_name
from ..runs import Run, fingerprint
from .examples import Tagged, labels_of, read_tagged
from .pbert import train_pbert, type_names
from .tagger import Setting, open_tagger, tag_texts, train_tagger

_SOURCE_EPOCHS = 1


@dataclass(frozen=True)
class SourceTask:
    """A large tagged set, or the folder of a tagger trained on one, with a name for each of its types."""

    examples: list[Tagged]
    folder: Path | None
    names: dict[str, str]


def read_source(source: Source, columns: Columns, given_names: Mapping[str, str]) -> SourceTask:
    if isinstance(source, str | Path) and Path(source).is_dir():
        examples, folder, labels = [], Path(source), open_tagger(source, "--source").labels
    else:
        examples = read_tagged(source, columns, skip_nested=True)  # someone else's corpus: CLUENER has a few
        folder, labels = None, labels_of(examples)
    if not labels:
        raise InputError(f"{source_name(source)}: no entities. --source needs a large tagged set.")
    return SourceTask(examples, folder, dict(zip(labels, type_names(labels, given_names), strict=True)))


def pretrained_pbert(base: Any, setting: Setting, source: SourceTask, texts: Sequence[str], run: Run) -> Any:
    """P-BERT, trained on what the source tagger makes of `texts`. No gold label is involved."""
    saved = run.folder / "pbert"

    def train() -> dict[str, Any]:
        tagger = open_tagger(source.folder or _source_tagger(base, setting, source, run), "--source")
        extended = tag_texts("Extending the labels", tagger, texts)
        model = train_pbert(base, setting, source.names, extended, run.folder / "pbert-steps")
        if run.is_main:
            save(model, setting.tokenizer, saved)
        return {}

    run.stage("pbert", train)
    return load_whole(BfpfForPreTraining, saved)


def _source_tagger(base: Any, setting: Setting, source: SourceTask, run: Run) -> Path:
    """Kept in the Hugging Face assets cache, so that one source serves many targets."""
    chosen = replace(setting.chosen, seed=0, save_steps=None, compile=False)
    key = fingerprint(source.examples, checksum(base), setting.window, chosen)
    folder = cached_assets_path("bfpf", "source-taggers") / key[:24]
    finished = folder.exists()
    run.processes.wait_for_everyone()
    if finished:
        log.info(f"Using the source tagger in {folder}.")
        return folder
    steps = run.folder / "source-steps"
    model = train_tagger(
        "Training the source tagger",
        base,
        replace(setting, chosen=chosen),
        list(source.names),
        source.examples,
        steps,
        fewest_epochs=_SOURCE_EPOCHS,
    )
    if run.is_main:
        staging = folder.with_suffix(".partial")
        save(model, setting.tokenizer, staging)
        staging.rename(folder)
        shutil.rmtree(steps, ignore_errors=True)
        log.info(f"Kept the source tagger in {folder}.")
    run.processes.wait_for_everyone()
    return folder
