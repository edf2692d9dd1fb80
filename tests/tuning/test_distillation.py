"""A stand-in teacher knows a rule that the examples do not show. The student learns it only from that teacher."""

import re
from dataclasses import dataclass, replace

import numpy as np
import torch
from helpers import keyword_texts, spans
from torch.nn import functional as F

import bfpf
from bfpf.data.examples import Example, Span
from bfpf.data.options import ReadOptions
from bfpf.fitting.task import Unlabelled
from bfpf.inference.outputs import Outputs
from bfpf.targets.entities import Entities
from bfpf.targets.labels import OneLabel
from bfpf.targets.reading import read_sheet
from bfpf.tasks.plan import Plan
from bfpf.tasks.task import make_task
from bfpf.tasks.teachers import Teachers
from bfpf.tasks.train import train
from bfpf.teaching.models import open_teacher
from bfpf.teaching.teacher import Teacher
from bfpf.training.options import Deadline, Hyperparameters
from bfpf.training.runs import open_run
from bfpf.tuning.linear import least_squares

CHOSEN = Hyperparameters(max_steps=120, learning_rate=3e-3)


def trained(task, run, base, teacher, chosen=CHOSEN, deadline=None):
    return train(task, Plan(base, None, True, None, None, chosen, deadline), teacher and Teachers(teacher), run)


def pool_of(words):
    return Unlabelled([Example(text) for text in keyword_texts(words, 150, seed=1)])


@dataclass
class KeywordTeacher(Teacher):
    """Gives each text the label whose keywords it holds."""

    keywords: list[str]

    def label(self, texts):
        hits = [[float(any(word in row.text for word in words)) for words in self.keywords] for row in texts]
        return Outputs(list(texts), {"": 4 * np.array(hits, np.float32)})


@dataclass
class GazetteerTeacher(Teacher):
    names: str

    def label(self, texts):
        found = [[Span(*hit.span(), "地名") for hit in re.finditer(self.names, row.text)] for row in texts]
        return Outputs(list(texts), {"": Entities().outputs_of(list(map(tuple, found)), [])})


def sentiment_task():
    examples = [{"text": text, "label": "ab"[n % 2]} for n, text in enumerate(keyword_texts("好差", 8, seed=0))]
    return make_task(read_sheet(examples, [OneLabel()], ReadOptions()), pool_of("好差山水北京"), None, ReadOptions())


def test_a_classifier_learns_the_teachers_rule(base, tmp_path):
    def accuracy(name, teacher):
        with open_run(tmp_path / name, "classifier") as run:
            model = bfpf.load(trained(sentiment_task(), run, base, teacher))
        unseen = keyword_texts("山水北京", 80, seed=2)
        return sum(row["label"] == "ab"[n % 2] for n, row in enumerate(model.predict(unseen))) / len(unseen)

    assert accuracy("taught", KeywordTeacher(["好山北", "差水京"])) > 0.9
    assert accuracy("taught the opposite", KeywordTeacher(["好水京", "差山北"])) < 0.1
    assert accuracy("alone", None) < 0.8


def test_a_tagger_learns_the_teachers_rule(base, tmp_path):
    examples = [
        {"text": text, "entities": [[text.index("北京"), text.index("北京") + 2, "地名"]]}
        for text in keyword_texts(["北京"], 8, 0)
    ]
    task = make_task(
        read_sheet(examples, [Entities()], ReadOptions()), pool_of(["北京", "上海", "张三"]), None, ReadOptions()
    )

    def accuracy(name, teacher):
        with open_run(tmp_path / name, "tagger") as run:
            model = bfpf.load(trained(task, run, base, teacher))
        unseen = keyword_texts(["上海", "张三"], 40, seed=2)
        expected = [[(*hit.span(), "地名") for hit in re.finditer("上海", text)] for text in unseen]
        return sum(spans(row) == own for row, own in zip(model.predict(unseen), expected, strict=True)) / len(unseen)

    assert accuracy("taught", GazetteerTeacher("北京|上海")) > 0.9
    assert accuracy("alone", None) < 0.7


@dataclass
class StateTeacher(KeywordTeacher):
    """Its logits say only which label a text has. Its hidden states also say which keyword it holds."""

    gives_states: bool = True

    def label(self, texts):
        states = torch.tensor([[float(word in row.text) for word in "".join(self.keywords)] for row in texts])
        return replace(super().label(texts), text_states=states.numpy() if self.gives_states else None)


def test_a_student_keeps_what_only_the_teachers_hidden_states_tell_apart(base, tmp_path, monkeypatch):
    monkeypatch.setattr("bfpf.teaching.pool._MADE_PER_TEXT", 0)
    unseen = keyword_texts("好差山水北京", 120, seed=2)

    def error(gives_states):
        teacher, out = StateTeacher(["好山北", "差水京"], gives_states=gives_states), tmp_path / str(gives_states)
        with open_run(out, "classifier") as run:
            trained(sentiment_task(), run, base, teacher)
        found = open_teacher(out).label(list(map(Example, unseen)))
        states, logits = torch.from_numpy(found.text_states).float(), torch.from_numpy(found.by_target[""])
        assert (logits.argmax(1) == torch.arange(120) % 2).float().mean() > 0.9
        keywords = torch.eye(6).repeat(20, 1)
        return (F.linear(states, *least_squares(states, keywords, ridge=0.3)) - keywords).square().mean()

    assert error(True) < 0.75 * error(False)


def test_a_deadline_that_has_passed_ends_the_reading_and_the_steps(base, tmp_path):
    asked, teacher = [], StateTeacher(["好", "差"])
    teacher.read = asked.extend
    with open_run(tmp_path / "m", "classifier") as run:
        trained(sentiment_task(), run, base, teacher, Hyperparameters(max_steps=10**7), Deadline(1, started=-1e9))
    assert len(asked) == 100 and len(bfpf.load(tmp_path / "m").labels) == 2
