"""The words that tell a group of texts from the others."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence

_MOST_WORDS, _LONGEST_TEXT = 5, 200
_WORD = re.compile(r"[\u3400-\u9fff]{2,}|[a-z][a-z\d]{2,}")
_EMPTY = re.compile(
    "一个|这个|那个|什么|怎么|为什么|如何|可以|就是|还是|但是|而且|因为|所以|如果|已经|[我你他]们|自己|一下|[这那][么样]|现在|the|and"
)


def words_of(text: str) -> set[str]:
    """Whole words, by jieba's dictionary."""
    import jieba

    jieba.setLogLevel(logging.WARNING)
    return {
        word for word in jieba.cut(text[:_LONGEST_TEXT].lower()) if _WORD.fullmatch(word) and not _EMPTY.fullmatch(word)
    }


def telling_words(groups: Sequence[Sequence[str]], others: Iterable[str] = ()) -> list[list[str]]:
    """For each group of texts, the words that many of its texts have, and few of the other groups or the `others`."""
    counts = [Counter(word for text in texts for word in words_of(text)) for texts in groups]
    everywhere, telling = sum(counts, Counter(word for text in others for word in words_of(text))), []
    for inside in counts:
        ranked = sorted(inside, key=lambda word: (-(inside[word] ** 2) / (everywhere[word] + 3), word))
        words: list[str] = []
        for word in (word for word in ranked[:100] if inside[word] > 1 and len(words) < _MOST_WORDS):
            words += [word] * all(word not in other and other not in word for other in words)
        telling.append(words)
    return telling
