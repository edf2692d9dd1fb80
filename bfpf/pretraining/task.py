"""A corpus as training pairs and held-out pairs, read before any model is opened."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..data.corpora.documents import as_sources
from ..data.corpora.mixture import sample_passages
from ..data.corpora.sentence_pairs import Pairs, Segments
from ..data.options import ReadOptions, Source
from ..messages import InputError
from .recipe import BaseRecipe

CORPUS = "corpus"  # the folder, within the work folder, of each process's Arrow files
_FEWEST_PASSAGES = 20


@dataclass(frozen=True)
class Task:
    train: Pairs
    held_out: Pairs
    texts: Sequence[str] = ()  # for a teacher to read
    held_out_texts: Sequence[str] = ()


def read_task(corpus: Source, test: Source | None, reading: ReadOptions, max_length: int, scratch: Path) -> Task:
    """The text is kept in Arrow files in the folder `scratch`."""
    scratch.mkdir(parents=True, exist_ok=True)
    text = Segments(as_sources(corpus), reading.for_training(), max_length // 2, scratch / "train.arrow")
    if test is None:
        return Task(*text.split())
    return Task(
        text.pairs(), Segments(as_sources(test), reading.for_test(), max_length // 2, scratch / "eval.arrow").pairs()
    )


def read_passages(corpus: Source, test: Source | None, reading: ReadOptions, recipe: BaseRecipe, scratch: Path) -> Task:
    """For a teacher, each passage is a text of its own, and its two halves are a next-sentence pair."""
    texts = sample_passages(as_sources(corpus), reading.for_training(), recipe.characters, recipe.longest)
    if test is None:
        count = min(recipe.held_out_texts, len(texts) // 10)
        texts, held_out = texts[count:], texts[:count]
    else:
        held_out = sample_passages(as_sources(test), reading.for_test(), recipe.characters, recipe.longest)
        unseen, held_out = set(held_out), held_out[: recipe.held_out_texts]
        texts = [text for text in texts if text not in unseen]
    if len(texts) < _FEWEST_PASSAGES or not held_out:
        raise InputError(f"A model needs at least {_FEWEST_PASSAGES} texts to learn from a teacher. Give more text.")
    rows, held_out_rows = ([{"text": text} for text in part] for part in (texts, held_out))
    return replace(
        read_task(rows, held_out_rows, ReadOptions(), recipe.longest, scratch), texts=texts, held_out_texts=held_out
    )
