"""Reading an LLM's reply. A reply that does not clearly give an answer is unusable: nothing is guessed."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypedDict

from ...data.checks import canonical
from ...data.entities.mentions import locate
from ...data.entities.offsets import Mark
from ...targets.aspects import as_labels
from ...targets.base import Answer, Target
from ...targets.levels import BETWEEN_LEVELS

_THINKING = re.compile(
    r"\A.*(?:</(?:\w+:)?think(?:ing)?>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>)"
    r"|(?:<(?:\w+:)?think(?:ing)?>|\[THINK\]|◁think▷).*\Z",
    re.S,
)
# The marks that GLM, Hunyuan and models that were trained on mathematics put around an answer.
_WRAPPERS = [
    re.compile(pattern, re.S)
    for pattern in (
        r"<answer>(.*?)(?:</answer>|\Z)",
        r"<\|begin_of_box\|>(.*?)(?:<\|end_of_box\|>|\Z)",
        r"\\boxed\{(?:\\text\{)?([^{}]*)\}",
    )
]
_FENCE = re.compile(r"```(?:json)?\s*(.*?)```", re.S)
_PREFIX = re.compile(r"\A(?:label|answer|category|标签|答案|类别|分类)\W{0,2}\s*[:：]", re.I)
_DECORATION = " \t\r\n\"'`*“”‘’「」【】。.!！"
_BULLET = re.compile(r"\A-\s+(?=\S)|\A-(?=[^\W\d])|(?<=\w)\s*-+\Z")  # The dash of -1 is part of the name.


class Token(NamedTuple):
    spelling: bytes  # A token can be part of a character.
    logprob: float


class Reply(TypedDict):
    """As it is stored. Each position has the chosen token and then its alternatives, as bytes in hexadecimal."""

    text: str
    tokens: list[list[tuple[str, float]]]


def as_reply(choice: Mapping[str, Any]) -> Reply:
    """A completion's choice. If any of its log-probabilities is missing or not a number, it has none."""

    def spelled(token: Mapping[str, Any]) -> tuple[str, float]:
        spelling = bytes(token["bytes"]) if token.get("bytes") else token["token"].encode(errors="replace")
        return spelling.hex(), token["logprob"] + 0.0

    text = message.get("content") if isinstance(message := choice.get("message"), dict) else None
    if isinstance(text, list):  # Mistral gives a reply in parts, of which some are thinking.
        text = "".join(str(part["text"]) for part in text if isinstance(part, dict) and part.get("type") == "text")
    try:
        # Only the reply's end holds the answer, and thinking before it can run to thousands of tokens.
        last = choice["logprobs"]["content"][-100:]
        tokens = [[spelled(token), *map(spelled, token.get("top_logprobs") or ())] for token in last]
    except (AttributeError, KeyError, TypeError, ValueError):
        tokens = []
    return {"text": text if isinstance(text, str) else "", "tokens": tokens}


def _answer(reply: Reply) -> str:
    text = _THINKING.sub("", reply["text"])
    for wrapper in _WRAPPERS:
        text = inside[0] if len(inside := list(dict.fromkeys(wrapper.findall(text)))) == 1 else text
    return (fenced[1] if (fenced := _FENCE.search(text)) else text).strip()


def _as_json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _named(text: object, names: Sequence[str]) -> str | None:
    if not isinstance(text, str | int | float):
        return None
    if str(text).strip() in names:
        return str(text).strip()
    bare = _PREFIX.sub("", _BULLET.sub("", str(text).strip(_DECORATION)).lstrip(_DECORATION)).strip(_DECORATION)
    if (bare := bare.replace("−", "-")) in names:
        return bare
    plain = canonical(bare)
    matches = [name for name in names if canonical(name) == plain]
    return matches[0] if len(matches) == 1 else None


def _unwrapped(value: object) -> object:
    """Models like to answer `{"label": …}` where they were asked for the value alone."""
    return next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 else value


def read_answers(reply: Reply, targets: Sequence[Target], text: str) -> tuple[list[Answer], int] | None:
    """Each target's answer, and how many strings were dropped as entities. None unless all the answers are clear."""
    value = _as_json(answer := _answer(reply))
    if not targets[0].name:
        given = [(answer, value)]
    elif isinstance(value, dict):
        by_name = {_named(key, [target.name for target in targets]): item for key, item in value.items()}
        values = (by_name.get(target.name, _by_columns(target, value)) for target in targets)
        given = [(item if isinstance(item, str) else "", item) for item in values]
    else:
        return None
    read = [_READERS[target.kind](*pair, target, text) for target, pair in zip(targets, given, strict=True)]
    clear = [pair for pair in read if pair is not None]
    return ([answer for answer, _ in clear], sum(dropped for _, dropped in clear)) if len(clear) == len(read) else None


