"""`bfpf pretrain --teacher`: a narrow model learns from BERT, beside the masked-LM and next-sentence losses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from transformers import set_seed

from modeling_bfpf import BfpfForPreTraining
from tokenization_bfpf import BfpfTokenizer

from ..data.examples import Example
from ..data.texts import WINDOW
from ..fitting import templates
from ..inference.batching import Batch, encode
from ..inference.masked_lm import text_limit
from ..inference.masking import Batches, Masking
from ..inference.torch_backend import cpu_gains_from_bfloat16, tensors
from ..messages import InputError, log
from ..storage.checkpoints import DEFAULT_LAYERS, load_base, load_tokenizer, load_whole, read_config
from ..storage.download import locate
from ..storage.feature_map import FeatureMap
from ..storage.folders import Json, Name
from ..storage.saving import TEACHER_OUTPUTS
from ..teaching.features.cloze import ClozeEncoder
from ..teaching.features.int8 import precision
from ..training.options import NARROWEST, Hyperparameters, part_of_width
from ..training.runs import Run
from ..training.stages import Checkpoint
from ..training.trainer import TrainingPlan, last_checkpoint, train_steps
from .batches import TaughtBatches
from .further import Finished, sample_record
from .recipe import RECIPE, BaseRecipe
from .report import observe, save_pretrained
from .scratch import damp_next_sentence, restart_next_sentence_head
from .student import Distillation, adapt_embeddings, narrow_start, read_rows
from .task import CORPUS, Task
from .teacher import TeacherOutputs

_MEASURED_TEXTS = 256
_WIDTH = 1 / 3  # of the teacher's


@dataclass(frozen=True)
class Shape:
    width: int
    layers: int
    prompt_length: int | None


def open_teacher(
    name: Name, width: int | None, layers: int | None, prompt_length: int | None
) -> tuple[ClozeEncoder, Shape]:
    """The teacher as a classifier's would read, and the shape of its student."""
    config = read_config(locate(name))
    whole, depth = config.get("hidden_size", 768), config.get("num_hidden_layers", 12)
    width = width or part_of_width(whole, _WIDTH)
    if not NARROWEST <= width <= whole:
        raise InputError(f"--width must be from {NARROWEST} to {whole}, the teacher's own, not {width}.")
    template = templates.for_teacher(load_tokenizer(locate(name)), pairs=False)
    encoder = ClozeEncoder(Checkpoint.of(name), template, WINDOW, precision(whole))
    return encoder, Shape(width, layers or min(depth, DEFAULT_LAYERS), prompt_length)


