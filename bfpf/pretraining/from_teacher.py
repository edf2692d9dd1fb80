"""`bfpf pretrain --teacher`: a narrow model learns from BERT, beside the masked-LM and next-sentence losses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from transformers import set_seed

from ..data.examples import Example
from ..inference.batching import Batch, encode
from ..inference.masked_lm import text_limit
from ..inference.masking import Batches, Masking
from ..inference.torch_backend import tensors
from ..messages import InputError, log
from ..storage.checkpoints import DEFAULT_LAYERS, load_base, load_tokenizer, read_config
from ..storage.download import locate
from ..storage.feature_map import FeatureMap
from ..storage.folders import Json, Name
from ..storage.saving import TEACHER_OUTPUTS
from ..teacher.features import templates
from ..teacher.features.cloze import ClozeEncoder
from ..teacher.features.features import WINDOW
from ..teacher.features.int8 import precision
from ..training.options import NARROWEST, Hyperparameters, part_of_width
from ..training.runs import Run
from ..training.stages import Checkpoint
from ..training.trainer import TrainingPlan, fit
from .batches import TaughtBatches
from .recipe import RECIPE, BaseRecipe
from .report import observe, save_pretrained
from .scratch import damp_next_sentence, restart_next_sentence_head
from .student import Distillation, narrow_start
from .task import Task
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
) -> Path:
    """The teacher reads each shard of the task's texts when training first reaches it."""
    texts, size = task.texts, recipe.shard_texts
    shards = [texts[start : start + size] for start in range(0, len(texts), size)]
    (run.folder / TEACHER_OUTPUTS).mkdir(exist_ok=True)
    outputs = TeacherOutputs(teacher, [*shards, task.held_out_texts], run.folder / TEACHER_OUTPUTS)
    steps = hyperparameters.steps(len(texts), recipe.batch_size, recipe.epochs)
    batch_size = hyperparameters.batch_size or recipe.batch_size
    log.info(f"The teacher reads {sum(map(len, texts)):,} characters in {len(texts):,} texts, over {steps:,} steps.")

    set_seed(hyperparameters.seed)
    cut, tokenizer = load_base(teacher.checkpoint.name, shape.layers)
    cut.config.prompt_length = cut.config.prompt_length if shape.prompt_length is None else shape.prompt_length
    model, tokenizer = narrow_start(cut, tokenizer, shape.width, shards[0], outputs[0], hyperparameters.seed)
    del cut
    restart_next_sentence_head(model)
    damp_next_sentence(model, recipe.next_sentence_gradient)
    passes = math.ceil((steps - 1) * batch_size / len(texts)) or 1
    taught = TaughtBatches(outputs, tokenizer, model.config, recipe, passes, hyperparameters.seed)
    student = Distillation(model, _token_counts(texts, taught, len(tokenizer)), taught.components, recipe)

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
            in_states, in_blocks = student.errors(*student.read_batch(inputs), inputs)
            scores[name].update(state_error=in_states.item(), feature_error=in_blocks.mean().item())
        return scores

    plan = TrainingPlan(
        "Pre-training",
        steps,
        recipe.batch_size,
        recipe.learning_rate,
        minutes,
        recipe.rate_factors,
        loss=lambda student, batch: student(**batch)["loss"],
        muon=True,
    )
    record = fit(student, tokenizer, make_batch, plan, hyperparameters, run.folder, lambda: measure(RECIPE.curve_pairs))

    def write(folder: Path) -> None:
        FeatureMap.of(student.to_features, student.blocks).save(folder)
        final = {**measure(RECIPE.final_pairs), "characters": taught.characters(record["steps"] * batch_size)}
        save_pretrained(student.folded(), tokenizer, final, record, {}, teacher.checkpoint.name, folder, run.out)

    return run.finish(write)


def _token_counts(texts: Sequence[str], batches: TaughtBatches, size: int) -> torch.Tensor:
    rows = encode(batches.tokenizer, list(map(Example, texts[:50_000])), 512)
    return torch.tensor([token for row in rows for token in row.ids[1:-1]]).bincount(minlength=size).float()
