"""`bfpf train model`, `classifier` and `ner`. Each makes a task and its teachers, and calls `train`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..answers.reviewed import Reviewed, as_answered, sources_of
from ..data.options import ReadOptions, Source
from ..messages import InputError
from ..storage.folders import DEFAULT_BASE, Name
from ..targets.base import Target
from ..targets.entities import Entities
from ..targets.labels import OneLabel, SeveralLabels
from ..targets.reading import read_sheet
from ..teacher.files import is_file, read_teacher_file
from ..teacher.models import open_teacher
from ..teacher.pool import read_unlabelled
from ..training.budget import start_budget
from ..training.options import Hyperparameters, ModelOptions, require_positive
from ..training.runs import open_run
from .architecture import kind_for
from .defaults import with_default_base
from .pcbert.cbert import read_pcbert
from .task import TrainedTeacher, make_task
from .teachers import plan_teachers
from .train import train


def train_model(
    data: Source,
    out: Name,
    *,
    targets: str | Sequence[str] | None = None,
    base: Name | None = None,
    small: bool = False,
    width: int | None = None,
    quick: bool = False,
    reviewed: Reviewed = None,
    unlabeled: Source | None = None,
    max_unlabeled: int | None = None,
    parent: Name | Sequence[Name] | None = None,
    teacher: Source | None = None,
    minutes: float | None = None,
    eval: Source | None = None,
    layers: int | None = None,
    max_length: int | None = None,
    text_column: str | None = None,
    pair_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    empty_lists: str | None = None,
    seed: int = 0,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    epochs: float | None = None,
    max_steps: int | None = None,
    save_steps: int | None = None,
    compile: bool = False,
) -> Path:
    """Trains one model for several columns of a sheet, as `bfpf train model` does, and returns its folder.

    Args:
        data: The sheet: a path, a list of rows, a dataset or a data frame. A row may answer any of the targets.
        out: The folder to save the model in.
        targets: Each is `COLUMN` for one label a text, `COLUMN:several`, `COLUMN,COLUMN:levels` or `COLUMN:entities`.
            By default, they are those of the files of answers in `reviewed`.
        base: The checkpoint that the student starts from. `"bfpf"` is the one in the package, and the
            default of `quick` and, with no entities, of `small`. Otherwise the default is `bert-base-chinese`.
        small: Train a narrow student, which is many times faster and smaller. It needs a few thousand texts.
        width: The student's hidden size, in place of the one that `small` chooses.
        quick: Train on the examples alone, with no teacher.
        reviewed: Files of people's answers, from `annotate` or `review`, which win over those of `data`.
        unlabeled: Further texts for the teacher to label.
        max_unlabeled: How many texts the teacher labels. By default, a budget of tokens decides.
        parent: The model that learns from the examples and then teaches. Of several, the first teaches the entities.
        teacher: In place of `parent`, a trained model of the same targets, or a file that has their columns.
            With `parent` or `unlabeled`, a file teaches the parent.
        minutes: Size the run to take about this long.
        eval: Labelled rows for the closing report. They never steer training.
        layers: The student's depth. A BERT is truncated to 3 layers by default.
        max_length: The tokens that are read of a text or, if there are entities to find, in each of its windows.
        text_column: The header of the texts, if it is not a usual one.
        pair_column: The header of the second texts.
        encoding: The files' encoding, if it is not detected correctly.
        sheet: The sheet to read, if a workbook has several.
        empty_lists: What an empty cell of entities, or an empty list, means: `"none"`, or `"unlabelled"`.
        seed: The seed of every random choice.
        learning_rate: The student's peak learning rate.
        batch_size: Rows in a step, over all processes.
        epochs: The student's passes over the data.
        max_steps: The student's steps, in place of `epochs`.
        save_steps: Steps between checkpoints. By default, one is saved each minute.
        compile: Train under `torch.compile`.
    """
    hyperparameters = Hyperparameters(seed, learning_rate, batch_size, epochs, max_steps, save_steps, compile)
    options = ModelOptions(base or DEFAULT_BASE, layers, small=small, width=width)
    budget, parents = start_budget(minutes, hyperparameters), _parents(parent, quick, unlabeled, teacher, max_length)
    reading = ReadOptions(text_column, pair_column, None, encoding, sheet=sheet, empty_lists=empty_lists).beside(
        unlabeled, eval, teacher
    )
    with open_run(out, "classifier", sources=(options.base, *parents)) as run:
        saved, reading = as_answered(sources_of(reviewed), reading)
        rows = read_sheet(data, targets or saved, reading, may_be_new=teacher is not None or reviewed is not None)
        pool = read_unlabelled(unlabeled, reading, max_unlabeled)
        given = _open_teacher(teacher, rows.targets, reading, bool(parents or pool.texts))
        task = make_task(rows, pool, eval, reading, teacher=given, reviewed=reviewed, max_length=max_length)
        options = options if base else with_default_base(options, task, quick)
        teachers = plan_teachers(task, options, seed, given, parents, quick, budget)
        return train(task, run, options, hyperparameters, teachers, budget=budget)


def train_classifier(
    data: Source | None,
    out: Name,
    *,
    base: Name | None = None,
    layers: int | None = None,
    small: bool = False,
    width: int | None = None,
    reviewed: Reviewed = None,
    unlabeled: Source | None = None,
    max_unlabeled: int | None = None,
    parent: Name | Sequence[Name] | None = None,
    teacher: Source | None = None,
    minutes: float | None = None,
    multi_label: bool = False,
    quick: bool = False,
    labels: str | Sequence[str] | None = None,
    label_words: Name | Mapping[str, str] | None = None,
    template: str | None = None,
    adapter: bool = False,
    lora_rank: int = 16,
    eval: Source | None = None,
    max_length: int | None = None,
    text_column: str | None = None,
    pair_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    empty_lists: str | None = None,
    seed: int = 0,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    epochs: float | None = None,
    max_steps: int | None = None,
    save_steps: int | None = None,
    compile: bool = False,
) -> Path:
    """Trains a text classifier, as `bfpf train classifier` does, and returns its folder.

    Args:
        data: The labelled examples: a path, a list of rows, a dataset or a data frame. Rows with no label join the
            pool. It may be `None` if `teacher`, or `labels` and `unlabeled`, are given.
        out: The folder to save the model in.
        base: The BERT or BFPF checkpoint that the student starts from. `"bfpf"` is the one in the package, and the
            default of `quick` and `small`. Otherwise the default is `bert-base-chinese`.
        layers: The student's depth. A BERT is truncated to 3 layers by default.
        small: Train a narrow student, which is many times faster and smaller. It needs a few thousand texts.
        width: The student's hidden size, in place of the one that `small` chooses.
        reviewed: Files of people's answers, from `annotate` or `review`, which win over those of `data`.
        unlabeled: Texts for the teacher to label. Without them, some are made from the examples.
        max_unlabeled: How many of those texts to use. By default, a budget of tokens decides.
        parent: The model that learns from the examples and then teaches. By default, the BERT that `base` is or was
            cut from. It may be a sentence-embedding model. Several form a committee.
        teacher: In place of `parent`, a classifier that is trained already, or a file of texts with labels or scores.
            With `parent` or `unlabeled`, a file teaches the parent.
        minutes: Size the run to take about this long. By default, budgets of tokens decide, and the run is repeatable.
        multi_label: Read several labels from a cell such as `价格、油耗`, or from a 0/1 column for each label. Lists of
            labels need no option.
        quick: Train on the examples alone, with no teacher.
        labels: The label names, when there are no examples.
        label_words: A word for each label, as a mapping or a file.
        template: The template of both models, such as `"[unused1]很[MASK]。{text}"`.
        adapter: Save a PEFT adapter instead of a whole model.
        lora_rank: The adapter's LoRA rank. With 0, only the prompt and the verbalizer are trained.
        eval: Labelled texts for the closing report. They never steer training.
        max_length: Texts are cut to this many tokens, and above about 500 are read in windows. By default it is 480,
            or more where the texts need it.
        text_column: The header of the texts, if it is not a usual one.
        pair_column: The header of the second texts.
        label_column: The header of the labels.
        encoding: The files' encoding, if it is not detected correctly.
        sheet: The sheet to read, if a workbook has several.
        empty_lists: What an empty list of labels or entities means: `"none"`, or `"unlabelled"`.
        seed: The seed of every random choice.
        learning_rate: The student's peak learning rate.
        batch_size: Rows in a step, over all processes.
        epochs: The student's passes over the data.
        max_steps: The student's steps, in place of `epochs`.
        save_steps: Steps between checkpoints. By default, one is saved each minute.
        compile: Train under `torch.compile`.
    """
    hyperparameters = Hyperparameters(seed, learning_rate, batch_size, epochs, max_steps, save_steps, compile)
    options = ModelOptions(base or DEFAULT_BASE, layers, adapter, lora_rank, small, width)
    budget, parents = start_budget(minutes, hyperparameters), _parents(parent, quick, unlabeled, teacher, max_length)
    reading = ReadOptions(
        text_column, pair_column, label_column, encoding, multi_label=multi_label, sheet=sheet, empty_lists=empty_lists
    ).beside(unlabeled, eval, teacher)
    with open_run(out, "classifier", adapter, sources=(options.base, *parents)) as run:
        _, reading = as_answered(sources_of(reviewed), reading)
        targets: list[Target] = [SeveralLabels() if multi_label else OneLabel()]
        pool = read_unlabelled(unlabeled, reading, max_unlabeled)
        given = _open_teacher(teacher, targets, reading, bool(parents or pool.texts))
        if given and given.targets[0].kind == "several":
            targets = [SeveralLabels()]
        rows = read_sheet([] if data is None else data, targets, reading)
        task = make_task(
            rows,
            pool,
            eval,
            reading,
            teacher=given,
            reviewed=reviewed,
            labels=labels,
            label_words=label_words,
            template=template,
            max_length=max_length,
        )
        options = options if base else with_default_base(options, task, quick)
        teachers = plan_teachers(task, options, seed, given, parents, quick, budget)
        return train(task, run, options, hyperparameters, teachers, budget=budget)


def train_ner(
    data: Source | None,
    out: Name,
    *,
    base: Name = DEFAULT_BASE,
    layers: int | None = None,
    small: bool = False,
    width: int | None = None,
    unlabeled: Source | None = None,
    max_unlabeled: int | None = None,
    parent: Name | None = None,
    teacher: Source | None = None,
    minutes: float | None = None,
    source: Source | None = None,
    lexicon: Name | None = None,
    label_words: Name | Mapping[str, str] | None = None,
    adapter: bool = False,
    lora_rank: int = 16,
    eval: Source | None = None,
    max_length: int = 128,
    text_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    empty_lists: str | None = None,
    utf16_offsets: bool = False,
    seed: int = 0,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    epochs: float | None = None,
    max_steps: int | None = None,
    save_steps: int | None = None,
    compile: bool = False,
) -> Path:
    """Trains a named-entity tagger, as `bfpf train ner` does, and returns its folder.

    Args:
        data: The tagged examples: a path, a list of rows, a dataset or a data frame. Rows that are not annotated
            join the pool. It may be `None` if `teacher` is given.
        out: The folder to save the model in.
        base: The BERT or BFPF checkpoint that the student starts from.
        layers: The student's depth. A BERT is truncated to 3 layers by default.
        small: Train a narrow student, which is many times faster and smaller. It needs a few thousand texts.
        width: The student's hidden size, in place of the one that `small` chooses.
        unlabeled: Texts for a teacher to tag. Without them, the tagger learns from the examples alone.
        max_unlabeled: How many of those texts to use. By default, a budget of tokens decides.
        parent: The model that learns from the examples and then teaches. By default, the BERT that `base` is or was
            cut from.
        teacher: In place of `parent`, a token classifier that is trained already, or a file of texts with entities.
            With `parent` or `unlabeled`, a file teaches the parent.
        minutes: Size the run to take about this long. By default, budgets of tokens decide, and the run is repeatable.
        source: A large tagged set, or a tagger trained on one. It turns on PCBERT.
        lexicon: A word list, word2vec vectors, or `"jieba"`. It turns on the lexicon adapter.
        label_words: A Chinese name for each type of `source`, as a mapping or a file.
        adapter: Save a PEFT adapter instead of a whole model.
        lora_rank: The adapter's LoRA rank. With 0, only the prompt and the CRF are trained.
        eval: Tagged texts for the closing report. They never steer training.
        max_length: A longer text is read in overlapping windows of this many tokens.
        text_column: The header of the texts, if it is not a usual one.
        encoding: The files' encoding, if it is not detected correctly.
        sheet: The sheet to read, if a workbook has several.
        empty_lists: What an empty list of labels or entities means: `"none"`, or `"unlabelled"`.
        utf16_offsets: The entities' offsets count an emoji as two, as doccano's do.
        seed: The seed of every random choice.
        learning_rate: The student's peak learning rate. This and the next three do not apply to a teacher.
        batch_size: Rows in a step, over all processes.
        epochs: Passes over the data.
        max_steps: Steps, in place of `epochs`.
        save_steps: Steps between checkpoints. By default, one is saved each minute.
        compile: Train under `torch.compile`.
    """
    hyperparameters = Hyperparameters(seed, learning_rate, batch_size, epochs, max_steps, save_steps, compile)
    options, budget = (
        ModelOptions(base, layers, adapter, lora_rank, small, width),
        start_budget(minutes, hyperparameters),
    )
    if teacher is not None and (source, lexicon) != (None, None):
        raise InputError("--teacher is trained already. Leave out --lexicon and --source, which train one.")
    parents = _parents(parent, False, unlabeled, teacher, max_length)
    reading = ReadOptions(
        text_column, encoding=encoding, utf16_offsets=utf16_offsets, sheet=sheet, empty_lists=empty_lists
    ).beside(unlabeled, eval, teacher)
    with open_run(out, "tagger", adapter, sources=(base, parent)) as run:
        pool = read_unlabelled(unlabeled, reading, max_unlabeled)
        given = _open_teacher(teacher, [Entities()], reading, bool(parents or pool.texts))
        pcbert = read_pcbert(source, lexicon, label_words, reading.for_other_file("train"))
        rows = read_sheet([] if data is None else data, [Entities()], reading)
        task = make_task(rows, pool, eval, reading, teacher=given, max_length=max_length)
        if kind_for(task.targets) != "tagger" and (adapter or pcbert):
            raise InputError(
                "Some entities are nested, which --adapter, --lexicon and --source cannot learn. Leave those out."
            )
        if budget and pcbert and pcbert.source:
            raise InputError("--minutes cannot size the stages of PCBERT. Leave out --minutes or --source.")
        # PCBERT at 12 layers would take hours on a CPU, so it has the student's depth unless a parent is named.
        teachers = plan_teachers(
            task, options, seed, given, parents, False, budget, pcbert, bool(pcbert and pcbert.source)
        )
        if adapter and pcbert and not teachers:
            raise InputError(
                "An adapter cannot hold a lexicon or P-BERT. Add --unlabeled, so that they teach a plain one."
            )
        return train(
            task, run, options, hyperparameters, teachers, budget=budget, architecture=None if teachers else pcbert
        )


def _parents(
    parent: Name | Sequence[Name] | None,
    quick: bool,
    unlabeled: Source | None,
    teacher: Source | None,
    max_length: int | None,
) -> list[Name]:
    """It also refuses the options that cannot go together."""
    require_positive(max_length=max_length)
    parents = [parent] if isinstance(parent, str | os.PathLike) else list(parent or ())
    if quick and (unlabeled is not None or parents or teacher is not None):
        raise InputError(
            "--quick trains on the examples alone. Leave out --quick, or --unlabeled, --parent and --teacher."
        )
    if teacher is not None and parents and not is_file(teacher):
        raise InputError("--teacher is trained already. Leave out --parent, which trains one.")
    return parents


def _open_teacher(
    teacher: Source | None, targets: Sequence[Target], reading: ReadOptions, has_parent: bool
) -> TrainedTeacher | None:
    if teacher is None:
        return None
    if isinstance(teacher, str | os.PathLike) and not is_file(teacher):
        return open_teacher(teacher)
    return replace(read_teacher_file(teacher, targets, reading.for_other_file("train")), teaches_parent=has_parent)
