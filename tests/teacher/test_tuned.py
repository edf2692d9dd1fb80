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
from bfpf.tasks.defaults import Defaults
from bfpf.tasks.tuning import Tuning
from bfpf.teacher.models import ModelTeacher


def labelled(count, seed):
    texts = keyword_texts("山水", count, seed)
    return [{"text": text, "label": "a" if "山" in text else "b"} for text in dict.fromkeys(texts)]


def members(folder):
    with zipfile.ZipFile(folder / TEACHER) as archive:
        return [member["kind"] for member in json.loads(archive.read("teacher.json"))["members"]]


@pytest.fixture
def train(bert, tmp_path, monkeypatch):
    monkeypatch.setattr(fronts, "plan_teachers", partial(fronts.plan_teachers, defaults=Defaults(tuned_examples=50)))
    monkeypatch.setattr("bfpf.tasks.teaching.pool_tokens", lambda *arguments: 4000)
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
    assert "So both teach" in caplog.text and members(out) == ["model", "heads"]
    model, texts = bfpf.load(out), ["今天山", "的水是"]
    asked = [list(result["scores"].values()) for result in model.predict(texts, ask_teacher=1.0)]
    tuned, head = (member.label(list(map(Example, texts))).by_target[""] for member in model.teacher._opened[0].members)
    assert not np.allclose(tuned, head, atol=0.01)
    assert 0 < model.teacher._opened[0].members[0].scale < 0.2  # It was far surer than the head.
    weights = np.exp((tuned + head) / 2)
    np.testing.assert_allclose(asked, weights / weights.sum(1, keepdims=True), atol=1e-5)


def test_a_tuned_model_that_does_harm_on_the_examples_that_it_has_not_seen_is_dropped(train, monkeypatch):
    seen, judged, teacher = [], [], Tuning.teacher
    monkeypatch.setattr(Tuning, "teacher", lambda self, *rest: seen.extend(self.examples.texts) or teacher(self, *rest))
    answering(monkeypatch, -50)
    label = ModelTeacher.label
    monkeypatch.setattr(ModelTeacher, "label", lambda self, texts: judged.extend(texts) or label(self, texts))
    assert members(train(examples := labelled(80, seed=0))) == ["heads"]
    assert judged and sorted(row.text for row in seen + judged) == sorted(row["text"] for row in examples)


def test_a_file_teaches_the_parent_under_peoples_answers_and_without_the_test(train, monkeypatch):
    tasks, plan = [], fronts.plan_teachers
    monkeypatch.setattr(fronts, "plan_teachers", lambda task, *rest: tasks.append(task) or plan(task, *rest))
    answering(monkeypatch, 50)
    rows = labelled(90, seed=2)
    examples, test = rows[:4], rows[-10:]
    out = train(examples, teacher=[{**rows[0], "label": "b"}, *rows[1:]], eval=test)
    [task] = tasks
    learned = sorted(zip((row.text for row in task.examples.texts), task.examples.answers[""], strict=True))
    assert learned == sorted((row["text"], (row["label"],)) for row in rows[:-10])
    assert members(out) == ["model", "heads"] and len(task.test) == 10 and metrics(out)["parent"]["accuracy"] == 1


def test_a_file_of_entities_teaches_the_parent_with_no_examples(bert, tmp_path):
    pool = [f"{row['text']}了" for row in ENTITIES]
    out = bfpf.train_ner(None, tmp_path, base=bert, teacher=ENTITIES[:12], unlabeled=pool, max_steps=1)
    assert members(out) == ["model"] and metrics(out)["examples"] == 12


def test_800_examples_are_enough_by_default(bert, tmp_path, caplog):
    rows = labelled(1200, seed=0)
    pool = [row["text"] for row in rows[800:]]
    out = bfpf.train_classifier(rows[:800], tmp_path, base=bert, unlabeled=pool, max_unlabeled=60, max_steps=2)
    assert "On 80 held-out examples" in caplog.text
    assert [result["label"] for result in bfpf.load(out).predict(["今天山", "今天水"], ask_teacher=1.0)] == ["a", "b"]
