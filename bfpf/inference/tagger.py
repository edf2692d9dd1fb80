"""Predicting with a tagger, in torch or as an export."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..data.entities.tags import parse_tag
from ..data.examples import Example, Span, TaggedExample
from .batching import Backend, Encoded, by_length, collate
from .decoding import decode, windows
from .evidence import as_evidence
from .predictor import Predictor
from .results import Entity, Evidence, Prediction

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
        stitched: dict[int, np.ndarray] = {}
        batches = (collate([pieces[number] for number in numbers]) for numbers in groups)
        for numbers, packed in zip(groups, backend.run(batches), strict=True):
            done = 0
            for number in numbers:
                index, start, first, last = places[number]
                if index not in stitched:
                    stitched[index] = np.empty((len(rows[index]), packed.shape[1]), dtype=np.float32)
                stitched[index][first:last] = packed[done + first - start : done + last - start]
                done += len(pieces[number].ids) - 2
                missing[index] -= last - first
                if not missing[index]:
                    yield index, stitched.pop(index)

    def tag(self, texts: Sequence[str]) -> list[TaggedExample]:
        return list(map(as_tagged, self.stream(texts)))

    def tag_with_states(self, texts: Sequence[str]) -> list[tuple[TaggedExample, np.ndarray]]:
        """Also gives (characters, width) for each text: whatever the back end puts after a token's emissions."""
        backend, count, found = self.backend, len(self.backend.labels), {}
        # A text with no token is read as a full stop, so that its states have the others' width.
        rows = [backend.tokenizer.ids(text) or backend.tokenizer.ids(".") for text in texts]
        for indices, outputs in _groups(self._emissions(rows)):
            decoded = decode([own[:, :count] for own in outputs], backend.transitions, backend.labels)
            for index, own, spans in zip(indices, outputs, decoded, strict=True):
                text, offsets = texts[index], backend.tokenizer.offsets(texts[index])
                states = np.zeros((len(text), own.shape[1] - count), dtype=np.float16)
                states[[start for start, _ in offsets]] = own[: len(offsets), count:]
                entities = list(_entities(text, offsets, spans)) if offsets else []
                found[index] = as_tagged({"text": text, "entities": entities}), states
        return [found[index] for index in range(len(texts))]

    def _check_rule_labels(self, new: list[str]) -> None:
        """Rules for a tagger are often for types of their own, such as phone numbers."""

    def _evidence(self, result: Prediction) -> list[Evidence]:
        """A tagger's answer is spans already."""
        ranked = sorted(result["entities"], key=lambda entity: -entity["score"])
        return [as_evidence([result["text"]], 0, own["start"], own["end"], own["score"]) for own in ranked]


def as_tagged(result: Prediction) -> TaggedExample:
    return TaggedExample(result["text"], [Span(own["start"], own["end"], own["label"]) for own in result["entities"]])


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
