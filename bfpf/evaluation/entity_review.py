"""`bfpf review` for a tagger."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ahocorasick_rs import AhoCorasick, MatchKind

from ..data.examples import Example, Span, TaggedExample
from ..inference.model import Model
from ..targets.base import Answer, Target

COLUMNS = ("row", "reason", "text", "entity", "start", "end", "label", "predicted_label", "predicted_score")
Doubt = tuple[Span, str | None, str | None, float]  # a span, its label in the file, the likelier one, and a score


def doubtful_entities(
    model: Model, target: Target, texts: Sequence[Example], answers: Sequence[Answer]
) -> list[dict[str, Any]]:
    """A model has learned its file's mistakes, so the file is also checked against itself. Likeliest first."""
    examples, rows = [TaggedExample(row.text, list(spans)) for row, spans in zip(texts, answers, strict=True)], []
    for row, spans, result, doubts in zip(texts, answers, model.stream(texts), _inconsistent(examples), strict=True):
        given = target.places(spans)
        predicted = {(entity["start"], entity["end"]): entity for entity in target.part(result)["entities"]}
        doubts += [
            (Span(*place, ""), given.get(place), entity["label"], entity["score"])
            for place, entity in predicted.items()
            if given.get(place) != entity["label"]
        ]
        doubts += [(span, span.label, None, 0.5) for span in spans if span[:2] not in predicted]
        strongest = {doubt[0][:2]: doubt for doubt in sorted(doubts, key=lambda doubt: doubt[3])}
        for (start, end, _), label, likelier, score in strongest.values():
            reason = "probably wrong" if label else "probably missed"
            values = (row.row, reason, row.text, row.text[start:end], start, end, label, likelier, round(score, 4))
            rows.append((-score, dict(zip(COLUMNS, values, strict=True))))
    return [row for _, row in sorted(rows, key=lambda pair: pair[0])]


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
