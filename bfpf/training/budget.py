"""`--minutes`: sizing a run by how fast this machine turns out to be."""

import copy
import math
import shutil
import time
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import torch
from transformers import PreTrainedModel

from tokenization_bfpf import BfpfTokenizer

from ..inference.batching import Batch
from ..inference.torch_backend import best_device, cpu_gains_from_bfloat16
from ..messages import InputError, log
from ..storage.download import locate
from ..storage.folders import Name, read_json, write_json
from .options import Hyperparameters, require_positive
from .processes import agreed, processes
from .trainer import TrainingPlan, fit

_PLAN = "plan.json"
_SAVING_SECONDS = 2.0
_LEAST_SECONDS = 5.0  # for timing the student, training it a little, and saving it
_EFFICIENCY = 0.75  # A whole model reaches about this fraction of the machine's rate on one large product.
_INT8_GAIN = 1.5  # without VNNI, and more with it


@dataclass(frozen=True)
class Budget:
    """The time that a run may take. As the input of a stage, only its minutes count."""

    minutes: float
    started: float = field(default_factory=time.monotonic, compare=False)

    def seconds_left(self) -> float:
        return agreed(60 * self.minutes - (time.monotonic() - self.started))

    def require(self, seconds: float) -> None:
        """Refuses the run if the work that cannot be made smaller would leave too little for the rest."""
        needed = 60 * self.minutes - self.seconds_left() + 1.5 * seconds + _LEAST_SECONDS
        if needed > 60 * self.minutes:
            raise InputError(
                f"--minutes {self.minutes:g} is too little for this run on this machine. Give at least "
                f"{math.ceil(needed / 6) / 10:g}."
            )


def start_budget(minutes: float | None, hyperparameters: Hyperparameters) -> Budget | None:
    require_positive(minutes=minutes)
    if minutes and (hyperparameters.epochs or hyperparameters.max_steps):
        raise InputError("--minutes decides how long to train. Leave it out, or leave out --epochs and --max-steps.")
    return Budget(minutes) if minutes else None


def planned(folder: Path, name: str, decide: Callable[[], int]) -> int:
    """A number that depends on the clock. It is saved, so a stopped run resumes to the same result."""
    plan = agreed(read_json(folder / _PLAN) if (folder / _PLAN).exists() else {})
    if name not in plan:
        plan[name] = decide()
        if processes().is_main_process:
            folder.mkdir(parents=True, exist_ok=True)
            write_json(folder / f"{_PLAN}.tmp", plan)
            (folder / f"{_PLAN}.tmp").replace(folder / _PLAN)
    return plan[name]


def seconds_a_token(model: Name, layers: int | None = None, precision: str = "") -> float:
    """About how long a model takes to read one token, from its size and a moment's timing of the machine."""
    config = read_json(locate(model) / "config.json")
    width = config.get("hidden_size", 768)
    operations = 24 * width**2 * (layers or config.get("num_hidden_layers", 12))
    dtype = torch.bfloat16 if cpu_gains_from_bfloat16(width) else torch.float32
    return (
        operations
        * _seconds_an_operation(dtype)
        / _EFFICIENCY
        / (_INT8_GAIN if precision == "int8" else 1)
        / processes().num_processes
    )


@cache
def _seconds_an_operation(dtype: torch.dtype) -> float:
    left, right = (torch.ones(size, dtype=dtype, device=best_device()) for size in ((1024, 768), (768, 3072)))
    seconds = min(timeit.repeat(lambda: (left @ right)[0, 0].item(), number=1, repeat=4))
    return agreed(seconds / (2 * 1024 * 768 * 3072))


@dataclass(frozen=True)
class TimeShare:
    """One training stage's part of a budget."""

    budget: Budget
    fraction: float = 1.0  # of the time that is left when the stage begins
    rows_after: int = 0  # The model must read these afterwards, for its calibration and its report.

    def steps(
        self,
        model: PreTrainedModel,
        tokenizer: BfpfTokenizer,
        make_batch: Callable[[Sequence[int]], Batch],
        plan: TrainingPlan,
        hyperparameters: Hyperparameters,
        folder: Path,
    ) -> int:
        """Times a copy of the model for a moment."""
        minutes = min(15.0, max(1.0, 0.04 * self.fraction * self.budget.seconds_left())) / 60
        # They are copied together, because a plan's loss may hold a layer of the model.
        spare, trial = copy.deepcopy((model, replace(plan, name="Timing the machine", steps=None, minutes=minutes)))
        record = fit(spare, tokenizer, make_batch, trial, replace(hyperparameters, save_steps=None), folder / "timing")
        seconds = self.fraction * self.budget.seconds_left() - _SAVING_SECONDS
        reading = (
            self.rows_after / (hyperparameters.batch_size or plan.batch_size) / 3
        )  # Reading costs a third of training.
        steps = max(1, round(seconds * record["steps"] / record["seconds"] - reading))
        if processes().is_main_process:
            shutil.rmtree(folder / "timing", ignore_errors=True)
        log.info(f"The time allows {steps:,} steps.")
        return steps
