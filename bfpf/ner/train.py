"""`bfpf train ner`."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from ..data.entities.lexicon import common_nouns
from ..data.options import ReadOptions, Source
from ..distill.pool import Unlabelled, choose_pool, hold_out, pool_tokens, read_unlabelled, report_pool
from ..distill.recipe import RECIPE, Recipe
from ..distill.soft_labels import SoftTags
from ..distill.student.tagger import train_tagger
from ..distill.student.training import Setting
from ..distill.teachers.base import Teacher, default_parent
from ..distill.teachers.files import EntityFile, is_file, read_entity_file
from ..distill.teachers.models import TaggerTeacher, open_tagger_teacher
from ..messages import InputError, log
from ..storage.checkpoints import default_depth
from ..storage.folders import DEFAULT_BASE, Name
from ..training.adapters import plan_adapter
from ..training.budget import Allowance, Budget, seconds_a_token, start_budget
from ..training.options import Hyperparameters, ModelOptions
from ..training.runs import Run, open_run
from ..training.saving import save_task
from ..training.stages import Checkpoint
from .pcbert.cbert import Pcbert, read_pcbert
from .report import report
from .student import load_tagger_base, new_tagger
from .task import Task, read_task, texts_of
from .teacher import Architecture, Parent

_SMALL = 1 / 4  # of the base's width: 192 of 768
_WIDE_POOL_TOKENS = 120_000
_TEACHERS_TIME = 0.45  # Under --minutes, this fraction of the time goes to training the teacher.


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
    chosen = Hyperparameters(seed, learning_rate, batch_size, epochs, max_steps, save_steps, compile)
    options = ModelOptions(base, layers, max_length, adapter, lora_rank, small, width)
    budget = start_budget(minutes, chosen)
    reading = ReadOptions(
        text_column, encoding=encoding, utf16_offsets=utf16_offsets, sheet=sheet, empty_lists=empty_lists
    ).beside(unlabeled, eval, teacher)
    with open_run(out, "tagger", adapter, sources=(base, parent)) as run:
        pool = read_unlabelled(unlabeled, reading, max_unlabeled)
        given = (
            None if teacher is None else _open_teacher(teacher, pool, (parent, source, lexicon) != (None,) * 3, reading)
        )
        pcbert = read_pcbert(source, lexicon, label_words, reading.for_other_file("train"))
        task = read_task(data, pool, eval, reading, given)
        is_taught = bool(task.unlabelled.texts or small or width)  # A narrow tagger learns little from examples alone.
        _check_combination(adapter, pcbert, is_taught, parent, budget)
        if given:
            return train(task, run, options, chosen, given.with_labels(task.labels), budget=budget)
        if is_taught:
            return train(
                task, run, options, chosen, default_teacher(task, options, seed, parent, pcbert, budget), budget=budget
            )
        return train(task, run, options, chosen, None, architecture=pcbert, budget=budget)


def _open_teacher(
    teacher: Source, pool: Unlabelled, trains_one: bool, reading: ReadOptions
) -> EntityFile | TaggerTeacher:
    if trains_one:
        raise InputError("--teacher is trained already. Leave out --parent, --lexicon and --source, which train one.")
    if isinstance(teacher, str | os.PathLike) and not is_file(teacher):
        return open_tagger_teacher(teacher)
    if pool.texts:
        raise InputError("The texts of a --teacher file are the pool. Leave out --unlabeled.")
    return read_entity_file(teacher, reading.for_other_file("train"))


def _check_combination(
    adapter: bool, pcbert: Pcbert | None, has_pool: bool, parent: Name | None, budget: Budget | None
) -> None:
    if adapter and pcbert and not has_pool:
        raise InputError("An adapter cannot hold a lexicon or P-BERT. Add --unlabeled, so that they teach a plain one.")
    if parent and not has_pool:
        raise InputError("--parent teaches on unlabelled text. Add --unlabeled.")
    if budget and pcbert and pcbert.source:
        raise InputError("--minutes cannot size the stages of PCBERT. Leave out --minutes or --source.")


def default_teacher(
    task: Task,
    options: ModelOptions,
    seed: int,
    parent: Name | None = None,
    pcbert: Pcbert | None = None,
    budget: Budget | None = None,
) -> Parent:
    # PCBERT at 12 layers would take hours on a CPU, so it has the student's depth unless a parent is named.
    if pcbert and pcbert.source and not parent:
        name, layers = options.base, options.layers or default_depth(options.base)
    else:
        name, layers = parent or default_parent(options.base), None
    if budget:  # A teacher that has not seen each example twice is no better than the student alone.
        budget.require(_tokens(task, passes=6) * seconds_a_token(name, layers))
    allowance = Allowance(budget, _TEACHERS_TIME) if budget else None
    return Parent(Checkpoint.of(name), layers, pcbert, task.examples, task.labels, options.max_length, seed, allowance)


def _tokens(task: Task, passes: int) -> int:
    return passes * sum(len(own.text) for own in task.examples) + sum(len(own.text) for own in task.test)


def train(
    task: Task,
    run: Run,
    options: ModelOptions,
    chosen: Hyperparameters,
    teacher: Teacher[SoftTags] | Parent | None,
    recipe: Recipe = RECIPE,
    architecture: Architecture | None = None,
    budget: Budget | None = None,
) -> Path:
    """Teaches, trains and saves. With no teacher, `architecture` may take the place of the plain tagger."""
    backbone, tokenizer = load_tagger_base(options.base, options.layers, options.max_length)
    backbone.config.columns, width = task.columns or None, options.narrow_width(backbone.config, _SMALL)
    if backbone.config.window < options.max_length:
        log.info(f"The model has positions for {backbone.config.window} tokens, so its windows are that long.")
    if budget:
        budget.require(_tokens(task, passes=3) * seconds_a_token(options.base, backbone.config.num_hidden_layers))
    run.start(task, options, Checkpoint.of(options.base), chosen, teacher, recipe, architecture, budget)
    adapter = plan_adapter(backbone, options, run)

    teacher = teacher.trained(chosen, run.folder) if isinstance(teacher, Parent) else teacher
    pool, on_test, real, examples, test = SoftTags([]), None, 0, texts_of(task.examples), texts_of(task.test)
    if teacher:
        # Made texts teach a narrow student much, and a full-width one little for the time that they take it.
        usual, made = (recipe.tagger_pool_tokens, recipe.made_per_text) if width else (_WIDE_POOL_TOKENS, 0)
        tokens = pool_tokens(usual, budget, teacher, test, run.folder)
        texts = choose_pool(task.unlabelled, examples, test, teacher, tokens, made, common_nouns() if made else ())
        pool, real = teacher.label_pool(texts.texts), len(texts.real)
        on_test = teacher.label(test) if test and teacher.can_label(test) else None
    report_pool(real, len(pool) - real, task.unlabelled, is_narrow=bool(width))
    trained, held_out = map(pool.select, hold_out(real, len(pool)))

    allowance = Allowance(budget, rows_after=len(held_out) + len(test)) if budget else None
    setting = Setting(tokenizer, chosen, run.folder, width, adapter, allowance)
    description = "Training the student" if teacher else "Training the tagger"
    if architecture:
        model = architecture.train(description, backbone, setting, task.labels, task.examples)
    else:
        model = new_tagger(backbone, task.labels, chosen.seed)
        model = train_tagger(description, model, setting, task.labels, task.examples, trained, recipe.student)
    closing_report = partial(report, task, teacher, real, held_out.tagged, on_test)
    return save_task(run, "tagger", model, tokenizer, options.base, adapter, examples, closing_report)
