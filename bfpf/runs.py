"""One run of a training command: its options, its processes and its work folder."""

import hashlib
import math
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather_object

from .folders import check_out, publish, read_json, write_json
from .messages import InputError, log


@dataclass(frozen=True)
class Hyperparameters:
    """What the user chose. `None` leaves the choice to the recipe."""

    seed: int = 0
    learning_rate: float | None = None
    batch_size: int | None = None
    epochs: float | None = None
    max_steps: int | None = None
    save_steps: int | None = None
    compile: bool = False

    def __post_init__(self) -> None:
        require_positive(**{name: value for name, value in vars(self).items() if name not in ("seed", "compile")})
        if not 0 <= self.seed < 2**32:
            raise InputError(f"--seed must be from 0 to {2**32 - 1}, not {self.seed}.")

    def steps(self, examples: int, batch_size: int, epochs: float, at_least: int = 1) -> int:
        planned = math.ceil(examples * (self.epochs or epochs) / (self.batch_size or batch_size))
        return self.max_steps or (planned if self.epochs else max(planned, at_least))


def require_positive(**options: float | None) -> None:
    for name, value in options.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"--{name.replace('_', '-')} must be above 0, not {value}.")


def processes() -> PartialState:
    return PartialState(cpu=not torch.cuda.is_available())


def shared_out(work: Callable[[list[Any]], Sequence[Any]], items: Sequence[Any]) -> list[Any]:
    """`work(items)`, with each process doing its share and all getting the whole result."""
    state = processes()
    share = list(items[state.process_index :: state.num_processes])
    shares = gather_object([list(work(share)) if share else []])
    return [shares[index % len(shares)][index // len(shares)] for index in range(len(items))]


def fingerprint(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


class Run:
    """Work happens in `<out>.partial`, and `out` is touched only by `finish`.

    `inputs` is the fingerprint of all that decides the result. Work left by a run with the same one is taken up.
    """

    def __init__(self, out: Path, inputs: str) -> None:
        self.out = check_out(out)
        self.folder = work_folder(self.out)
        self.result = self.folder / "result"
        self.processes = processes()
        self.is_main: bool = self.processes.is_main_process
        stamp = self.folder / "inputs.sha256"
        if self.is_main and self.folder.exists() and not stamp.exists():
            raise InputError(f"{self.folder}: in the way of this run's work folder. Move it, or choose another --out.")
        if self.is_main:
            if stamp.exists() and stamp.read_text() == inputs:
                log.info(f"Taking up the stopped run in {self.folder}.")
                shutil.rmtree(self.result, ignore_errors=True)
            else:
                shutil.rmtree(self.folder, ignore_errors=True)
                self.folder.mkdir(parents=True)
                stamp.write_text(inputs)
        self.processes.wait_for_everyone()

    def stage(self, name: str, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """The JSON result of `compute`, which a stopped run does not repeat."""
        file = self.folder / f"{name}.json"
        finished = file.exists()
        self.processes.wait_for_everyone()
        if not finished:
            result = compute()
            if self.is_main:
                write_json(file.with_suffix(".tmp"), result)
                file.with_suffix(".tmp").replace(file)
            self.processes.wait_for_everyone()
        return read_json(file)

    def finish(self, write: Callable[[Path], None]) -> None:
        """Has the main process `write` the model, then moves it to `out`."""
        self.processes.wait_for_everyone()
        if self.is_main:
            self.result.mkdir()
            write(self.result)
            publish(self.result, self.out)
            shutil.rmtree(self.folder, ignore_errors=True)
            log.info(f"Saved to {self.out}")
        self.processes.wait_for_everyone()


def work_folder(out: Path) -> Path:
    return out.with_name(out.name + ".partial")
