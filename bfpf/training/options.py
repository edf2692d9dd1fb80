"""What the user chose for a training run, checked before anything is read."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from ..messages import InputError
from ..storage.folders import Json
from .processes import agreed

NARROWEST = 8
LEAST_MINUTES = 0.01  # A step that begins too late still gets this long.


@dataclass(frozen=True)
class Hyperparameters:
    """`None` leaves the choice to the defaults."""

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

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        return cls(**{own.name: options[own.name] for own in fields(cls)})

    def steps(self, examples: int, batch_size: int, epochs: float, at_least: int = 1) -> int:
        planned = math.ceil(examples * (self.epochs or epochs) / (self.batch_size or batch_size))
        return self.max_steps or (planned if self.epochs else max(planned, at_least))


@dataclass(frozen=True)
class Deadline:
    """The time that a run may take. As the input of a stage, only its minutes count."""

    minutes: float
    started: float = field(default_factory=time.monotonic, compare=False)

    def minutes_left(self) -> float:
        return agreed(max(LEAST_MINUTES, self.minutes - (time.monotonic() - self.started) / 60))


def bert_width(config: Json) -> int:
    """That of the BERT that a model was cut from. Narrowing leaves these two settings as they were."""
    return (
        config["num_attention_heads"] * config["head_size"]
        if config.get("head_size")
        else config.get("hidden_size", 768)
    )


def part_of_width(whole: int, fraction: float) -> int:
    return NARROWEST * max(1, round(fraction * whole / NARROWEST))


def require_positive(**options: float | None) -> None:
    for name, value in options.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"--{name.replace('_', '-')} must be above 0, not {value}.")
