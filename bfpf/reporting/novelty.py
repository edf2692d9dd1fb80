"""Groups of a period's texts that have no like in the periods before it. Shapes: N texts, F features.

Each text starts with a score that says whether it is of that period, and takes the mean of its neighbours' a few times
over. Shuffling the texts shows how far chance would move a score, and only a group beyond that is reported.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import gumbel_r
from torch import Tensor
from torch.nn import functional as F

from ..data.examples import Example
from ..data.texts import text_hash
from ..messages import advance, progress
from .markup import wording_of
from .new_words import NewWords
from .points import Points, Reader, base_reader, nearest
from .repeats import Repeats

FEWEST_SEARCHED = 30  # different texts, in a new sheet and before it
_MOST_TEXTS = 15_000  # of a period. The others only join the groups that are found among these.
_NEIGHBOURS, _STEPS, _SHUFFLES, _FALSE_ALARMS = 10, 3, 200, 0.05
_LEAST_GROWTH, _JOINING_SCORE = 3, 0.55  # A place that has grown less is a change, and no new issue.
_NEAREST, _MOST_WITH_OLD = 5, 0.3  # If more of its texts have an old one so near, it is an old issue that has grown.
_FEWEST_TEXTS, _MOST_GROUPS = 8, 10
_WORDS_FALSE_ALARMS = 0.01
_SAME_ISSUE = 0.8  # the cosine of two groups' centres
_EARLIER, _FEWEST_EARLIER = 3, 300  # The earlier texts that a period is compared with, as a multiple of its own.


class Issue(NamedTuple):
    start: int  # the number of the period in which it was found
    rows: list[tuple[int, int]]  # each one's period, and its place there. The most typical text comes first.


@dataclass
class _Group:
    start: int
    keys: list[str]  # of its wordings
    centre: Tensor


def new_groups(old: Sequence[Example], new: Sequence[Example], read: Reader | None = None) -> list[list[int]] | None:
    """The places among the rows `new` of each group's, the clearest group first, and its most typical text first.

    It is None if a sheet has too few different texts to search.
    """
    issues = None if len(_copies(new)) < FEWEST_SEARCHED else find_issues([old, new], read)
    return None if issues is None else [[place for _, place in issue.rows] for issue in issues]


def find_issues(periods: Sequence[Sequence[Example]], read: Reader | None = None) -> list[Issue] | None:
    """Each has its rows in the period where it was found, and in the later ones. None if no period can be searched."""
    copies = list(map(_copies, periods))
    texts = {key: rows[places[0]] for rows, own in zip(periods, copies, strict=True) for key, places in own.items()}
    firsts = {key: number for number, own in reversed(list(enumerate(copies))) for key in own}
    before = np.bincount(list(firsts.values()), minlength=len(periods)).cumsum()
    if not (
        searched := [
            n for n in range(1, len(periods)) if before[n - 1] >= FEWEST_SEARCHED and len(copies[n]) >= _FEWEST_TEXTS
        ]
    ):
        return None
    order, earlier = (
        sorted(texts, key=lambda key: text_hash(Example(key))),
        Counter[str](),
    )  # The order is a random one.
    with progress("Looking for new issues", len(periods)):
        search = _Search(
            Points({key: texts[key] for key in order}, read or base_reader()),
            {key: firsts[key] for key in order},
            len(searched),
        )
        for number, own in enumerate(copies):
            counts = {key: len(places) for key, places in own.items()}
            if number in searched:
                search.add(number, Repeats(earlier, counts))
            earlier.update(counts)
            advance(1)
    return [
        Issue(
            group.start,
            [
                (number, place)
                for key in group.keys
                for number in range(group.start, len(periods))
                for place in copies[number].get(key, ())
            ],
        )
        for group in search.groups
    ]


@dataclass
class _Search:
    points: Points
    firsts: Mapping[str, int]  # the period in which each wording first came
    periods: int  # that are searched, and so share the chance of a false alarm
    groups: list[_Group] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.words = NewWords(self.firsts, _FEWEST_TEXTS)

    def add(self, number: int, repeats: Repeats) -> None:
        """Adds a period's groups. One that is like an earlier period's is the same issue."""
        own = [key for key, first in self.firsts.items() if first == number and key not in repeats.risen]
        if len(fresh := [*repeats.risen, *own][:_MOST_TEXTS]) < _FEWEST_TEXTS and not repeats.risen:
            return
        earlier = [key for key, first in self.firsts.items() if first < number and key not in repeats.risen]
        every = self.points[[*fresh, *earlier[: min(_MOST_TEXTS, max(_FEWEST_EARLIER, _EARLIER * len(fresh)))]]]
        found = find_groups(every, len(fresh), _FALSE_ALARMS / self.periods)
        for burst in repeats.bursts(every[: len(repeats.risen)], every[len(fresh) :], self.periods):
            if (joined := next((members for members in found if set(members) & set(burst)), None)) is None:
                found.append(joined := [])
            joined += [member for member in burst if not any(member in members for members in found)]
        searched = set(fresh)
        others = [key for key, first in self.firsts.items() if found and first >= number and key not in searched]
        of_others = self.points[others]
        for members in found:
            self._take(
                number,
                [fresh[member] for member in members],
                [others[place] for place in _joining(every, members, of_others)],
            )
        for keys, later in self.words.of(number, _WORDS_FALSE_ALARMS / self.periods):
            likeness = (points := self.points[keys]) @ points.mean(0)
            self._take(
                number,
                [keys[place] for place in likeness.argsort(descending=True).tolist()],
                list(compress(later, _are_near(points, self.points[later], 0.5))),
            )

    def _take(self, number: int, keys: list[str], joining: list[str]) -> None:
        centre, taken = F.normalize(self.points[keys].mean(0), dim=0), {key for own in self.groups for key in own.keys}
        group = next((own for own in self.groups if _is_same(own, keys, centre)), None)
        free = [key for key in keys if key not in taken]
        if not group and 2 * len(free) > len(keys) and sum(own.start == number for own in self.groups) < _MOST_GROUPS:
            self.groups.append(group := _Group(number, [], centre))
        if group:
            group.keys += [*free, *(key for key in joining if key not in taken)]


def _is_same(group: _Group, keys: Sequence[str], centre: Tensor) -> bool:
    return bool(group.centre @ centre > _SAME_ISSUE) or 2 * len(set(keys).intersection(group.keys)) > len(keys)


def _copies(rows: Sequence[Example]) -> dict[str, list[int]]:
    """The places of the rows of each wording."""
    places = defaultdict[str, list[int]](list)
    for place, row in enumerate(rows):
        places[wording_of(row)].append(place)
    return places


def find_groups(points: Tensor, new: int, false_alarms: float) -> list[list[int]]:
    """The first `new` of the `points` (N, F) are the new sheet's."""
    count, neighbours = len(points), nearest(points, points, _NEIGHBOURS)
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
    is_beyond_chance = standard[:, 0] > gumbel_r.isf(false_alarms, *gumbel_r.fit(standard[:, 1:].max(0)))
    # A score is 0 at a place with the usual share of new texts, and 1 at one with no old text.
    ratio = (count - new) / new
    least = (_LEAST_GROWTH - 1) / (_LEAST_GROWTH + min(ratio, _EARLIER))
    is_free, groups = is_new.copy(), list[list[int]]()
    while len(groups) < _MOST_GROUPS and (peak := np.where(is_free & is_beyond_chance, scores, -1)).max() > least:
        # A group grows from its best text, through the neighbours that score nearly as well.
        members, reached = [int(peak.argmax())], 0
        is_free[members[0]] = False
        while reached < len(members):
            near = neighbours[members[reached]]
            joining = near[is_free[near] & (scores[near] > _JOINING_SCORE * peak.max())]
            is_free[joining], members, reached = False, members + joining.tolist(), reached + 1
        has_old_like = (neighbours[members, :_NEAREST] >= new).any(1).mean()
        if len(members) >= _FEWEST_TEXTS and has_old_like < _MOST_WITH_OLD * min(max(1, ratio), _EARLIER):
            likeness = points[members] @ points[members].mean(0)
            groups.append([members[place] for place in likeness.argsort(descending=True).tolist()])
    return groups


def _are_near(members: Tensor, others: Tensor, quantile: float) -> Tensor:
    """Whether each of the `others` is more like the members than that share of them are like the rest."""
    total = members.sum(0)
    return others @ F.normalize(total, dim=0) >= (members * F.normalize(total - members)).sum(1).quantile(quantile)


def _joining(points: Tensor, members: list[int], others: Tensor) -> np.ndarray:
    """Those of the `others` whose neighbours are mostly the group's."""
    near = _are_near(points[members], others, 0.1).nonzero()[:, 0]
    return (
        near.numpy()[np.isin(nearest(others[near], points, _NEIGHBOURS), members).mean(1) > 0.5]
        if len(near)
        else near.numpy()
    )
