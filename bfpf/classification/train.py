"""`bfpf train classifier`."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from transformers import set_seed

from ..data.options import ReadOptions, Source
from ..distill.pool import read_unlabelled
from ..distill.teacher import Pool, Teacher, teach, teacher_checkpoint
from ..messages import InputError
from ..storage.checkpoints import load_base, source_bert
from ..storage.folders import DEFAULT_BASE, Name
from ..training.adapters import plan_adapter
from ..training.options import Hyperparameters, ModelOptions
from ..training.runs import Run, open_run
from ..training.saving import save_task
from ..training.stages import Checkpoint, fingerprint
from . import templates
from .augmentation import GeneratedPool
from .cloze import ClozeClassifier
from .recipe import RECIPE, Recipe
from .report import report
from .sampling import BalancedPool
from .student import train_student
from .task import Task, read_task
from .teacher import ClozeTeacher


def train_classifier(
    data: Source | None,
    out: Name,
    *,
    base: Name = DEFAULT_BASE,
    layers: int | None = None,
    unlabeled: Source | None = None,
    max_unlabeled: int | None = None,
    parent: Name | None = None,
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
        data: The labelled examples: a path, a list of rows, a dataset or a data frame. It may be `None` if `labels`
            and `unlabeled` are given.
        out: The folder to save the model in.
        base: The BERT or BFPF checkpoint that the student starts from.
        layers: The student's depth. A BERT is truncated to 3 layers by default.
        unlabeled: Texts for the teacher to label. Without them, the teacher generates some from the examples.
        max_unlabeled: How many of those texts to use. By default, a budget of tokens decides.
        parent: The model that learns from the examples and then teaches. By default, the BERT that `base` is or was
            cut from.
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
    if quick and (unlabeled is not None or parent):
        raise InputError("--quick trains on the examples alone. Leave out --quick, or --unlabeled and --parent.")
    reading = ReadOptions(text_column, pair_column, label_column, encoding)
    with open_run(out, "classifier", adapter, sources=(base, parent)) as run:
        pool = read_unlabelled(unlabeled, reading, max_unlabeled, seed)
        task = read_task(data, pool, eval, reading, labels, label_words, template, max_length, seed)
        has_teacher = not quick and (task.unlabelled.texts or parent or source_bert(base))
        return train(task, run, options, chosen, teacher_checkpoint(parent, base) if has_teacher else None)


def train(
    task: Task,
    run: Run,
    options: ModelOptions,
    chosen: Hyperparameters,
    teacher: Teacher | Checkpoint | None,
    recipe: Recipe = RECIPE,
) -> Path:
    """Teaches, trains and saves. A `Checkpoint` as the teacher first learns the task from the examples."""
    set_seed(chosen.seed)
    backbone, tokenizer = load_base(options.base, options.layers)
    template = task.template or templates.for_student(backbone.config.prompt_length, task.pairs)
    student = ClozeClassifier(backbone, tokenizer, task.label_words, template, options.max_length)
    student.model.config.columns = task.columns or None
    run.start(task, options, Checkpoint.of(options.base), chosen, teacher, recipe)
    adapter = plan_adapter(backbone, options, run)

    taught = None
    if teacher:
        pool: Pool = BalancedPool(task.unlabelled, task.class_prior, recipe.pool)
        if isinstance(teacher, Checkpoint):
            if not task.unlabelled.texts:
                pool = GeneratedPool(teacher, task.examples, chosen.seed, recipe.pool)
            teacher = ClozeTeacher(
                teacher,
                task.examples,
                task.label_words,
                task.unlabelled.texts[:2000],
                task.template,
                task.pairs,
                options.max_length,
                fingerprint(backbone.get_input_embeddings().weight),
                chosen.seed,
                recipe.teacher,
            )
        taught = teach(teacher, pool, task.test, run.folder)
        task.unlabelled.report(len(taught.pool))

    model = train_student(student, task, taught.pool if taught else None, adapter, chosen, recipe.student, run)
    return save_task(run, "classifier", model, tokenizer, options.base, adapter, partial(report, task, taught))
