"""Predicting with a tagger, in torch or as an export."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..data.entities import read_tagged_test
from ..data.examples import Example, Span, TaggedExample
from ..data.options import ReadOptions, Source
from ..data.tags import parse_tag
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
            tokens = backend.tokenizer.encode_batch([row.text for row in rows])
            encoded = [Encoded(found.ids, found.type_ids) for found in tokens]
            emissions = self._emissions(encoded)
            spans: dict[int, list[tuple[Span, float]]] = {}
            for indices in by_length(encoded, _DECODE_TOKENS):
                if indices := [index for index in indices if index in emissions]:
                    found = decode([emissions[index] for index in indices], backend.transitions, backend.labels)
                    spans.update(zip(indices, found, strict=True))
            for index, row in enumerate(rows):
                entities = _entities(row.text, tokens[index].offsets[1:-1], spans.get(index, []))
                yield {"text": row.text, "entities": [entity for entity in entities if entity["score"] >= threshold]}

    def _emissions(self, rows: Sequence[Encoded]) -> dict[int, np.ndarray]:
        """Each row's scores, stitched from the middles of its windows. Rows without tokens are left out."""
        pieces, places, result = [], [], {}
        for index, (ids, _, _) in enumerate(rows):
            if len(ids) > 2:
                result[index] = np.empty((len(ids) - 2, len(self.backend.labels)), dtype=np.float32)
                for start, end, first, last in windows(len(ids) - 2, self.backend.max_length):
                    pieces.append(Encoded([ids[0], *ids[1 + start : 1 + end], ids[-1]], [0] * (end - start + 2)))
                    places.append((index, start, first, last))
        for numbers in by_length(pieces, self.backend.batch_tokens):
            packed, done = self.backend(collate([pieces[number] for number in numbers])), 0
            for number in numbers:
                index, start, first, last = places[number]
                result[index][first:last] = packed[done + first - start : done + last - start]
                done += len(pieces[number].ids) - 2
        return result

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


def _entities(text: str, offsets: Sequence[tuple[int, int]], spans: list[tuple[Span, float]]) -> Iterator[Entity]:
    done = 0
    for span, probability in spans:
        # One character can be several tokens (한 is three), and two entities must not share it.
        start, end = max(done, offsets[span.start][0]), offsets[span.end - 1][1]
        if start < end:
            yield {"start": start, "end": end, "label": span.label, "text": text[start:end], "score": probability}
            done = end
