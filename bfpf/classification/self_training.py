"""Improving a teacher on the pool that it has just labelled. Shapes: N texts, C labels, F features."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from torch import Tensor

from ..data.examples import Example
from ..distill.soft_labels import SoftLabels
from ..distill.teacher import Teacher
from .committee import voting_weights
from .ngrams import joined, ngram_vectorizer
from .recipe import SelfTrainingRecipe
from .task import one_hot
from .verbalizer import spread

Correction = Callable[[SoftLabels], Tensor]  # from a teacher's outputs to better logits
_FOLDS = 5
_STEEPNESS = 16  # A score that is a quarter above the threshold becomes a nearly certain answer.
_SUREST = 0.005  # A regression's scores can leave the range of probabilities, and are held this far inside it.


@dataclass
class _SelfTraining(Teacher):
    """Answers as `teacher` does until it has seen the pool, and after that with a correction learned from it."""

    teacher: Teacher
    examples: list[Example]
    labels: list[str]
    recipe: SelfTrainingRecipe
    _correction: Correction | None = field(default=None, init=False, compare=False, repr=False)

    def fit(self, folder: Path) -> None:
        self._correction = None
        self.teacher.fit(folder)

    def cost(self, texts: Sequence[Example]) -> list[int]:
        return self.teacher.cost(texts)

    def label(self, texts: Sequence[Example]) -> SoftLabels:
        found = self.teacher.label(texts)
        return replace(found, logits=self._correction(found)) if self._correction else found

    def refine(self, pool: SoftLabels) -> SoftLabels:
        if len(pool) < self.recipe.fewest_texts:
            return pool
        self._correction, logits = self._learn(pool)
        return replace(pool, logits=logits)

    @abstractmethod
    def _learn(self, pool: SoftLabels) -> tuple[Correction | None, Tensor]:
        """The correction for other texts, and the pool's own new logits."""


class SelfTrainingTeacher(_SelfTraining):
    """Refits a linear head to its own confident answers, which moves the boundaries away from dense regions.

    The first answers are mixed with those of an n-gram model of the examples, whose mistakes are different ones.
    The teacher inside must give hidden states.
    """

    def _learn(self, pool: SoftLabels) -> tuple[Correction, Tensor]:
        vectorizer = ngram_vectorizer().fit(joined(self.examples + pool.texts))
        known, gold = vectorizer.transform(joined(self.examples)), one_hot(self.examples, self.labels).numpy()
        ngrams = make_pipeline(vectorizer, Ridge().fit(known, gold))
        by_ngrams, centre = _scores(ngrams, pool), _states(pool).mean(0)
        scale = spread(pool.logits) / spread(by_ngrams)

        left_out = cross_val_predict(Ridge(), known, gold, cv=KFold(_FOLDS, shuffle=True, random_state=0))
        accuracy = float((left_out.argmax(1) == gold.argmax(1)).mean())
        # The teacher is calibrated, so its mean confidence estimates its accuracy.
        weight = min(0.5, voting_weights([accuracy, _confidence(pool.logits)], float(gold.mean(0).max()))[0])

        def mixed(found: SoftLabels, by_ngrams: Tensor) -> Tensor:
            return (1 - weight) * found.logits + weight * scale * by_ngrams

        start, features = mixed(pool, by_ngrams), _states(pool) - centre
        head = _refit(features, start, _evenness(pool.logits, by_ngrams, self.recipe), self.recipe)
        logits = start + features @ head
        factor = _as_confident(logits, pool.logits)  # The first fit was calibrated.

        def correction(found: SoftLabels) -> Tensor:
            return factor * (mixed(found, _scores(ngrams, found)) + (_states(found) - centre) @ head)

        return correction, factor * logits


class MultiLabelSelfTrainingTeacher(_SelfTraining):
    """Mixes its scores with those of an n-gram model of its own answers, which a text gets out of fold."""

    def _learn(self, pool: SoftLabels) -> tuple[Correction | None, Tensor]:
        vectorizer, weight = ngram_vectorizer(), self.recipe.multi_label_ngram_weight
        ngrams = vectorizer.fit_transform(joined(self.examples + pool.texts))
        gold, given = one_hot(self.examples, self.labels).numpy(), pool.logits.numpy() > 0

        def mixed(found: SoftLabels, by_ngrams: Tensor) -> Tensor:
            return (1 - weight) * found.logits.sigmoid() + weight * by_ngrams

        def above_threshold(scores: np.ndarray) -> np.ndarray:
            """The threshold gives as many labels as the teacher did, or their number would fall with each round."""
            return scores - np.quantile(scores, 1 - given.mean())

        answers = (2 * pool.logits).sigmoid().numpy()
        for number in range(self.recipe.rounds):
            targets = np.concatenate([gold, answers])
            left_out = cross_val_predict(Ridge(), ngrams, targets, cv=_FOLDS)[len(gold) :]
            if not number:
                agreement = f1_score(given, above_threshold(left_out) > 0, average="micro", zero_division=0)
                if agreement < self.recipe.multi_label_agreement:
                    return None, pool.logits
            scores = mixed(pool, torch.from_numpy(left_out).float())
            answers = expit(_STEEPNESS * above_threshold(scores.numpy()))
        model = make_pipeline(vectorizer, Ridge().fit(ngrams, targets))
        return lambda found: mixed(found, _scores(model, found)).logit(_SUREST), scores.logit(_SUREST)


def _scores(ngrams: Pipeline, found: SoftLabels) -> Tensor:
    return torch.from_numpy(ngrams.predict(joined(found.texts))).float()


def _states(found: SoftLabels) -> Tensor:
    assert found.hidden_states is not None
    return found.hidden_states.float()


def _evenness(first: Tensor, second: Tensor, recipe: SelfTrainingRecipe) -> float:
    """From 1, where the labels are about equally common in the pool, to 0, where they clearly are not.

    One model's counts of the labels vary with its own bias too. The covariance of two models' counts mostly does not.
    """
    labels = first.shape[1]
    counts = [scores.argmax(1).bincount(minlength=labels) * labels / len(scores) for scores in (first, second)]
    covariance = ((counts[0] - 1) * (counts[1] - 1)).mean().item()
    return float(np.interp(covariance, (recipe.even_covariance, recipe.uneven_covariance), (1, 0)))


def _refit(features: Tensor, start: Tensor, evenness: float, recipe: SelfTrainingRecipe) -> Tensor:
    """(F, C): a ridge regression of the sharpened answers on the centred `features`, as spread out as `start` is.

    The regression favours the labels that are given most often, and more so with each round. That is right only where
    they really are more common, so each label's answers are divided by their number, to the power of `evenness`.
    """
    covariance = (features.T @ features).double()
    penalty = recipe.penalty * features.square().sum(1).mean().clamp(min=1e-9)
    factors = torch.linalg.cholesky(covariance + penalty * torch.eye(len(covariance)))
    logits = start
    for _ in range(recipe.rounds):
        answers = (recipe.sharpness * logits).softmax(1)
        answers /= (answers.sum(0) + 1) ** evenness
        head = torch.cholesky_solve((features.T @ answers).double(), factors).float()
        head *= spread(start) / spread(features @ head)
        logits = (start + features @ head) / 2
    return head


def _confidence(logits: Tensor) -> float:
    return logits.softmax(1).amax(1).mean().item()


def _as_confident(logits: Tensor, calibrated: Tensor) -> float:
    """The factor on `logits` that gives their answers the same mean score as those of `calibrated`."""
    wanted = _confidence(calibrated)
    return float(minimize_scalar(lambda factor: abs(_confidence(factor * logits) - wanted), bounds=(0.05, 2)).x)
