"""Entities in closed form: a ridge regression from each token's state and n-grams to its tags, under a CRF.

Shapes: T tokens, K tags.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional as F

from modeling_bfpf.base import BfpfPreTrainedModel

from ..data.entities.tags import to_tag_ids
from ..data.examples import Example
from ..inference.outputs import text_windows
from ..targets.base import Answer, Answered
from ..targets.entities import Entities, types_of
from . import ngrams
from .architecture import table_of
from .base import FrozenBase
from .ridge import Features, Ridge, Scaling

_PENALTY, _SHARPNESS, _TRANSITION_WEIGHT = 0.2, 8.0, 0.5
_MOST_TOKENS, _POOL_TOKENS = 40_000, 100_000


@torch.no_grad()
def fit_tags(
    model: BfpfPreTrainedModel,
    base: FrozenBase,
    targets: Sequence[Entities],
    examples: Answered,
    pool: Sequence[Example],
) -> None:
    """Fills the model's layer of tags, its transitions and its table. The `pool` only says which n-grams are common."""
    if not any(any(examples.answers[target.name]) for target in targets):
        return
    examples = examples.select(place for place, row in enumerate(examples.texts) if base.reader.tokenizer.ids(row.text))
    examples = examples.select(range(_first(examples.texts, _MOST_TOKENS)))
    tags = model.prompt.tags
    buckets = ngrams.buckets_for(2 * len(tags.bias))
    hashed, owners = _token_hashes(base, [*examples.texts, *pool[: _first(pool, _POOL_TOKENS)]])
    counts = ngrams.in_buckets(ngrams.without_rare(hashed, owners)[owners < len(examples)], buckets)
    owners, states = owners[owners < len(examples)], base.token_states(examples.texts)
    rows = Features(states, counts, [states.shape[1]])
    scaling = Scaling(rows, torch.ones(1), counts.getnnz(0) > 0)
    offsets = [base.reader.tokenizer.offsets(row.text) for row in examples.texts]
    table, first = torch.zeros(buckets, len(tags.bias)), 0
    for target in targets:
        answers = examples.answers[target.name]
        given = {place: answer for place, answer in enumerate(answers) if answer is not None}
        ridge = Ridge(scaling(rows[np.isin(owners, list(given))]), 1.0, _PENALTY) if any(answers) else None
        for names in target.tag_sets:
            columns, first = list(range(first, first + len(names))), first + len(names)
            if ridge:
                paths = [_path(offsets[place], answer, types_of(names)) for place, answer in given.items()]
                wanted = F.one_hot(torch.tensor(np.concatenate(paths)), len(names)).float()
                linear = scaling.undone(ridge.fit(_SHARPNESS * wanted)[0])
                tags.weight[columns], tags.bias[columns] = (
                    linear.weight.T.to(model.device),
                    linear.bias.to(model.device),
                )
                table[:, columns] = linear.table
                tags.moves[np.ix_([*columns, -1], [*columns, -1])] = _moves(paths, len(names)).to(model.device)
    if buckets:
        model.prompt.tag_ngrams, model.config.tag_buckets = table_of(table, model), buckets


def _first(texts: Sequence[Example], characters: int) -> int:
    """How many of the texts begin within this many characters."""
    return min(len(texts), 1 + int((np.cumsum([len(row.text) for row in texts]) < characters).sum()))


def _token_hashes(base: FrozenBase, texts: Sequence[Example]) -> tuple[sparse.csr_matrix, np.ndarray]:
    """(T, hashes), each token's from the window in which the model tags it, and the number of each token's text."""
    windows, places = text_windows(base.reader, texts)
    is_used = [
        first <= start + offset < last
        for window, (_, start, first, last) in zip(windows, places, strict=True)
        for offset in range(len(window.ids) - 2)
    ]
    owners = np.repeat([text for text, *_ in places], [last - first for *_, first, last in places])
    return ngrams.of_tokens(windows)[np.array(is_used)], owners


def _path(offsets: Sequence[tuple[int, int]], answer: Answer, types: Sequence[str]) -> list[int]:
    return to_tag_ids(offsets, sorted(span for span in answer if span.label in types), types)


def _moves(paths: Sequence[Sequence[int]], count: int) -> torch.Tensor:
    """How much likelier each tag is after another than anywhere. The last row and column are the text's edge."""
    pairs = np.full((count + 1, count + 1), 0.5)
    for path in paths:
        np.add.at(pairs, ([count, *path], [*path, count]), 1)
    return _TRANSITION_WEIGHT * torch.tensor(pairs * pairs.sum() / np.outer(pairs.sum(1), pairs.sum(0))).log().float()
