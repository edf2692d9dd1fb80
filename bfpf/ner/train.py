"""`bfpf train ner`."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from ..data.options import ReadOptions, Source
from ..distill.pool import RandomPool, read_unlabelled
from ..distill.tagging import to_entities
from ..distill.teacher import Teacher, teach, teacher_checkpoint
from ..messages import InputError
from ..storage.checkpoints import default_depth
from ..storage.folders import DEFAULT_BASE, Name
from ..training.adapters import plan_adapter
from ..training.options import Hyperparameters, ModelOptions
from ..training.runs import Run, open_run
from ..training.saving import save_task
from ..training.stages import Checkpoint
from .pcbert.cbert import Pcbert, read_pcbert
from .recipe import RECIPE, Recipe
from .report import report
from .student import Setting, load_tagger_base, new_tagger, train_tagger
from .task import Task, read_task, texts_of
from .teacher import Architecture, FineTunedTeacher, open_teacher


def train_ner(
    data: Source,
    out: Name,
    *,
    base: Name = DEFAULT_BASE,
    layers: int | None = None,
    unlabeled: Source | None = None,
    max_unlabeled: int | None = None,
    parent: Name | None = None,
    teacher: Name | None = None,
    source: Source | None = None,
    lexicon: Name | None = None,
    label_words: Name | Mapping[str, str] | None = None,
    adapter: bool = False,
    lora_rank: int = 16,
    eval: Source | None = None,
    max_length: int = 128,
    text_column: str | None = None,
    encoding: str | None = None,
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
        data: The tagged examples: a path, a list of rows, a dataset or a data frame.
        out: The folder to save the model in.
        base: The BERT or BFPF checkpoint that the student starts from.
        layers: The student's depth. A BERT is truncated to 3 layers by default.
        unlabeled: Texts for a teacher to tag. Without them, the tagger learns from the examples alone.
        max_unlabeled: How many of those texts to use. By default, a budget of characters decides.
        parent: The model that learns from the examples and then teaches. By default, the BERT that `base` is or was
            cut from.
        teacher: A tagger that is trained already, to teach in place of `parent`.
        source: A large tagged set, or a tagger trained on one. It turns on PCBERT.
        lexicon: A word list, word2vec vectors, or `"jieba"`. It turns on the lexicon adapter.
        label_words: A Chinese name for each type of `source`, as a mapping or a file.
        adapter: Save a PEFT adapter instead of a whole model.
        lora_rank: The adapter's LoRA rank. With 0, only the prompt and the CRF are trained.
        eval: Tagged texts for the closing report. They never steer training.
        max_length: A longer text is read in overlapping windows of this many tokens.
        text_column: The header of the texts, if it is not a usual one.
        encoding: The files' encoding, if it is not detected correctly.
        utf16_offsets: The entities' offsets count an emoji as two, as doccano's do.
        seed: The seed of every random choice.
        learning_rate: The peak learning rate of every tagger that the run trains.
        batch_size: Rows in a step, over all processes.
        epochs: Passes over the data.
        max_steps: Steps, in place of `epochs`.
        save_steps: Steps between checkpoints. By default, one is saved each minute.
        compile: Train under `torch.compile`.
    """
    chosen = Hyperparameters(seed, learning_rate, batch_size, epochs, max_steps, save_steps, compile)
    options = ModelOptions(base, layers, max_length, adapter, lora_rank)
    reading = ReadOptions(text_column, encoding=encoding, utf16_offsets=utf16_offsets)
    with open_run(out, "tagger", adapter, sources=(base, parent, teacher)) as run:
        task = read_task(data, read_unlabelled(unlabeled, reading, max_unlabeled, seed), eval, reading, seed)
        has_pool = bool(task.unlabelled.texts)
        _check_combination(adapter, source is not None or lexicon is not None, has_pool, parent, teacher)
        pcbert = read_pcbert(source, lexicon, label_words, reading.for_other_file("train"))
        if teacher:
            return train(task, run, options, chosen, open_teacher(teacher, task.labels))
        if has_pool:
            return train(task, run, options, chosen, default_teacher(task, options, chosen, parent, pcbert))
        return train(task, run, options, chosen, None, architecture=pcbert)


def _check_combination(adapter: bool, pcbert: bool, has_pool: bool, parent: Name | None, teacher: Name | None) -> None:
    if adapter and pcbert and not has_pool:
        raise InputError("An adapter cannot hold a lexicon or P-BERT. Add --unlabeled, so that they teach a plain one.")
    if (parent or teacher) and not has_pool:
        raise InputError(f"--{'parent' if parent else 'teacher'} teaches on unlabelled text. Add --unlabeled.")
    if teacher and (parent or pcbert):
        raise InputError("--teacher is trained already. Leave out --parent, --lexicon and --source, which train one.")


def default_teacher(
    task: Task,
    options: ModelOptions,
    chosen: Hyperparameters,
    parent: Name | None = None,
    pcbert: Pcbert | None = None,
    recipe: Recipe = RECIPE,
) -> Teacher:
    # PCBERT at 12 layers would take hours on a CPU, so it has the student's depth unless a parent is named.
    if pcbert and pcbert.source and not parent:
        checkpoint, layers = Checkpoint.of(options.base), options.layers or default_depth(options.base)
    else:
        checkpoint, layers = teacher_checkpoint(parent, options.base), None
    window = options.max_length
    return FineTunedTeacher(checkpoint, layers, pcbert, task.examples, task.labels, window, chosen, recipe.teacher)


def train(
    task: Task,
    run: Run,
    options: ModelOptions,
    chosen: Hyperparameters,
    teacher: Teacher | None,
    recipe: Recipe = RECIPE,
    architecture: Architecture | None = None,
) -> Path:
    """Teaches, trains and saves. With no teacher, `architecture` may take the place of the plain tagger."""
    backbone, tokenizer = load_tagger_base(options.base, options.layers)
    setting = Setting(tokenizer, options.max_length, chosen, recipe.student)
    backbone.config.columns = task.columns or None
    run.start(task, options, Checkpoint.of(options.base), chosen, teacher, recipe, architecture)
    adapter = plan_adapter(backbone, options, run)

    taught, pool = None, []
    if teacher:
        taught = teach(teacher, RandomPool(task.unlabelled, recipe.pool_characters), texts_of(task.test), run.folder)
        task.unlabelled.report(len(taught.pool))
        pool = to_entities(taught.pool, task.labels)

    description = "Training the student" if teacher else "Training the tagger"
    if architecture:
        model = architecture.train(description, backbone, setting, task.labels, task.examples, run.folder)
    else:
        model = new_tagger(backbone, setting, task.labels)
        model = train_tagger(
            description, model, setting, task.labels, task.examples, run.folder, pool=pool, adapter=adapter
        )
    return save_task(run, "tagger", model, tokenizer, options.base, adapter, partial(report, task, taught))
