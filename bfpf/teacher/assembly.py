"""The one way in which a head is made from features, answers and a pool: for training, the page and `review`."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..data.examples import Example
from ..targets.base import Answer
from ..targets.labels import LabelTarget
from .head import Head, fit_head, head_of_words
from .ridge import Blocks
from .self_training import self_train
from .settings import HeadSettings

MOST_EXAMPLES, MOST_POOL_TEXTS = 6000, 3000  # The regression inverts a matrix with a row for each.
_FEWEST_POOL_TEXTS = 300  # Self-training learns nothing from fewer.


class Assembled(NamedTuple):
    head: Head
    left_out: dict[int, np.ndarray]  # The logits of each text that it learned from, had that text been left out.


def assemble(
    target: LabelTarget,
    texts: Sequence[Example],
    rows: Callable[[list[int]], Blocks],
    words: Sequence[Tensor],
    answers: Mapping[int, Answer],
    pool: Sequence[int] = (),
    settings: HeadSettings = HeadSettings(),  # noqa: B008
) -> Assembled:
    """The head learns the `answers`, or with none the label `words`, and then self-trains on the `pool`.

    Those two name texts by their places, and `rows` gives the features of the texts at some places.
    """
    examples, left_out = list(answers), {}
    if examples:
        wanted = torch.from_numpy(target.encode(list(answers.values())))
        head, logits = fit_head(target, words, [texts[place] for place in examples], rows(examples), wanted, settings)
        left_out = dict(zip(examples, logits.numpy(), strict=True))
    else:
        head = head_of_words(target, words, rows(list(range(len(texts)))), settings)
    pool = list(pool[:MOST_POOL_TEXTS])
    if len(pool) >= _FEWEST_POOL_TEXTS and texts[0].pair is None:
        head, logits = self_train(head, [texts[place] for place in pool], rows(pool), len(examples), settings)
        left_out |= dict(zip(pool, logits.numpy(), strict=True))
    return Assembled(head, left_out)
