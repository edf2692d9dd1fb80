"""The linear head that turns features into logits. Shapes: N texts, C labels, P kinds of evidence.

One label a text and several differ in the link function alone: a softmax, or a sigmoid for each label.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import minimize
from sklearn.mixture import GaussianMixture
from torch import Tensor
from torch.nn import functional as F

from ..data.examples import Example
from .ngrams import Ngrams, evidence_scales, joined
from .recipe import HeadRecipe
from .ridge import Blocks, Linear, Ridge

MOST_EXAMPLES, MOST_POOL_TEXTS = 6000, 3000  # The regression inverts a matrix with a row for each.
FEWEST_POOL_TEXTS = 300  # Self-training learns nothing from fewer.
_ALIGNED_ROWS, _USUAL_SPREAD, _SHARPNESS = 500, 1.5, 3.0


@dataclass(frozen=True)
class Link:
    multi_label: bool

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.sigmoid() if self.multi_label else logits.softmax(-1)

    def centred(self, logits: Tensor) -> Tensor:
        """Without the shift of all the logits, which a softmax ignores."""
        return logits if self.multi_label else logits - logits.mean(-1, keepdim=True)

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        function = F.binary_cross_entropy_with_logits if self.multi_label else F.cross_entropy
        return function(logits, targets, reduction="sum")

    def shift_to_shares(self, logits: Tensor, shares: Tensor) -> Tensor:
        """(C,): the bias under which the labels' mean probabilities are `shares`."""
        bias = torch.zeros_like(shares)
        for _ in range(15):
            bias += (shares / self.probabilities(logits + bias).mean(0).clamp(min=1e-9)).log().clamp(-3, 3)
        return bias

    def disagreement(self, scores: np.ndarray, given: np.ndarray) -> np.ndarray:
        """(N,): by how much another answer is likelier than the one that was given."""
        return 2 * np.abs(scores - given).max(1) - 1 if self.multi_label else scores.max(1) - (scores * given).sum(1)

    def margins(self, logits: Tensor) -> Tensor:
        """(N,): how far each text is from getting another answer."""
        return logits.abs().amin(1) if self.multi_label else -logits.topk(2).values.diff()[:, 0]


def one_hot(examples: Sequence[Example], labels: Sequence[str]) -> Tensor:
    """(N, C): 1 where the example has the label."""
    places, targets = {label: place for place, label in enumerate(labels)}, np.zeros((len(examples), len(labels)))
    for target, example in zip(targets, examples, strict=True):
        target[[places[label] for label in example.all_labels]] = 1
    return torch.from_numpy(targets).float()


class Scaler:
    """Centres and scales deep features, and adds the texts' n-grams. It is fitted on texts, and sees no label."""

    def __init__(self, texts: Sequence[Example], deep: Sequence[Tensor], has_ngrams: bool = True) -> None:
        self._ngrams = Ngrams(texts) if has_ngrams else None
        samples = [block[:MOST_POOL_TEXTS].float() for block in deep]
        self.centres = [block.mean(0) for block in samples]
        self.scales = [1 / (block - block.mean(0)).norm(dim=1).mean().clamp(min=1e-6) for block in samples]

    def dense(self, deep: Sequence[Tensor]) -> list[Tensor]:
        parts = zip(deep, self.centres, self.scales, strict=True)
        return [
            torch.cat([((rows - centre) * scale).half() for rows in own.split(2048)]) for own, centre, scale in parts
        ]

    def __call__(self, texts: Sequence[Example], deep: Sequence[Tensor]) -> Blocks:
        ngrams = self._ngrams(texts) if self._ngrams else sparse.csr_matrix((len(texts), 1), dtype=np.float32)
        return Blocks(self.dense(deep), ngrams)


