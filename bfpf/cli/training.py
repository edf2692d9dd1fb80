"""The commands that train a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bfpf

from ..messages import is_first_process
from ..storage.folders import DEFAULT_BASE, read_metrics
from .display import print_json, show_scores
from .options import (
    Adapter,
    Base,
    BatchSize,
    Compile,
    EmptyLists,
    Encoding,
    Epochs,
    Eval,
    LabelColumn,
    LabelWords,
    Layers,
    LearningRate,
    LoraRank,
    MaxLength,
    MaxSteps,
    MaxUnlabeled,
    Minutes,
    MultiLabel,
    Out,
    PairColumn,
    Parent,
    Parents,
    Quick,
    Reviewed,
    SaveSteps,
    Seed,
    Sheet,
    Small,
    Start,
    Targets,
    Teacher,
    TextColumn,
    Unlabeled,
    Utf16Offsets,
    Width,
    teaching,
    tuning,
)


def pretrain(
    corpus: Annotated[list[Path], Argument(help="One paragraph a line, and a blank line between documents.")],
    out: Out,
    base: Base = DEFAULT_BASE,
    from_scratch: Annotated[bool, Option("--from-scratch", help="New weights, and the corpus's vocabulary.")] = False,
    teacher: Annotated[str | None, Option(help="A BERT whose states a narrow model also learns.")] = None,
    width: Annotated[int | None, Option(help="That model's hidden size. By default, a third of the teacher's.")] = None,
    characters: Annotated[int | None, Option(help="How many the teacher reads. By default, 5 million at most.")] = None,
    layers: Layers = None,
    eval: Annotated[Path | None, Option(help="A held-out corpus. By default, every tenth document.")] = None,
    minutes: Annotated[float | None, Option(help="Time to train for. With no limit given, 10 at most.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a stopped or finished run.")] = False,
    hidden_size: Annotated[int, tuning("Width of a model from scratch (192).")] = 192,
    prompt_length: Annotated[int | None, tuning("Prompt slots, from 0 to 16. A new model has 2.")] = None,
    max_length: Annotated[int, tuning("Most tokens in a pair of segments (192).")] = 192,
    text_column: TextColumn = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    seed: Seed = 0,
    learning_rate: LearningRate = None,
    batch_size: BatchSize = None,
    epochs: Epochs = None,
    max_steps: MaxSteps = None,
    save_steps: SaveSteps = None,
    compile: Compile = False,
) -> None:
    """Pre-train the backbone and its prompt with masked-LM and next-sentence losses."""
    _report(bfpf.pretrain(**locals()))


def model(
    data: Annotated[Path, Argument(metavar="FILE", help="A sheet in which some rows have answers.")],
    out: Out,
    targets: Targets = None,
    small: Small = False,
    quick: Quick = False,
    reviewed: Reviewed = None,
    unlabeled: Unlabeled = None,
    eval: Eval = None,
    minutes: Minutes = None,
    base: Start = None,
    width: Width = None,
    layers: Layers = None,
    parent: Parents = None,
    teacher: Teacher = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    empty_lists: EmptyLists = None,
    max_unlabeled: MaxUnlabeled = None,
    max_length: MaxLength = None,
    seed: Seed = 0,
    learning_rate: LearningRate = None,
    batch_size: BatchSize = None,
    epochs: Epochs = None,
    max_steps: MaxSteps = None,
    save_steps: SaveSteps = None,
    compile: Compile = False,
) -> None:
    """Train one model for several columns of a sheet: labels, levels of labels and entities."""
    _report(bfpf.train_model(**locals()))


def classifier(
    out: Out,
    data: Annotated[
        Path | None, Argument(metavar="[FILE]", help="Texts and labels: JSON Lines, CSV, TSV, xlsx.")
    ] = None,
    small: Small = False,
    quick: Quick = False,
    base: Start = None,
    width: Width = None,
    layers: Layers = None,
    reviewed: Reviewed = None,
    unlabeled: Unlabeled = None,
    parent: Parents = None,
    teacher: Teacher = None,
    minutes: Minutes = None,
    multi_label: MultiLabel = False,
    labels: Annotated[str | None, teaching("With no examples: the label names, between commas.")] = None,
    label_words: LabelWords = None,
    template: Annotated[str | None, teaching(r"Such as '\[unused1]很[MASK]。{text}'.")] = None,
    adapter: Adapter = False,
    eval: Eval = None,
    lora_rank: LoraRank = 16,
    max_unlabeled: MaxUnlabeled = None,
    max_length: MaxLength = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    empty_lists: EmptyLists = None,
    seed: Seed = 0,
    learning_rate: LearningRate = None,
    batch_size: BatchSize = None,
    epochs: Epochs = None,
    max_steps: MaxSteps = None,
    save_steps: SaveSteps = None,
    compile: Compile = False,
) -> None:
    """Tune a text classifier."""
    _report(bfpf.train_classifier(**locals()))


def ner(
    out: Out,
    data: Annotated[Path | None, Argument(metavar="[FILE]", help="Tagged texts: a sheet, JSON or CoNLL.")] = None,
    base: Base = DEFAULT_BASE,
    small: Small = False,
    width: Width = None,
    layers: Layers = None,
    unlabeled: Unlabeled = None,
    parent: Parent = None,
    teacher: Teacher = None,
    minutes: Minutes = None,
    source: Annotated[Path | None, teaching("Train PCBERT, with this large tagged file or trained tagger.")] = None,
    lexicon: Annotated[str | None, teaching("A word list, word2vec text vectors, or `jieba`.")] = None,
    label_words: LabelWords = None,
    adapter: Adapter = False,
    eval: Eval = None,
    lora_rank: LoraRank = 16,
    max_unlabeled: MaxUnlabeled = None,
    max_length: Annotated[int, tuning("Tokens in each of the windows that a long text is read in (128).")] = 128,
    text_column: TextColumn = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    empty_lists: EmptyLists = None,
    utf16_offsets: Utf16Offsets = False,
    seed: Seed = 0,
    learning_rate: LearningRate = None,
    batch_size: BatchSize = None,
    epochs: Epochs = None,
    max_steps: MaxSteps = None,
    save_steps: SaveSteps = None,
    compile: Compile = False,
) -> None:
    """Tune a named-entity tagger."""
    _report(bfpf.train_ner(**locals()))


def _report(out: Path) -> None:
    if not is_first_process():
        return
    metrics = read_metrics(out)
    metrics.pop("curve", None)
    show_scores(metrics)
    print_json(metrics)
