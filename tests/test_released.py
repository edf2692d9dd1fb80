"""What a release saved still opens. released.json is a record: add to it, and never change what it holds.

It lists each saved model's tensors by name and shape. Their values come from a formula, so no weights are stored.
"""

import json
import math
import zlib
from pathlib import Path

import pytest
import torch
from helpers import TEXTS, scores
from safetensors.torch import save_file

import bfpf
import modeling_bfpf
from bfpf.storage import adapters, checkpoints

RELEASED = json.loads(Path(__file__).with_name("released.json").read_text(encoding="utf-8"))
IDS = torch.tensor([[1, 5, 6, 7, 8, 2]])


def rebuild(name, parent):
    folder, saved = parent / name, RELEASED["folders"][name]
    folder.mkdir()
    for file, content in saved["settings"].items():
        (folder / file).write_text(json.dumps(content))
    tensors = {
        key: (torch.arange(math.prod(shape)).double().square() + zlib.crc32(key.encode())).sin().float().view(shape)
        for key, shape in ((key, json.loads(shape)) for key, shape in saved["shapes"].items())
    }
    tensors.update(
        {
            key: torch.tensor(json.loads(values), dtype=getattr(torch, kind))
            for key, (kind, values) in saved["integers"].items()
        }
    )
    save_file(tensors, folder / saved["file"], {"format": "pt"})
    return folder


def outputs(name, parent):
    saved, folder = RELEASED["folders"][name], rebuild(name, parent)
    head = getattr(modeling_bfpf, saved["head"])
    if "adapter" in saved["file"]:
        model = adapters.load_merged(head, folder, rebuild("pretrained-1", parent))
    else:
        model = checkpoints.load_whole(head, folder)
    found = model.eval()(IDS, token_type_ids=(IDS * 0).index_fill(1, torch.tensor([4, 5]), 1))
    return torch.cat([part.flatten() for part in found.values()])


@pytest.mark.parametrize("name", RELEASED["folders"])
def test_saved_models_give_the_outputs_of_their_release(name, tmp_path):
    expected = torch.tensor(json.loads(RELEASED["folders"][name]["outputs"]))
    torch.testing.assert_close(outputs(name, tmp_path), expected, atol=2e-3, rtol=1e-3)


def test_an_export_needs_no_newer_settings(classifier, tmp_path):
    bfpf.export(classifier, tmp_path, float32=True)
    settings = json.loads((tmp_path / "export.json").read_text(encoding="utf-8"))
    old = {key: settings[key] for key in ("kind", "labels", "max_length", "needs_pair", "transitions")}
    (tmp_path / "export.json").write_text(json.dumps({**old, "format_version": 1}))
    assert scores(tmp_path, TEXTS) == pytest.approx(scores(classifier, TEXTS), abs=1e-4)