def train_from_teacher(
    task: Task,
    teacher: ClozeEncoder,
    shape: Shape,
    minutes: float | None,
    hyperparameters: Hyperparameters,
    run: Run,
    recipe: BaseRecipe,
    finished: Finished | None,
) -> Path:
    """The teacher reads each shard of the task's texts when training first reaches it."""
    size, skipped = recipe.shard_texts, 0
    if finished:
        if len(task.texts) >= finished.texts:
            finished.require_same(task.texts, teacher.checkpoint, shape)
        if len(task.texts) <= finished.texts:
            log.info(f"{run.out} has read {finished.metrics['characters']:,} characters, and this sample has no more.")
            return run.out
        skipped = max(0, min(finished.texts, len(task.texts) - size))  # The axes and the maps need a whole shard.
    deciding = replace(hyperparameters, save_steps=None, compile=False)
    _start(run, finished, task.texts, task.held_out_texts, teacher, shape, minutes, deciding, recipe)
    texts = task.texts[skipped:]
    shards = [texts[start : start + size] for start in range(0, len(texts), size)]
    outputs = TeacherOutputs(teacher, [*shards, task.held_out_texts], run.folder / TEACHER_OUTPUTS)
    steps = hyperparameters.steps(len(texts), recipe.batch_size, recipe.epochs)
    batch_size = hyperparameters.batch_size or recipe.batch_size
    log.info(f"The teacher reads {sum(map(len, texts)):,} characters in {len(texts):,} texts, over {steps:,} steps.")

    set_seed(hyperparameters.seed)
    model, tokenizer = _reopened(run.out) if finished else _narrowed(outputs, shape, hyperparameters.seed)
    damp_next_sentence(model, recipe.next_sentence_gradient)
    passes = math.ceil((steps - 1) * batch_size / len(texts)) or 1
    taught = TaughtBatches(outputs, tokenizer, model.config, recipe, passes, hyperparameters.seed)
    counts = _token_counts(task.texts, taught, len(tokenizer))
    if not finished:
        model.cls.predictions.bias.data.copy_(((counts + 0.01) / counts.sum()).log())
    student = Distillation(model, counts, taught.components, recipe)

    def first_texts(shard: int, count: int) -> Batch:
        return taught.of([(shard, place) for place in range(min(count, len(outputs.texts[shard])))])

    student.fit_maps(tensors(first_texts(0, size), model))
    measured = {"train": first_texts(0, _MEASURED_TEXTS), "held_out": first_texts(len(shards), _MEASURED_TEXTS)}
    pairs = Batches(task.train, tokenizer, Masking(0), text_limit(model.config), hyperparameters.seed)

    def make_batch(draws: Sequence[int]) -> Batch:
        first = draws[0] // recipe.texts_per_pair
        paired = pairs(range(first, first + max(2, len(draws) // recipe.texts_per_pair)))
        return {**taught(draws), **paired}

    @torch.no_grad()
    def measure(count: int) -> Json:
        scores = observe(student.folded(), tokenizer, task, count)
        for name, batch in measured.items():
            inputs = tensors(batch, model)
            in_states, in_blocks = student.errors(*read_rows(student.model, inputs), inputs)
            scores[name].update(state_error=in_states.item(), feature_error=in_blocks.mean().item())
        return scores

    plan = TrainingPlan(
        "Pre-training",
        steps,
        recipe.batch_size,
        recipe.further_learning_rate if finished else recipe.learning_rate,
        minutes,
        recipe.rate_factors,
        loss=lambda student, batch: student(**batch)["loss"],
        muon=True,
        cpu_bfloat16=cpu_gains_from_bfloat16(shape.width, recipe.narrowest_bfloat16),
    )
    record = train_steps(
        student, tokenizer, make_batch, plan, hyperparameters, run.folder, lambda: measure(RECIPE.curve_pairs)
    )

    def write(folder: Path) -> None:
        FeatureMap.of(student.to_features, student.blocks).save(folder)
        read = task.texts[: skipped + taught.texts_reached(record["steps"] * batch_size)]
        sample = sample_record(read, task.held_out_texts, teacher.checkpoint, shape)
        final, earlier = {**measure(RECIPE.final_pairs), **sample}, finished.metrics if finished else {}
        save_pretrained(student.folded(), tokenizer, final, record, earlier, teacher.checkpoint.name, folder, run.out)

    return run.finish(write)


def _start(run: Run, finished: Finished | None, *inputs: object) -> None:
    inputs = (*inputs, finished and finished.model)
    if last_checkpoint(run.folder) and not run.was_started_with(*inputs):
        raise InputError(f"{run.folder} was started with another corpus or other options. Repeat those.")
    run.start(*inputs, keep=[CORPUS])
    (run.folder / TEACHER_OUTPUTS).mkdir(exist_ok=True)
    if finished:
        finished.mark(run)


def _narrowed(outputs: TeacherOutputs, shape: Shape, seed: int) -> tuple[BfpfForPreTraining, BfpfTokenizer]:
    cut, tokenizer = load_base(outputs.encoder.checkpoint.name, shape.layers)
    cut.config.prompt_length = cut.config.prompt_length if shape.prompt_length is None else shape.prompt_length
    model, tokenizer = narrow_start(cut, tokenizer, shape.width, outputs.texts[0], outputs[0], seed)
    restart_next_sentence_head(model)
    return model, tokenizer


def _reopened(folder: Path) -> tuple[BfpfForPreTraining, BfpfTokenizer]:
    model, tokenizer = load_whole(BfpfForPreTraining, folder), load_tokenizer(folder)
    adapt_embeddings(model)
    return model, tokenizer


def _token_counts(texts: Sequence[str], batches: TaughtBatches, size: int) -> torch.Tensor:
    rows = encode(batches.tokenizer, list(map(Example, texts[:50_000])), 512)
    return torch.tensor([token for row in rows for token in row.ids[1:-1]]).bincount(minlength=size).float()
