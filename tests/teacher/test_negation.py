"""The made texts that teach negation."""

import re

import numpy as np
import pytest
from helpers import DATA, REVIEWS

import bfpf
from bfpf.data.examples import Example
from bfpf.inference.outputs import Outputs
from bfpf.tasks import train
from bfpf.teacher.linear import LinearTeacher
from bfpf.teacher.negation import contrasts, negations


@pytest.mark.parametrize(
    ("text", "clause", "pattern"),
    [
        ("杯子漏水了。", "杯子漏水", "杯子.*[不没].*漏水"),
        ("好，质量非常差", "质量非常差", "质量.*不.?差"),
        ("没有异味啊", "没有异味", "有异味"),
        ("有点色差", "有点色差", ".*不.?色差"),
        ("里面有虫", "里面有虫", "里面没有虫"),
        ("味道不好", "味道不好", "味道很?好"),
    ],
)
def test_a_negation_goes_where_people_put_it(text, clause, pattern):
    [(plain, negated)] = negations([Example(text)])
    assert plain.text == clause and re.fullmatch(pattern, negated.text)


def test_a_rare_complaint_comes_before_a_common_one_is_repeated():
    texts = [Example(f"{subject}很快") for subject in ("物流", "发货", "快递", "退款")] + [Example("毛衣起球")]
    assert [clause.text[-2:] for clause, _ in negations(texts)] == ["很快", "起球", "很快", "很快"]


def test_a_contrast_means_what_its_second_clause_does():
    pieces = Outputs(list(map(Example, ["很好", "太差", "一般"])), {"": np.arange(6.0).reshape(3, 2)})
    joined = contrasts(pieces)
    assert [row.text[-2:] for row in joined.texts] == ["很好", "太差", "一般"]
    assert all("，" in row.text for row in joined.texts) and joined.by_target is pieces.by_target


def test_a_limited_pool_is_still_negated(base, tmp_path, monkeypatch):
    monkeypatch.setattr(LinearTeacher, "follows_sentiment", lambda self: True)
    pools, label_pool = [], train.label_pool
    monkeypatch.setattr(train, "label_pool", lambda *args: pools.append(label_pool(*args)) or pools[0])
    bfpf.train_classifier(REVIEWS, tmp_path, base=base, unlabeled=DATA / "unlabeled.txt", max_unlabeled=9, max_steps=1)
    assert pools[0].real == 9 and pools[0].negated
