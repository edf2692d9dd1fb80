"""A CPU with native bfloat16 teaches and trains in it. Here it is switched on whatever the CPU."""

import numpy as np
import torch
from helpers import DATA, REVIEWS, scores
from safetensors.torch import load_file

import bfpf


def test_distillation_in_bfloat16_is_close_to_float32_and_saves_float32(bert, tmp_path, monkeypatch):
    found = {}
    for halved in (False, True):
        for module in ("bfpf.inference.torch_backend", "bfpf.tuning.tune", "bfpf.teaching.features.int8"):
            monkeypatch.setattr(f"{module}.cpu_gains_from_bfloat16", lambda width, halved=halved: halved)
        monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / f"cache-{halved}"))
        out = bfpf.train_classifier(REVIEWS, tmp_path / str(halved), base=bert, unlabeled=DATA / "unlabeled.txt")
        found[halved] = scores(out)
    assert 0 < np.abs(found[True] - found[False]).max() < 0.1
    assert {weight.dtype for weight in load_file(out / "model.safetensors").values()} == {torch.float32}
    monkeypatch.setattr("bfpf.inference.torch_backend.cpu_gains_from_bfloat16", lambda width: False)
    np.testing.assert_array_equal(scores(out), found[True])  # A saved model's predictions never use it.
