"""`bfpf train classifier`."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from transformers import set_seed

from ..data.options import ReadOptions, Source
from ..distill.file_teacher import LabelFile, is_file, read_label_file
from ..distill.model_teacher import ClassifierTeacher, open_classifier_teacher
from ..distill.pool import read_unlabelled
from ..distill.teacher import Teacher, teach, teacher_checkpoint
from ..inference.classifier import MULTI_LABEL
from ..messages import InputError
from ..storage.checkpoints import load_base, source_bert
from ..storage.folders import DEFAULT_BASE, Name
from ..training.adapters import plan_adapter
from ..training.budget import Budget, start_budget
from ..training.options import Hyperparameters, ModelOptions
from ..training.runs import Run, open_run
from ..training.saving import save_task
from ..training.stages import Checkpoint, fingerprint
from . import templates
from .cloze import ClozeClassifier
from .recipe import RECIPE, Recipe
from .report import report
from .student import train_student
from .task import Task, read_task
from .teacher import Parents, choose_pool, learning_teacher
from .timing import plan_time


def train_classifier(
    data: Source | None,
    out: Name,
    *,
    base: Name = DEFAULT_BASE,
    layers: int | None = None,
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
    max_length: int = 128,
    text_column: str | None = None,
    pair_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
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
        base: The BERT or BFPF checkpoint that the student starts from.
        layers: The student's depth. A BERT is truncated to 3 layers by default.
        unlabeled: Texts for the teacher to label. Without them, the teacher generates some from the examples.
        max_unlabeled: How many of those texts to use. By default, a budget of tokens decides.
        parent: The model that learns from the examples and then teaches. By default, the BERT that `base` is or was
            cut from. It may be a sentence-embedding model. Several form a committee.
        teacher: In place of `parent`, a classifier that is trained already, or a file of texts with labels or scores.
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
        max_length: Texts are cut to this many tokens.
        text_column: The header of the texts, if it is not a usual one.
        pair_column: The header of the second texts.
        label_column: The header of the labels.
        encoding: The files' encoding, if it is not detected correctly.
        seed: The seed of every random choice.
        learning_rate: The student's peak learning rate.
        batch_size: Rows in a step, over all processes.
        epochs: The student's passes over the data.
        max_steps: The student's steps, in place of `epochs`.
        save_steps: Steps between checkpoints. By default, one is saved each minute.
        compile: Train under `torch.compile`.
    """
    chosen = Hyperparameters(seed, learning_rate, batch_size, epochs, max_steps, save_steps, compile)
    options = ModelOptions(base, layers, max_length, adapter, lora_rank)
    budget = start_budget(minutes, chosen)
    parents = [parent] if isinstance(parent, str | os.PathLike) else list(parent or ())
    _check_combination(quick, unlabeled is not None, parents, teacher)
    reading = ReadOptions(text_column, pair_column, label_column, encoding, multi_label=multi_label)
    reading = reading.beside(unlabeled, eval, teacher)
    with open_run(out, "classifier", adapter, sources=(base, *parents)) as run:
        pool = read_unlabelled(unlabeled, reading, max_unlabeled, seed)
        given = None if teacher is None else _open_teacher(teacher, reading)
        task = read_task(data, pool, eval, reading, labels, label_words, template, max_length, seed, given)
        if given:
            return train(task, run, options, chosen, given.with_labels(task.labels), budget=budget)
        if quick and not task.examples:
            raise InputError("--quick trains on the examples alone, and there are none. Leave it out.")
        if quick or not (task.unlabelled.texts or parents or source_bert(base)):
            return train(task, run, options, chosen, None, budget=budget)
        checkpoints = list(map(Checkpoint.of, parents)) or [teacher_checkpoint(None, base)]
        return train(task, run, options, chosen, checkpoints, budget=budget)


def _check_combination(quick: bool, has_pool: bool, parents: list[Name], teacher: Source | None) -> None:
    if quick and (has_pool or parents or teacher is not None):
        raise InputError(
            "--quick trains on the examples alone. Leave out --quick, or --unlabeled, --parent and --teacher."
        )
    if teacher is not None and parents:
        raise InputError("--teacher is trained already. Leave out --parent, which trains one.")
    if teacher is not None and has_pool and is_file(teacher):
        raise InputError("The texts of a --teacher file are the pool. Leave out --unlabeled.")


def _open_teacher(teacher: Source, reading: ReadOptions) -> LabelFile | ClassifierTeacher:
    if isinstance(teacher, str | os.PathLike) and not is_file(teacher):
        return open_classifier_teacher(teacher)
    return read_label_file(teacher, reading.for_other_file("train"))


def train(
    task: Task,
    run: Run,
    options: ModelOptions,
    chosen: Hyperparameters,
    teacher: Teacher | Parents | None,
    recipe: Recipe = RECIPE,
    budget: Budget | None = None,
) -> Path:
    """Teaches, trains and saves."""
    set_seed(chosen.seed)
    backbone, tokenizer = load_base(options.base, options.layers)
    backbone.config.update({"columns": task.columns or None, "problem_type": MULTI_LABEL if task.multi_label else None})
    template = task.template or templates.for_student(backbone.config.prompt_length, task.pairs)
    student = ClozeClassifier(backbone, tokenizer, task.label_words, template, options.max_length)
    pool = None if teacher is None else choose_pool(teacher, task, budget, chosen.seed, recipe)
    plan_time(teacher, student, task, options.base, budget, recipe)
    run.start(task, options, Checkpoint.of(options.base), chosen, teacher, recipe, budget)
    adapter = plan_adapter(backbone, options, run)

    if isinstance(teacher, list):
        embeddings = fingerprint(backbone.get_input_embeddings().weight)
        teacher = learning_teacher(teacher, task, options.max_length, embeddings, chosen.seed, recipe)
    taught = None
    if teacher and pool:
        taught = teach(teacher, pool, task.test if teacher.can_label(task.test) else [], run.folder)
        task.unlabelled.report(len(taught.pool))

    soft_labels = taught.pool if taught else None
    model, held_out = train_student(student, task, teacher, soft_labels, adapter, chosen, recipe.student, budget, run)
    closing_report = partial(report, task, teacher, taught, held_out)
    return save_task(run, "classifier", model, tokenizer, options.base, adapter, closing_report)
