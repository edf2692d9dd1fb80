"""What `bfpf.load` returns, whatever the task."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from copy import copy
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from ..data.examples import Example
from ..data.options import ReadOptions, Source
from ..data.texts import read_texts
from ..messages import InputError, listed, log
from ..storage.folders import Name
from .familiarity import Familiarity
from .results import Evidence, Prediction, PredictOptions, Scores

if TYPE_CHECKING:
    from .rules import Rules

# Rows are sorted by length within a chunk, and memory is bounded by it.
_CHUNK_ROWS, _CHUNK_CHARACTERS = 1024, 200_000


class Predictor(ABC):
    labels: list[str]  # a classifier's labels, or a tagger's entity types
    columns: dict[str, str]  # the headers of the file that it was trained from
    name: str = ""  # that of its folder, or its name on the Hub
    familiarity: Familiarity | None = None
    rules: "Rules | None" = None
    trained_on: frozenset[str] | None = None  # the hashes of its examples, where they are known

    @overload
    def predict(  # type: ignore[overload-overlap]
        self, texts: str | dict[str, Any] | tuple[str, str], **options: Unpack[PredictOptions]
    ) -> Prediction: ...

    @overload
    def predict(
        self, texts: Iterable[object] | PathLike[str], **options: Unpack[PredictOptions]
    ) -> list[Prediction]: ...

    def predict(self, texts: Source, **options: Unpack[PredictOptions]) -> Prediction | list[Prediction]:
        """Predicts for one text or for many.

        Args:
            texts: A string, a row or, for a model that reads pairs, a `(text, pair)` tuple gives one result.
                A list of those, a dataset, a data frame or a `Path` gives a list.
            options: Those of `stream`.
        """
        if isinstance(texts, str | dict) or (isinstance(texts, tuple) and len(texts) == 2 and self._reads_pairs()):
            return self.predict([texts], **options)[0]
        return list(self.stream(texts, **options))

    def stream(
        self,
        source: Source,
        *,
        text_column: str | None = None,
        pair_column: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        threshold: float = 0.0,
        flag_unfamiliar: bool = False,
        explain: bool = False,
        rules: Source | None = None,
    ) -> Iterator[Prediction]:
        """Yields results in input order, in constant memory.

        Args:
            source: A file's path, or any iterable of texts or rows. Here a string is a path.
            text_column: The header of the texts, if it is not a usual one.
            pair_column: The header of the second texts.
            encoding: The file's encoding, if it is not detected correctly.
            sheet: The sheet to read, if a workbook has several.
            threshold: A label or an entity that scores below this is withheld.
            flag_unfamiliar: A classifier gives no label to a text that is unlike those of training.
            explain: Add the spans that decided each answer, as `evidence`.
            rules: A table of rules that win over the model. For many calls, give it to `load`, which reads it once.
        """
        reading = self.read_options(ReadOptions(text_column, pair_column, encoding=encoding, sheet=sheet))
        model = self.with_rules(rules)
        results = self._predict(_chunks(read_texts(source, reading)), threshold)
        if flag_unfamiliar:
            if not self.familiarity:
                raise InputError(
                    "--flag-unfamiliar needs the familiarity.json that `bfpf train classifier` writes, and this model "
                    "has none. A plain Trainer does not save it: copy it from the model that this one was tuned from."
                )
            results = map(self.familiarity.flag, results)
        if model.rules:
            results = map(model.rules.apply, results)
        return map(model.explained, results) if explain else results

    def with_rules(self, rules: Source | None) -> Self:
        """The same model under these rules, in place of any that were saved with it."""
        if rules is None:
            return self
        from .rules import Rules  # Its libraries are not needed otherwise.

        ruled = copy(self)
        ruled.rules = Rules.read(rules)
        self._check_rule_labels([label for label in ruled.rules.labels if label not in self.labels])
        return ruled

    def _check_rule_labels(self, new: list[str]) -> None:
        if new:
            log.warning(f"The rules give {listed(new)}, which the model does not. Its own are {listed(self.labels)}.")

    def explained(self, result: Prediction) -> Prediction:
        """`result`, with its `evidence`."""
        return {**result, "evidence": self._evidence(result)}

    def evaluate(
        self,
        source: Source,
        *,
        text_column: str | None = None,
        pair_column: str | None = None,
        label_column: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        utf16_offsets: bool = False,
        against: "Name | Predictor | None" = None,
        html: Name | None = None,
        rules: Source | None = None,
    ) -> Scores:
        """Returns the scores that `bfpf evaluate` prints.

        Args:
            source: Labelled or tagged texts, or a corpus for a pre-trained model.
            text_column: The header of the texts, if it is not a usual one.
            pair_column: The header of the second texts.
            label_column: The header of the labels.
            encoding: The file's encoding, if it is not detected correctly.
            sheet: The sheet to read, if a workbook has several.
            utf16_offsets: The entities' offsets count an emoji as two, as doccano's do.
            against: An earlier model to compare with. The texts then need no labels.
            html: A file to write the report to, as one page.
            rules: A table of rules that win over the model.
        """
        from ..evaluation.evaluate import evaluate_model

        reading = ReadOptions(
            text_column, pair_column, label_column, encoding, utf16_offsets, splits=("test",), sheet=sheet
        )
        return evaluate_model(self.with_rules(rules), source, self.read_options(reading), against, html)

    def read_options(self, given: ReadOptions) -> ReadOptions:
        """`given`, with the columns of the model's training file for any that it does not name."""
        return given.with_remembered(self.columns)

    def _reads_pairs(self) -> bool:
        return False

    @abstractmethod
    def _predict(self, chunks: Iterable[list[Example]], threshold: float) -> Iterator[Prediction]: ...

    def _evidence(self, result: Prediction) -> list[Evidence]:
        raise InputError("--explain is for classifiers and taggers. Leave it out.")

    def measure_corpus(self, source: Source, reading: ReadOptions) -> Scores:
        """A pre-trained model's scores."""
        raise InputError("This is a regression model, and only classifiers and taggers can be evaluated.")


def _chunks(rows: Iterable[Example]) -> Iterator[list[Example]]:
    chunk: list[Example] = []
    characters = 0
    for row in rows:
        chunk.append(row)
        characters += len(row.text) + len(row.pair or "")
        if len(chunk) == _CHUNK_ROWS or characters > _CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
