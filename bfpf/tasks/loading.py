"""`bfpf.load`."""

import zipfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..data.examples import Example
from ..data.options import Source
from ..inference.batching import Backend
from ..inference.loading import open_predictor
from ..inference.model import Model
from ..inference.outputs import Outputs
from ..inference.predictor import Predictor
from ..messages import InputError, bars_hidden
from ..storage.download import locate
from ..storage.folders import TEACHER, Name

if TYPE_CHECKING:
    from ..teaching.teacher import Teacher


def load(model: Name, *, base: Name | None = None, rules: Source | None = None) -> Predictor:
    """Opens a model, an adapter or an export, without running any code that its folder holds.

    Args:
        model: A folder, or a model's name on the Hub.
        base: An adapter's backbone, if that is no longer where the adapter says.
        rules: A table with the columns `label`, and `word` or `pattern`. A match wins over the model.

    Returns:
        An object with `predict`, `stream` and `labels`.
    """
    folder = locate(model)
    predictor = open_predictor(folder, base)
    predictor.name = folder.resolve().name if Path(model).is_dir() else str(model)
    if isinstance(predictor, Model) and (folder / TEACHER).exists():
        predictor.teacher = _SavedTeacher(folder.resolve() / TEACHER, predictor.backend)
    return predictor.with_rules(rules)


def load_model(model: Name | Predictor, use: str, base: Name | None = None, rules: Source | None = None) -> Model:
    """For a `use` that a pre-trained model does not serve."""
    predictor = model if isinstance(model, Predictor) else load(model, base=base)
    if not isinstance(predictor, Model):
        raise InputError(f"{predictor.name}: only classifiers and taggers {use}. Train one from it with --base.")
    return predictor.with_rules(rules)


class _SavedTeacher:
    """It is opened when it is first asked."""

    def __init__(self, file: Path, student: Backend) -> None:
        self._file, self._student = file, student

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._file, self._student)

    @cached_property
    def _opened(self) -> tuple["Teacher", np.ndarray]:
        from ..teaching.saving import open_saved

        try:
            return open_saved(self._file, self._student)
        except InputError:
            raise
        except (zipfile.BadZipFile, LookupError, TypeError, ValueError, RuntimeError, FileNotFoundError) as error:
            raise InputError(f"{self._file}: damaged, or not this model's ({error}). Copy the model again.") from error

    @property
    def pool_margins(self) -> np.ndarray:
        return self._opened[1]

    def label(self, texts: Sequence[Example]) -> Outputs:
        before = bars_hidden.set(bars_hidden.get() or len(texts) < 100)
        try:
            return self._opened[0].label(texts)
        finally:
            bars_hidden.reset(before)
