"""From texts to a model's outputs for each of its targets, in one pass. Shapes: N texts, C labels, K tags."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..data.examples import Example, Span
from ..messages import InputError
from ..targets.base import Target
from ..targets.clauses import Clauses, with_whole
from ..targets.entities import Tagging, as_outputs
from ..targets.kinds import clause_targets, entity_targets, logit_columns
from .batching import Backend, Encoded, by_length, collate, encode
from .decoding import decode, padded, windows

_DECODE_TOKENS = 8192
_EMOJI = r"\s\u200d\u20e3\u2300-\u23ff\u2600-\u27bf\u2b00-\u2bff\ufe0f\U0001f000-\U0001faff\U000e0020-\U000e007f"
_WITHOUT_EMOJI = re.compile(f"[^{_EMOJI}](?:.*[^{_EMOJI}])?", re.S)


@dataclass(frozen=True)
class Outputs:
    """What a model or a teacher says of some texts. It is all that a student knows of its teacher."""

    texts: list[Example]
    by_target: dict[str, np.ndarray]  # under each target's name
    text_states: np.ndarray | None = None  # (N, width): the features from which a teacher made its logits
    # (characters, width) for each text. They go by characters, so teacher and student need not share a tokenizer.
    token_states: list[np.ndarray] | None = None
    cut: frozenset[int] = field(default_factory=frozenset)  # the places of the texts that were too long to read whole
    # For each target that is read by clause, (N, C, 2): the span of the clause that speaks most for each label.
    clauses: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.texts)

    def select(self, places: Iterable[int]) -> "Outputs":
        places = np.fromiter(places, int)
        return Outputs(
            [self.texts[place] for place in places],
            {name: outputs[places] for name, outputs in self.by_target.items()},
            None if self.text_states is None else self.text_states[places],
            self.token_states and [self.token_states[place] for place in places],
        )

    def margins(self, targets: Sequence[Target]) -> np.ndarray:
        """(N,): how far each text is from getting another answer for any of the targets."""
        return np.min([target.margins(self.by_target[target.name]) for target in targets], 0)


def no_outputs(targets: Sequence[Target]) -> Outputs:
    return Outputs(
        [],
        {
            target.name: as_outputs([]) if target.by_token else np.zeros((0, len(target.labels)), np.float32)
            for target in targets
        },
    )


def run_model(backend: Backend, rows: Sequence[Example]) -> Outputs:
    return with_clauses(backend.targets, rows, partial(run_network, backend))


def with_clauses(
    targets: Sequence[Target], rows: Sequence[Example], read: Callable[[Sequence[Example]], Outputs]
) -> Outputs:
    """Has a network `read` the texts, or their clauses, or both, as the targets need."""
    if not rows:
        return no_outputs(targets)
    if not (by_clause := clause_targets(targets)):
        return read(rows)
    whole = read(rows) if any(target.reads_whole for target in targets) else Outputs(list(rows), {})
    clauses, distinct = Clauses.of(rows), dict[Example, int]()
    places = [distinct.setdefault(row, len(distinct)) for row in clauses.rows]
    of_clauses = read(list(distinct)).by_target
    for target in by_clause:
        first = len(target.labels) * target.reads_whole
        logits, whole.clauses[target.name] = clauses.pooled(
            of_clauses[target.name][places, first:], len(target.aspects)
        )
        whole.by_target[target.name] = with_whole(logits, whole.by_target[target.name][:, :first]) if first else logits
    return whole


def run_network(backend: Backend, rows: Sequence[Example]) -> Outputs:
    """Each row is read as one text, so a target that is read by clause has the logits of its `heads`."""
    if not rows:
        return no_outputs(backend.targets)
    if backend.needs_pair and (single := next((row for row in rows if row.pair is None and not row.is_blank), None)):
        raise InputError(f"{single.where}: this model reads pairs. Add `text_pair`, or use --pair-column.")
    if backend.transitions:
        return _run_in_windows(backend, rows)
    encoded = encode(backend.tokenizer, rows, backend.max_length)
    groups = list(by_length(encoded, backend.batch_tokens))
    batches = backend.run(collate([encoded[place] for place in places]) for places in groups)
    logits = np.concatenate([scores.logits for scores in batches if scores.logits is not None])
    by_target, states = split_logits(backend, logits[np.argsort(np.concatenate(groups))])
    return Outputs(list(rows), by_target, states, cut=frozenset(place for place, row in enumerate(encoded) if row.cut))


def split_logits(backend: Backend, logits: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    columns = logit_columns(backend.targets)
    states = logits[:, max(own.stop for own in columns.values()) :]
    return {name: logits[:, own] for name, own in columns.items()}, states if states.size else None


def text_windows(backend: Backend, rows: Sequence[Example]) -> tuple[list[Encoded], list[tuple[int, int, int, int]]]:
    """The windows of some texts. Each has its text's number, its start, and the part whose tags are used."""
    pieces, places, tokenizer = [], [], backend.tokenizer
    for number, row in enumerate(rows):
        ids = tokenizer.ids(row.text) or tokenizer.ids(".")  # A text with no token is read so, and gets no entity.
        for start, end, first, last in windows(len(ids), backend.max_length):
            pieces.append(Encoded([tokenizer.cls, *ids[start:end], tokenizer.sep], [0] * (end - start + 2)))
            places.append((number, start, first, last))
    return pieces, places


