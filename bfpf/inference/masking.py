"""Batches of masked next-sentence pairs, for pre-training and for measuring it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tokenization_bfpf import BfpfTokenizer

from ..data.corpora.sentence_pairs import Pairs
from ..data.examples import Example
from .batching import IGNORE, Batch, collate, encode, plain_copy
from .piecewise import PiecewiseTokenizer


@dataclass(frozen=True)
class Masking:
    rate: float
    swapped: float = 0.0  # this fraction of the chosen tokens get a random token, and as many stay unchanged


TRAINING = Masking(0.25, swapped=0.05)
MEASURING = Masking(0.15)


class Batches:
    """Batches as a function of draw numbers: masks are fresh at every draw, and the same on every run."""

    def __init__(self, pairs: Pairs, tokenizer: BfpfTokenizer, masking: Masking, limit: int, seed: int) -> None:
        self.pairs, self.masking, self.limit, self.seed = pairs, masking, limit, seed
        self.tokenizer = PiecewiseTokenizer(plain_copy(tokenizer.backend_tokenizer))
        self.special, self.mask_id = tokenizer.all_special_ids, tokenizer.mask_token_id

    def __call__(self, draws: Sequence[int]) -> Batch:
        drawn = np.array([self.pairs.draw(number, self.seed) for number in draws])
        firsts, seconds = (map(self.pairs.source.text, drawn[:, side].tolist()) for side in (0, 1))
        rows = [Example(first, second) for first, second in zip(firsts, seconds, strict=True)]
        batch = collate(encode(self.tokenizer, rows, self.limit))
        labels = np.full_like(batch["input_ids"], IGNORE)
        maskable = batch["attention_mask"] & ~np.isin(batch["input_ids"], self.special)
        for number, ids, mask, target in zip(draws, batch["input_ids"], maskable, labels, strict=True):
            generator = np.random.default_rng([self.seed, number, 1])
            text = np.flatnonzero(mask)
            chosen = generator.permutation(text)[: max(bool(self.masking.rate), round(len(text) * self.masking.rate))]
            target[chosen] = ids[chosen]
            luck = generator.random(len(chosen))
            swapped = chosen[luck < self.masking.swapped]
            ids[swapped] = generator.integers(self.tokenizer.plain.get_vocab_size(), size=len(swapped))
            ids[chosen[luck >= 2 * self.masking.swapped]] = self.mask_id
        return {**batch, "labels": labels, "next_sentence_label": drawn[:, 2].copy()}
