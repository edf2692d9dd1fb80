"""`bfpf pretrain --teacher`."""

import random
from collections import Counter
from dataclasses import replace

import pytest
import torch
from helpers import REVIEWS, keyword_texts, metrics
from safetensors.torch import load_file
from transformers import BertModel

import bfpf
from bfpf.data.corpora.mixture import sample_passages
from bfpf.data.examples import Example
from bfpf.data.options import ReadOptions
from bfpf.pretraining import batches, from_teacher, train
from bfpf.pretraining.teacher import TeacherOutputs
from bfpf.storage.checkpoints import load_base
from bfpf.teacher.features.base import BaseFeatures

TEXTS = [f"{text}。{text[::-1]}。" for text in keyword_texts(["物流", "质量", "北京", "客服"], 200, 0)]


@pytest.fixture
def pretrain(bert, monkeypatch):
    recipe = replace(train.BASE_RECIPE, shard_texts=20, window=2, batch_size=20, components=(4, 8, 8))
    monkeypatch.setattr(train, "BASE_RECIPE", recipe)
    return lambda out, **options: bfpf.pretrain(TEXTS, out, **{"teacher": bert, "width": 16, "epochs": 2, **options})


def test_it_learns_the_teachers_features_and_a_classifier_starts_from_them(pretrain, tmp_path):
    folder = pretrain(tmp_path / "base", epochs=8)
    first, last = metrics(folder)["curve"][0]["held_out"], metrics(folder)["held_out"]
    assert all(last[key] < first[key] for key in ("state_error", "feature_error", "nsp_loss"))
    assert [block.shape for block in BaseFeatures.open(folder).of([Example("好")])] == [(1, 4), (1, 8), (1, 8)]
    model = bfpf.load(bfpf.train_classifier(REVIEWS, tmp_path / "m", base=folder, quick=True))
    assert bfpf.evaluate(model, REVIEWS)["accuracy"] > 0.75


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
