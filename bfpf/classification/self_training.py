"""Improving a teacher on the pool that it has just labelled. Shapes: N texts, C labels, F features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from scipy.optimize import minimize_scalar
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from torch import Tensor

from ..data.examples import Example
from ..distill.soft_labels import SoftLabels
from ..distill.teacher import Teacher
from .ngrams import joined, ngram_vectorizer
from .recipe import SelfTrainingRecipe
from .task import one_hot
from .verbalizer import spread


@dataclass(frozen=True)
class _Correction:
    """Adds an n-gram model and a linear head to a teacher's logits."""

    own_weight: float
    ngrams: Pipeline
    ngram_weight: float
    head: Tensor  # (F, C)
    bias: Tensor  # (C,)

    def __call__(self, found: SoftLabels) -> SoftLabels:
        assert found.hidden_states is not None
        by_ngrams = torch.from_numpy(self.ngrams.predict(joined(found.texts))).float()
        by_head = found.hidden_states.float() @ self.head + self.bias
        return replace(found, logits=self.own_weight * found.logits + self.ngram_weight * by_ngrams + by_head)


@dataclass
class SelfTrainingTeacher(Teacher):
    """Refits a linear head to its own confident answers, which moves the boundaries away from dense regions.

    The first answers are mixed with those of an n-gram model of the examples, whose mistakes are different ones.
    """

    teacher: Teacher  # It must give hidden states.
    examples: list[Example]
    labels: list[str]
    recipe: SelfTrainingRecipe
    _correction: _Correction | None = field(default=None, init=False, compare=False, repr=False)

    def fit(self, folder: Path) -> None:
        self._correction = None
        self.teacher.fit(folder)

    def cost(self, texts: Sequence[Example]) -> list[int]:
        return self.teacher.cost(texts)

    def label(self, texts: Sequence[Example]) -> SoftLabels:
        found = self.teacher.label(texts)
        return self._correction(found) if self._correction else found

    def refine(self, pool: SoftLabels) -> SoftLabels:
        recipe = self.recipe
        if pool.hidden_states is None or len(pool) < recipe.fewest_texts:
            return pool
        vectorizer = ngram_vectorizer().fit(joined(self.examples + pool.texts))
        ridge = Ridge().fit(vectorizer.transform(joined(self.examples)), one_hot(self.examples, self.labels).numpy())
        ngrams = make_pipeline(vectorizer, ridge)
        by_ngrams = torch.from_numpy(ngrams.predict(joined(pool.texts))).float()
        ngram_weight = recipe.ngram_weight * float(spread(pool.logits) / spread(by_ngrams))
        start = (1 - recipe.ngram_weight) * pool.logits + ngram_weight * by_ngrams

        centre = pool.hidden_states.float().mean(0)
        features = pool.hidden_states.float() - centre
        head = _refit(features, start, recipe)
        factor = _as_confident(start + features @ head, pool.logits)  # The first fit was calibrated.
        self._correction = _Correction(
            factor * (1 - recipe.ngram_weight), ngrams, factor * ngram_weight, factor * head, -factor * centre @ head
        )
        return self._correction(pool)


def _refit(features: Tensor, start: Tensor, recipe: SelfTrainingRecipe) -> Tensor:
    """(F, C): a ridge regression of the sharpened answers on the centred `features`, as spread out as `start` is."""
    covariance = (features.T @ features).double()
    penalty = recipe.penalty * features.square().sum(1).mean().clamp(min=1e-9)
    factors = torch.linalg.cholesky(covariance + penalty * torch.eye(len(covariance)))
    logits = start
    for _ in range(recipe.rounds):
        answers = (recipe.sharpness * logits).softmax(1)
        head = torch.cholesky_solve((features.T @ answers).double(), factors).float()
        head *= spread(start) / spread(features @ head)
        logits = (start + features @ head) / 2
    return head


def _as_confident(logits: Tensor, calibrated: Tensor) -> float:
    """The factor on `logits` that gives their answers the same mean score as those of `calibrated`."""

    def confidence(scores: Tensor) -> float:
        return scores.softmax(1).amax(1).mean().item()

    wanted = confidence(calibrated)
    return float(minimize_scalar(lambda factor: abs(confidence(factor * logits) - wanted), bounds=(0.05, 2)).x)
