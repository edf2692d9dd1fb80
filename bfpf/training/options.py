"""What the user chose for a training run, checked before anything is read."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..messages import InputError
from ..storage.folders import DEFAULT_BASE, Name

if TYPE_CHECKING:
    from modeling_bfpf import BfpfConfig

NARROWEST = 8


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

    def steps(self, examples: int, batch_size: int, epochs: float, at_least: int = 1) -> int:
        planned = math.ceil(examples * (self.epochs or epochs) / (self.batch_size or batch_size))
        return self.max_steps or (planned if self.epochs else max(planned, at_least))


@dataclass(frozen=True)
class ModelOptions:
    """The model that a task is trained into."""

    base: Name = DEFAULT_BASE
    layers: int | None = None
    adapter: bool = False
    lora_rank: int = 16
    small: bool = False
    width: int | None = None

    def __post_init__(self) -> None:
        require_positive(layers=self.layers, lora_rank=self.lora_rank or None)
        if self.adapter and (self.small or self.width is not None):
            raise InputError("An adapter sits on the full-width backbone. Leave out --adapter, or --small and --width.")
        if self.width is not None and self.width < NARROWEST:
            raise InputError(f"--width must be at least {NARROWEST}, not {self.width}.")

    def narrow_width(self, config: "BfpfConfig", fraction: float, is_taught: bool = True) -> int | None:
        """The student's width if it is a narrow one. `--small` takes this fraction of the BERT's.

        A base that is narrow already gives a narrow student, and is not narrowed further with no teacher to learn from.
        """
        whole = config.hidden_size
        if self.width is not None and self.width > whole:
            raise InputError(f"--width must be from {NARROWEST} to {whole}, the base's own, not {self.width}.")
        if config.head_size and not (is_taught or self.width):
            return None
        width = self.width or min(whole, part_of_width(bert_width(config), fraction) if self.small else whole)
        return width if width < whole or (config.head_size and not self.adapter) else None


def bert_width(config: "BfpfConfig") -> int:
    """That of the BERT that a model was cut from. Narrowing leaves these two settings as they were."""
    return config.num_attention_heads * config.head_size if config.head_size else config.hidden_size


def part_of_width(whole: int, fraction: float) -> int:
    return NARROWEST * max(1, round(fraction * whole / NARROWEST))


def require_positive(**options: float | None) -> None:
    for name, value in options.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"--{name.replace('_', '-')} must be above 0, not {value}.")
