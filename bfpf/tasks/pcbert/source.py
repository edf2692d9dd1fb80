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
from ...fitting.architecture import kind_for, new_tagger, with_targets
from ...inference.outputs import no_outputs
from ...messages import InputError
from ...storage.checkpoints import load_whole, save
from ...targets.base import Answered
from ...targets.entities import Entities
from ...teaching.models import open_teacher
from ...training.stages import Checkpoint, run_stage
from ...tuning.run import TuningRun
from ...tuning.tune import tune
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
        if kind_for(targets := open_teacher(source).targets) != "tagger":
            raise InputError(
                f"{source}: not a tagger. For --source, give a model that is trained for token classification."
            )
        examples, labels, tagger = [], list(targets[0].labels), Checkpoint.of(source)
    else:
        examples = read_tagged(source, reading, keeps_longest=True)  # It is someone else's corpus; CLUENER has a few.
        labels, tagger = entity_types(examples), None
    if not labels:
        raise InputError(f"{source_name(source)}: no entities. --source needs a large tagged set.")
    return SourceTask(examples, tagger, dict(zip(labels, type_names(labels, given_names), strict=True)))


def pretrained_pbert(
    base: BfpfForPreTraining, run: TuningRun, source: SourceTask, texts: list[Example]
) -> BfpfForPreTraining:
    """P-BERT, trained on what the source tagger makes of `texts`. No gold label is involved."""

    def train() -> PreTrainedModel:
        name = source.tagger.name if source.tagger else _source_tagger(base, run, source)
        tagged = open_teacher(name).label(texts).by_target[""]
        extended = Answered(texts, {"": [tagging.spans for tagging in tagged]})
        return train_pbert(base, replace(run, folder=run.folder / "pbert"), source.names, extended)

    return load_whole(BfpfForPreTraining, _model_stage("P-BERT", base, run, (source, texts), train))


def _source_tagger(base: BfpfForPreTraining, run: TuningRun, source: SourceTask) -> Path:
    """Nothing of the target task is among this stage's inputs, so one source tagger serves many targets."""
    hyperparameters, target = (
        replace(run.hyperparameters, seed=0, save_steps=None, compile=False),
        Entities().fitted([], source.names),
    )
    run = replace(
        run, hyperparameters=hyperparameters, folder=run.folder / "source", description="Training the source tagger"
    )

    def train() -> PreTrainedModel:
        examples = Answered(
            [Example(text) for text, _ in source.examples], {"": [tuple(spans) for _, spans in source.examples]}
        )
        return tune(with_targets(new_tagger(base), [target]), examples, no_outputs([target]), run, _SOURCE_EPOCHS)

    return _model_stage("source tagger", base, run, source.examples, train)


def _model_stage(
    name: str, base: BfpfForPreTraining, run: TuningRun, data: object, train: Callable[[], PreTrainedModel]
) -> Path:
    inputs = (base.state_dict(), base.config.window, run.hyperparameters, data)
    return run_stage(name, inputs, lambda: partial(save, train(), run.tokenizer), run.folder)
