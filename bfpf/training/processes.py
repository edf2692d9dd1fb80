"""Sharing work among the processes of `accelerate launch`."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import gather_object

from modeling_bfpf.base import BfpfPreTrainedModel

from ..inference.batching import Batch, Encoded, by_length, collate
from ..inference.torch_backend import batch_tokens
from ..messages import advance

Item = TypeVar("Item")
Output = TypeVar("Output")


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

    def work(indices: list[int]) -> list[tuple[int, Output]]:
        results = list(zip(indices, run(collate([rows[index] for index in indices])), strict=True))
        advance(len(indices) * processes().num_processes)
        return results

    by_place = dict(chain.from_iterable(distributed_map(work, list(by_length(rows, batch_tokens(model))))))
    return [by_place[index] for index in range(len(rows))]
