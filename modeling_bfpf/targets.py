"""The outputs of a model that answers several questions about a text. Shapes: B rows, C labels, L positions, K tags.

Each entry of `config.targets` has a `name`, and either `labels`, with `softmax` saying whether they exclude each
other, or `tag_sets`, with the tags of each of its CRFs. The logits, and the tags, stand side by side in that order.

A target that is read clause by clause has `clause_heads`, each with `labels` and `softmax`. Their logits follow any
of its own, and mean something for a row that holds one clause.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from .configuration_bfpf import BfpfConfig

Target = dict[str, Any]  # an entry of `config.targets`
IGNORE = -100
BETWEEN_LEVELS = " > "
MULTI_LABEL = "multi_label_classification"
_KINDS = "label", "several", "levels", "rating", "aspects", "entities"
SHORT_TEXT = 30  # tokens, among which one negation can turn the whole meaning


class RawScores(NamedTuple):
    logits: Tensor | None  # (B, C)
    emissions: Tensor | None  # (tokens of text, K)


def complete_targets(config: BfpfConfig) -> None:
    """A new model's targets need only a `name`, `labels`, and a `kind` or `polarities` where they have one."""
    if config.targets and not all(_heads(target) or "tag_sets" in target for target in config.targets):
        config.targets, config.problem_type = list(map(_completed, config.targets)), MULTI_LABEL
        heads = ((target["name"], head) for target in config.targets for head in _heads(target))
        config.id2label = dict(enumerate(f"{name}: {label}" for name, head in heads for label in head["labels"]))
        config.label2id = {name: index for index, name in config.id2label.items()}


def _completed(given: Target) -> Target:
    if _heads(given) or "tag_sets" in given:
        return given
    kind, labels = given.get("kind", "label"), list(dict.fromkeys(map(str, given.get("labels", ()))))
    if kind not in _KINDS or not given.get("name") or len(labels) < (2 if kind in ("label", "levels", "rating") else 1):
        raise ValueError(f"A target needs a name, its labels and a kind from {_KINDS}, unlike {given}.")
    target = {"kind": kind, "name": given["name"], "labels": labels}
    if kind == "entities":
        return {**target, "tag_sets": [["O", *(f"{role}-{label}" for label in labels for role in "BI")]]}
    if kind == "aspects":
        polarities = list(given.get("polarities", ("好", "差")))
        heads = [{"labels": [*labels, "无"], "softmax": False}, {"labels": polarities, "softmax": True}]
        joined = [f"{aspect}:{polarity}" for aspect in labels for polarity in polarities]
        return {**target, "labels": joined, "clause_heads": heads[: len(polarities)]}
    if kind == "rating":
        target["labels"] = [f"{value:.12g}" for value in sorted(set(map(float, labels)))]
    return {**target, "softmax": kind != "several"}


def _heads(target: Target) -> list[Target]:
    return [head for head in (target, *target.get("clause_heads", ())) if "softmax" in head]


def logit_columns(targets: Iterable[Target]) -> Iterator[tuple[Target, slice]]:
    """Each target that has logits, and where they stand."""
    start = 0
    for target in filter(_heads, targets):
        yield target, slice(start, start := start + sum(len(head["labels"]) for head in _heads(target)))


def label_groups(config: BfpfConfig) -> Iterator[tuple[slice, bool]]:
    """Each label target's columns of the logits, and whether they go through a softmax."""
    if not config.targets:
        yield slice(0, config.num_labels), config.problem_type != MULTI_LABEL
    start = 0
    for head in (head for target in config.targets or () for head in _heads(target)):
        yield slice(start, start + len(head["labels"])), head["softmax"]
        start += len(head["labels"])


def tag_sets(config: BfpfConfig) -> Iterator[tuple[slice, list[str]]]:
    """Each CRF's columns of the emissions, and its tags."""
    start = 0
    for tags in (tags for target in config.targets or () for tags in target.get("tag_sets", ())):
        yield slice(start, start + len(tags)), tags
        start += len(tags)


def label_loss(config: BfpfConfig, logits: Tensor, probabilities: Tensor) -> Tensor:
    """The sum over the targets. A row's `probabilities` are NaN for a target that it has no answer for."""
    total = logits.new_zeros((), dtype=torch.float32)
    for columns, is_softmax in label_groups(config):
        scores, wanted = logits[:, columns].float(), probabilities[:, columns]
        if is_softmax:
            losses = F.cross_entropy(scores, wanted.nan_to_num(), reduction="none")
        else:
            losses = F.binary_cross_entropy_with_logits(scores, wanted.nan_to_num(), reduction="none").mean(1)
        total = total + (losses * ~wanted[:, 0].isnan()).mean()
    return total


def log_odds(config: BfpfConfig, logits: Tensor) -> Tensor:
    """Their sigmoids, which the stock pipeline takes, are each label's probability within its own target."""
    return torch.cat(
        [
            logits[:, columns].double().softmax(1).logit(1e-12).to(logits) if is_softmax else logits[:, columns]
            for columns, is_softmax in label_groups(config)
        ],
        1,
    )


def least_margins(config: BfpfConfig, logits: Tensor) -> Tensor:
    """(B,): how far a row's logits are from changing an answer of any target."""
    margins = []
    for columns, is_softmax in label_groups(config):
        best = logits[:, columns].topk(2).values if is_softmax else logits[:, columns].abs().amin(1, keepdim=True)
        margins.append(best[:, 0] - best[:, 1] if is_softmax else best[:, 0])
    return torch.stack(margins, 1).amin(1)


def is_short_negation(config: BfpfConfig, ids: Tensor, valid: Tensor) -> Tensor:
    """(B,), for rows of `[CLS]` and a text's tokens. N-grams are confidently wrong on such texts."""
    start = ids[:, : SHORT_TEXT + 1] * valid[:, : SHORT_TEXT + 1].long()
    marks = np.isin(np.arange(config.vocab_size), config.negation_tokens or ())  # A graph keeps these as a constant.
    return (torch.from_numpy(marks).to(ids.device)[start].float().sum(1) > 0) & (valid.long().sum(1) <= SHORT_TEXT + 1)
