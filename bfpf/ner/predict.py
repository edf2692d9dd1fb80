"""Using a tagger. Free of torch, so that exports use it too."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..batching import Backend, Encoded, by_length, collate
from ..messages import listed, log
from ..predictor import Predictor, Result
from ..rows import Columns, Row, Source, source_name
from .decoding import decode, windows
from .examples import Tagged, labels_of, read_tagged
from .tags import Span, split

_DECODE_TOKENS = 8192


class Tagger(Predictor):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.labels = sorted({split(tag)[1] or tag for tag in backend.labels} - {"O"})

    def _predict(self, chunks: Iterable[list[Row]], threshold: float = 0.0) -> Iterator[Result]:
        backend = self._backend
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
                result[index] = np.empty((len(ids) - 2, len(self._backend.labels)), dtype=np.float32)
                for start, end, first, last in windows(len(ids) - 2, self._backend.max_length):
                    pieces.append(Encoded([ids[0], *ids[1 + start : 1 + end], ids[-1]], [0] * (end - start + 2)))
                    places.append((index, start, first, last))
        for numbers in by_length(pieces, self._backend.batch_tokens):
            packed, done = self._backend(collate([pieces[number] for number in numbers])), 0
            for number in numbers:
                index, start, first, last = places[number]
                result[index][first:last] = packed[done + first - start : done + last - start]
                done += len(pieces[number].ids) - 2
        return result

    def _tag(self, texts: Sequence[str]) -> list[Tagged]:
        return [
            Tagged(row["text"], [Span(found["start"], found["end"], found["label"]) for found in row["entities"]])
            for row in self.stream(texts)
        ]

    def _evaluate(self, source: Source, columns: Columns) -> Result:
        gold = read_test(source, columns, self.labels)
        return score(gold, self._tag([example.text for example in gold]))


def _entities(text: str, offsets: Sequence[tuple[int, int]], spans: list[tuple[Span, float]]) -> Iterator[Result]:
    done = 0
    for span, probability in spans:
        # One character can be several tokens (한 is three), and two entities must not share it.
        start, end = max(done, offsets[span.start][0]), offsets[span.end - 1][1]
        if start < end:
            yield {"start": start, "end": end, "label": span.label, "text": text[start:end], "score": probability}
            done = end


def read_test(source: Source, columns: Columns, known: Sequence[str]) -> list[Tagged]:
    gold = read_tagged(source, columns)
    if unseen := sorted(set(labels_of(gold)) - set(known)):
        log.warning(f"{source_name(source)}: {listed(unseen)} not seen in training, so those entities count as missed.")
    return gold


def score(gold: Sequence[Tagged], predicted: Sequence[Tagged]) -> Result:
    """Micro-averaged over entities. One is right if its start, end and label all are."""
    true, found = ({(n, span) for n, row in enumerate(rows) for span in row.spans} for rows in (gold, predicted))
    counts = [Counter(span.label for _, span in spans) for spans in (true & found, found, true)]

    def rates(right: int, guessed: int, support: int) -> Result:
        return {
            "f1": 2 * right / max(1, guessed + support),
            "precision": right / max(1, guessed),
            "recall": right / max(1, support),
        }

    return {
        **rates(*(count.total() for count in counts)),
        "per_label": {
            label: {**rates(*(count[label] for count in counts)), "support": counts[2][label]}
            for label in sorted(counts[1] | counts[2])
        },
    }
