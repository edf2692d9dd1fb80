"""A classifier with scikit-learn's interface."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pandas
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..data.examples import Example
from ..data.options import ReadOptions, Source
from ..data.texts import read_texts
from ..messages import InputError
from ..storage.checkpoints import link_source_bert
from ..storage.folders import Name
from ..storage.saving import new_folder
from .fronts import train_classifier
from .loading import load


class BfpfClassifier(ClassifierMixin, BaseEstimator):
    """Trains as `train_classifier` does, whose arguments these are, and keeps the model in memory."""

    def __init__(
        self,
        *,
        base: Name | None = None,
        small: bool = False,
        width: int | None = None,
        unlabeled: Source | None = None,
        max_unlabeled: int | None = None,
        parent: Name | Sequence[Name] | None = None,
        teacher: Source | None = None,
        quick: bool = False,
        minutes: float | None = None,
        label_words: Mapping[str, str] | None = None,
        template: str | None = None,
        max_length: int | None = None,
        text_column: str | None = None,
        pair_column: str | None = None,
        seed: int = 0,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        epochs: float | None = None,
        max_steps: int | None = None,
    ) -> None:
        self.base = base
        self.small = small
        self.width = width
        self.unlabeled = unlabeled
        self.max_unlabeled = max_unlabeled
        self.parent = parent
        self.teacher = teacher
        self.quick = quick
        self.minutes = minutes
        self.label_words = label_words
        self.template = template
        self.max_length = max_length
        self.text_column = text_column
        self.pair_column = pair_column
        self.seed = seed
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.epochs = epochs
        self.max_steps = max_steps

    def fit(self, X: Source, y: ArrayLike) -> Self:
        """Trains a new model.

        Args:
            X: Texts, `(text, pair)` tuples, or a data frame with a text column.
            y: A label of any type for each text, or a 0/1 matrix with a column for each label, which may be sparse.
                A text whose label is None or NaN, or whose row is all NaN, joins the pool. Unlike in
                scikit-learn's semi-supervised estimators, -1 is a label like any other.
        """
        texts, targets = self._texts(X), np.asarray(y.toarray() if hasattr(y, "toarray") else y)
        if len(texts) != len(targets):
            raise InputError(f"There are {len(texts):,} texts and {len(targets):,} labels.")
        self.multi_label_ = targets.ndim == 2 and targets.shape[1] > 1
        if self.multi_label_:
            self.classes_ = np.arange(targets.shape[1])
            self._names = [str(name) for name in getattr(y, "columns", self.classes_)]
            labels = [self._marked(row, number) for number, row in enumerate(targets, 1)]
            rows = [Example(text.text, text.pair, labels=names) for text, names in zip(texts, labels, strict=True)]
        else:
            column = pandas.Series(np.asarray(y, dtype=object).ravel())  # As strings, a NaN would become "nan".
            self.classes_ = np.unique(np.array(column.dropna().tolist()))
            self._names = [str(label).strip() for label in self.classes_]
            names = dict(zip(self.classes_.tolist(), self._names, strict=True))
            rows = [Example(text.text, text.pair, names.get(label)) for text, label in zip(texts, column, strict=True)]

        # A search over a numpy array gives numpy's numbers, which cannot be saved as JSON.
        options = {
            name: value.item() if isinstance(value, np.generic) else value for name, value in self.get_params().items()
        }
        with tempfile.TemporaryDirectory() as scratch:
            folder = train_classifier(rows, Path(scratch, "model"), multi_label=self.multi_label_, **options)
            self.model_ = load(folder)
            self._files = {file.name: file.read_bytes() for file in folder.iterdir() if not file.name.startswith(".")}
        return self

    def _marked(self, row: np.ndarray, number: int) -> tuple[str, ...] | None:
        if (missing := pandas.isna(row)).all():
            return None
        if missing.any() or not np.isin(row, (0, 1)).all():
            raise InputError(f"Row {number} of y must hold only 0 and 1, or only NaN if it is not labelled.")
        return tuple(self._names[index] for index in np.flatnonzero(row))

    def predict_proba(self, X: Source) -> np.ndarray:
        """(texts, classes), in the order of `classes_`."""
        check_is_fitted(self, "model_")
        rows = [[row["scores"].get(name, 0.0) for name in self._names] for row in self.model_.stream(self._texts(X))]
        return np.array(rows).reshape(-1, len(self._names))

    def predict(self, X: Source) -> np.ndarray:
        """Labels of the type that `fit` was given, or a 0/1 matrix."""
        scores = self.predict_proba(X)
        return (scores >= 0.5).astype(int) if self.multi_label_ else self.classes_[scores.argmax(1)]

    def save(self, out: Name) -> Path:
        """Saves an ordinary model folder, which `bfpf.load` and the stock pipelines open, and returns it."""
        check_is_fitted(self, "model_")
        with new_folder(out, "model", self._files) as target:

            def write(folder: Path) -> None:
                for name, content in self._files.items():
                    (folder / name).write_bytes(content)
                if self.base:
                    link_source_bert(self.base, folder, target.out)

            target.save(write)
        return target.out

    def _texts(self, texts: Source) -> list[Example]:
        if isinstance(texts, str):
            raise InputError("Pass a list of texts, not one string.")
        if (
            np.ndim(texts) == 2
            if isinstance(texts, np.ndarray)
            else isinstance(texts, pandas.DataFrame) and texts.shape[1] == 1
        ):
            texts = [row[0] if len(row) == 1 else row for row in np.asarray(texts).tolist()]
        return list(read_texts(texts, ReadOptions(self.text_column, self.pair_column)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array, tags.classifier_tags.multi_label = True, False, True
        return tags
