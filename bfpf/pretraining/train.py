"""`bfpf pretrain`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

from transformers import set_seed

from modeling_bfpf import BfpfForPreTraining
from tokenization_bfpf import BfpfTokenizer

from ..data.corpora.documents import PAIR_LENGTH
from ..data.options import Source
from ..inference.batching import Batch
from ..inference.masked_lm import text_limit
from ..inference.masking import TRAINING, Batches
from ..inference.torch_backend import cpu_gains_from_bfloat16
from ..messages import InputError, log
from ..options import Pretraining, read_options, with_options
from ..storage.checkpoints import DEFAULT_LAYERS, load_base
from ..storage.folders import DEFAULT_BASE, Json, Name
from ..training.options import Hyperparameters, require_positive
from ..training.runs import Run, open_run
from ..training.stages import Checkpoint
from ..training.trainer import TrainingPlan, last_checkpoint, train_steps
from .from_teacher import open_teacher, train_from_teacher
from .further import Finished, finished_metrics
from .recipe import BASE_RECIPE, RECIPE
from .report import observe, save_pretrained
from .scratch import character_counts, damp_next_sentence, restart_next_sentence_head, scratch_rate
from .scratch import from_scratch as new_model
from .task import CORPUS, Task, read_passages, read_task


@with_options
def pretrain(
    corpus: Source,
    out: Name,
    *,
    base: Name = DEFAULT_BASE,
    from_scratch: bool = False,
    teacher: Name | None = None,
    width: int | None = None,
    characters: int | None = None,
    layers: int | None = None,
    hidden_size: int = 192,
    prompt_length: int | None = None,
    eval: Source | None = None,
    minutes: float | None = None,
    resume: bool = False,
    max_length: int = PAIR_LENGTH,
    **options: Unpack[Pretraining],
) -> Path:
    """Pre-trains the backbone and its prompt, as `bfpf pretrain` does, and returns the model's folder.

    Args:
        corpus: A path, a list of paths, or documents: strings, rows with `text`, or a dataset.
        out: The folder to save the model in.
        base: The BERT or BFPF checkpoint to start from.
        from_scratch: Start from new weights, with the corpus's characters as the vocabulary.
        teacher: A BERT whose token states and text features a narrow model learns, beside the two losses.
        width: That model's hidden size. By default, a third of the teacher's.
        characters: How much of the corpus the teacher reads. By default, 5 million characters at most.
        layers: The model's depth. A BERT is truncated to 3 layers by default.
        hidden_size: The width of a model from scratch.
        prompt_length: Prompt slots, from 0 to 16. A new model has 2.
        eval: A held-out corpus. By default, every tenth document is held out.
        minutes: Time to train for. With no limit given and no teacher, a run takes at most 10 minutes.
        resume: Continue a stopped run, or train a finished one further.
        max_length: The most tokens in a pair of segments.
    """
    hyperparameters, seed = Hyperparameters.of(options), options["seed"]
    require_positive(layers=layers, hidden_size=hidden_size, minutes=minutes, width=width, characters=characters)
    if not 8 <= max_length <= 512 or not 0 <= (prompt_length or 0) <= 16:
        raise InputError("--max-length must be from 8 to 512, and --prompt-length from 0 to 16.")
    if teacher is None and (width or characters):
        raise InputError("--width and --characters go with --teacher. A model from scratch takes --hidden-size.")
    if teacher is not None and (from_scratch or base != DEFAULT_BASE):
        raise InputError("With --teacher, the model starts from the teacher. Leave out --base and --from-scratch.")
    reading = read_options(options)
    with open_run(out, "pretrained", sources=() if from_scratch else (teacher or base,)) as run:
        scratch = run.folder / CORPUS / os.environ.get("RANK", "0")
        if teacher is not None:
            finished = Finished.of(run) if resume else None
            held_out = finished.held_out_texts if finished else BASE_RECIPE.held_out_texts
            recipe = replace(BASE_RECIPE, characters=characters or BASE_RECIPE.characters, held_out_texts=held_out)
            task = read_passages(corpus, eval, reading, recipe, scratch)
            encoder, shape = open_teacher(teacher, width, layers, prompt_length)
            return train_from_teacher(task, encoder, shape, minutes, hyperparameters, run, recipe, finished)
        stopped = last_checkpoint(run.folder)
        if stopped and not resume:
            raise InputError(f"{run.folder} holds a stopped run. Pass --resume to go on, or delete that folder.")
        earlier = finished_metrics(run.out) if resume and not stopped else {}
        task = read_task(corpus, eval, reading, max_length, scratch)
        steps, minutes = _limits(task, hyperparameters, minutes)
        if steps and earlier.get("steps", 0) >= steps:
            log.info(f"{run.out} has had its {earlier['steps']} steps already.")
            return run.out

        inputs = (
            task.train.source.fingerprint,
            len(task.train),
            str(base),
            from_scratch,
            layers,
            seed,
            options["batch_size"],
        )
        if stopped and not run.was_started_with(*inputs):
            raise InputError(f"{run.folder} was started with another corpus or other options. Repeat those.")
        set_seed(seed)
        start = run.out if earlier else base
        if from_scratch and not earlier:
            model, tokenizer = new_model(character_counts(task.train), layers or DEFAULT_LAYERS, hidden_size)
        else:
            model, tokenizer = load_base(start, layers)
        plan = _prepare(model, prompt_length, from_scratch, steps and steps - earlier.get("steps", 0), minutes)
        run.start(*inputs, keep=[CORPUS])
        if not from_scratch:
            run.forget_checkpoints_unless_from(Checkpoint.of(base))
        return _train(
            model, tokenizer, task, max_length, plan, hyperparameters, earlier, None if from_scratch else start, run
        )


def _limits(task: Task, hyperparameters: Hyperparameters, minutes: float | None) -> tuple[int | None, float | None]:
    """The steps and the minutes after which the run ends."""
    if minutes and not (hyperparameters.max_steps or hyperparameters.epochs):
        return None, minutes
    steps = hyperparameters.steps(len(task.train), RECIPE.batch_size, RECIPE.epochs)
    return steps, minutes if hyperparameters.max_steps or hyperparameters.epochs else RECIPE.minutes


def _prepare(
    model: BfpfForPreTraining, prompt_length: int | None, from_scratch: bool, steps: int | None, minutes: float | None
) -> TrainingPlan:
    """Makes the model ready to train, and returns the plan that suits it."""
    config = model.config
    if prompt_length is not None:
        config.prompt_length = prompt_length
    restart_next_sentence_head(model)
    if from_scratch:
        damp_next_sentence(model)
    # BERT's embeddings are good already, and updating them would take a third of each step.
    model.get_input_embeddings().requires_grad_(from_scratch)
    rate = scratch_rate(config.hidden_size, config.num_hidden_layers) if from_scratch else RECIPE.learning_rate
    bfloat16 = cpu_gains_from_bfloat16(config.hidden_size)
    return TrainingPlan(
        "Pre-training", steps, RECIPE.batch_size, rate, minutes, RECIPE.rate_factors, cpu_bfloat16=bfloat16
    )


def _train(
    model: BfpfForPreTraining,
    tokenizer: BfpfTokenizer,
    task: Task,
    max_length: int,
    plan: TrainingPlan,
    hyperparameters: Hyperparameters,
    earlier: Json,
    base: Name | None,
    run: Run,
) -> Path:
    log.info(f"{len(task.train):,} training pairs and {len(task.held_out):,} held-out pairs.")
    batches = Batches(task.train, tokenizer, TRAINING, min(max_length, text_limit(model.config)), hyperparameters.seed)
    drawn = earlier.get("steps", 0) * (hyperparameters.batch_size or plan.batch_size)

    def make_batch(draws: Sequence[int]) -> Batch:
        return batches([draw + drawn for draw in draws])

    measure = partial(observe, model, tokenizer, task)
    record = train_steps(
        model, tokenizer, make_batch, plan, hyperparameters, run.folder, partial(measure, RECIPE.curve_pairs)
    )

    def write(folder: Path) -> None:
        save_pretrained(model, tokenizer, measure(RECIPE.final_pairs), record, earlier, base, folder, run.out)

    return run.finish(write)
