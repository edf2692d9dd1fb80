"""The model of one target's entities so far: a ridge regression on the base's frozen token states, decoded as a CRF.

Shapes: T tokens, H hidden size, K tags.
"""

import threading
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

from ..data.entities.mentions import locate
from ..data.entities.offsets import Mark
from ..data.entities.tags import to_tag_ids
from ..data.examples import Example, Span
from ..inference.batching import Encoded, by_length, collate, plain_copy
from ..inference.decoding import decode, padded
from ..inference.outputs import in_characters
from ..inference.piecewise import PiecewiseTokenizer
from ..storage.folders import Name
from ..targets.base import Answer
from ..targets.entities import Entities, Tagging, as_outputs, types_of
from ..targets.results import Evidence
from ..tasks.architecture import load_backbone
from ..teacher.ridge import Blocks, Linear, Ridge

_WINDOW, _CHUNK, _CACHED_TEXTS = 126, 200, 3000
_MOST_TOKENS = 4500  # The regression inverts a matrix with a row for each, in about two seconds.
_BUCKETS = 2**17
_NGRAMS = ((0,), (-1,), (1,), (-2,), (2,), (-1, 0), (0, 1), (-2, -1), (1, 2))  # as offsets from the token
_STATE_WEIGHTS, _NGRAM_WEIGHT, _PENALTY = (1.0, 0.3, 0.3), 1.0, 0.2  # the first for the token and its two neighbours
_SHARPNESS, _TRANSITION_WEIGHT = 8.0, 0.5


class Tokens(NamedTuple):
    ids: list[int]
    offsets: list[tuple[int, int]]
    states: Tensor  # (T, H)


class TokenReader:
    """The base's state for each token of a text. Those of the texts that were read last are kept."""

    def __init__(self, base: Name) -> None:
        self._lock, self._cache = threading.Lock(), dict[str, Tokens]()
        backbone, tokenizer = load_backbone(base, None, _WINDOW)
        self._opened = backbone.bert.eval(), PiecewiseTokenizer(plain_copy(tokenizer.backend_tokenizer))

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> list[Tokens]:
        with self._lock:
            (model, tokenizer), known = self._opened, {text: self._cache[text] for text in texts if text in self._cache}
        ids = {text: tokenizer.ids(text) or tokenizer.ids(".") for text in texts if text not in known}
        width = model.config.window
        places = [(text, start) for text, tokens in ids.items() for start in range(0, len(tokens), width)]
        rows = [[tokenizer.cls, *ids[text][start : start + width], tokenizer.sep] for text, start in places]
        windows, states = [Encoded(row, [0] * len(row)) for row in rows], {}
        for numbers in by_length(windows):
            batch = {
                name: torch.from_numpy(part) for name, part in collate([windows[number] for number in numbers]).items()
            }
            for number, row in zip(numbers, model(**batch).last_hidden_state, strict=True):
                states[places[number]] = row[1 : len(rows[number]) - 1].half()
        for text, tokens in ids.items():
            known[text] = Tokens(
                tokens,
                tokenizer.offsets(text),
                torch.cat([states[text, start] for start in range(0, len(tokens), width)]),
            )
        with self._lock:
            self._cache = dict([*self._cache.items(), *known.items()][-_CACHED_TEXTS:])
        return [known[text] for text in texts]


