import json
import re
import shutil
from unittest.mock import patch

import numpy as np
import pytest
import torch
from helpers import DATA, REVIEWS, scores
from safetensors.torch import load_file, save_file

import bfpf
from bfpf.training import trainer


@pytest.fixture
def stop_after(monkeypatch):
    """Makes the next run die at a step, as a killed one would."""

    def arm(step):
        def on_step_begin(self, args, state, control, **kwargs):
            if state.global_step == step:
                monkeypatch.undo()
                raise KeyboardInterrupt

        monkeypatch.setattr(trainer._Progress, "on_step_begin", on_step_begin, raising=False)
        return pytest.raises(KeyboardInterrupt)

    return arm


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_pretraining_resumes_to_the_same_result(bert, tmp_path, stop_after):
    options = {"base": bert, "max_steps": 8, "save_steps": 3}
    whole = bfpf.pretrain(DATA / "corpus.txt", tmp_path / "whole", **options)
    with stop_after(5):
        bfpf.pretrain(DATA / "corpus.txt", tmp_path / "out", **options)
    assert bfpf.load(tmp_path / "out.partial/checkpoint-3").predict("[MASK]")["masks"]
    with pytest.raises(bfpf.InputError, match="--resume"):
        bfpf.pretrain(DATA / "corpus.txt", tmp_path / "out", **options)
    with pytest.raises(bfpf.InputError, match="another corpus"):
        bfpf.pretrain(DATA / "corpus.txt", tmp_path / "out", resume=True, seed=1, **options)
    out = bfpf.pretrain(DATA / "corpus.txt", tmp_path / "out", resume=True, **options)
    torch.testing.assert_close(*(load_file(folder / "model.safetensors") for folder in (out, whole)), atol=0, rtol=0)
    assert json.loads(contents(out)["metrics.json"])["curve"] == json.loads(contents(whole)["metrics.json"])["curve"]
    assert not (tmp_path / "out.partial").exists()


@pytest.mark.parametrize("options", [{"quick": True}, {"unlabeled": DATA / "unlabeled.txt", "adapter": True}])
def test_a_stopped_classifier_spares_the_old_model_and_resumes(base, classifier, tmp_path, stop_after, options):
    options = {"base": base, "max_steps": 30, "save_steps": 12, "learning_rate": 1e-3, **options}
    whole = bfpf.train_classifier(REVIEWS, tmp_path / "whole", **options)
    out = shutil.copytree(classifier, tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    with stop_after(28):
        bfpf.train_classifier(REVIEWS, out, **options)
    assert contents(out) == before
    assert bfpf.load(tmp_path / "out.partial/checkpoint-24").predict("好")["label"] in ("好评", "差评")
    stop_after(0)  # a step that a resumed run never takes
    bfpf.train_classifier(REVIEWS, out, **options)
    np.testing.assert_array_equal(scores(out), scores(whole))
    assert contents(out).keys() == {*contents(whole), "notes.txt"}


def test_a_folder_of_other_files_is_not_overwritten(base, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(bfpf.InputError, match="not a BFPF model folder"):
        bfpf.train_classifier(REVIEWS, tmp_path, base=base)


def truncate(file):
    file.write_bytes(file.read_bytes()[:-200])


def drop(file, part):
    weights = load_file(file)
    del weights[next(key for key in weights if part in key)]
    save_file(weights, file)


def edit(file, **changes):
    file.write_text(json.dumps({**json.loads(file.read_text(encoding="utf-8")), **changes}))


def pickle(folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: truncate(folder / "model.safetensors"), "cannot be opened"),
        (lambda folder: truncate(folder / "config.json"), "damaged"),
        (lambda folder: truncate(folder / "tokenizer.json"), "damaged"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "no tokenizer"),
        (lambda folder: drop(folder / "model.safetensors", "link.weight"), "link.weight is missing"),
        (lambda folder: edit(folder / "config.json", intermediate_size=8), "wrong shape"),
        (lambda folder: edit(folder / "config.json", model_type="gpt2"), "'gpt2'"),
        (lambda folder: edit(folder / "config.json", format_version=99), "Upgrade"),
        (pickle, "Pickled"),
    ],
)
def test_damaged_and_foreign_models_are_refused(classifier, tmp_path, damage, message):
    folder = shutil.copytree(classifier, tmp_path / "model")
    damage(folder)
    with pytest.raises(bfpf.InputError, match=message):
        bfpf.load(folder)
    with pytest.raises(bfpf.InputError, match=message):
        bfpf.train_classifier(REVIEWS, tmp_path / "out", base=folder)


@pytest.mark.parametrize("part", ["lora_B", "answers.weight", "answers.bias", "task", None])
def test_damaged_adapters_are_refused(adapters, tmp_path, part):
    file = shutil.copytree(adapters[0], tmp_path / "adapter") / "adapter_model.safetensors"
    drop(file, part) if part else truncate(file)
    with pytest.raises(bfpf.InputError):
        bfpf.load(file.parent)


def test_a_checkpoints_own_code_is_not_run(classifier, tmp_path):
    folder = shutil.copytree(classifier, tmp_path / "model")
    for file in folder.glob("*.py"):
        file.write_text("raise SystemExit('ran')")
    np.testing.assert_array_equal(scores(folder), scores(classifier))


def test_a_corpus_file_that_a_run_could_not_remove_goes_with_the_next(bert, tmp_path, stop_after):
    with stop_after(0), patch("shutil.rmtree"):
        bfpf.pretrain(DATA / "corpus.txt", tmp_path / "out", base=bert, max_steps=1)
    assert list(tmp_path.glob("out.partial/corpus/*/*.arrow"))
    bfpf.pretrain(DATA / "corpus.txt", tmp_path / "out", base=bert, max_steps=1)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("form", ["model", "export", "export with only its record"])
def test_zeros_in_the_middle_of_the_weights_are_refused(classifier, tmp_path, form):
    if form == "model":
        file = shutil.copytree(classifier, tmp_path / "m") / "model.safetensors"
    else:
        bfpf.export(classifier, tmp_path / "m", float32=True)
        file, settings = tmp_path / "m/model.onnx", json.loads((tmp_path / "m/export.json").read_bytes())
        if "record" in form:
            del settings["crc32"]
            (tmp_path / "m/export.json").write_text(json.dumps(settings))
        else:
            (tmp_path / "m/.bfpf-files.json").unlink()
    with file.open("r+b") as content:  # Most of an n-gram table is zeros already.
        content.seek(re.compile(b"[^\0]{16}").search(file.read_bytes(), file.stat().st_size // 2).start())
        content.write(bytes(64))
    with pytest.raises(bfpf.InputError, match="damaged.*checksum"):
        bfpf.load(tmp_path / "m")


def test_a_model_that_was_changed_and_saved_again_opens(classifier, tmp_path):
    model = bfpf.load(folder := shutil.copytree(classifier, tmp_path / "m")).backend.model
    model.prompt.answers.bias.data[1] += 100
    model.save_pretrained(folder)
    assert bfpf.load(folder).predict("很好")["label"] == "差评"
