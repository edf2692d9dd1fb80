"""Short texts that are made from the pool's clauses by negating and contrasting them.

Real texts seldom negate a complaint, so a student would take any 漏水 for one.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from ..data.examples import Example
from ..inference.outputs import Outputs

NEGATIONS = "不没无未非别但却"  # with the words of contrast
_FACES_AND_HEARTS = (*range(0x1F600, 0x1F638), *range(0x1F92C, 0x1F92F), 0x1F970, *range(0x1F493, 0x1F498))
EMOJI = (*map(chr, _FACES_AND_HEARTS), *"👍👎👌👏❤💩")
_CLAUSE = re.compile(r"(?<![\u4e00-\u9fff\w])[\u4e00-\u9fff]{3,10}(?![\u4e00-\u9fff\w])")
_PARTICLES = "了的啊呀吧啦哦呢"
_DEGREE = re.compile("(?:非常|特别|十分|比较|有点|真的?|很|太|挺|超级?)+(?=..?)")
_NEGATED = re.compile("一点[也都]不|不是很|不太|不怎么|并不|不会|不(?!错)|没(?:有|什么)?")
_BEFORE_A_QUALITY = ("不", "不", "不", "一点也不", "并不", "不太", "不算", "毫不")
_BEFORE_AN_EVENT = ("不", "不", "没", "没有", "不会", "从不", "不容易", "没什么")
_CONTRASTS = ("虽然{}，但是{}", "{}，但{}", "{}，不过{}", "本来担心{}，结果{}", "{}，可是{}")


def negations(texts: Sequence[Example]) -> Iterator[tuple[Example, Example]]:
    """Clauses of the texts, each with its negation."""
    generator = random.Random(0)
    return ((Example(clause), Example(_negated(clause, generator))) for clause in _varied_clauses(texts))


def with_emoji(clauses: Sequence[Example]) -> list[Example]:
    """Each emoji after the first word of a clause."""
    return [Example(clause.text[:2] + emoji) for clause, emoji in zip(clauses, EMOJI * 2, strict=False)]


def contrasts(pieces: Outputs) -> Outputs:
    """Pairs of pieces joined by a word of contrast. The second decides what is meant, so no teacher need read them."""
    generator = random.Random(0)
    texts = [
        Example(generator.choice(_CONTRASTS).format(generator.choice(pieces.texts).text, second.text))
        for second in pieces.texts
    ]
    return replace(pieces, texts=texts)


def _varied_clauses(texts: Sequence[Example]) -> list[str]:
    """A clause ends in what it says of its subject. Each ending comes once, the commonest first, and then again."""
    by_ending = defaultdict(list)
    for clause in dict.fromkeys(clause for row in texts for clause in _CLAUSE.findall(row.text[:300])):
        if len(bare := clause.rstrip(_PARTICLES)) > 2:
            by_ending[bare[-2:]].append(bare)
    groups = [sorted(clauses, key=lambda clause: abs(len(clause) - 5)) for clauses in by_ending.values()]
    groups.sort(key=lambda clauses: -len(clauses))
    return list(filter(None, chain.from_iterable(zip_longest(*(clauses[:3] for clauses in groups)))))


def _negated(clause: str, generator: random.Random) -> str:
    if _NEGATED.search(clause):
        return _NEGATED.sub(lambda word: "有" if "没" in word[0] else generator.choice(["", "很"]), clause, count=1)
    if _DEGREE.search(clause):
        return _DEGREE.sub(generator.choice(_BEFORE_A_QUALITY), clause, count=1)
    if "有" in clause:
        return clause.replace("有", "没有", 1)
    return clause[:-2] + generator.choice(_BEFORE_AN_EVENT) + clause[-2:]