def _run_in_windows(backend: Backend, rows: Sequence[Example]) -> Outputs:
    """A long text's tags are stitched from the middles of its windows, and its logits are their mean."""
    pieces, places = text_windows(backend, rows)
    lengths = {text: last for text, _, _, last in places}
    groups, logits = list(by_length(pieces, backend.batch_tokens)), []

    def whole_texts() -> Iterator[tuple[int, np.ndarray]]:
        parts: dict[int, dict[int, np.ndarray]] = {}
        batches = backend.run(collate([pieces[number] for number in numbers]) for numbers in groups)
        for numbers, scores in zip(groups, batches, strict=True):
            assert scores.emissions is not None
            logits.extend([] if scores.logits is None else [scores.logits])
            done = 0
            for number in numbers:
                text, start, first, last = places[number]
                kept = scores.emissions[done + first - start : done + last - start]
                done += len(pieces[number].ids) - 2
                if len(kept) == lengths[text]:
                    yield text, kept
                    continue
                parts.setdefault(text, {})[first] = kept
                if sum(map(len, parts[text].values())) == lengths[text]:
                    yield text, np.concatenate([part for _, part in sorted(parts.pop(text).items())])

    targets = entity_targets(backend.targets)
    by_target = {target.name: np.empty(len(rows), object) for target in targets}
    tags = sum(len(tags) for target in targets for tags in target.tag_sets)
    token_states: dict[int, np.ndarray] = {}
    # The back end's threads carry on with the next batches while these rows are decoded.
    for numbers, emissions in _groups(whole_texts()):
        texts = [rows[number].text for number in numbers]
        for name, taggings in _tag(backend, texts, [row[:, :tags] for row in emissions]):
            by_target[name][numbers] = taggings
        for number, text, row in zip(numbers, texts, emissions, strict=True) if emissions[0].shape[1] > tags else ():
            starts = [start for start, _ in backend.tokenizer.offsets(text)]
            token_states[number] = np.zeros((len(text), row.shape[1] - tags), np.float16)
            token_states[number][starts] = row[: len(starts), tags:]

    text_states = None
    if logits:
        owners = np.array([places[number][0] for numbers in groups for number in numbers])
        order, counts = owners.argsort(kind="stable"), np.bincount(owners)
        sums = np.add.reduceat(np.concatenate(logits)[order], counts.cumsum() - counts)
        of_labels, text_states = split_logits(backend, sums / counts[:, None].astype(np.float32))
        by_target |= of_labels
    return Outputs(
        list(rows), by_target, text_states, [token_states[number] for number in sorted(token_states)] or None
    )


def _tag(backend: Backend, texts: list[str], emissions: list[np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    scores, lengths = padded(emissions)
    transitions, offsets, done = iter(backend.transitions), dict[int, list[tuple[int, int]]](), 0
    for target in entity_targets(backend.targets):
        entities: dict[int, list[tuple[Span, float]]] = {}
        probabilities = np.ones(len(texts))
        for tags in target.tag_sets:
            decoded = decode(scores[..., done : done + len(tags)], lengths, next(transitions), tags)
            done, probabilities = done + len(tags), probabilities * decoded.probabilities
            for row, spans in decoded.spans.items():
                if row not in offsets:
                    offsets[row] = backend.tokenizer.offsets(texts[row])
                entities.setdefault(row, []).extend(in_characters(texts[row], offsets[row], spans))
        taggings = as_outputs(Tagging((), (), probability) for probability in probabilities.tolist())
        for row, scored in entities.items():
            scored.sort()
            taggings[row] = Tagging(
                tuple(span for span, _ in scored), tuple(score for _, score in scored), float(probabilities[row])
            )
        yield target.name, taggings


def in_characters(
    text: str, offsets: Sequence[tuple[int, int]], spans: list[tuple[Span, float]]
) -> Iterator[tuple[Span, float]]:
    """A name does not take in the emoji beside it, which a tagger has seldom seen."""
    done = 0
    for span, probability in spans if offsets else ():
        # One character can be several tokens (한 is three), and two entities must not share it.
        start, end = max(done, offsets[span.start][0]), offsets[span.end - 1][1]
        if start < end:
            name = _WITHOUT_EMOJI.search(text, start, end)
            yield Span(*(name.span() if name else (start, end)), span.label), probability
            done = end


def _groups(rows: Iterable[tuple[int, np.ndarray]]) -> Iterator[tuple[list[int], list[np.ndarray]]]:
    """Rows to decode together. They arrive roughly in order of length, so little of a group is padding."""
    numbers: list[int] = []
    emissions: list[np.ndarray] = []
    longest = 0
    for number, scores in rows:
        if numbers and max(longest, len(scores)) * (len(numbers) + 1) > _DECODE_TOKENS:
            yield numbers, emissions
            numbers, emissions, longest = [], [], 0
        numbers.append(number)
        emissions.append(scores)
        longest = max(longest, len(scores))
    if numbers:
        yield numbers, emissions
