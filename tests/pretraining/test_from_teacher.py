"""`bfpf pretrain --teacher`."""

import random
import shutil
from collections import Counter
from dataclasses import replace

import pytest
import torch
from helpers import REVIEWS, keyword_texts, metrics
from safetensors.torch import load_file
from transformers import BertModel

import bfpf
from bfpf.data.corpora.mixture import sample_passages
from bfpf.data.options import ReadOptions
from bfpf.pretraining import batches, from_teacher, train
from bfpf.pretraining.teacher import TeacherOutputs
from bfpf.storage.checkpoints import load_base
from bfpf.storage.feature_map import FeatureMap
from bfpf.training.stages import Checkpoint

TEXTS = [f"{text}。{text[::-1]}。" for text in keyword_texts(["物流", "质量", "北京", "客服"], 200, 0)]
HALF = sum(map(len, set(TEXTS))) // 2


@pytest.fixture
def pretrain(bert, monkeypatch):
    recipe = replace(train.BASE_RECIPE, shard_texts=20, window=2, batch_size=20, components=(4, 8, 8))
    monkeypatch.setattr(train, "BASE_RECIPE", recipe)
    return lambda out, **options: bfpf.pretrain(TEXTS, out, **{"teacher": bert, "width": 16, "epochs": 2, **options})


def test_it_learns_the_teachers_features_and_a_classifier_starts_from_them(pretrain, tmp_path):
    folder = pretrain(tmp_path / "base", epochs=8)
    first, last = metrics(folder)["curve"][0]["held_out"], metrics(folder)["held_out"]
    assert all(last[key] < first[key] for key in ("state_error", "feature_error", "nsp_loss"))
    assert [block.shape for block in FeatureMap.load(folder)(torch.zeros(1, 2, 16))] == [(1, 4), (1, 8), (1, 8)]
    model = bfpf.load(bfpf.train_classifier(REVIEWS, tmp_path / "reviews", base=folder, quick=True))
    assert bfpf.evaluate(model, REVIEWS)["accuracy"] > 0.75
    rows = [{"text": text, "label": "ab"[n % 2]} for n, text in enumerate(keyword_texts(["物流", "北京"], 100, 1))]
    model = bfpf.load(bfpf.train_classifier(rows[:40], tmp_path / "m", base=folder, quick=True))
    assert bfpf.evaluate(model, rows[40:])["accuracy"] > 0.9


def test_bfloat16_on_a_cpu_learns_what_float32_does(pretrain, tmp_path, monkeypatch):
    def error(halved):
        monkeypatch.setattr(from_teacher, "cpu_gains_from_bfloat16", lambda width, narrowest: halved)
        folder = pretrain(tmp_path / str(halved))
        assert {weights.dtype for weights in load_file(folder / "model.safetensors").values()} == {torch.float32}
        return metrics(folder)["held_out"]["state_error"]

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    plain, halved = error(False), error(True)
    assert plain != halved == pytest.approx(plain, rel=0.05)


def test_a_killed_run_ends_as_an_unbroken_one_and_keeps_few_shards(pretrain, tmp_path, monkeypatch):
    whole, draw, on_disk = pretrain(tmp_path / "whole"), batches.TaughtBatches.__call__, []

    def killed(self, draws):
        on_disk.append(len(list(tmp_path.glob("broken.partial/teacher-outputs/[0-9]*.safetensors"))))
        if len(on_disk) == 13:
            raise KeyboardInterrupt
        return draw(self, draws)

    monkeypatch.setattr(batches.TaughtBatches, "__call__", killed)
    with pytest.raises(KeyboardInterrupt):
        pretrain(tmp_path / "broken", save_steps=2)
    with pytest.raises(bfpf.InputError, match="another corpus or other options"):
        pretrain(tmp_path / "broken", width=8)
    with pytest.raises(bfpf.InputError, match="holds a stopped pre-training run"):
        bfpf.train_classifier(REVIEWS, tmp_path / "broken", quick=True)
    resumed = pretrain(tmp_path / "broken", resume=True)
    assert len(on_disk) < metrics(whole)["steps"] + 6 and max(on_disk) <= 6
    for name in ("model.safetensors", "feature_map.safetensors"):
        torch.testing.assert_close(load_file(resumed / name), load_file(whole / name))


@pytest.fixture
def read_by_teacher(monkeypatch):
    texts, outputs = [], TeacherOutputs._outputs
    monkeypatch.setattr(TeacherOutputs, "_outputs", lambda self, shard: texts.extend(shard) or outputs(self, shard))
    return texts


