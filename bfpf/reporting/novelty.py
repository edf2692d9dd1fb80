"""Groups of a sheet's texts that have no like in an earlier sheet. Shapes: N texts, F features, K neighbours.

Each text starts with a score that says which sheet it is from, and takes the mean of its neighbours' a few times
over. Shuffling the two sheets shows how far chance would move a score, and only a group beyond that is reported.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import torch
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from torch import Tensor
from torch.nn import functional as F

from ..data.examples import Example
from ..data.texts import text_hash
from ..evaluation.tfidf import ngram_vectorizer
from ..inference.predictor import chunks
from ..messages import advance, progress
from ..storage.download import locate
from ..storage.folders import SHIPPED_BASE
from ..targets.base import Answered
from ..targets.labels import OneLabel
from .markup import wording_of
from .repeats import Repeats

Reader = Callable[[Sequence[Example]], list[Tensor]]

FEWEST_SEARCHED = 30  # different texts, in each sheet
_MOST_TEXTS = 15_000  # of each sheet. The others only join the groups that are found among these.
_CHUNK, _LONGEST, _DIRECTIONS = 1000, 128, 128
_WHITENING, _NGRAM_WEIGHT = 0.25, 0.6
_NEIGHBOURS, _STEPS, _SHUFFLES, _FALSE_ALARMS = 10, 3, 200, 0.05
# A score of 1 is a place with no old text, and 0.5 one that has grown threefold. Less is a change, and no new issue.
_LEAST_SCORE, _JOINING_SCORE = 0.5, 0.55
_NEAREST, _MOST_WITH_OLD = 5, 0.3  # If more of its texts have an old one so near, it is an old issue that has grown.
_FEWEST_TEXTS, _MOST_GROUPS = 8, 10


def base_reader() -> Reader:
    """The features that the package's base has learned from BERT."""
    from ..fitting.base import FrozenBase
    from ..fitting.task import Task
    from ..storage.feature_map import FeatureMap

    base = FrozenBase.open(SHIPPED_BASE, Task([OneLabel()], Answered([], {}), max_length=_LONGEST))
    to_features = FeatureMap.load(locate(SHIPPED_BASE))
    return lambda texts: to_features(torch.from_numpy(np.stack([entry["states"] for entry in base.compute(texts)])))


def new_groups(old: Sequence[Example], new: Sequence[Example], read: Reader | None = None) -> list[list[int]] | None:
    """The places among the rows `new` of each group's, the clearest group first, and its most typical text first.

    It is None if a sheet has too few different texts to search.
    """
    before, after = _copies(old), _copies(new)
    if min(len(before), len(after)) < FEWEST_SEARCHED:
        return None
    repeats = Repeats(before, after)
    fresh = [*repeats.risen, *(key for key in after if key not in before and key not in repeats.risen)]
    if len(fresh) < _FEWEST_TEXTS and not repeats.risen:
        return []
    earlier = [old[places[0]] for key, places in before.items() if key not in repeats.risen][:_MOST_TEXTS]
    read, sampled = read or base_reader(), min(len(fresh), _MOST_TEXTS)
    texts = [*(new[after[key][0]] for key in fresh[:sampled]), *earlier]
    with progress("Looking for new issues", len(texts)):
        blocks = _read(read, texts)
    project = _projection(texts, blocks)
    points = project(texts, blocks)
    groups = find_groups(points, sampled)
    if groups and len(fresh) > sampled:
        with progress("Finding their other texts", len(fresh) - sampled):
            parts = chunks(new[after[key][0]] for key in fresh[sampled:])
            others = torch.cat([project(part, _read(read, part)) for part in parts])
        groups = [members + (sampled + _joining(points, members, others)).tolist() for members in groups]
    for burst in repeats.bursts(points[: len(repeats.risen)], points[sampled:]):
        if (joined := next((members for members in groups if set(members) & set(burst)), None)) is None:
            groups.append(joined := [])
        joined += [member for member in burst if not any(member in members for members in groups)]
    return [[place for member in members for place in after[fresh[member]]] for members in groups]


def _copies(rows: Sequence[Example]) -> dict[str, list[int]]:
    """The places of the rows of each wording. The wordings are in a random order, which is always the same."""
    places = defaultdict[str, list[int]](list)
    for place, row in enumerate(rows):
        places[wording_of(row)].append(place)
    return {key: places[key] for key in sorted(places, key=lambda key: text_hash(Example(key)))}


