"""Other platforms and libraries. Where there is no such device, a stand-in shows what would be asked of it."""

import os
import pickle
import shutil
import sys
from pathlib import PureWindowsPath

import numpy as np
import pytest
import torch
from helpers import ENTITIES, REVIEWS, ROOT, TEXTS, scores
from safetensors.torch import load_file
from torch.overrides import TorchFunctionMode
from transformers import AutoModelForSequenceClassification, AutoModelForTokenClassification

import bfpf
from bfpf.data.examples import Example
from bfpf.inference import torch_backend
from bfpf.inference.batching import encode, plain_copy
from bfpf.inference.piecewise import PiecewiseTokenizer
from bfpf.storage import checkpoints
from tokenization_bfpf import BfpfTokenizer


class Harmful:
    def __reduce__(self):
        return print, ("ran",)


def test_a_bert_with_only_pickled_weights_serves_as_base_and_teacher(bert, tmp_path, capsys):
    old = shutil.copytree(bert, tmp_path / "old")
    torch.save(load_file(bert / "model.safetensors"), old / "pytorch_model.bin")
    (old / "model.safetensors").unlink()
    first, second = (
        bfpf.train_classifier(REVIEWS[:6], tmp_path / f"{base.name}-out", base=base, max_steps=1)
        for base in (old, bert)
    )
    np.testing.assert_allclose(scores(first), scores(second), atol=1e-5)
    torch.save({"bert.pooler.dense.bias": Harmful()}, old / "pytorch_model.bin")
    with pytest.raises(bfpf.InputError, match="cannot be opened"):
        checkpoints.load_base(old)
    assert "ran" not in capsys.readouterr().out


def test_the_tagger_makes_float64_only_of_tensors_that_it_moved_to_the_cpu(tagger):
    moved, doubled = [], []

    class Watch(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            {"cpu": moved, "double": doubled}.get(function.__name__, []).append(args[0] if args else None)
            return result

    model = AutoModelForTokenClassification.from_pretrained(tagger)
    with Watch():
        logits = model(**BfpfTokenizer.from_pretrained(tagger)("张伟在北京", return_tensors="pt")).logits
    assert logits.dtype == torch.float32 and doubled
    assert {id(tensor) for tensor in doubled} <= {id(tensor) for tensor in moved}


def test_each_process_has_its_own_gpu_from_the_start(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setenv("LOCAL_RANK", "2")
    assert torch_backend.best_device() == "cuda:2"


def test_an_export_is_checked_on_the_cpu_even_beside_a_gpu(classifier, tmp_path, monkeypatch):
    monkeypatch.setattr(torch_backend, "best_device", lambda: "meta")  # Nothing can be computed there.
    assert bfpf.export(classifier, tmp_path, float32=True)["largest_score_change"] < 1e-4


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_loaded_weights_are_not_mapped_from_their_file(classifier, tmp_path):
    model = bfpf.load(shutil.copytree(classifier, tmp_path / "model"))
    with open("/proc/self/maps") as maps:
        assert str(tmp_path) not in maps.read() and model.labels


def test_a_bert_on_another_drive_is_linked_by_its_whole_path(bert, tmp_path):
    out = PureWindowsPath("D:/models/out")
    checkpoints.link_source_bert(bert, tmp_path, out)
    assert (tmp_path / ".parent").read_text() == os.fspath(bert)


def test_the_demo_installs_no_benchmark_package():
    installing = (ROOT / "Makefile").read_text().partition("$(VENV)/installed:")[2].partition("\n\n")[0]
    assert "--editable" in installing and "dev" not in installing and "bench" not in installing


@pytest.mark.parametrize("problem_type", ["multi_label_classification", "regression"])
def test_other_problem_types_are_not_put_through_a_softmax(base, tmp_path, problem_type):
    model = AutoModelForSequenceClassification.from_pretrained(base, num_labels=3, problem_type=problem_type)
    tokenizer = BfpfTokenizer.from_pretrained(base)
    checkpoints.save(model, tokenizer, tmp_path / "model")
    logits = model(**tokenizer(TEXTS[:2], padding=True, return_tensors="pt")).logits.detach()
    bfpf.export(tmp_path / "model", tmp_path / "export", float32=True)
    for folder in tmp_path.iterdir():
        np.testing.assert_allclose(
            scores(folder, TEXTS[:2]), logits if problem_type == "regression" else logits.sigmoid(), atol=1e-4
        )


def test_a_pickled_model_gives_the_same_answers(tagger, classifier, tmp_path):
    texts = [f"[SEP]{ENTITIES[0]['text']}[MASK]", *TEXTS]
    for folder in (tagger, classifier):
        bfpf.export(folder, tmp_path)
        for model in (bfpf.load(folder), bfpf.load(tmp_path)):
            assert pickle.loads(pickle.dumps(model)).predict(texts) == model.predict(texts)


@pytest.mark.parametrize("filler", ["好", "iphone ", " " * 900 + "好", "a" * 99 + " ", "a" * 101 + " "])
def test_a_long_text_is_cut_before_it_is_tokenised(bert, filler):
    tokenizer, lengths = plain_copy(BfpfTokenizer.from_pretrained(bert).backend_tokenizer), []

    class Watched(PiecewiseTokenizer):
        def ids(self, text):
            lengths.append(len(text))
            return super().ids(text)

    text = filler * (600_000 // len(filler))
    [found] = encode(Watched(tokenizer), [Example(text)], 16)
    assert found.cut and found.ids[1:-1] == tokenizer.encode(text[:50_000]).ids[1:17]
    assert max(lengths) < len(text) // 2
