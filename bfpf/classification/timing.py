"""How long a classification run will take."""

import math
import operator

from ..distill.teacher import Teacher
from ..messages import log
from ..storage.folders import Name
from ..training.budget import Budget, seconds_a_token
from ..training.stages import Checkpoint
from .cloze import ClozeClassifier
from .embedding_teacher import is_embedding_model
from .recipe import Recipe, TeacherRecipe
from .task import Task
from .teacher import Parents

_MANY_LABELS = 100


def plan_time(
    teacher: Teacher | Parents | None,
    student: ClozeClassifier,
    task: Task,
    base: Name,
    budget: Budget | None,
    recipe: Recipe,
) -> None:
    """Refuses a budget that is too small. With no budget, says how long a long run will take."""
    examples, test = (sum(student.lengths(rows)) for rows in (task.examples, task.test))
    own = seconds_a_token(base, student.model.config.num_hidden_layers)
    parents = teacher if isinstance(teacher, list) else []
    teachers = [seconds_a_token(parent.name) for parent in parents]
    fitting = [_fitting_tokens(parent, task, examples, recipe.teacher) for parent in parents]
    least = sum(map(operator.mul, teachers, fitting)) + test * (own + sum(teachers))
    if budget:
        return budget.require(least + 3 * min(examples, recipe.student.little_text) * own)
    offered = sum(min(len(row.text), student.backend.max_length) for row in task.unlabelled.texts)
    pool = min(offered, recipe.pool.budget(len(task.labels))) if teacher else 0
    minutes = (least + pool * sum(teachers) + 3 * recipe.student.epochs * (examples + pool) * own) / 60
    if (minutes > 1 or len(task.labels) > _MANY_LABELS) and (parents or not teacher):
        log.info(f"With {len(task.labels):,} labels, this should take about {math.ceil(minutes)} min. See --minutes.")


def _fitting_tokens(parent: Checkpoint, task: Task, examples: int, recipe: TeacherRecipe) -> float:
    """About how many tokens a parent reads to learn the task from examples of this many tokens."""
    if task.multi_label or is_embedding_model(parent.name):
        return min(examples, recipe.example_tokens)
    two_of_each = 2 * len(task.labels) * examples / max(1, len(task.examples))
    tried = min(examples, max(recipe.template_tokens, two_of_each))
    epochs = min(recipe.most_epochs, recipe.tuning_tokens / max(1, examples))
    tuning = 3 * epochs * examples if epochs >= recipe.fewest_epochs else 0
    return 2 * tried + max(tried, min(examples, recipe.example_tokens)) + tuning