class EntityModel:
    candidates = 200

    def __init__(
        self,
        texts: list[Example],
        reader: TokenReader,
        target: Entities,
        answers: Mapping[int, Answer],
        terms: Mapping[str, str],
    ) -> None:
        """Each of the `terms` is an entity of its type wherever it stands."""
        self._texts, self._reader, self.target = texts, reader, target.fitted(answers.values(), target.labels)
        self._marks = [Mark(label, text) for text, label in terms.items()]
        self._linear: Linear | None = None
        self.left_out: dict[int, np.ndarray] = {}
        self.levels = np.zeros(len(texts), int)
        if any(answers.values()):
            self._fit(dict(list(answers.items())[-_CACHED_TEXTS // 3 :]))

    def __bool__(self) -> bool:
        return bool(self._linear or self._marks)

    def covers(self, numbers: Sequence[int]) -> bool:
        return bool(self)

    def _fit(self, answers: Mapping[int, Answer]) -> None:
        read = self._reader([self._texts[number].text for number in answers])
        self._centre = torch.cat([tokens.states for tokens in read]).float().mean(0)
        self._transitions, wanted = [], []
        for names in self.target.tag_sets:
            types = types_of(names)
            rows = [
                to_tag_ids(tokens.offsets or [(0, 0)], [span for span in spans if span.label in types], types)
                for tokens, spans in zip(read, answers.values(), strict=True)
            ]
            wanted.append(F.one_hot(torch.tensor([tag for row in rows for tag in row]), len(names)).float())
            self._transitions.append(_counted_transitions(rows, len(names)))
        # With many tokens, those far from any entity are the first to be left out.
        inside = np.any([~tags[:, 0].bool().numpy() for tags in wanted], 0)
        priority = np.convolve(inside, np.ones(3))[1:-1].clip(max=1) * 0.5 + np.random.default_rng(0).random(
            len(inside)
        )
        kept = np.sort(np.argsort(-priority)[:_MOST_TOKENS])
        self._linear, _ = Ridge(self._blocks(read)[kept], _STATE_WEIGHTS, _NGRAM_WEIGHT, _PENALTY, 1.0).fit(
            torch.cat(wanted, 1)[kept]
        )

    def _blocks(self, read: Sequence[Tokens]) -> Blocks:
        states = [F.pad(F.normalize(tokens.states.float() - self._centre), (0, 0, 1, 1)) for tokens in read]
        dense = [torch.cat([rows[shift : len(rows) - 2 + shift] for rows in states]) for shift in (1, 0, 2)]
        ids = np.concatenate([np.pad(tokens.ids, 2) for tokens in read])
        places = np.flatnonzero(np.concatenate([np.pad(np.ones(len(tokens.ids)), 2) for tokens in read]))
        keys = [
            sum(ids[places + offset] * 104_729**power for power, offset in enumerate(offsets)) * 16 + kind
            for kind, offsets in enumerate(_NGRAMS)
        ]
        columns = np.stack(keys, 1).ravel() * 7_919 % 2_147_483_647 % _BUCKETS
        values = np.full(len(columns), len(_NGRAMS) ** -0.5, np.float32)
        return Blocks(
            dense,
            sparse.csr_matrix((values, columns, np.arange(0, len(columns) + 1, len(_NGRAMS))), (len(places), _BUCKETS)),
        )

    def outputs(self, numbers: Sequence[int] | np.ndarray) -> np.ndarray:
        order = sorted(numbers, key=lambda number: len(self._texts[number].text))
        parts = (order[start : start + _CHUNK] for start in range(0, len(order), _CHUNK))
        tagged = {
            number: tagging
            for part in parts
            for number, tagging in zip(part, self._tag([self._texts[number].text for number in part]), strict=True)
        }
        return as_outputs(tagged[number] for number in numbers)

    def _tag(self, texts: list[str]) -> list[Tagging]:
        entities = [
            dict.fromkeys(locate(text, [mark for mark in self._marks if (mark.text or "") in text])[0], 1.0)
            for text in texts
        ]
        probabilities, done = np.ones(len(texts)), 0
        if self._linear:
            read = self._reader(texts)
            emissions = (_SHARPNESS * self._linear(self._blocks(read))).split([len(tokens.ids) for tokens in read])
            scores, lengths = padded([rows.numpy() for rows in emissions])
            terms = list(map(list, entities))
            for names, transitions in zip(self.target.tag_sets, self._transitions, strict=True):
                decoded = decode(scores[..., done : done + len(names)], lengths, transitions, names)
                done, probabilities = done + len(names), probabilities * decoded.probabilities
                for row, spans in decoded.spans.items():
                    entities[row] |= {
                        span: score
                        for span, score in in_characters(texts[row], read[row].offsets, spans)
                        if _is_apart(span, terms[row])
                    }
        ordered = [sorted(scored) for scored in entities]
        return [
            Tagging(tuple(spans), tuple(map(scored.__getitem__, spans)), probability)
            for spans, scored, probability in zip(ordered, entities, probabilities.tolist(), strict=True)
        ]

    def evidence(self, number: int, answer: Answer) -> list[Evidence]:
        return []


def _is_apart(span: Span, others: Sequence[Span]) -> bool:
    return all(span.end <= other.start or other.end <= span.start for other in others)


def _counted_transitions(rows: Sequence[Sequence[int]], count: int) -> list[np.ndarray]:
    """How much likelier each tag is after another than anywhere. An I follows only the B or the I of its type."""
    pairs = np.full((count + 1, count + 1), 0.5)  # The last tag is the text's edge.
    for row in rows:
        np.add.at(pairs, ([count, *row], [*row, count]), 1)
    moves = _TRANSITION_WEIGHT * np.log(pairs * pairs.sum() / np.outer(pairs.sum(1), pairs.sum(0)))
    for inside in range(2, count, 2):
        moves[[tag for tag in range(count + 1) if tag not in (inside - 1, inside)], inside] = -1e4
    return [moves[-1, :-1], moves[:-1, :-1], moves[:-1, -1]]
