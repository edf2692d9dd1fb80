"""Requests and answers as the Hugging Face inference protocol has them."""

from typing import Annotated, Literal, NotRequired

from pydantic import BaseModel, Field
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12.

from ..data.examples import Example
from ..messages import InputError
from ..targets.results import Entity, Part, Prediction

MAX_BODY_BYTES, MAX_TEXTS = 1_000_000, 1024


class Pair(BaseModel):
    text: str
    text_pair: str | None = None


class Parameters(BaseModel):
    top_k: Annotated[int | None, Field(ge=1, description="How many labels to give. By default, all.")] = None
    function_to_apply: Literal["softmax", "sigmoid", "none"] | None = None
    threshold: Annotated[float | None, Field(ge=0, le=1, description="Leave out what scores below this.")] = None
    ignore_labels: frozenset[str] | None = None
    explain: Annotated[bool, Field(description="Give each label that applies its `evidence`.")] = False
    aggregation_strategy: Annotated[
        Literal["simple", "first", "average", "max"] | None, Field(description="Each gives the CRF's entities.")
    ] = None


class Query(BaseModel):
    inputs: str | Pair | Annotated[list[str | Pair | tuple[str, str]], Field(max_length=MAX_TEXTS, fail_fast=True)]
    parameters: Parameters | None = None

    def texts(self, needs_pair: bool) -> list[Example]:
        texts = list(map(_example, self.inputs if isinstance(self.inputs, list) else [self.inputs]))
        if needs_pair and any(text.pair is None for text in texts):
            raise InputError('This model reads pairs. Send each as {"text": "…", "text_pair": "…"}.')
        return texts


def _example(item: str | Pair | tuple[str, str]) -> Example:
    return (
        Example(item)
        if isinstance(item, str)
        else Example(*item)
        if isinstance(item, tuple)
        else Example(item.text, item.text_pair)
    )


class EvidenceSpan(TypedDict):
    start: int
    end: int
    text: str
    weight: float
    in_pair: NotRequired[bool]
    label: NotRequired[str]


class LabelScore(TypedDict):
    label: str
    score: float
    rule: NotRequired[str]
    evidence: NotRequired[list[EvidenceSpan]]


class EntityGroup(TypedDict):
    entity_group: str
    score: float
    word: str
    start: int
    end: int
    rule: NotRequired[str]


def answer(result: Prediction, parameters: Parameters) -> list[LabelScore] | list[EntityGroup]:
    """A classifier's labels, best first, or a tagger's entities. A blank text has neither."""

    def is_wanted(label: str, score: float) -> bool:
        return label not in (parameters.ignore_labels or ()) and (
            not parameters.threshold or score >= parameters.threshold
        )

    if "entities" in result:
        return [_group(entity) for entity in result["entities"] if is_wanted(entity["label"], entity["score"])]
    if result.get("label", result.get("labels")) is None:
        return []
    ranked = sorted(result["scores"].items(), key=lambda item: -item[1])
    entries = [LabelScore(label=label, score=score) for label, score in ranked if is_wanted(label, score)]
    decided = result["labels"] or () if "labels" in result else [ranked[0][0]]
    for entry in (entry for entry in entries if entry["label"] in decided):
        if rule := result.get("rules", {}).get(entry["label"]) if "labels" in result else result.get("rule"):
            entry["rule"] = rule
        if "evidence" in result:
            spans = (span for span in result["evidence"] if span.get("label", entry["label"]) == entry["label"])
            entry["evidence"] = [EvidenceSpan(**span) for span in spans]
    return entries[: parameters.top_k]


def with_targets(result: Prediction, parameters: Parameters) -> Prediction:
    """The protocol has no form for several columns, so this is the package's own result, under the same parameters."""

    def narrowed(part: Part) -> Part:
        if "aspects" in part:
            aspects = [
                own
                for own in part["aspects"] or ()
                if own["score"] >= (parameters.threshold or 0)
                and {own["label"], f"{own['label']}:{own['polarity']}"}.isdisjoint(parameters.ignore_labels or ())
            ]
            return {**part, "aspects": part["aspects"] and aspects[: parameters.top_k]}
        kept = answer({**part, "text": result["text"]}, parameters)  # type: ignore[typeddict-item]
        if "entities" in part:
            places = {(group["start"], group["end"], group["entity_group"]) for group in kept}  # type: ignore[typeddict-item]
            return {
                **part,
                "entities": [
                    entity for entity in part["entities"] if (entity["start"], entity["end"], entity["label"]) in places
                ],
            }
        scores = {entry["label"]: entry["score"] for entry in kept}  # type: ignore[typeddict-item]
        if "labels" in part:
            return {
                **part,
                "labels": part["labels"] and [label for label in part["labels"] if label in scores],
                "scores": scores,
            }
        is_given = part["score"] >= (parameters.threshold or 0) and part["label"] not in (
            parameters.ignore_labels or ()
        )
        return {**part, "label": part["label"] if is_given else None, "scores": scores}

    if not (parameters.top_k or parameters.threshold or parameters.ignore_labels):
        return result
    return {**result, "targets": {name: narrowed(part) for name, part in result["targets"].items()}}


def _group(entity: Entity) -> EntityGroup:
    group = EntityGroup(
        entity_group=entity["label"],
        score=entity["score"],
        word=entity["text"],
        start=entity["start"],
        end=entity["end"],
    )
    return {**group, "rule": entity["rule"]} if "rule" in entity else group
