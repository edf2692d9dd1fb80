"""A pool for users who have none: crops of the examples, partly rewritten by a masked language model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from modeling_bfpf import BfpfForPreTraining
from tokenization_bfpf import BfpfTokenizer

from ..data.examples import Example
from ..distill.pool import LabellingBudget, affordable
from ..distill.soft_labels import SoftLabels
from ..distill.teacher import Teacher
from ..inference.batching import Batch, Encoded, encode, plain_copy
from ..inference.piecewise import PiecewiseTokenizer
from ..inference.torch_backend import best_device, inference, tensors
from ..messages import log, progress
from ..storage.checkpoints import load_base
from ..training.processes import run_batches
from ..training.stages import Checkpoint
from .recipe import PoolRecipe

_CROP = (6, 24)
_REWRITTEN = 0.3
_CHOICES = 20


@dataclass(frozen=True)
class GeneratedPool:
    writer: Checkpoint
    examples: list[Example]
    seed: int
    recipe: PoolRecipe
    budget: LabellingBudget

    def label(self, teacher: Teacher) -> SoftLabels:
        log.info(
            "No --unlabeled text was given, so the teacher writes some. Real text does better; --quick skips this."
        )
        model, tokenizer = load_base(self.writer.name, whole=True)
        most = len(self.examples) * self.recipe.generated_per_example
        if self.budget.time:  # Each text is written and then labelled.
            most = max(1, self.budget.count(teacher, self.examples * self.recipe.generated_per_example) // 2)
        texts = rewrite(
            model.to(best_device()), tokenizer, self.examples, most, self.recipe.generated_tokens, self.seed
        )
        with progress("Labelling the generated texts", len(texts)):
            return teacher.label(texts)


def rewrite(
    model: BfpfForPreTraining, tokenizer: BfpfTokenizer, rows: Sequence[Example], most: int, tokens: int, seed: int
) -> list[Example]:
    """Up to `most` new texts, of up to `tokens` tokens in all."""
    generator = np.random.default_rng(seed)
    plain = plain_copy(tokenizer.backend_tokenizer)
    originals = encode(PiecewiseTokenizer(plain), rows, tokenizer.model_max_length - 8)
    turns = np.resize(generator.permutation(len(rows)), min(most, tokens // _CROP[0]))
    masked = [_crop_and_mask(originals[turn], tokenizer, generator) for turn in turns]
    masked = masked[: affordable([len(row.ids) for row in masked], tokens)]
    unusable = torch.tensor(tokenizer.all_special_ids)

    def candidates(batch: Batch) -> list[np.ndarray]:
        """For each row, (masks, 2, choices): the likeliest tokens and their scores."""
        inputs = tensors(batch, model)
        holes = inputs["input_ids"] == tokenizer.mask_token_id
        with inference(model, approximate=True):
            words = model._pretraining(
                inputs["input_ids"], inputs["attention_mask"].bool(), inputs["token_type_ids"], None, holes
            )[1]
        top = words.float().cpu().index_fill(1, unusable, -1e4)[:, : len(tokenizer)].topk(_CHOICES)
        return [part.numpy() for part in torch.stack([top.indices, top.values], 1).split(holes.sum(1).tolist())]

    with progress("Generating texts", len(masked)):
        fillers = run_batches(candidates, masked, model)
    result = []
    for row, found in zip(masked, fillers, strict=True):
        ids, types = np.array(row.ids), np.array(row.types)
        picks = (found[:, 1] / 1.5 + generator.gumbel(size=found[:, 1].shape)).argmax(1)
        ids[ids == tokenizer.mask_token_id] = found[np.arange(len(found)), 0, picks]
        text, pair = (plain.decode(ids[types == side].tolist()) for side in (0, 1))
        result.append(Example(text, pair if types.any() else None))
    return result


def _crop_and_mask(row: Encoded, tokenizer: BfpfTokenizer, generator: np.random.Generator) -> Encoded:
    ids, types = row.ids, row.types
    if not any(types):  # a crop would change how the two texts of a pair relate
        length = int(generator.integers(*_CROP))
        start = 1 + int(generator.integers(max(1, len(ids) - 1 - length)))
        ids = [ids[0], *ids[start:-1][:length], ids[-1]]
        types = [0] * len(ids)
    holes = (generator.random(len(ids)) < _REWRITTEN) & ~np.isin(ids, tokenizer.all_special_ids)
    return Encoded(np.where(holes, tokenizer.mask_token_id, ids).tolist(), types)
