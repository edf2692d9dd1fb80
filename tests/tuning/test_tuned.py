"""With many examples, or a file's labels, the parent is tuned whole and joins the head."""

import json
import zipfile
from functools import partial

import numpy as np
import pytest
from helpers import ENTITIES, keyword_texts, metrics

import bfpf
from bfpf.data.examples import Example
from bfpf.inference.outputs import Outputs
from bfpf.storage.folders import TEACHER
from bfpf.tasks import fronts
from bfpf.teaching.models import ModelTeacher


def labelled(count, seed):
    texts = keyword_texts("山水", count, seed)
    return [{"text": text, "label": "a" if "山" in text else "b"} for text in dict.fromkeys(texts)]


def members(folder):
    with zipfile.ZipFile(folder / TEACHER) as archive:
        return [member["kind"] for member in json.loads(archive.read("teacher.json"))["members"]]


@pytest.fixture
def train(bert, tmp_path, monkeypatch):
    monkeypatch.setattr("bfpf.tasks.teachers.TUNED_EXAMPLES", 50)
    monkeypatch.setattr("bfpf.teaching.pool._TOKENS", [(0, 2000)])
    pool = keyword_texts("山水", 100, seed=1)
    return partial(bfpf.train_classifier, out=tmp_path / "m", base=bert, unlabeled=pool, max_steps=2)


def answering(monkeypatch, strength):
    """The tuned model is right, or wrong, by this much."""

    def label(self, texts):
        logits = np.array([[1, -1] if "山" in row.text else [-1, 1] for row in texts], np.float32)
        return Outputs(list(texts), {"": self.scale * strength * logits})

    monkeypatch.setattr(ModelTeacher, "label", label)


def test_both_teach_with_the_mean_of_their_logits_and_can_be_asked(train, monkeypatch, caplog):
    with monkeypatch.context() as patch, caplog.at_level("INFO", "bfpf"):
        answering(patch, 50)
        out = train(labelled(80, seed=0))
    assert "the teacher is also tuned" in caplog.text and members(out) == ["heads", "model"]
    model, texts = bfpf.load(out), ["今天山", "的水是"]
    asked = [list(result["scores"].values()) for result in model.predict(texts, ask_teacher=1.0)]
    head, tuned = (member.label(list(map(Example, texts))).by_target[""] for member in model.teacher._opened[0].members)
    assert not np.allclose(tuned, head, atol=0.1)
    assert 0 < model.teacher._opened[0].members[1].scale < 0.2  # It was far surer than the head.
    weights = np.exp((tuned + head) / 2)
    np.testing.assert_allclose(asked, weights / weights.sum(1, keepdims=True), atol=1e-5)


def test_a_file_teaches_the_parent_under_peoples_answers_and_without_the_test(train, monkeypatch):
    tasks, plan = [], fronts.plan_steps
    monkeypatch.setattr(
        fronts, "plan_steps", lambda task, *rest, **more: tasks.append(task) or plan(task, *rest, **more)
    )
    answering(monkeypatch, 50)
    rows = labelled(90, seed=2)
    examples, test = rows[:4], rows[-10:]
    out = train(examples, teacher=[{**rows[0], "label": "b"}, *rows[1:]], eval=test)
    [task] = tasks
    learned = sorted(zip((row.text for row in task.examples.texts), task.examples.answers[""], strict=True))
    assert learned == sorted((row["text"], (row["label"],)) for row in rows[:-10])
    assert members(out) == ["heads", "model"] and len(task.test) == 10 and metrics(out)["teacher"]["accuracy"] == 1


def test_a_file_of_entities_teaches_the_parent_with_no_examples(bert, tmp_path):
    pool = [f"{row['text']}了" for row in ENTITIES]
    out = bfpf.train_ner(None, tmp_path, base=bert, teacher=ENTITIES[:12], unlabeled=pool, max_steps=1)
    assert members(out) == ["model"] and metrics(out)["examples"] == 12


def test_800_examples_are_enough_by_default(bert, tmp_path):
    rows = labelled(1200, seed=0)
    pool = [row["text"] for row in rows[800:]]
    out = bfpf.train_classifier(rows[:800], tmp_path, base=bert, unlabeled=pool, max_unlabeled=60, max_steps=2)
    assert members(out) == ["heads", "model"]
    assert [result["label"] for result in bfpf.load(out).predict(["今天山", "今天水"], ask_teacher=1.0)] == ["a", "b"]