def _by_columns(target: Target, values: Mapping[str, object]) -> str | None:
    """Models like to give levels under their columns' names."""
    names = [values.get(column.name) for column in target.columns]
    return BETWEEN_LEVELS.join(map(str, filter(None, names))) if names[0] else None


def _read_label(answer: str, value: object, target: Target, text: str) -> tuple[Answer, int] | None:
    value = _unwrapped(value)
    name = _named(answer, target.labels) or _named(
        value[0] if isinstance(value, list) and len(value) == 1 else value, target.labels
    )
    return None if name is None else ((name,), 0)


def _read_labels(answer: str, value: object, target: Target, text: str) -> tuple[Answer, int] | None:
    items = listed if isinstance(listed := _unwrapped(value), list) else re.split("[、，,；;\n]", answer)
    names = [_named(item, target.labels) for item in items]
    return None if None in names else (tuple(label for label in target.labels if label in names), 0)


def _read_aspects(answer: str, value: object, target: Target, text: str) -> tuple[Answer, int] | None:
    return _read_labels(answer, as_labels(value), target, text)


def _read_entities(answer: str, value: object, target: Target, text: str) -> tuple[Answer, int] | None:
    """A string is dropped for an unknown type, or for not being in the text."""
    value = value["entities"] if isinstance(value, dict) and list(value) == ["entities"] else value
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        pairs = [(item.get("label", item.get("type")), item.get("text", item.get("entity"))) for item in value]
    elif isinstance(value, dict) or (target.name and isinstance(value, list | str)):
        by_type = value if isinstance(value, dict) else {target.labels[0]: value}
        pairs = [
            (key, item)
            for key, items in by_type.items()
            for item in (items if isinstance(items, list) else [items])
            if item
        ]
    else:
        return None
    marks = [
        Mark(name, item.strip())
        for key, item in pairs
        if (name := _named(key, target.labels)) and isinstance(item, str)
    ]
    spans, missing = locate(text, marks)
    dropped = len(pairs) - len(marks) + len(missing)
    return None if dropped and not spans and not target.name else (tuple(spans), dropped)


_READERS = {
    "label": _read_label,
    "levels": _read_label,
    "rating": _read_label,
    "several": _read_labels,
    "aspects": _read_aspects,
    "entities": _read_entities,
}


def label_probabilities(reply: Reply, label: str, names: Sequence[str]) -> dict[str, float] | None:
    """Follows the reply through the label's tokens. An alternative token's probability goes to the labels it begins."""
    positions = [
        [Token(bytes.fromhex(spelling), logprob) for spelling, logprob in position] for position in reply["tokens"]
    ]
    start = b"".join(position[0].spelling for position in positions).rfind(label.encode())
    if start < 0 or not all(map(_is_whole, chain.from_iterable(positions))):
        return None
    spelled = {name: name.encode() for name in names}
    scores, written, probability = dict.fromkeys(names, 0.0), b"", 1.0
    for token, *others in positions:
        # The token after the label counts too, since it may lead on to a longer label.
        if len(written) + len(token.spelling) > start and len(written) <= start + len(spelled[label]):
            for other in (other for other in others if other.spelling != token.spelling):
                begun = _begun(written[start:] + other.spelling, spelled)
                for name in begun:
                    scores[name] += probability * math.exp(other.logprob) / len(begun)
            if len(written) < start + len(spelled[label]):
                probability *= math.exp(token.logprob)
        written += token.spelling
    if len(written) > start + len(spelled[label]):  # Longer labels took their part of this label's probability.
        probability -= sum(score for name, score in scores.items() if name != label and name.startswith(label))
    scores[label] += max(0.0, probability)
    total = sum(scores.values())
    return {name: score / total for name, score in scores.items()} if total > 0 else None


def _is_whole(token: Token) -> bool:
    """Ollama sends U+FFFD for a token that is part of a character, so the label that it begins cannot be told."""
    return isinstance(token.logprob, int | float) and token.logprob < 1 and "\ufffd".encode() not in token.spelling


def _begun(spelling: bytes, spelled: Mapping[str, bytes]) -> list[str]:
    spelling = spelling.lstrip(b" \n\"'")
    return [name for name, whole in spelled.items() if spelling and whole.startswith(spelling)]
