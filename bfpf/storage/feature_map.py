"""The linear map from a base's features of a text to its teacher's. Shapes: N texts, W the base's width."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from .checkpoints import reading
from .folders import FEATURE_MAP


@dataclass(frozen=True)
class FeatureMap:
    weights: list[Tensor]  # (2W, components) for each of the teacher's blocks

    @classmethod
    def of(cls, layer: nn.Linear, blocks: list[int]) -> Self:
        """The bias is left out, since every user of features centres them."""
        return cls([block.T.contiguous() for block in layer.weight.detach().cpu().split(blocks)])

    @classmethod
    def load(cls, folder: Path) -> Self:
        with reading(folder):
            saved = load_file(folder / FEATURE_MAP)
            return cls([saved[str(number)].float() for number in range(len(saved))])

    def save(self, folder: Path) -> None:
        save_file({str(number): block for number, block in enumerate(self.weights)}, folder / FEATURE_MAP)

    def __call__(self, states: Tensor) -> list[Tensor]:
        """From the mask's state and the mean state (N, 2, W), in the base's own template."""
        return [states.flatten(1).float() @ block for block in self.weights]
