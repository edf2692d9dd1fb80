from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from bfpf.fitting import ridge
from bfpf.fitting.head import fit_head
from bfpf.fitting.ridge import Features, Ridge
from bfpf.fitting.settings import SETTINGS
from bfpf.targets.labels import OneLabel


def regression(count):
    states, ngrams, targets = torch.randn(3, count, 8, generator=torch.Generator().manual_seed(0)) / 3
    inputs = torch.cat([states, 2 * ngrams, torch.ones(count, 1)], 1).double().numpy()
    return Ridge(Features(states, sparse.csr_matrix(ngrams.numpy()), [8]), 4.0, penalty=1.5), inputs, targets + states


def test_ridge_and_its_left_out_predictions_match_scikit_learn():
    solver, inputs, targets = regression(12)
    linear, left_out = solver.fit(targets)
    weights = torch.cat([linear.weight, linear.table / 2, linear.bias[None]]).numpy()
    np.testing.assert_allclose(inputs @ weights, KernelRidge(1.5).fit(inputs, targets).predict(inputs), atol=1e-3)
    expected = cross_val_predict(KernelRidge(1.5), inputs, targets.numpy(), cv=LeaveOneOut())
    np.testing.assert_allclose(left_out, expected, atol=1e-3)


def test_ridge_of_many_rows_is_close_to_the_exact_solution(monkeypatch):
    monkeypatch.setattr(ridge, "_BLOCK", 100)
    solver, inputs, targets = regression(500)
    linear, _ = solver.fit(targets)
    weights = torch.cat([linear.weight, linear.table / 2, linear.bias[None]]).numpy()
    exact = KernelRidge(1.5).fit(inputs, targets).predict(inputs)
    assert (inputs @ weights - exact).std() < 0.02 * exact.std()


def self_trained(shares, each, settings, seed=0):
    """The labels of new points in clusters, and a head's logits for them without self-training and with it."""
    generator, count = torch.Generator().manual_seed(seed), len(shares) * each
    gold = torch.cat(
        [torch.arange(count) % len(shares), torch.tensor(shares).multinomial(900, True, generator=generator)]
    )
    states = 2.5 * torch.eye(40)[gold] + torch.randn(len(gold), 40, generator=generator)
    rows = Features(states, sparse.csr_matrix((len(gold), 0), dtype=np.float32), [40])
    target, wanted = OneLabel("", tuple("abcdefgh"[: len(shares)])), torch.eye(len(shares))[gold[:count]]
    words = Features(torch.zeros(len(shares), 40), rows.ngrams[: len(shares)], [40])
    heads = (fit_head(target, rows[:end], words, wanted, settings) for end in (count + 299, -300))
    return gold[-300:], *(head.linear(rows[-300:]) for head in heads)


def accuracies(shares, each, settings=SETTINGS, seed=0):
    gold, *logits = self_trained(shares, each, settings, seed)
    return [(own.argmax(1) == gold).float().mean().item() for own in logits]


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.8, 0.2], [1 / 6] * 6])
def test_self_training_finds_the_clusters(shares):
    before, after = np.mean([accuracies(shares, 3, seed=seed) for seed in range(3)], 0)
    assert after > before + 0.03


def test_self_training_changes_little_once_there_are_hundreds_of_examples():
    def moved(each, settings):
        _, before, after = self_trained([1 / 3] * 3, each, settings)
        return (after - before).std().item()

    constant = replace(SETTINGS, pool_examples=10**6)
    assert moved(10, SETTINGS) == moved(10, constant)
    assert moved(200, SETTINGS) == pytest.approx(moved(200, constant) / 6, rel=0.2)