class Head:
    """A ridge regression on the examples, the label words' vectors, and whether a label's word stands in the text.

    These are weighed by how well they predict left-out examples, which also calibrates the scores.
    """

    def __init__(
        self,
        words: Mapping[str, str | None],
        word_vectors: Sequence[Tensor],
        link: Link,
        recipe: HeadRecipe,
    ) -> None:
        """`word_vectors` has (C, block's width) for each dense block, with zeros where there are none."""
        self._words, self._vectors, self.link, self._recipe = list(words.values()), word_vectors, link, recipe

    def fit(self, texts: Sequence[Example], rows: Blocks, targets: Tensor) -> Tensor:
        """Returns each example's logits had it been left out. `targets` (N, C) are probabilities."""
        recipe, counts = self._recipe, targets.sum(0)
        standard = (targets - targets.mean(0)) / targets.std(0, correction=0).clamp(min=0.1)  # So rare labels count.
        self.weights = _aligned(rows[:_ALIGNED_ROWS].dense, standard[:_ALIGNED_ROWS], recipe.alignment_power)
        regression, left_out = Ridge(rows, self.weights, recipe.ngram_weight, recipe.penalty, recipe.intercept).fit(
            standard
        )
        by_words = self._by_words(rows)
        by_words = by_words._replace(bias=-by_words(rows).mean(0) * bool(recipe.intercept))
        parts = torch.stack([left_out, by_words(rows), self._named(texts)])
        spreads = torch.stack([_spread(parts[0]), _spread(parts[1]), torch.tensor(1.0)])

        frequency = (counts + 1) / (len(targets) + 2)
        prior = frequency.logit() if self.link.multi_label else frequency.log() / 2
        # A label's only example cannot be predicted from the others.
        known = torch.ones(len(targets), dtype=torch.bool) if self.link.multi_label else counts[targets.argmax(1)] > 1
        usual = torch.tensor([_USUAL_SPREAD, recipe.word_weight, recipe.word_weight])
        factors, shift = weighed(parts[:, known] / spreads[:, None, None], prior, targets[known], usual, self.link)
        factors /= spreads
        logits = torch.einsum("p,pnc->nc", factors, parts) + prior + shift
        self._threshold = _best_threshold(logits, targets) if self.link.multi_label else 0.0
        self.linear = _sum(prior + shift - self._threshold, (factors[0], regression), (factors[1], by_words))
        self._name_weight = factors[2].item()
        return logits - self._threshold

    def fit_to_words(self, pool: Blocks) -> None:
        """With no examples, a block counts by how far the texts differ along the label words in it."""
        scores = (block.float() @ vectors.T for block, vectors in zip(pool[:2000].dense, self._vectors, strict=True))
        weights = torch.stack(list(map(_spread, scores))) ** self._recipe.alignment_power
        self.weights = (weights / weights.sum()).tolist()
        by_words = self._by_words(pool)
        self.linear = _sum(0.0, (_USUAL_SPREAD / _spread(by_words(pool)), by_words))
        self._name_weight = self._threshold = 0.0

    def self_train(self, texts: Sequence[Example], rows: Blocks, examples: int) -> Tensor:
        """Learns from its own sharpened answers on a pool, whose new logits it returns.

        Each text's answer moves toward those of texts like it, so chance mistakes cancel, and the n-grams that go with
        each label are found. A regression would also move answers from rare labels to common ones, so each label is
        held to the share of the pool that it had at the start.
        The more examples the head had, the less it moves: hundreds of them draw finer lines than the pool does.
        """
        recipe, link = self._recipe, self.link
        self._centre(self(texts, rows), examples)
        start = link.centred(self(texts, rows)) + self._threshold
        shares = link.probabilities(start).mean(0).clamp(min=1e-6)
        answers = link.probabilities(_SHARPNESS * (start - self._threshold))
        scales = evidence_scales(rows.ngrams, answers.numpy(), np.ones(len(rows), np.float32), recipe.pool_ngram_power)
        scaled = Blocks(rows.dense, rows.ngrams @ sparse.diags(scales))
        ridge = Ridge(scaled, self.weights, recipe.pool_ngram_weight, recipe.pool_penalty)
        weight = recipe.pool_weight * len(rows) / (len(rows) + examples) * bool(recipe.rounds)
        weight /= max(1, examples / recipe.pool_examples)
        logits, bias, terms = start, torch.zeros_like(shares), []
        for _ in range(recipe.rounds):
            answers = link.probabilities(_SHARPNESS * (logits - self._threshold))
            regression, left_out = ridge.fit((answers - answers.mean(0)) / (answers.mean(0) + 1 / len(rows)))
            regression = regression._replace(ngrams=regression.ngrams * scales[:, None])
            factor = weight * (start - start.mean(0)).std() / link.centred(left_out).std().clamp(min=1e-9)
            logits, terms = (1 - weight) * start + factor * left_out, [(factor, regression)]
            logits += (bias := link.shift_to_shares(logits, shares))
        self.linear = _sum(bias - weight * self._threshold, (1 - weight, self.linear), *terms)
        self._name_weight *= 1 - weight
        return logits - self._threshold + self._centre(logits, examples)

    def _centre(self, logits: Tensor, examples: int) -> Tensor:
        """Moves the boundary between two labels toward the gap in the pool's scores, and returns the shift.

        A few examples give the boundary's direction well and its place badly.
        """
        if self.link.multi_label or logits.shape[1] != 2:
            return torch.zeros(())
        trust = self._recipe.gap_examples / (self._recipe.gap_examples + examples + 1)
        shift = trust * _gap(logits[:, 1] - logits[:, 0]) * torch.tensor([0.5, -0.5])
        self.linear = self.linear._replace(bias=self.linear.bias + shift)
        return shift

    def __call__(self, texts: Sequence[Example], rows: Blocks) -> Tensor:
        return self.linear(rows) + self._name_weight * self._named(texts)

    def _by_words(self, rows: Blocks) -> Linear:
        dense = [
            weight * vectors.T / _spread(block[:_ALIGNED_ROWS].float() @ vectors.T)
            for weight, vectors, block in zip(self.weights, self._vectors, rows.dense, strict=True)
        ]
        return Linear(
            dense, np.zeros((rows.ngrams.shape[1], len(self._words)), dtype=np.float32), torch.zeros(len(self._words))
        )

    def _named(self, texts: Sequence[Example]) -> Tensor:
        found = torch.zeros(len(texts), len(self._words))
        words = [(place, word.lower()) for place, word in enumerate(self._words) if word and len(word) > 1]
        lines = joined(texts) if words else []
        for place, word in words:
            found[[number for number, line in enumerate(lines) if word in line], place] = 1
        return found


