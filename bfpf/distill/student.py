"""The student's side of distillation, which is the same for every task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from transformers import PreTrainedModel

from tokenization_bfpf import BfpfTokenizer

from ..data.sampling import shuffled
from ..inference.batching import Batch
from ..inference.torch_backend import cpu_gains_from_bfloat16
from ..training.budget import Allowance
from ..training.options import Hyperparameters
from ..training.trainer import Plan, fit


@dataclass(frozen=True)
class TrainingSet:
    """The user's examples, numbered from 0, and after them the pool that a teacher labelled.

    `collate` makes a batch from the numbers of some rows, and the numbers of their draws, which seed augmentation.
    """

    examples: int
    pool: int
    collate: Callable[[Sequence[int], Sequence[int]], Batch]

    def epoch(self) -> list[int]:
        """The rows of one epoch. The examples are repeated up to three times, so a large pool does not drown them."""
        repeats = min(3, max(1, self.pool // (8 * max(1, self.examples))))
        return [*range(self.examples)] * repeats + [*range(self.examples, self.examples + self.pool)]


def distil(
    model: PreTrainedModel,
    tokenizer: BfpfTokenizer,
    rows: TrainingSet,
    plan: Plan,
    chosen: Hyperparameters,
    folder: Path,
    allowance: Allowance | None = None,
) -> None:
    """Trains `model` in place on a shuffled mixture of the examples and the pool, for `allowance` if it has one."""
    epoch = rows.epoch()
    plan = replace(plan, cpu_bfloat16=cpu_gains_from_bfloat16(model.config.hidden_size))

    def make_batch(draws: Sequence[int]) -> Batch:
        return rows.collate([epoch[shuffled(draw, len(epoch), chosen.seed)] for draw in draws], draws)

    if allowance:
        plan = replace(plan, steps=allowance.steps(model, tokenizer, make_batch, plan, chosen, folder))
    fit(model, tokenizer, make_batch, plan, chosen, folder)
