"""Unlabelled text for when the user has none: crops of the examples, partly rewritten by the parent."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ..backend import inference, tensors
from ..batching import Batch, Encoded, encode, plain_copy
from ..rows import Row
from ..teaching import affordable, run_batches

_CROP = (6, 24)
_REWRITTEN = 0.3
_CHOICES = 20


def rewrite(parent: Any, tokenizer: Any, rows: Sequence[Row], most: int, tokens: int, seed: int) -> list[Row]:
    """Up to `most` new texts, of up to `tokens` tokens in all."""
    generator = np.random.default_rng(seed)
    plain = plain_copy(tokenizer.backend_tokenizer)
    originals = encode(plain, rows, tokenizer.model_max_length - 8)
    turns = np.resize(generator.permutation(len(rows)), min(most, tokens // _CROP[0]))
    masked = [_crop_and_mask(originals[turn], tokenizer, generator) for turn in turns]
    masked = masked[: affordable([len(row.ids) for row in masked], tokens)]
    unusable = torch.tensor(tokenizer.all_special_ids)

    def candidates(batch: Batch) -> list[np.ndarray]:
        """For each row, (masks, 2, choices): the likeliest tokens and their scores."""
        inputs = tensors(batch, parent)
        holes = inputs["input_ids"] == tokenizer.mask_token_id
        with inference(parent):
            words = parent._pretraining(
                inputs["input_ids"], inputs["attention_mask"].bool(), inputs["token_type_ids"], None, holes
            )[1]
        top = words.float().cpu().index_fill(1, unusable, -1e4)[:, : len(tokenizer)].topk(_CHOICES)
        return [part.numpy() for part in torch.stack([top.indices, top.values], 1).split(holes.sum(1).tolist())]

    result = []
    for row, found in zip(masked, run_batches("Parent writes texts", candidates, masked, parent), strict=True):
        ids, types = np.array(row.ids), np.array(row.types)
        picks = (found[:, 1] / 1.5 + generator.gumbel(size=found[:, 1].shape)).argmax(1)
        ids[ids == tokenizer.mask_token_id] = found[np.arange(len(found)), 0, picks]
        text, pair = (plain.decode(ids[types == side].tolist()) for side in (0, 1))
        result.append(Row(text, pair if types.any() else None, "a generated text", {}))
    return result


def _crop_and_mask(row: Encoded, tokenizer: Any, generator: np.random.Generator) -> Encoded:
    ids, types = row.ids, row.types
    if not any(types):  # a crop would change how the two texts of a pair relate
        length = int(generator.integers(*_CROP))
        start = 1 + int(generator.integers(max(1, len(ids) - 1 - length)))
        ids = [ids[0], *ids[start:-1][:length], ids[-1]]
        types = [0] * len(ids)
    holes = (generator.random(len(ids)) < _REWRITTEN) & ~np.isin(ids, tokenizer.all_special_ids)
    return Encoded(np.where(holes, tokenizer.mask_token_id, ids).tolist(), types)
