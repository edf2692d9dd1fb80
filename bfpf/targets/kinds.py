"""Targets, from the options that name them and from the settings that a model saved."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from ..data.columns import normalised
from ..messages import InputError, listed
from .aspects import Aspects
from .base import Target
from .entities import Entities, types_of
from .labels import LabelTarget, OneLabel, Regression, SeveralLabels
from .levels import Levels
from .ratings import Rating

KINDS: dict[str, type[Target]] = {
    kind.kind: kind for kind in (OneLabel, SeveralLabels, Levels, Aspects, Rating, Entities)
}
MULTI_LABEL = "multi_label_classification"
_FORMS = "A target is COLUMN, COLUMN:several, COLUMN:aspects, COLUMN:rating, COLUMN:entities or COLUMN,COLUMN:levels."


def parse_targets(options: str | Sequence[str], headers: Sequence[str], may_be_new: bool = False) -> list[Target]:
    """Each `--target`, with its columns spelled as the `headers` of the sheet, other than its texts', have them."""
    spelled, taken = {normalised(header): header.strip() for header in headers}, set[str]()
    targets: list[Target] = []

    def refusal(problem: str) -> InputError:
        example = (
            f" The other columns are {listed(headers, 30)}, so an example is --target {headers[0]}." if headers else ""
        )
        return InputError(f"{problem} {_FORMS}{example}")

    for option in [options] if isinstance(options, str) else options:
        name, kind = option.strip(), "label"
        if normalised(name) not in spelled and (typed := re.fullmatch(r"(.*)[:：]([^:：]*)", name, re.S)):
            name, kind = typed[1].strip(), normalised(typed[2])
        if kind not in KINDS:
            raise refusal(f"--target {option!r:.80}: {kind!r:.30} is no kind of target.")
        names = [part.strip() for part in re.split("[,，]", name)] if kind == "levels" else [name]
        if kind == "levels" and len(names) < 2:
            raise refusal(f"--target {option!r:.80}: levels need two columns or more.")
        for column in names:
            if normalised(column) not in spelled and not (may_be_new and column and not re.search("[,，]", column)):
                raise refusal(f"--target {option!r:.80}: the sheet has no column {column!r:.40} beside its texts.")
            if normalised(column) in taken:
                raise refusal(f"--target {option!r:.80}: the column {column!r:.40} is named twice.")
            taken.add(normalised(column))
        targets.append(KINDS[kind](",".join(spelled.get(normalised(column), column) for column in names)))
    if not targets:
        raise refusal("Name each column to learn with --target.")
    return targets


def as_option(target: Target) -> str:
    return f"{target.name}:{target.kind}"


def saved_targets(
    settings: Sequence[Mapping[str, Any]] | None, outputs: Sequence[str], problem_type: str | None, is_tagger: bool
) -> list[Target]:
    """Those of a model. With no `settings`, it is a plain classifier or tagger, whose `outputs` are labels or tags."""
    if settings:
        return [_from_settings(target) for target in settings]
    if is_tagger:
        return [Entities("", tuple(types_of(outputs)), (tuple(outputs),))]
    is_regression = problem_type == "regression" or len(outputs) == 1
    return [
        (Regression if is_regression else SeveralLabels if problem_type == MULTI_LABEL else OneLabel)().with_labels(
            outputs
        )
    ]


def _from_settings(settings: Mapping[str, Any]) -> Target:
    target = KINDS[settings["kind"]](settings["name"]).with_labels(settings["labels"])
    if isinstance(target, SeveralLabels):
        return replace(target, has_clause_heads="clause_heads" in settings)
    return replace(target, tag_sets=tuple(map(tuple, settings["tag_sets"]))) if isinstance(target, Entities) else target


def label_targets(targets: Sequence[Target]) -> list[LabelTarget]:
    """Those that a model's verbalizer answers, in the order of its logits."""
    return [target for target in targets if isinstance(target, LabelTarget)]


def clause_targets(targets: Sequence[Target]) -> list[SeveralLabels]:
    return [target for target in targets if isinstance(target, SeveralLabels) and target.by_clause]


def taught_targets(targets: Sequence[Target]) -> list[LabelTarget]:
    """The labels that BERT teaches."""
    return [target for target in label_targets(targets) if target.needs_teacher]


def logit_columns(targets: Sequence[Target]) -> dict[str, slice]:
    """Where each target's logits stand among a model's."""
    widths = {target.name: sum(len(head.labels) for head in target.heads) for target in label_targets(targets)}
    return {
        name: slice(end - width, end)
        for (name, width), end in zip(widths.items(), accumulate(widths.values()), strict=True)
    }


def entity_targets(targets: Sequence[Target]) -> list[Entities]:
    """Those that a model's CRFs answer, in the order of its tags."""
    return [target for target in targets if isinstance(target, Entities)]


def columns_of(targets: Sequence[Target]) -> list[Target]:
    return [column for target in targets for column in target.columns]


def described(targets: Sequence[Target]) -> str:
    """For a message that says how two models differ."""
    if targets[0].name:
        return f"a model of {listed(sorted(map(as_option, targets)), 30)}"
    return {"entities": "a tagger", "several": "a multi-label classifier"}.get(targets[0].kind, "a classifier")
