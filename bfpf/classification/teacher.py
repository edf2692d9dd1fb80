"""Choosing a classification task's teacher, and the pool that it labels."""

from dataclasses import replace

from ..distill.file_teacher import LabelFile
from ..distill.model_teacher import ClassifierTeacher
from ..distill.pool import LabellingBudget, RandomPool
from ..distill.teacher import Pool, Teacher
from ..messages import InputError
from ..training.budget import Budget
from ..training.stages import Checkpoint
from .augmentation import GeneratedPool
from .cloze_teacher import ClozeTeacher
from .committee import Committee
from .embedding_teacher import EmbeddingTeacher, is_embedding_model
from .multi_label_teacher import MultiLabelTeacher
from .recipe import Recipe
from .sampling import BalancedPool, DenoisedPool
from .self_training import MultiLabelSelfTrainingTeacher, SelfTrainingTeacher
from .task import Task

Parents = list[Checkpoint]  # pre-trained models, which learn the task from the examples before they teach


def learning_teacher(
    parents: Parents, task: Task, max_length: int, student_embeddings: str, seed: int, recipe: Recipe
) -> Teacher:
    examples, words, probes = task.examples, task.label_words, task.unlabelled.texts[:2000]
    self_trains = bool(examples and task.unlabelled.texts) and not task.pairs  # N-grams cannot relate two texts.
    teacher: Teacher
    if task.multi_label:
        teacher = MultiLabelTeacher(parents, examples, words, task.template, task.pairs, max_length, recipe.teacher)
        if self_trains:
            return MultiLabelSelfTrainingTeacher(teacher, examples, task.labels, recipe.self_training)
        return teacher

    def member(parent: Checkpoint) -> ClozeTeacher | EmbeddingTeacher:
        if is_embedding_model(parent.name):
            return EmbeddingTeacher(parent, examples, words, probes, max_length)
        return ClozeTeacher(
            parent,
            examples,
            words,
            probes,
            task.template,
            task.pairs,
            max_length,
            student_embeddings,
            seed,
            recipe.teacher,
        )

    teacher = member(parents[0]) if len(parents) == 1 else Committee(list(map(member, parents)))
    if self_trains and len(words) >= recipe.self_training.fewest_labels:
        return SelfTrainingTeacher(teacher, examples, task.labels, recipe.self_training)
    return teacher


def choose_pool(teacher: Teacher | Parents, task: Task, budget: Budget | None, seed: int, recipe: Recipe) -> Pool:
    work = LabellingBudget(recipe.pool.budget(len(task.labels)), budget, len(task.test))
    if isinstance(teacher, LabelFile):
        pool = RandomPool(task.unlabelled, replace(work, tokens=recipe.pool.file_tokens))
        return pool if task.multi_label or task.pairs else DenoisedPool(pool, recipe.pool)
    if isinstance(teacher, list) and not task.unlabelled.texts:
        if not (writers := [parent for parent in teacher if not is_embedding_model(parent.name)]):
            raise InputError("A sentence-embedding model cannot write texts to teach on. Add --unlabeled.")
        return GeneratedPool(writers[0], task.examples, seed, recipe.pool, work)
    if task.multi_label or isinstance(teacher, ClassifierTeacher):
        return RandomPool(task.unlabelled, work)
    return BalancedPool(task.unlabelled, task.class_prior, recipe.pool, work)
