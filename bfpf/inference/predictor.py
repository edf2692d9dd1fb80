"""What `bfpf.load` returns, whatever the task."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from os import PathLike
from typing import Any, Self, Unpack, overload

from ..data.examples import Example
from ..data.options import ReadOptions, Source
from ..messages import InputError
from ..targets.results import Prediction, PredictOptions, Scores

# Rows are sorted by length within a chunk, and memory is bounded by it.
_CHUNK_ROWS, _CHUNK_CHARACTERS = 2048, 200_000


class Predictor(ABC):
    labels: list[str]  # its labels and entity types
    columns: dict[str, str]  # the headers of the file that it was trained from
    name: str = ""  # that of its folder, or its name on the Hub
    needs_pair: bool = False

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
        if isinstance(texts, str | dict) or (isinstance(texts, tuple) and len(texts) == 2 and self.needs_pair):
            return next(self.stream(iter([texts]), **options))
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
        ask_teacher: float = 0.0,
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
            ask_teacher: The share of the rows that the teacher answers: those of which the student is least sure.
        """
        reading = self.read_options(ReadOptions(text_column, pair_column, encoding=encoding, sheet=sheet))
        return self.with_rules(rules)._stream(source, reading, threshold, flag_unfamiliar, explain, ask_teacher)

    @abstractmethod
    def _stream(
        self,
        source: Source,
        reading: ReadOptions,
        threshold: float,
        flag_unfamiliar: bool,
        explain: bool,
        ask_teacher: float,
    ) -> Iterator[Prediction]: ...

    def with_rules(self, rules: Source | None) -> Self:
        """The same model under these rules, in place of any that were saved with it."""
        if rules is not None:
            raise InputError("--rules is for classifiers and taggers. Leave it out.")
        return self

    def read_options(self, given: ReadOptions) -> ReadOptions:
        """`given`, with the columns of the model's training file for any that it does not name."""
        return given.with_remembered(self.columns)

    def measure_corpus(self, source: Source, reading: ReadOptions) -> Scores:
        """A pre-trained model's scores."""
        raise InputError("This is a regression model, and only classifiers and taggers can be evaluated.")


def chunks(rows: Iterable[Example]) -> Iterator[list[Example]]:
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