def _read(read: Reader, texts: Sequence[Example]) -> list[Tensor]:
    parts = []
    for start in range(0, len(texts), _CHUNK):
        parts.append([block.half() for block in read(texts[start : start + _CHUNK])])
        advance(len(parts[-1][0]))
    return [torch.cat(blocks) for blocks in zip(*parts, strict=True)]


def _projection(texts: list[Example], blocks: list[Tensor]) -> Callable[[list[Example], list[Tensor]], Tensor]:
    """To points of length 1, on the main components of the topic's and the mean's features, and of the n-grams."""
    step = max(1, len(texts) // 6000)
    centres = [block[::step].float().mean(0) for block in blocks]

    def joined(parts: Sequence[Tensor]) -> Tensor:
        centred = [F.normalize(block.float() - centre) for block, centre in zip(parts, centres, strict=True)]
        return torch.cat(centred[-2:], 1)

    def cut(rows: Sequence[Example]) -> list[str]:
        return [row.text[:_LONGEST] for row in rows]

    _, spreads, axes = torch.linalg.svd(joined([block[::step] for block in blocks]), full_matrices=False)
    axes = (axes.T * spreads.clamp(min=1e-6) ** -_WHITENING)[:, :_DIRECTIONS]
    tfidf = ngram_vectorizer().set_params(max_features=30_000)
    counts = tfidf.fit_transform(cut(texts[::step]))
    svd = TruncatedSVD(min(_DIRECTIONS, *counts.shape), n_iter=2, random_state=0)
    usual = F.normalize(torch.from_numpy(svd.fit_transform(counts))).mean(0)

    def project(rows: list[Example], parts: list[Tensor]) -> Tensor:
        ngrams = F.normalize(F.normalize(torch.from_numpy(svd.transform(tfidf.transform(cut(rows))))) - usual)
        return F.normalize(torch.cat([F.normalize(joined(parts) @ axes), _NGRAM_WEIGHT * ngrams], 1))

    return project


def _nearest(queries: Tensor, points: Tensor, count: int) -> np.ndarray:
    return torch.cat([(part @ points.T).topk(count).indices for part in queries.split(_CHUNK)]).numpy()


def find_groups(points: Tensor, new: int) -> list[list[int]]:
    """The first `new` of the `points` (N, F) are the new sheet's."""
    count, neighbours = len(points), _nearest(points, points, _NEIGHBOURS)
    edges = sparse.csr_matrix(
        (np.ones(neighbours.size), (np.arange(count).repeat(_NEIGHBOURS), neighbours.ravel())), (count, count)
    )
    edges = edges.maximum(edges.T)
    means, is_new, generator = (
        edges.multiply(1 / edges.sum(1)).tocsr(),
        np.arange(count) < new,
        np.random.default_rng(0),
    )
    every = (np.stack([is_new, *(generator.permutation(is_new) for _ in range(_SHUFFLES))], 1) - new / count) / (
        1 - new / count
    )
    for _ in range(_STEPS):
        every = means @ every
    scores, standard = every[:, 0], every / every[:, 1:].std(1, keepdims=True).clip(min=1e-9)
    is_beyond_chance = standard[:, 0] > np.quantile(standard[:, 1:].max(0), 1 - _FALSE_ALARMS)
    is_free, groups = is_new.copy(), list[list[int]]()
    while (
        len(groups) < _MOST_GROUPS and (peak := np.where(is_free & is_beyond_chance, scores, -1)).max() > _LEAST_SCORE
    ):
        # A group grows from its best text, through the neighbours that score nearly as well.
        members, reached = [int(peak.argmax())], 0
        is_free[members[0]] = False
        while reached < len(members):
            near = neighbours[members[reached]]
            joining = near[is_free[near] & (scores[near] > _JOINING_SCORE * peak.max())]
            is_free[joining], members, reached = False, members + joining.tolist(), reached + 1
        has_old_like = (neighbours[members, :_NEAREST] >= new).any(1).mean()
        if len(members) >= _FEWEST_TEXTS and has_old_like < _MOST_WITH_OLD:
            likeness = points[members] @ points[members].mean(0)
            groups.append([members[place] for place in likeness.argsort(descending=True).tolist()])
    return groups


def _joining(points: Tensor, members: list[int], others: Tensor) -> np.ndarray:
    """Those of the `others` whose neighbours are mostly the group's."""
    centre = points[members].mean(0)
    near = (others @ centre >= (points[members] @ centre).min()).nonzero()[:, 0]
    return (
        near.numpy()[np.isin(_nearest(others[near], points, _NEIGHBOURS), members).mean(1) > 0.5]
        if len(near)
        else near.numpy()
    )
