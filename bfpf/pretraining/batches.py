"""The batches from which a base learns, as a function of draw numbers."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

import numpy as np
import torch

from modeling_bfpf import BfpfConfig
from modeling_bfpf.template import MASK
from tokenization_bfpf import BfpfTokenizer

from ..data.examples import Example
from ..data.sampling import shuffled
from ..inference.batching import IGNORE, Batch, encode, pad, plain_copy
from ..inference.piecewise import PiecewiseTokenizer
from .recipe import BaseRecipe
from .teacher import STEP, TeacherOutputs


def visits(shards: int, passes: int, window: int) -> list[int]:
    """The order in which shards are trained on. All the passes over one fall within `window` shards of its first.

    So the teacher's outputs for older shards can be deleted, however large the corpus is.
    """
    lag = min(shards, window / passes)
    times = sorted((shard + turn * lag, shard) for shard in range(shards) for turn in range(passes))
    return [shard for _, shard in times]


class TaughtBatches:
    """The last shard of `outputs` is held out."""

    def __init__(
        self,
        outputs: TeacherOutputs,
        tokenizer: BfpfTokenizer,
        config: BfpfConfig,
        recipe: BaseRecipe,
        passes: int,
        seed: int,
    ) -> None:
        self._outputs, self._recipe, self._seed, self._config = outputs, recipe, seed, config
        self.tokenizer = PiecewiseTokenizer(plain_copy(tokenizer.backend_tokenizer))
        self._before_text = [
            config.cls_token_id,
            *(config.mask_token_id if token == MASK else token for token in (config.template_ids or [])[:-1]),
        ]
        sizes = list(map(len, outputs.texts[:-1]))
        self._visits = visits(len(sizes), passes, recipe.window)
        self._starts = np.array([0, *accumulate(sizes[shard] for shard in self._visits)])
        self._shard = lru_cache(maxsize=3)(outputs.__getitem__)
        self._last_visit = {shard: visit for visit, shard in enumerate(self._visits)}
        count = outputs[0].features.shape[2]
        self.components = [count, *(min(count, most) for most in recipe.components)]

    def __call__(self, draws: Sequence[int]) -> Batch:
        rows = []
        for draw in draws:
            visit = min(int(self._starts.searchsorted(draw, "right")), len(self._visits)) - 1
            shard = self._visits[visit]
            size = len(self._outputs.texts[shard])
            rows.append((shard, shuffled(visit * size + int(draw - self._starts[visit]) % size, size, self._seed)))
        self._drop_finished(visit)
        return self.of(rows, np.random.default_rng([self._seed, draws[0], 2]))

    def texts_reached(self, draws: int) -> int:
        """In the shards that this many draws have reached, which are the first ones."""
        return sum(len(self._outputs.texts[shard]) for shard in set(self._visits[: self._starts.searchsorted(draws)]))

    def _drop_finished(self, visit: int) -> None:
        """The two visits before this one stay, for a run that resumes from a checkpoint in them."""
        if visit >= 3 and self._last_visit[shard := self._visits[visit - 3]] == visit - 3:
            self._outputs.drop(shard)

    def of(self, rows: Sequence[tuple[int, int]], generator: np.random.Generator | None = None) -> Batch:
        """For pairs of a shard and a place in it, sorted by length. With a `generator`, some tokens are masked."""
        texts = [Example(self._outputs.texts[shard][place]) for shard, place in rows]
        tokens = [row.ids[1:-1] for row in encode(self.tokenizer, texts, self._outputs.encoder.max_length)]
        order = sorted(range(len(rows)), key=lambda index: len(tokens[index]))
        inputs = self._inputs([tokens[index] for index in order], generator)
        return {**inputs, **self._targets([rows[index] for index in order])}

    def _inputs(self, tokens: list[list[int]], generator: np.random.Generator | None) -> Batch:
        config, words = self._config, np.concatenate(tokens).astype(np.int64)
        is_masked = generator.random(len(words)) < self._recipe.masked if generator else np.zeros(len(words), bool)
        shown = np.split(np.where(is_masked, config.mask_token_id, words), np.cumsum(list(map(len, tokens)))[:-1])
        ids = pad([[*self._before_text, *row, config.sep_token_id] for row in shown])
        lengths = np.array([[len(self._before_text) + len(row) + 1] for row in tokens])
        shifts = np.zeros_like(lengths)
        if generator:
            room = (config.max_position_embeddings - lengths).clip(1)
            shifts = generator.integers(room) * (generator.random(room.shape) < self._recipe.shifted)
        mask = np.arange(ids.shape[1]) < lengths
        return {"ids": ids, "mask": mask, "shifts": shifts, "words": np.where(is_masked, words, IGNORE)}

    def _targets(self, rows: Sequence[tuple[int, int]]) -> Batch:
        states = torch.cat([self._shard(shard).states[place] for shard, place in rows])
        features = torch.stack([self._shard(shard).features[place] for shard, place in rows])
        leading = torch.cat([features[:, block, :count] for block, count in enumerate(self.components[1:])], 1)
        return {"states": (states * STEP).numpy(), "features": (leading * STEP).numpy()}
