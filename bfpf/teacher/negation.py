"""Short texts that are made from the pool's clauses by negating and contrasting them.

Real texts seldom negate a complaint, so a student would take any 漏水 for one. The teacher labels these like the rest.
"""

import random
import re
from collections.abc import Iterator, Sequence

from ..data.examples import Example

NEGATIONS = "不没无未非别但却"  # with the words of contrast
_FACES_AND_HEARTS = (*range(0x1F600, 0x1F638), *range(0x1F92C, 0x1F92F), 0x1F970, *range(0x1F493, 0x1F498))
EMOJI = (*map(chr, _FACES_AND_HEARTS), *"👍👎👌👏❤💩")
_CLAUSE = re.compile(r"(?<![\u4e00-\u9fff\w])[\u4e00-\u9fff]{3,12}(?![\u4e00-\u9fff\w])")
_DEGREE = re.compile("(?:非常|特别|十分|比较|有点|真的?|很|太|挺|超级?)+(?=..?)")
_NEGATED = re.compile("一点[也都]不|不是很|不太|不怎么|并不|没有|不会|不是|不|没")
_BEFORE_A_QUALITY = ("不", "一点也不", "并不", "不太", "不算", "没那么", "不是很")
_BEFORE_A_CLAUSE = ("没有", "不会", "完全没有", "并没有", "从来没有", "没有出现", "一点都不")
_CONTRASTS = ("虽然{}，但是{}", "{}，但{}", "{}，不过{}", "本来担心{}，结果{}", "{}，可是{}", "{}，{}")


def negated_pieces(texts: Sequence[Example]) -> Iterator[Example]:
    """Each clause comes as it is and negated, and then in contrast with another. Some lend a word to an emoji."""
    generator = random.Random(0)
    clauses = list(dict.fromkeys(clause for row in texts for clause in _CLAUSE.findall(row.text[:300])))
    generator.shuffle(clauses)
    clauses.sort(key=lambda clause: len(clause) > 7)  # A short one is mostly a single judgement.
    for clause, other in zip(clauses, clauses[1:], strict=False):
        yield Example(clause)
        yield Example(_negated(clause, generator))
        yield Example(
            generator.choice(_CONTRASTS).format(clause, generator.choice([other, _negated(other, generator)]))
        )
        if generator.random() < 0.5:
            yield Example(clause[: generator.randint(2, 4)] + generator.choice(EMOJI))


def _negated(clause: str, generator: random.Random) -> str:
    if _NEGATED.search(clause) and "不错" not in clause:
        return _NEGATED.sub(generator.choice(["", "很"]), clause, count=1)
    if _DEGREE.search(clause):
        return _DEGREE.sub(generator.choice(_BEFORE_A_QUALITY), clause, count=1).removesuffix("了")
    return generator.choice(_BEFORE_A_CLAUSE) + clause.removesuffix("了")
