from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from bfpf.data.examples import Example
from bfpf.targets.labels import OneLabel
from bfpf.tasks.defaults import DEFAULTS
from bfpf.teacher.features.int8 import Int8Linear, precision
from bfpf.teacher.head import fit_head
from bfpf.teacher.ridge import Blocks, Ridge
from bfpf.teacher.scaler import Scaler
from bfpf.teacher.self_training import self_train


def test_ridge_and_its_left_out_predictions_match_scikit_learn():
    first, second, ngrams, targets = torch.rand(4, 12, 4, generator=torch.Generator().manual_seed(0))
    rows = Blocks([first, second], sparse.csr_matrix(ngrams.numpy()))
    linear, left_out = Ridge(rows, [0.25, 4.0], 9.0, penalty=0.3, intercept=1.0).fit(targets)
    inputs, targets = torch.cat([first / 2, 2 * second, 3 * ngrams, torch.ones(12, 1)], 1).double(), targets.numpy()
    np.testing.assert_allclose(linear(rows), KernelRidge(0.3).fit(inputs, targets).predict(inputs), atol=1e-3)
    expected = cross_val_predict(KernelRidge(0.3), inputs.numpy(), targets, cv=LeaveOneOut())
    np.testing.assert_allclose(left_out, expected, atol=1e-3)


def self_trained(shares, each, settings, seed=0):
    """The labels of new points in clusters, and a head's logits for them before self-training and after it."""
    generator, count = torch.Generator().manual_seed(seed), len(shares) * each
    gold = torch.cat(
        [torch.arange(count) % len(shares), torch.tensor(shares).multinomial(900, True, generator=generator)]
    )
    states = 2.5 * torch.eye(40)[gold] + torch.randn(len(gold), 40, generator=generator)
    texts = [Example("")] * len(gold)
    rows = Scaler.fit([states])(texts, [states])
    target, words = OneLabel("", tuple("abcdefgh"[: len(shares)])), [torch.zeros(len(shares), 40)]
    head, _ = fit_head(target, words, texts[:count], rows[:count], torch.eye(len(shares))[gold[:count]], settings)
    before = head(texts, rows)[-300:]
    head, _ = self_train(head, texts[count:-300], rows[count:-300], count, settings)
    return gold[-300:], before, head(texts, rows)[-300:]


def accuracies(shares, each, settings=DEFAULTS.head, seed=0):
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

    constant = replace(DEFAULTS.head, pool_examples=10**6)
    assert moved(10, DEFAULTS.head) == moved(10, constant)
    assert moved(200, DEFAULTS.head) == pytest.approx(moved(200, constant) / 6, rel=0.2)


def test_the_boundary_moves_to_the_gap_between_two_labels():
    moved, kept = (
        np.mean([accuracies([0.8, 0.2], 3, replace(DEFAULTS.head, gap_examples=own), seed)[1] for seed in range(8)])
        for own in (200, 0)
    )
    assert moved > kept


@pytest.mark.skipif(precision(768) != "int8", reason="the teacher does not use int8 on this machine")
@torch.no_grad()
def test_int8_is_close_though_a_few_channels_are_very_large():
    torch.manual_seed(0)
    layer, states = torch.nn.Linear(256, 64), torch.randn(400, 256) + 3
    states[:, :4] *= 100
    layer.weight[:, :4] /= 100
    assert (Int8Linear(layer, states[:200])(states[200:]) - layer(states[200:])).std() < 0.03 * layer(states).std(
        0
    ).mean()
