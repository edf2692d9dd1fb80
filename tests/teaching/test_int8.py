import pytest
import torch

from bfpf.teaching.features.int8 import Int8Linear, precision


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
