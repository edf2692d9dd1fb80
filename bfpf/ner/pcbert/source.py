"""PCBERT's stages before C-BERT: the source tagger, label extension, and P-BERT."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from transformers import PreTrainedModel

from modeling_bfpf import BfpfForPreTraining

from ...data.entities.reading import read_tagged
from ...data.examples import Example, TaggedExample, entity_types
from ...data.options import ReadOptions, Source, source_name
from ...distill.student.tagger import train_tagger
from ...distill.student.training import Setting
from ...distill.teachers.models import open_tagger_teacher
from ...messages import InputError
from ...storage.checkpoints import load_whole, save
from ...training.stages import Checkpoint, run_stage
from ..student import new_tagger
from .pbert import train_pbert, type_names

_SOURCE_EPOCHS = 1  # The source is large, and one pass over it takes minutes.


@dataclass(frozen=True)
class SourceTask:
    """A large tagged set, or a tagger trained on one, with a name for each of its types."""

    examples: list[TaggedExample]
    tagger: Checkpoint | None
    names: dict[str, str]


def read_source(source: Source, reading: ReadOptions, given_names: Mapping[str, str]) -> SourceTask:
    if isinstance(source, str | Path) and Path(source).is_dir():
        examples, labels, tagger = [], open_tagger_teacher(source, "--source").labels, Checkpoint.of(source)
    else:
        examples = read_tagged(source, reading, keeps_longest=True)  # It is someone else's corpus; CLUENER has a few.
        labels, tagger = entity_types(examples), None
    if not labels:
        raise InputError(f"{source_name(source)}: no entities. --source needs a large tagged set.")
    return SourceTask(examples, tagger, dict(zip(labels, type_names(labels, given_names), strict=True)))


def pretrained_pbert(
    base: BfpfForPreTraining, setting: Setting, source: SourceTask, texts: list[Example]
) -> BfpfForPreTraining:
    """P-BERT, trained on what the source tagger makes of `texts`. No gold label is involved."""

    def train() -> PreTrainedModel:
        name = source.tagger.name if source.tagger else _source_tagger(base, setting, source)
        extended = open_tagger_teacher(name, "--source").label(texts).tagged
        return train_pbert(base, replace(setting, folder=setting.folder / "pbert"), source.names, extended)

    return load_whole(BfpfForPreTraining, _model_stage("P-BERT", base, setting, (source, texts), train))


def _source_tagger(base: BfpfForPreTraining, setting: Setting, source: SourceTask) -> Path:
    """Nothing of the target task is among this stage's inputs, so one source tagger serves many targets."""
    chosen, labels = replace(setting.chosen, seed=0, save_steps=None, compile=False), list(source.names)
    own = replace(setting, chosen=chosen, folder=setting.folder / "source")

    def train() -> PreTrainedModel:
        model = new_tagger(base, labels, chosen.seed)
        return train_tagger(
            "Training the source tagger", model, own, labels, source.examples, fewest_epochs=_SOURCE_EPOCHS
        )

    return _model_stage("source tagger", base, own, source.examples, train)


def _model_stage(
    name: str, base: BfpfForPreTraining, setting: Setting, data: object, train: Callable[[], PreTrainedModel]
) -> Path:
    inputs = (base.state_dict(), base.config.window, setting.chosen, data)
    return run_stage(name, inputs, lambda: partial(save, train(), setting.tokenizer), setting.folder)
