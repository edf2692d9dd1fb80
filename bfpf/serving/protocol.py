"""Requests and answers as the Hugging Face inference protocol has them."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12.

from ..data.examples import Example
from ..inference.results import Prediction
from ..messages import InputError

MAX_BODY_BYTES, MAX_TEXTS = 1_000_000, 1024


class Pair(BaseModel):
    text: str
    text_pair: str | None = None


class Parameters(BaseModel):
    top_k: Annotated[int | None, Field(ge=1, description="How many labels to give. By default, all.")] = None
    function_to_apply: Literal["softmax", "sigmoid", "none"] | None = None
    threshold: Annotated[float | None, Field(ge=0, le=1, description="Leave out what scores below this.")] = None
    ignore_labels: list[str] | None = None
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


class LabelScore(TypedDict):
    label: str
    score: float


class EntityGroup(TypedDict):
    entity_group: str
    score: float
    word: str
    start: int
    end: int


def answer(result: Prediction, parameters: Parameters) -> list[LabelScore] | list[EntityGroup]:
    """A classifier's labels, best first, or a tagger's entities. A blank text has neither."""

    def is_wanted(label: str, score: float) -> bool:
        return label not in (parameters.ignore_labels or ()) and (
            not parameters.threshold or score >= parameters.threshold
        )

    if "entities" in result:
        return [
            EntityGroup(
                entity_group=own["label"], score=own["score"], word=own["text"], start=own["start"], end=own["end"]
            )
            for own in result["entities"]
            if is_wanted(own["label"], own["score"])
        ]
    if result.get("label", result.get("labels")) is None:
        return []
    ranked = sorted(result["scores"].items(), key=lambda item: -item[1])
    return [LabelScore(label=label, score=score) for label, score in ranked if is_wanted(label, score)][
        : parameters.top_k
    ]
