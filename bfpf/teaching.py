"""Parent teaches child: what the classifier and the tagger share."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from .backend import batch_tokens
from .batching import Batch, Encoded, by_length, collate
from .checkpoints import default_parent
from .folders import Name
from .messages import InputError, log, progress
from .rows import Columns, Row, Source, sample_rows
from .runs import shared_out
from .training import shuffled

_MOST_POOL_ROWS = 20_000


def read_pool(unlabeled: Source | None, columns: Columns, most: int | None, seed: int) -> tuple[list[Row], int]:
    """A shuffled sample of the unlabelled texts to choose from, and how many there are in all."""
    return ([], 0) if unlabeled is None else sample_rows(unlabeled, columns, max(most or 0, _MOST_POOL_ROWS), seed)


def without_test(pool: list[Row], examples: Iterable[Any], test: Iterable[Any]) -> list[Row]:
    """So that the closing report is on text that training never saw. Examples are kept, with a warning."""

    def key(row: Any) -> tuple[str, str | None]:
        return row.text, getattr(row, "pair", None)

    held_out = set(map(key, test))
    if shared := sum(key(row) in held_out for row in examples):
        log.warning(f"{shared} of the examples are also in --eval, so its scores will be too high.")
    kept = [row for row in pool if key(row) not in held_out]
    if pool and not kept:
        raise InputError("Every unlabelled text is also in --eval. Give other texts, or leave out --eval.")
    return kept


def choose_parent(parent: Name | None, base: Name) -> Name:
    found = parent or default_parent(base)
    if not found:
        log.warning(f"{base} does not say which BERT it was cut from, so it teaches itself. --parent does better.")
    return found or base


def affordable(lengths: Sequence[int], tokens: int) -> int:
    """How many of the first texts fit in a budget of tokens; at least one."""
    return max(1, sum(total <= tokens for total in accumulate(lengths)))


def report_pool(used: int, offered: int) -> None:
    if used < offered:
        log.info(f"Using {used:,} of the {offered:,} unlabelled texts: no repeats, and no more than --max-unlabeled.")


def run_batches(description: str, run: Callable[[Batch], Any], rows: Sequence[Encoded], model: Any) -> list[Any]:
    """One result of `run` for each row, in order, with the batches shared out among the processes."""
    batches = list(by_length(rows, batch_tokens(model)))

    def work(share: list[list[int]]) -> list[list[Any]]:
        results = []
        with progress(description, len(share)) as bar:
            for indices in share:
                results.append(list(run(collate([rows[index] for index in indices]))))
                bar.update()
        return results

    found = {
        index: result
        for indices, results in zip(batches, shared_out(work, batches), strict=True)
        for index, result in zip(indices, results, strict=True)
    }
    return [found[index] for index in range(len(rows))]


def mixture(examples: int, pool: int, seed: int) -> tuple[int, Callable[[int], int]]:
    """The size of an epoch, and the item for each draw. Items are the examples and then the pool.

    The examples are repeated up to three times, so that a large pool does not drown them.
    """
    repeats = int(np.clip(pool // (8 * max(1, examples)), 1, 3))
    items = [*range(examples)] * repeats + [*range(examples, examples + pool)]
    return len(items), lambda draw: items[shuffled(draw, len(items), seed)]
