"""What gradient steps need besides a model and its data."""

from dataclasses import dataclass
from pathlib import Path

from tokenization_bfpf import BfpfTokenizer

from ..training.adapters import Adapter
from ..training.options import Deadline, Hyperparameters


@dataclass(frozen=True)
class TuningRun:
    tokenizer: BfpfTokenizer
    hyperparameters: Hyperparameters
    folder: Path
    adapter: Adapter | None = None
    deadline: Deadline | None = None
    description: str = "Tuning the model"
    is_teacher: bool = False  # A deep model that is to teach is tuned in the same way.
