"""Sharing work among the processes of `accelerate launch`."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import gather_object

from modeling_bfpf.base import BfpfPreTrainedModel

from ..data.examples import Example
from ..inference.batching import Batch, Encoded, by_length, collate
from ..inference.torch_backend import batch_tokens
from ..messages import advance

Item = TypeVar("Item")
Output = TypeVar("Output")
_CHUNK = 64


def processes() -> PartialState:
    return PartialState(cpu=not torch.cuda.is_available())


def agreed(value: Item) -> Item:
    """The first process's value, so that all processes make the same plan."""
    return gather_object([value if processes().is_main_process else None])[0]


def distributed_map(work: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    """`work` on each item, in order. Each process does a part of them, and all get the whole result."""
    state = processes()
    parts = gather_object([[work(item) for item in items[state.process_index :: state.num_processes]]])
    return [parts[index % len(parts)][index // len(parts)] for index in range(len(items))]


def run_batches(
    run: Callable[[Batch], Iterable[Output]], rows: Sequence[Encoded], model: BfpfPreTrainedModel
) -> list[Output]:
    """One result of `run` for each row, in order. The rows are batched by length, and advance the stage's bar."""
    batches = list(by_length(rows, batch_tokens(model)))
    return _in_order(lambda indices: run(collate([rows[index] for index in indices])), batches)


def map_in_chunks(work: Callable[[Sequence[Example]], Iterable[Output]], texts: Sequence[Example]) -> list[Output]:
    """One result of `work` for each text, in order. It gets texts of like length, which advance the stage's bar."""
    order = sorted(range(len(texts)), key=lambda index: -len(texts[index].text))
    chunks = [order[start : start + _CHUNK] for start in range(0, len(order), _CHUNK)]
    return _in_order(lambda indices: work([texts[index] for index in indices]), chunks)


def _in_order(run: Callable[[list[int]], Iterable[Output]], batches: list[list[int]]) -> list[Output]:
    def work(indices: list[int]) -> list[tuple[int, Output]]:
        results = list(zip(indices, run(indices), strict=True))
        advance(len(indices) * processes().num_processes)
        return results

    found = dict(chain.from_iterable(distributed_map(work, batches)))
    return [found[index] for index in range(len(found))]
