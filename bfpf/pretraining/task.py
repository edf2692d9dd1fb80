"""A corpus as training pairs and held-out pairs, read before any model is opened."""

from dataclasses import dataclass
from pathlib import Path

from ..data.corpora.documents import as_sources
from ..data.corpora.sentence_pairs import Pairs, Segments
from ..data.options import ReadOptions, Source


@dataclass(frozen=True)
class Task:
    train: Pairs
    held_out: Pairs


def read_task(corpus: Source, test: Source | None, reading: ReadOptions, max_length: int, scratch: Path) -> Task:
    """The text is kept in Arrow files in the folder `scratch`."""
    scratch.mkdir(parents=True, exist_ok=True)
    text = Segments(as_sources(corpus), reading.for_training(), max_length // 2, scratch / "train.arrow")
    if test is None:
        return Task(*text.split())
    return Task(
        text.pairs(), Segments(as_sources(test), reading.for_test(), max_length // 2, scratch / "eval.arrow").pairs()
    )