def test_a_finished_run_goes_on_with_the_texts_that_it_has_not_read(pretrain, tmp_path, read_by_teacher):
    first = metrics(pretrain(tmp_path / "base", characters=HALF))
    read_first, held_out = set(read_by_teacher), first["sample"]["held_out_texts"]
    read_by_teacher.clear()
    second = metrics(pretrain(tmp_path / "base", resume=True))
    assert len(read_first & set(read_by_teacher)) == held_out
    assert read_first | set(read_by_teacher) == set(TEXTS)
    assert second["sample"]["texts"] == len(set(TEXTS)) - held_out and second["characters"] > 1.9 * first["characters"]
    assert second["curve"][: len(first["curve"])] == first["curve"]
    start = second["curve"][len(first["curve"])]
    for loss in ("mlm_loss", "nsp_loss"):  # It starts from the same model, heads included.
        assert start["held_out"][loss] == pytest.approx(first["curve"][-1]["held_out"][loss], abs=1e-4)
    assert second["held_out"]["state_error"] < first["held_out"]["state_error"]


def test_resume_never_replaces_a_finished_run_by_a_new_one(pretrain, bert, tmp_path):
    folder = pretrain(tmp_path / "base", characters=HALF, epochs=1)
    before = Checkpoint.of(folder)
    for characters in (HALF, HALF // 2):
        assert pretrain(folder, characters=characters, resume=True) == folder
    with pytest.raises(bfpf.InputError, match="another corpus, teacher or shape"):
        pretrain(folder, resume=True, width=8)
    with pytest.raises(bfpf.InputError, match="another corpus, teacher or shape"):
        bfpf.pretrain([f"又{text}" for text in TEXTS], folder, teacher=bert, width=16, resume=True)
    assert Checkpoint.of(folder) == before
    plain = bfpf.pretrain(TEXTS, tmp_path / "plain", base=bert, max_steps=1)
    with pytest.raises(bfpf.InputError, match="no record of the texts"):
        pretrain(plain, resume=True)


def test_a_few_more_texts_are_read_within_a_whole_shard(pretrain, tmp_path, read_by_teacher):
    first = metrics(pretrain(tmp_path / "base", characters=HALF, epochs=1))["sample"]
    read_by_teacher.clear()
    second = metrics(pretrain(tmp_path / "base", characters=HALF + 60, epochs=1, resume=True))["sample"]
    assert first["texts"] < second["texts"] < first["texts"] + 10
    assert len(read_by_teacher) == 20 + first["held_out_texts"]


@pytest.mark.parametrize("resume", [True, False])
def test_a_run_that_is_killed_beside_a_finished_one_ends_as_an_unbroken_one(pretrain, tmp_path, monkeypatch, resume):
    shutil.copytree(pretrain(tmp_path / "whole", characters=HALF, epochs=1), tmp_path / "broken")
    whole, draw = pretrain(tmp_path / "whole", resume=resume), batches.TaughtBatches.__call__

    def killed(self, draws):
        if draws[0] >= 120:
            raise KeyboardInterrupt
        return draw(self, draws)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(batches.TaughtBatches, "__call__", killed)
        pretrain(tmp_path / "broken", resume=resume, save_steps=2)
    assert list(tmp_path.glob("broken.partial/checkpoint-*"))
    resumed = pretrain(tmp_path / "broken", resume=True)
    torch.testing.assert_close(load_file(resumed / "model.safetensors"), load_file(whole / "model.safetensors"))


def test_the_teachers_states_are_stock_berts(bert, tmp_path):
    encoder, _ = from_teacher.open_teacher(bert, 16, None, None)
    texts, tokenizer = ["物流很快", "好"], load_base(bert)[1]
    states, _ = TeacherOutputs(encoder, [texts], tmp_path)._outputs(texts)
    for text, ours in zip(texts, states, strict=True):
        inputs = tokenizer(encoder.template.format(text=text), return_tensors="pt")
        theirs = BertModel.from_pretrained(bert)(**inputs, output_hidden_states=True).hidden_states[-2]
        torch.testing.assert_close(ours.float(), theirs[0, 1 : 1 + len(text)], atol=5e-3, rtol=0)


@pytest.mark.parametrize("seed", range(5))
def test_every_shard_has_its_passes_within_the_window(seed):
    generator = random.Random(seed)
    count, passes, window = generator.randint(1, 200), generator.randint(1, 12), generator.randint(2, 48)
    order = batches.visits(count, passes, window)
    assert Counter(order) == dict.fromkeys(range(count), passes)
    assert max(len(set(order[:place]) & set(order[place:])) for place in range(0, len(order), 7)) <= window


def test_a_small_source_is_not_drowned_and_a_smaller_sample_starts_a_larger_one():
    sources = [[f"{name}{number:05}" for number in range(count)] for name, count in (("多", 16_000), ("少", 1000))]
    larger, smaller = (sample_passages(sources, ReadOptions(), characters, 120) for characters in (12_000, 3000))
    assert larger[:500] == smaller and len(larger) == 2000
    assert 0.17 < sum(text[0] == "少" for text in larger) / 2000 < 0.23


@pytest.mark.parametrize(
    ("options", "message"),
    [({"width": 64}, "--width must be"), ({"from_scratch": True}, "Leave out"), ({"teacher": None}, "with --teacher")],
)
def test_options_that_do_not_fit(pretrain, tmp_path, options, message):
    with pytest.raises(bfpf.InputError, match=message):
        pretrain(tmp_path, **options)
