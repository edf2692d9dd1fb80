"""A model's answers beside the gold ones, in one form for every kind of task."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from ..data.examples import Example, Span, TaggedExample
from ..inference.results import Accepted, Prediction, Scores
from ..inference.tagger import as_tagged
from .intervals import f1_interval, wilson
from .metrics import entity_scores, label_scores

Answer = frozenset[Hashable]  # labels, or spans
_TARGETS = (0.9, 0.95, 0.99)


def answer_of(result: Prediction) -> Answer:
    if "entities" in result:
        return frozenset(as_tagged(result).spans)
    scores = result["scores"]
    if "labels" in result:
        return frozenset(label for label, score in scores.items() if score >= 0.5)
    return frozenset([max(scores, key=scores.__getitem__)])


@dataclass(frozen=True)
class Outcome:
    row: Example
    gold: Answer | None
    result: Prediction

    @property
    def answer(self) -> Answer:
        return answer_of(self.result)

    @property
    def is_right(self) -> bool:
        return self.answer == self.gold

    @property
    def confidence(self) -> float:
        """That of its least certain decision."""
        if "entities" in self.result:
            return min((entity["score"] for entity in self.result["entities"]), default=0.0)
        scores = self.result["scores"].values()
        return min(max(score, 1 - score) for score in scores) if "labels" in self.result else max(scores)

    def shown(self, answer: Answer) -> object:
        """An answer as JSON: a label, a list of labels, or a list of entities."""
        spans = sorted(own for own in answer if isinstance(own, Span))
        if "entities" in self.result:
            return [{**span._asdict(), "text": self.row.text[span.start : span.end]} for span in spans]
        names = sorted(map(str, answer))
        return names if "labels" in self.result else names[0]


def scores_of(outcomes: Sequence[Outcome]) -> Scores:
    """The task's scores, and the interval of the first of them."""
    first = outcomes[0].result
    if "entities" in first:
        gold = [TaggedExample(own.row.text, [s for s in own.gold or () if isinstance(s, Span)]) for own in outcomes]
        scores = entity_scores(gold, [as_tagged(own.result) for own in outcomes])
    else:
        labels = list(first["scores"])
        probabilities = np.array([[own.result["scores"][label] for label in labels] for own in outcomes])
        scores = label_scores([own.row for own in outcomes], probabilities, labels)
    if "label" in first:
        return {**scores, "interval": wilson(sum(own.is_right for own in outcomes), len(outcomes))}
    pairs = ((own.answer, own.gold or frozenset()) for own in outcomes)
    return {**scores, "interval": f1_interval(np.array([(len(a & b), len(a ^ b)) for a, b in pairs]))}


def decisions(outcomes: Sequence[Outcome]) -> tuple[np.ndarray, np.ndarray]:
    """The confidence of each row, or of each entity that was found, and whether it is right."""
    if "entities" not in outcomes[0].result:
        return np.array([own.confidence for own in outcomes]), np.array([own.is_right for own in outcomes])
    found = [(entity, own.gold or ()) for own in outcomes for entity in own.result["entities"]]
    right = [Span(entity["start"], entity["end"], entity["label"]) in gold for entity, gold in found]
    return np.array([entity["score"] for entity, _ in found]), np.array(right, dtype=bool)


def accepted(outcomes: Sequence[Outcome]) -> list[Accepted]:
    """For each target, the lowest threshold above which the answers are that accurate.

    Only thresholds of four decimals are tried, so that the one that is shown gives the accuracy that is shown.
    """
    exact, right = decisions(outcomes)
    confidence = np.round(exact - 1e-4 * (np.round(exact, 4) > exact), 4)
    order = np.argsort(-confidence, kind="stable")
    ranked, hits, counts = confidence[order], right[order].cumsum(), np.arange(1, len(order) + 1)
    can_cut = np.diff(ranked, append=-1) < 0  # No threshold divides equal scores.
    found: list[Accepted] = []
    for target in _TARGETS:
        count = int(counts[can_cut & (hits >= target * counts)].max(initial=0))
        found.append(
            {
                "target": target,
                "threshold": float(ranked[count - 1]) if count else None,
                "share": count / max(1, len(order)),
                "accuracy": float(hits[count - 1] / count) if count else None,
                "interval": wilson(int(hits[count - 1]) if count else 0, count),
            }
        )
    return found
