"""Which base a task starts from, and which steps follow `fit`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..data.examples import Example
from ..fitting.base import has_learned_features
from ..fitting.task import Task
from ..messages import InputError
from ..options import Training
from ..storage.checkpoints import read_config
from ..storage.download import locate
from ..storage.folders import DEFAULT_BASE, SHIPPED_BASE, Name
from ..targets.kinds import clause_targets, entity_targets
from ..training.options import NARROWEST, Deadline, Hyperparameters, bert_width, part_of_width

_SMALL, _SMALL_TAGGER, _USUAL = 1 / 6, 1 / 4, 1 / 3  # of BERT's width: 128, 192 and 256 of 768


@dataclass(frozen=True)
class Plan:
    base: Name
    layers: int | None
    is_tuned: bool
    width: int | None  # to which it is narrowed
    lora_rank: int | None  # if it is saved as an adapter
    hyperparameters: Hyperparameters
    deadline: Deadline | None


def plan_steps(task: Task, options: Training, deadline: Deadline | None, keeps_width: bool = False) -> Plan:
    """The closed form is behind on entities and on pairs. So those are tuned, from BERT's own layers, narrowed."""
    tagged, width, layers = entity_targets(task.targets), options["width"], options["layers"]
    is_behind = bool(tagged or task.pairs) and not options["quick"]
    if not (base := options["base"]):
        require_chinese([*task.examples.texts, *task.unlabelled.texts])
        is_too_wide = (width or 0) > read_config(locate(SHIPPED_BASE))["hidden_size"]
        needs_features = options["adapter"] or clause_targets(task.targets)  # Clauses are learned from the base's own.
        base = DEFAULT_BASE if (is_behind and not needs_features) or layers or is_too_wide else SHIPPED_BASE
    config = read_config(locate(base))
    whole = config.get("hidden_size", 768)
    if width and width > whole:
        raise InputError(f"--width must be from {NARROWEST} to {whole}, the base's own, not {width}.")
    if options["small"] or not (options["base"] or options["adapter"] or layers or keeps_width):
        fraction = _USUAL if not options["small"] else _SMALL_TAGGER if tagged else _SMALL
        width = width or part_of_width(bert_width(config), fraction)
    width = width if width and width < whole else None
    steps = Hyperparameters.of(options)
    is_asked = steps.epochs or steps.max_steps or ((steps.learning_rate or steps.batch_size) and not width)
    is_tuned = bool(is_behind or is_asked) or not has_learned_features(base)
    rank = options["lora_rank"] * is_tuned if options["adapter"] else None
    return Plan(base, layers, is_tuned, width, rank, steps, deadline)


def require_chinese(texts: Sequence[Example]) -> None:
    worded = [row.text for row in texts if re.search(r"[^\W\d_]", row.text)]
    if 5 * (chinese := sum(bool(re.search("[一-鿿]", text)) for text in worded)) < len(worded):
        raise InputError(
            f"Only {chinese:,} of the {len(worded):,} texts are in Chinese, which is all that the default base reads. "
            "Name a BERT of their language, as in --base google-bert/bert-base-uncased."
        )
