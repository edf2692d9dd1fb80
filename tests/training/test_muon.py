import copy

import pytest
import torch

from bfpf.training.muon import MuonAndAdamW, orthogonalised


def network():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(8, 24), torch.nn.Tanh(), torch.nn.Linear(24, 8))


def ours(model, bfloat16=False):
    matrices, biases = ([own for own in model.parameters() if own.ndim == ndim] for ndim in (2, 1))
    groups = [{"params": matrices, "muon": True, "bfloat16": bfloat16}, {"params": biases}]
    return MuonAndAdamW(groups, lr=0.01, weight_decay=0.1)


def train(model, optimisers, steps):
    for step in steps:
        inputs = torch.randn(64, 8, generator=torch.Generator().manual_seed(step))
        (model(inputs) - inputs.sin()).square().mean().backward()
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
    return torch.nn.utils.parameters_to_vector(model.parameters()).detach()


@pytest.mark.parametrize("shape", [(3, 6, 20), (2, 20, 6)])
def test_singular_vectors_stay_and_singular_values_come_near_one(shape):
    matrices = 1e-4 * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    values = left.mT @ orthogonalised(matrices) @ right.mT
    torch.testing.assert_close(values, values.diagonal(0, 1, 2).diag_embed(), atol=1e-4, rtol=0)
    assert (values.diagonal(0, 1, 2) - 1).abs().max() < 0.35
    assert not orthogonalised(torch.zeros(shape)).any()


@pytest.mark.parametrize("bfloat16", [False, True])
def test_it_moves_as_torchs_own_two_optimisers_do(bfloat16):
    model, other = network(), network()
    start = train(model, [], [])
    matrices, biases = ([own for own in other.parameters() if own.ndim == ndim] for ndim in (2, 1))
    stock = [
        torch.optim.Muon(matrices, lr=0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(biases, lr=0.01, weight_decay=0.1),
    ]
    found, expected = train(model, [ours(model, bfloat16)], range(5)), train(other, stock, range(5))
    assert (found - expected).norm() < 0.03 * (expected - start).norm()  # The stock one rounds to bfloat16.


def test_a_saved_state_goes_on_exactly():
    optimiser = ours(model := network())
    train(model, [optimiser], range(3))
    resumed = ours(other := copy.deepcopy(model))
    resumed.load_state_dict(copy.deepcopy(optimiser.state_dict()))
    assert torch.equal(train(other, [resumed], range(3, 6)), train(model, [optimiser], range(3, 6)))