def _sum(bias: Tensor | float, *terms: tuple[Tensor | float, Linear]) -> Linear:
    dense = zip(*([factor * block for block in linear.dense] for factor, linear in terms), strict=True)
    ngrams = np.sum([float(factor) * linear.ngrams for factor, linear in terms], 0)
    return Linear(
        [torch.stack(blocks).sum(0) for blocks in dense],
        ngrams,
        bias + torch.stack([factor * own.bias for factor, own in terms]).sum(0),
    )


def _spread(scores: Tensor) -> Tensor:
    """How far apart the labels' scores usually are."""
    return (scores - scores.mean(1, keepdim=True)).square().mean().sqrt().clamp(min=1e-6)


def _gap(scores: Tensor) -> float:
    """The midpoint between two Gaussians of one variance that are fitted to the scores, within 1 of zero."""
    spread = scores.std().item()
    mixture = GaussianMixture(2, covariance_type="tied", means_init=[[-spread], [spread]], tol=1e-5, max_iter=500)
    means = mixture.set_params(random_state=0).fit(scores[:, None].double().numpy()).means_
    return float(np.clip(means.mean(), -1, 1))


def _aligned(blocks: Sequence[Tensor], targets: Tensor, power: float) -> list[float]:
    """Weights that sum to 1, by each block's kernel alignment with the labels (Cristianini et al. 2001)."""
    others, alike = ~torch.eye(len(targets), dtype=torch.bool), targets @ targets.T
    kernels = ((block.float() @ block.float().T)[others] for block in blocks)
    centred = (F.normalize(kernel - kernel.mean(), dim=0) for kernel in kernels)
    weights = torch.tensor([(kernel @ alike[others]).item() for kernel in centred]).clamp(min=1e-3) ** power
    return (weights / weights.sum()).tolist()


def weighed(parts: Tensor, prior: Tensor, targets: Tensor, usual: Tensor, link: Link) -> tuple[Tensor, Tensor]:
    """The positive factors on `parts` (P, N, C), and the shift, with the least log loss, near the usual ones."""

    @torch.enable_grad()
    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        own = torch.tensor(values, dtype=torch.float32, requires_grad=True)
        logits = torch.einsum("p,pnc->nc", usual * own[:-1].exp(), parts) + prior + own[-1]
        loss = link.loss(logits, targets) + own[:-1].square().sum()
        return loss.item(), torch.autograd.grad(loss, own)[0].double().numpy()

    start = np.zeros(len(parts) + 1)
    found = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=[(-6, 6)] * len(start), options={"ftol": 1e-6})
    values = torch.from_numpy(found.x).float()
    return usual * values[:-1].exp(), values[-1]


def _best_threshold(logits: Tensor, targets: Tensor) -> float:
    """The one with the best F1. A soft decision makes F1 smooth in it, so that a few examples do not decide."""

    def f1(threshold: float) -> float:
        chosen = (4 * (logits - threshold)).sigmoid()
        return (2 * (chosen * targets).sum() / (chosen.sum() + targets.sum())).item()

    return max(np.linspace(-3, 1, 21).tolist(), key=f1)
