"""Which texts a person should look at, in the page and in `review`."""

from collections.abc import Sequence

import numpy as np

from ..data.examples import Example
from ..inference.outputs import Outputs
from ..targets.base import Answer, Target
from ..targets.labels import LabelTarget
from .fit import Fitted


def least_certain(outputs: Outputs, targets: Sequence[Target]) -> np.ndarray:
    """The texts' places, by their best rank among any target's margins."""
    ranks = [target.margins(outputs.by_target[target.name]).argsort(kind="stable").argsort() for target in targets]
    return np.min(ranks, 0).argsort(kind="stable")


def suspects(
    model: Fitted, target: LabelTarget, texts: Sequence[Example], answers: Sequence[Answer], margin: float = 0.0
) -> list[tuple[int, np.ndarray]]:
    """The places of the examples that the model, without them, takes for something else by more than the `margin`.

    The likeliest mistakes come first, each with its logits.
    """
    left_out = model.left_out[target.name]
    places = [place for place, row in enumerate(texts) if (row.text, row.pair) in left_out]
    if not places:
        return []
    logits = np.stack([left_out[texts[place].text, texts[place].pair] for place in places])
    margins = target.disagreement(logits, [answers[place] for place in places])
    return [(places[rank], logits[rank]) for rank in np.argsort(-margins, kind="stable") if margins[rank] > margin]
