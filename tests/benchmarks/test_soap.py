import importlib

import pytest
import torch
from helpers import ROOT


@pytest.fixture
def soap(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks/paper")
    return importlib.import_module("soap").Soap


def follow(make, gradients):
    parameter = torch.nn.Parameter(torch.zeros_like(gradients[0]))
    optimizer = make(parameter)
    for gradient in gradients:
        parameter.grad = gradient.clone()
        optimizer.step()
    return parameter.detach()


@pytest.mark.parametrize("sides", [(), (1,), (0, 1)])
def test_it_is_adam_in_the_bases_that_make_the_gradients_diagonal(soap, sides):
    """The sizes of the diagonal's entries swap places on the way, so the bases must be sorted again."""
    torch.manual_seed(0)
    sizes = torch.tensor([1.0, 2, 3, 4]).lerp(torch.tensor([4.0, 3, 2, 1]), torch.linspace(0, 1, 70)[:, None])
    diagonal = (torch.randn(70, 4) * sizes).diag_embed().double()
    left, right = (
        torch.linalg.qr(torch.randn(4, 4).double())[0] if side in sides else torch.eye(4).double() for side in (0, 1)
    )
    found = follow(lambda own: soap([{"params": [own], "lr": 0.1, "sides": sides}]), left @ diagonal @ right.T)
    adam = follow(lambda own: torch.optim.Adam([own], 0.1, betas=(0.9, 0.98)), diagonal[1:])
    torch.testing.assert_close(found, left @ adam @ right.T, atol=1e-3, rtol=0)
