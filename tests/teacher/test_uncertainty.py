"""The teacher reads a random sample of the pool, and then the texts that a regression on the base is unsure of."""

import random
from dataclasses import dataclass, field

import numpy as np
import pytest
from helpers import keyword_texts, metrics

import bfpf
from bfpf.data.examples import Example
from bfpf.inference.outputs import Outputs
from bfpf.targets.labels import OneLabel
from bfpf.teacher.base import Teacher
from bfpf.teacher.features.base import BaseFeatures
from bfpf.teacher.features.cloze import ClozeEncoder
from bfpf.teacher.pool import Pool
from bfpf.teacher.uncertainty import label_least_sure

TARGET = OneLabel(labels=("a", "b"))


def lead(row):
    return row.text.count("山") - row.text.count("水")


@dataclass
class Counting(Teacher):
    """It notes what it reads. Each text costs one token."""

    first: list = field(default_factory=list)
    read: list = field(default_factory=list)

    def cost(self, texts):
        return [1] * len(texts)

    def label_pool(self, texts):
        self.first += texts
        return self.label(texts)

    def label(self, texts):
        self.read += texts
        logits = np.array([[lead(row), -lead(row)] for row in texts], np.float32)
        return Outputs(list(texts), {"": logits}, logits.astype(np.float16))


@pytest.fixture(scope="module")
def texts():
    generator = random.Random(0)
    return list(dict.fromkeys(Example("".join(generator.choices("山水今天的", k=10))) for _ in range(600)))


@pytest.fixture(scope="module")
def features():
    return BaseFeatures.open("bfpf")


def test_the_hard_texts_are_read_and_the_others_get_what_the_teacher_would_say(texts, features):
    teacher = Counting()
    outputs = label_least_sure(teacher, [TARGET], Pool(texts, []), features, 240)
    assert outputs.texts == texts and teacher.first == texts[:120]
    assert len(teacher.read) == len(set(teacher.read)) == 240
    assert np.mean([abs(lead(row)) for row in teacher.read[120:]]) < 0.5 * np.mean([abs(lead(row)) for row in texts])
    is_read, true = np.array([row in teacher.read for row in texts]), np.array(list(map(lead, texts)))
    for given in (outputs.by_target[""][:, 0], outputs.text_states[:, 0]):
        assert np.array_equal(given[is_read], true[is_read])
        assert np.corrcoef(given[~is_read], true[~is_read])[0, 1] > 0.9


def test_real_texts_are_read_before_made_ones_and_a_small_pool_whole(texts, features):
    teacher = Counting()
    label_least_sure(teacher, [TARGET], Pool(texts[:200], texts[200:]), features, 240)
    assert set(texts[:200]) < set(teacher.read)
    teacher = Counting()
    label_least_sure(teacher, [TARGET], Pool(texts[:200], []), features, 240)
    assert teacher.first == teacher.read == texts[:200]


def test_a_skewed_pool_is_read_whole_and_each_label_gets_enough_texts(texts, features):
    teacher, skewed = Counting(), [row for place, row in enumerate(texts) if lead(row) >= 0 or place % 9 == 0]
    label_least_sure(teacher, [TARGET], Pool(skewed, []), features, 120)
    assert teacher.first[-len(skewed) :] == skewed
    teacher = Counting()
    label_least_sure(teacher, [TARGET], Pool(texts, []), features, 10)
    assert len(teacher.read) == 100


@pytest.mark.parametrize("tokens", [1, 3, 599])
def test_any_budget_gives_every_text_an_answer(texts, features, tokens):
    for pool in (Pool(texts, []), Pool([], texts), Pool(texts[:2], [])):
        outputs = label_least_sure(Counting(), [TARGET], pool, features, tokens)
        assert outputs.texts == pool.texts and np.isfinite(outputs.by_target[""]).all()


def test_small_starts_from_the_package_and_a_second_run_reads_nothing(bert, tmp_path, monkeypatch):
    read, compute = [], ClozeEncoder.compute
    monkeypatch.setattr(ClozeEncoder, "compute", lambda self, rows: read.extend(rows) or compute(self, rows))
    monkeypatch.setattr("bfpf.tasks.teaching.pool_tokens", lambda *arguments: 7500)
    examples = [{"text": text, "label": "ab"[n % 2]} for n, text in enumerate(keyword_texts("山水", 20, seed=0))]
    options = {"small": True, "parent": bert, "max_steps": 2, "unlabeled": keyword_texts("山水", 900, seed=1)}
    out = bfpf.train_classifier(examples, tmp_path / "first", **options)
    config = bfpf.load(out).backend.model.config
    assert (config.hidden_size, config.vocab_size) == (128, BaseFeatures.open("bfpf").backend.model.config.vocab_size)
    assert 150 < len(read) < 0.6 * metrics(out)["unlabeled"]
    read.clear()
    bfpf.train_classifier(examples, tmp_path / "second", **options)
    assert not read
