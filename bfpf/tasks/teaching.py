"""Which texts a student learns from, and how many of those its teacher reads."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..data.entities.lexicon import common_nouns
from ..inference.outputs import Outputs, concatenated
from ..storage.folders import Name
from ..student.settings import StudentSettings
from ..targets.kinds import entity_targets, label_targets
from ..teacher.base import Teacher, members_of
from ..teacher.features.base import BaseFeatures
from ..teacher.files import FileTeacher
from ..teacher.negation import contrasts, negations, with_emoji
from ..teacher.pool import Pool, affordable, choose_pool, hold_out, pool_tokens
from ..teacher.uncertainty import label_least_sure
from ..training.budget import Budget
from .defaults import Defaults
from .task import Task, complete_texts

_MOST_CLAUSES = 4000
_PIECES_A_CLAUSE = 2.3  # itself, its negation, and for some an emoji


class LabelledPool(NamedTuple):
    outputs: Outputs
    real: int  # The user's own texts come first, and those that were made from them after.
    negated: int  # The last of those are the negated pieces.
    settings: StudentSettings  # for a student of this pool


def label_pool(
    task: Task, teacher: Teacher, base: Name, is_narrow: bool, defaults: Defaults, budget: Budget | None, folder: Path
) -> LabelledPool:
    """A `base` that has learned a teacher's features can tell which texts are easy, so those go unread.

    Made texts teach a narrow tagger much, and a full-width one little for the time that they take it.
    """
    usual, made_per_text = defaults.budget(max(len(target.labels) for target in task.targets)), defaults.made_per_text
    if tagged := entity_targets(task.targets):
        usual = defaults.tagger_pool_tokens if is_narrow else defaults.wide_tagger_pool_tokens
        made_per_text *= is_narrow
    readers = len(members_of(teacher))  # Each of them reads every text.
    usual *= readers
    may_screen = not (tagged or task.pairs or task.unlabelled.most or budget or isinstance(teacher, FileTeacher))
    features = BaseFeatures.open(base, task.max_length) if may_screen else None
    tokens = pool_tokens(usual, budget, teacher, task.examples.texts + task.test.texts, folder)
    words = common_nouns() if tagged and made_per_text else ()
    examples = complete_texts(task.examples)
    pool = choose_pool(task.unlabelled, examples, task.test.texts, teacher, tokens, made_per_text, words)

    settings = defaults.student
    if features:
        outputs = label_least_sure(teacher, task.targets, pool, features, round(defaults.read_share * tokens))
        settings = replace(settings, tokens=min(readers * settings.tokens, round(defaults.screened_epochs * usual)))
    else:
        outputs = teacher.label_pool(pool.texts)
    if not task.pairs and teacher.follows_sentiment():
        negation_tokens = readers * defaults.negation_tokens * tokens / usual
        outputs = concatenated([outputs, *_negated_pieces(task, teacher, pool, negation_tokens)])
    return LabelledPool(outputs, len(pool.real), len(outputs) - len(pool.texts), settings)


def _negated_pieces(task: Task, teacher: Teacher, pool: Pool, tokens: float) -> list[Outputs]:
    """They are made from all the unlabelled texts that the user allows, since a rare complaint needs it most."""
    hidden = {row.text for row in (*pool.real[: len(hold_out(len(pool.real), 0)[1])], *task.test.texts)}
    sources = [row for row in (pool.real if task.unlabelled.most else task.unlabelled.texts) if row.text not in hidden]
    taken = hidden | {row.text for row in (*pool.texts, *task.examples.texts)}
    pairs = [pair for pair in islice(negations(sources), _MOST_CLAUSES) if taken.isdisjoint(row.text for row in pair)]
    if not (pairs and tokens):
        return []
    count = affordable(teacher.cost([clause for clause, _ in pairs]), tokens / _PIECES_A_CLAUSE)
    clauses, negated = zip(*pairs[:count], strict=True)
    pieces = teacher.label([*clauses, *negated, *with_emoji(clauses)])
    # Where a text has several labels or entities, the first clause of a contrast has its own.
    is_exclusive = not entity_targets(task.targets) and all(kind.is_exclusive for kind in label_targets(task.targets))
    return [pieces, pieces, contrasts(pieces)] if is_exclusive else [pieces, pieces]
