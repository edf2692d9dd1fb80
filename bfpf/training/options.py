"""What the user chose for a training run, checked before anything is read."""

import math
from dataclasses import dataclass

from ..messages import InputError
from ..storage.folders import DEFAULT_BASE, Name

NARROWEST = 8


@dataclass(frozen=True)
class Hyperparameters:
    """`None` leaves the choice to the task's recipe."""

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


@dataclass(frozen=True)
class ModelOptions:
    """The model that a task is trained into."""

    base: Name = DEFAULT_BASE
    layers: int | None = None
    max_length: int = 128
    adapter: bool = False
    lora_rank: int = 16
    small: bool = False
    width: int | None = None

    def __post_init__(self) -> None:
        require_positive(layers=self.layers, max_length=self.max_length, lora_rank=self.lora_rank or None)
        if self.adapter and (self.small or self.width is not None):
            raise InputError("An adapter sits on the full-width backbone. Leave out --adapter, or --small and --width.")
        if self.width is not None and self.width < NARROWEST:
            raise InputError(f"--width must be at least {NARROWEST}, not {self.width}.")

    def narrow_width(self, whole: int, fraction: float) -> int | None:
        """The student's width if it is to be narrower than `whole`, of which `--small` takes this fraction."""
        if self.width is not None and self.width > whole:
            raise InputError(f"--width must be from {NARROWEST} to {whole}, the base's own, not {self.width}.")
        width = self.width or (part_of_width(whole, fraction) if self.small else whole)
        return width if width < whole else None


def part_of_width(whole: int, fraction: float) -> int:
    return NARROWEST * max(1, round(fraction * whole / NARROWEST))


def require_positive(**options: float | None) -> None:
    for name, value in options.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"--{name.replace('_', '-')} must be above 0, not {value}.")
