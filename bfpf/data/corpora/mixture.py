"""A sample of a corpus's passages in which no source drowns the others."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import islice

from ..options import ReadOptions, Source
from .documents import documents, passages, size

_FEWEST_TOKENS, _CHUNK = 2, 200_000


def sample_passages(sources: Sequence[Source], options: ReadOptions, characters: int, longest: int) -> list[str]:
    """Distinct passages in a random order, up to this many characters. A smaller sample is the start of a larger one.

    A source's share grows with the square root of its size (Conneau and Lample 2019). Memory follows the sample's size.
    """
    kept: list[tuple[float, str]] = []
    for source in sources:
        available = sum(map(len, _passages(source, options, longest)))
        keyed = ((_uniform(text) * available**0.5, text) for text in _passages(source, options, longest))
        while more := list(islice(keyed, _CHUNK)):
            kept = _first(sorted(kept + more), characters)
    return [text for _, text in kept]


def _first(keyed: list[tuple[float, str]], characters: int) -> list[tuple[float, str]]:
    keys: dict[str, float] = {}
    for key, text in keyed:
        if characters > 0 and text not in keys:
            keys[text], characters = key, characters - len(text)
    return [(key, text) for text, key in keys.items()]


def _passages(source: Source, options: ReadOptions, longest: int) -> Iterator[str]:
    for paragraphs in documents([source], options):
        for paragraph in paragraphs:
            yield from (text for text in passages(paragraph.strip(), longest) if size(text[:50]) >= _FEWEST_TOKENS)


def _uniform(text: str) -> float:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=6).digest()) / 2**48
