"""What the training of a student needs besides its model and its data."""

from dataclasses import dataclass
from pathlib import Path

from tokenization_bfpf import BfpfTokenizer

from ..training.adapters import Adapter
from ..training.budget import TimeShare
from ..training.options import Hyperparameters


@dataclass(frozen=True)
class StudentRun:
    tokenizer: BfpfTokenizer
    hyperparameters: Hyperparameters
    folder: Path
    width: int | None = None  # by default, the model's own
    adapter: Adapter | None = None
    time_share: TimeShare | None = None
    description: str = "Training the student"
    is_teacher: bool = False  # A deep model that is to teach is trained in the same way.
