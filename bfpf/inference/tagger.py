"""Predicting with a tagger, in torch or as an export."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..data.entities.reading import read_tagged_test
from ..data.entities.tags import parse_tag
from ..data.examples import Example, Span, TaggedExample
from ..data.options import ReadOptions, Source
from .batching import Backend, Encoded, by_length, collate
from .decoding import decode, windows
from .metrics import entity_scores
from .predictor import Predictor
from .results import Entity, Prediction, Scores

_DECODE_TOKENS = 8192


class Tagger(Predictor):
    def __init__(self, backend: Backend) -> None:
        self.backend, self.columns = backend, backend.columns
        self.labels = sorted({parse_tag(tag)[1] or tag for tag in backend.labels} - {"O"})

    def _predict(self, chunks: Iterable[list[Example]], threshold: float) -> Iterator[Prediction]:
        backend = self.backend
        for rows in chunks:
            spans: dict[int, list[tuple[Span, float]]] = {}
            # The back end's threads carry on with the next batches while these rows are decoded.
            for indices, emissions in _groups(self._emissions([backend.tokenizer.ids(row.text) for row in rows])):
                spans.update(zip(indices, decode(emissions, backend.transitions, backend.labels), strict=True))
            for index, row in enumerate(rows):
                found = spans.get(index)
                entities = _entities(row.text, backend.tokenizer.offsets(row.text), found) if found else []
                yield {"text": row.text, "entities": [entity for entity in entities if entity["score"] >= threshold]}

    def _emissions(self, rows: Sequence[list[int]]) -> Iterator[tuple[int, np.ndarray]]:
        """Each row's number and its scores, stitched from the middles of its windows. Rows with no token have none."""
        backend, pieces, places = self.backend, [], []
        for index, ids in enumerate(rows):
            for start, end, first, last in windows(len(ids), backend.max_length) if ids else ():
                window = [backend.tokenizer.cls, *ids[start:end], backend.tokenizer.sep]
                pieces.append(Encoded(window, [0] * len(window)))
                places.append((index, start, first, last))
        groups, missing = list(by_length(pieces, backend.batch_tokens)), list(map(len, rows))
        stitched = [np.empty((len(ids), len(backend.labels)), dtype=np.float32) for ids in rows]
        batches = (collate([pieces[number] for number in numbers]) for numbers in groups)
        for numbers, packed in zip(groups, backend.run(batches), strict=True):
            done = 0
            for number in numbers:
                index, start, first, last = places[number]
                stitched[index][first:last] = packed[done + first - start : done + last - start]
                done += len(pieces[number].ids) - 2
                missing[index] -= last - first
                if not missing[index]:
                    yield index, stitched[index]

    def tag(self, texts: Sequence[str]) -> list[TaggedExample]:
        return [
            TaggedExample(
                row["text"], [Span(found["start"], found["end"], found["label"]) for found in row["entities"]]
            )
            for row in self.stream(texts)
        ]

    def _evaluate(self, source: Source, reading: ReadOptions) -> Scores:
        gold = read_tagged_test(source, reading, self.labels)
        return entity_scores(gold, self.tag([example.text for example in gold]))


def _groups(rows: Iterable[tuple[int, np.ndarray]]) -> Iterator[tuple[list[int], list[np.ndarray]]]:
    """Rows to decode together. They arrive roughly in order of length, so little of a group is padding."""
    indices: list[int] = []
    emissions: list[np.ndarray] = []
    longest = 0
    for index, scores in rows:
        if indices and max(longest, len(scores)) * (len(indices) + 1) > _DECODE_TOKENS:
            yield indices, emissions
            indices, emissions, longest = [], [], 0
        indices.append(index)
        emissions.append(scores)
        longest = max(longest, len(scores))
    if indices:
        yield indices, emissions


def _entities(text: str, offsets: Sequence[tuple[int, int]], spans: list[tuple[Span, float]]) -> Iterator[Entity]:
    done = 0
    for span, probability in spans:
        # One character can be several tokens (한 is three), and two entities must not share it.
        start, end = max(done, offsets[span.start][0]), offsets[span.end - 1][1]
        if start < end:
            yield {"start": start, "end": end, "label": span.label, "text": text[start:end], "score": probability}
            done = end
