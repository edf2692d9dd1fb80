"""`bfpf review` for a tagger."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from ahocorasick_rs import AhoCorasick, MatchKind

from ..data.entities.reading import read_entities, require_examples
from ..data.examples import Span, TaggedExample
from ..data.options import ReadOptions, Source
from ..data.writing.records import write_records
from ..inference.tagger import Tagger
from ..messages import log

_COLUMNS = ("row", "reason", "text", "entity", "start", "end", "label", "predicted_label", "predicted_score")
Doubt = tuple[Span, str | None, str | None, float]  # a span, its label in the file, the likelier one, and a score


def review_entities(tagger: Tagger, data: Source, reading: ReadOptions, file: Path | None) -> list[dict[str, object]]:
    """A tagger has learned its file's mistakes, so the file is also checked against itself. Likeliest first."""
    found = require_examples(read_entities(data, tagger.read_options(reading).for_training()))
    examples, rows = found.examples, []
    numbers = [row.row for row, spans in found.rows if spans is not None]
    results = tagger.stream([example.text for example in examples])
    for example, number, result, doubts in zip(examples, numbers, results, _inconsistent(examples), strict=True):
        given = {span[:2]: span.label for span in example.spans}
        predicted = {(own["start"], own["end"]): own for own in result["entities"]}
        doubts += [
            (Span(*place, ""), given.get(place), own["label"], own["score"])
            for place, own in predicted.items()
            if given.get(place) != own["label"]
        ]
        doubts += [(span, span.label, None, 0.5) for span in example.spans if span[:2] not in predicted]
        for span, label, likelier, score in {
            own[0][:2]: own for own in sorted(doubts, key=lambda own: own[3])
        }.values():
            reason, entity = "probably wrong" if label else "probably missed", example.text[span.start : span.end]
            values = (number, reason, example.text, entity, span.start, span.end, label, likelier, round(score, 4))
            rows.append((-score, dict(zip(_COLUMNS, values, strict=True))))
    ranked: list[dict[str, object]] = [dict(row) for _, row in sorted(rows, key=lambda own: own[0])]
    if file:
        write_records(file, ranked, _COLUMNS)
    log.info(f"Entities that are probably missed or wrong: {len(ranked):,}.")
    return ranked


def _inconsistent(examples: list[TaggedExample]) -> Iterator[list[Doubt]]:
    """For each text, the mentions that are marked otherwise than most of those with the same words."""
    names = sorted(
        {own.text[span.start : span.end] for own in examples for span in own.spans if span.end > span.start + 1}
    )
    search, marks, mentions = AhoCorasick(names, MatchKind.LeftmostLongest), defaultdict(Counter), []  # type: ignore[var-annotated]
    for example in examples:
        given, own = {span[:2]: span.label for span in example.spans}, []
        for name, start, end in search.find_matches_as_indexes(example.text.encode(errors="replace").decode()):
            if (start, end) in given or not any(start < span.end and span.start < end for span in example.spans):
                own.append((name, Span(start, end, ""), given.get((start, end))))
                marks[name][given.get((start, end))] += 1
        mentions.append(own)
    for own in mentions:
        doubts: list[Doubt] = []
        for name, span, label in own:
            [(usual, count)] = marks[name].most_common(1)
            if usual != label and 2 * count > marks[name].total():
                doubts.append((span, label, usual, count / marks[name].total()))
        yield doubts
