"""Choosing the pool texts that the teacher labels, and those that the student trains on. Shapes: N texts, C labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from torch import Tensor

from ..data.examples import Example
from ..distill.pool import LabellingBudget, RandomPool, Unlabelled, affordable
from ..distill.soft_labels import SoftLabels
from ..distill.teacher import Teacher
from ..messages import progress
from .ngrams import joined, ngram_vectorizer
from .recipe import PoolRecipe
from .verbalizer import spread


@dataclass(frozen=True)
class BalancedPool:
    """Spends the teacher's time on the texts that are likely to have the rarer labels.

    The first third is drawn at random. An n-gram model learns from it to guess the labels of the other texts.
    """

    unlabelled: Unlabelled
    class_prior: Tensor
    recipe: PoolRecipe
    budget: LabellingBudget

    def label(self, teacher: Teacher) -> SoftLabels:
        pool, most = self.unlabelled.texts, self.unlabelled.most
        count = min(most or self.budget.count(teacher, pool), len(pool))
        if count < self.recipe.fewest_for_ngrams or pool[0].pair is not None:  # N-grams cannot relate two texts.
            return RandomPool(replace(self.unlabelled, most=count), self.budget).label(teacher)

        ngrams = ngram_vectorizer(max_features=50_000).fit_transform([text[:500] for text in joined(pool)])
        first = count // 3
        with progress("Labelling the pool", count):
            labelled = teacher.label(pool[:first])
            guessed = Ridge().fit(ngrams[:first], sharpened(labelled.logits).numpy()).predict(ngrams[first:])
            guesses = (guessed - guessed.mean(0)).argmax(1)
            rarity = self.class_prior.numpy()[guesses] / np.bincount(guesses)[guesses]
            noise = np.random.default_rng(0).exponential(size=len(guesses))
            picked = [*range(first), *(first + np.argsort(noise / rarity)).tolist()]
            costs = teacher.cost(pool)
            picked = picked[
                : most or max(count // 2, affordable([costs[index] for index in picked], sum(costs[:count])))
            ]
            labelled += teacher.label([pool[index] for index in picked[first:]])
        labelled = teacher.refine(labelled)
        return replace(labelled, logits=denoised(labelled.texts, labelled.logits, self.recipe.ngram_agreement))


@dataclass(frozen=True)
class DenoisedPool:
    """For a file of labels. An n-gram model that was trained on the other rows outvotes many of its mistakes."""

    pool: RandomPool
    recipe: PoolRecipe

    def label(self, teacher: Teacher) -> SoftLabels:
        labelled = self.pool.label(teacher)
        if len(labelled) < self.recipe.fewest_for_ngrams:
            return labelled
        return replace(labelled, logits=denoised(labelled.texts, labelled.logits, self.recipe.ngram_agreement))


def sharpened(logits: Tensor) -> Tensor:
    """Probabilities at a temperature of 0.5."""
    return (2 * logits).softmax(1)


def denoised(rows: Sequence[Example], logits: Tensor, least_agreement: float) -> Tensor:
    """Averages `logits` with the out-of-fold predictions of an n-gram model, if that mostly agrees with them.

    Where words decide the label, this cancels some of the teacher's mistakes. Where they do not, it adds its own.
    """
    ngrams = ngram_vectorizer().fit_transform([row.text[:2000] for row in rows])
    second = torch.from_numpy(cross_val_predict(Ridge(), ngrams, sharpened(logits).numpy())).float()
    if (second.argmax(1) == logits.argmax(1)).float().mean() < least_agreement:
        return logits
    return (logits + second * spread(logits) / spread(second)) / 2


def resampled(targets: Tensor, class_prior: Tensor, most_repeats: int, seed: int) -> list[int]:
    """Indices into `targets` (N, C), repeated or dropped so that the labels follow `class_prior`."""
    weights = targets @ (class_prior / targets.mean(0).clamp(min=1e-6))
    noise = torch.rand(len(targets), generator=torch.Generator().manual_seed(seed))
    repeats = (weights.clamp(max=most_repeats) + noise).long()
    return torch.arange(len(targets)).repeat_interleave(repeats).tolist()
