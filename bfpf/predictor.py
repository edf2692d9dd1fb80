"""What `bfpf.load` returns, whatever the task."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

from .rows import Columns, Row, Source, read_rows

Result = dict[str, Any]

# Rows are sorted by length within a chunk, and memory is bounded by it.
_CHUNK_ROWS, _CHUNK_CHARACTERS = 1024, 200_000


class Predictor(ABC):
    def predict(self, texts: Any, **options: Any) -> Any:
        """One result for a string, a row or a `(text, pair)` tuple; a list for a list, a dataset or a `Path`."""
        if isinstance(texts, str | dict) or (isinstance(texts, tuple) and len(texts) == 2 and self._reads_pairs()):
            return self.predict([texts], **options)[0]
        return list(self.stream(texts, **options))

    def stream(
        self, source: Source, *, text_column: str | None = None, pair_column: str | None = None, **options: Any
    ) -> Iterator[Result]:
        """Results in input order, in constant memory. Here a string is a file's path."""
        return self._predict(_chunks(read_rows(source, Columns(text_column, pair_column))), **options)

    def evaluate(
        self,
        source: Source,
        *,
        text_column: str | None = None,
        pair_column: str | None = None,
        label_column: str | None = None,
    ) -> Result:
        """The scores that `bfpf evaluate` prints."""
        return self._evaluate(source, Columns(text_column, pair_column, label_column))

    def _reads_pairs(self) -> bool:
        return False

    @abstractmethod
    def _predict(self, chunks: Iterable[list[Row]], threshold: float = 0.0) -> Iterator[Result]: ...

    @abstractmethod
    def _evaluate(self, source: Source, columns: Columns) -> Result: ...


def _chunks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    chunk: list[Row] = []
    characters = 0
    for row in rows:
        chunk.append(row)
        characters += len(row.text) + len(row.pair or "")
        if len(chunk) == _CHUNK_ROWS or characters > _CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
