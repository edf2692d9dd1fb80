"""`bfpf train classifier`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from transformers import set_seed

from ..data.labels.review_sheet import Reviewed
from ..data.options import ReadOptions, Source
from ..data.texts import USUAL_LENGTH
from ..distill.features.encoder import token_counts
from ..distill.features.features import Features
from ..distill.head import Link
from ..distill.pool import choose_pool, hold_out, pool_tokens, read_unlabelled, report_pool
from ..distill.recipe import RECIPE, Recipe
from ..distill.soft_labels import SoftLabels
from ..distill.student.classifier import fit_verbalizer, train_classifier_student
from ..distill.student.training import Setting
from ..distill.teachers.base import Teacher, default_parent
from ..distill.teachers.files import LabelFile, is_file, read_label_file
from ..distill.teachers.linear import LinearTeacher
from ..distill.teachers.models import ClassifierTeacher, open_classifier_teacher
from ..inference.torch_backend import TorchBackend
from ..messages import InputError
from ..storage.checkpoints import source_bert
from ..storage.folders import DEFAULT_BASE, SHIPPED_BASE, Name
from ..training.adapters import plan_adapter
from ..training.budget import Allowance, Budget, seconds_a_token, start_budget
from ..training.options import Hyperparameters, ModelOptions
from ..training.runs import Run, open_run
from ..training.saving import save_task
from ..training.stages import Checkpoint
from .report import report
from .student import new_classifier, taught_map
from .task import Task, read_task

_SMALL = 1 / 6  # of the base's width: 128 of 768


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
            default of `quick`. Otherwise the default is `bert-base-chinese`.
        layers: The student's depth. A BERT is truncated to 3 layers by default.
        small: Train a narrow student, which is many times faster and smaller. It needs a few thousand texts.
        width: The student's hidden size, in place of the one that `small` chooses.
        reviewed: A sheet from `review` that a person has answered, or several. Its labels win over those of `data`.
        unlabeled: Texts for the teacher to label. Without them, some are made from the examples.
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
    chosen = Hyperparameters(seed, learning_rate, batch_size, epochs, max_steps, save_steps, compile)
    base = base or (SHIPPED_BASE if quick and not (layers or width) else DEFAULT_BASE)
    options = ModelOptions(
        base, layers, USUAL_LENGTH if max_length is None else max_length, adapter, lora_rank, small, width
    )
    budget = start_budget(minutes, chosen)
    parents = [parent] if isinstance(parent, str | os.PathLike) else list(parent or ())
    _check_combination(quick, unlabeled is not None, parents, teacher)
    reading = ReadOptions(
        text_column, pair_column, label_column, encoding, multi_label=multi_label, sheet=sheet, empty_lists=empty_lists
    )
    reading = reading.beside(unlabeled, eval, teacher)
    with open_run(out, "classifier", adapter, sources=(base, *parents)) as run:
        pool = read_unlabelled(unlabeled, reading, max_unlabeled)
        given = None if teacher is None else _open_teacher(teacher, reading)
        task = read_task(data, pool, eval, reading, labels, label_words, template, max_length, given, reviewed)
        options = replace(options, max_length=task.max_length)
        if quick and not task.examples:
            raise InputError("--quick trains on the examples alone, and there are none. Leave it out.")
        if given:
            return train(task, run, options, chosen, given.with_labels(task.labels), budget=budget)
        if quick or not (task.unlabelled.texts or parents or source_bert(base)):
            return train(task, run, options, chosen, None, budget=budget)
        return train(
            task,
            run,
            options,
            chosen,
            linear_teacher(task, parents or [default_parent(base)]),
            budget=budget,
        )


def linear_teacher(task: Task, parents: Sequence[Name], recipe: Recipe = RECIPE) -> LinearTeacher:
    features = Features.open(parents, task.pairs, task.max_length, task.template)
    real = frozenset(row.text for row in task.unlabelled.texts)
    return LinearTeacher(features, task.examples, task.label_words, Link(task.multi_label), real, recipe.head)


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
    teacher: Teacher[SoftLabels] | None,
    recipe: Recipe = RECIPE,
    budget: Budget | None = None,
) -> Path:
    """Texts, their features and soft labels, the student, and the saved model."""
    set_seed(chosen.seed)
    model, tokenizer = new_classifier(task, options)
    width = options.narrow_width(model.config, _SMALL, is_taught=bool(teacher))
    if budget:
        known = task.examples + task.test
        own = (
            3
            * sum(token_counts(known, options.max_length))
            * seconds_a_token(options.base, model.config.num_hidden_layers)
        )
        budget.require(own / (10 if width else 1) + (teacher.seconds(known) if teacher else 0))
    run.start(task, options, Checkpoint.of(options.base), chosen, teacher, recipe, budget)
    adapter = plan_adapter(model, options, run)

    # The teacher labels the pool. The features that it needs are computed once for each text.
    pool, on_test, real = SoftLabels([], torch.zeros(0, len(task.labels))), None, 0
    if teacher:
        tokens = pool_tokens(recipe.budget(len(task.labels)), budget, teacher, task.examples + task.test, run.folder)
        texts = choose_pool(task.unlabelled, task.examples, task.test, teacher, tokens, recipe.made_per_text)
        pool, real = teacher.label_pool(texts.texts), len(texts.real)
        on_test = teacher.label(task.test) if task.test and teacher.can_label(task.test) else None
    report_pool(real, len(pool) - real, task.unlabelled, is_narrow=bool(width))
    trained, held_out = map(pool.select, hold_out(real, len(pool)))

    # The student learns from it.
    allowance = Allowance(budget, rows_after=len(held_out) + len(task.test)) if budget else None
    setting, student = Setting(tokenizer, chosen, run.folder, width, adapter, allowance), TorchBackend(model, tokenizer)
    fit_verbalizer(student, setting, task.examples, trained, recipe, taught_map(task, options))
    model = train_classifier_student(
        student, setting, task.examples, trained, recipe.student, held_out, len(pool) - real
    )

    closing_report = partial(report, task, teacher, pool.select(range(real)), held_out, on_test)
    return save_task(run, "classifier", model, tokenizer, options.base, adapter, task.examples, closing_report)
