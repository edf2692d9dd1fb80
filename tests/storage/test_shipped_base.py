"""The base in the package. These are the only tests on real weights, and need no network."""

import json
import shutil

import numpy as np
import pytest
from helpers import DATA, ENTITIES, REVIEWS, ROOT, python_without_package, scores
from safetensors.numpy import load_file

import bfpf
from bfpf.storage import shipped

STOCK = """
import json, sys, torch, transformers as t
options = {"trust_remote_code": True}
model = t.AutoModel.from_pretrained(sys.argv[1], **options)
features = t.pipeline("feature-extraction", sys.argv[1], **options)("今天天气很好😍")
filled = t.pipeline("fill-mask", sys.argv[1], **options)("中国的首都是北[MASK]。")
print(json.dumps([str(model.dtype), len(model.encoder.layer), len(features[0]), filled[0]["token_str"]]))
"""


def test_it_is_small_and_has_the_projects_card():
    assert sum(file.stat().st_size for file in shipped.PACKED.iterdir()) < 12e6
    assert (bfpf.base() / "README.md").read_bytes() == (ROOT / "model_card.md").read_bytes()


def test_stock_code_opens_it(tmp_path):
    assert json.loads(python_without_package(STOCK, bfpf.base(), cwd=tmp_path)) == ["torch.float32", 3, 9, "京"]


def test_a_damaged_copy_is_unpacked_again_and_a_read_only_cache_is_not_needed(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path))
    whole = (bfpf.base() / "model.safetensors").read_bytes()
    (bfpf.base() / "model.safetensors").write_bytes(whole[:-9])
    assert (bfpf.base() / "model.safetensors").read_bytes() == whole
    (tmp_path / "file").touch()
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "file/cache"))
    assert (bfpf.base() / "model.safetensors").read_bytes() == whole


def test_packing_it_again_changes_nothing(tmp_path):
    shipped.pack(bfpf.base(), tmp_path)
    before, after = (load_file(folder / "model.packed.safetensors") for folder in (shipped.PACKED, tmp_path))
    assert before.keys() == after.keys() and all(np.allclose(before[name], after[name]) for name in before)


def test_quick_starts_from_it_and_reads_emoji_that_it_was_not_shown(tmp_path):
    model = bfpf.load(bfpf.train_classifier(ROOT / "tests/data/cases/emoji-decides.csv", tmp_path, quick=True))
    texts = [f"东西到了{emoji}" for emoji in "😍😁👍🎉💗😡😠🤢😞👎"]
    assert [result["label"] for result in model.predict(texts)] == ["好评"] * 5 + ["差评"] * 5


def test_what_is_made_from_it_opens_without_it(tmp_path, monkeypatch):
    options = {"base": "bfpf", "max_steps": 1}
    made = [
        bfpf.train_classifier(REVIEWS, tmp_path / "model", quick=True, **options),
        bfpf.train_classifier(REVIEWS, tmp_path / "adapter", quick=True, adapter=True, base=bfpf.base(), max_steps=1),
        bfpf.train_classifier(None, tmp_path / "small", teacher=REVIEWS, small=True, **options),
        bfpf.train_classifier(None, tmp_path / "taught", teacher=REVIEWS, **options),
    ]
    tagger = bfpf.train_ner(ENTITIES, tmp_path / "tagger", adapter=True, **options)
    before = list(map(scores, made))
    shutil.rmtree(bfpf.base())
    monkeypatch.setattr(shipped, "base", None)
    assert np.array_equal(list(map(scores, made)), before) and bfpf.load(tagger).labels
    assert [bfpf.load(folder).backend.model.config.hidden_size for folder in made] == [256, 256, 128, 256]
    assert bfpf.export(made[0], tmp_path / "export", eval=DATA / "unlabeled.txt")["agreement"] > 0.9


@pytest.mark.parametrize("base", [{}, {"base": "bfpf"}])
def test_a_sheet_is_labelled_by_its_features_where_bert_cannot_be_had(base, monkeypatch):
    def offline(name):
        raise bfpf.InputError("no network")

    monkeypatch.setattr("bfpf.storage.download._download", offline)
    texts = ["球队赢得了比赛", "股市今天大跌", "足球联赛开幕", "银行下调利率", "篮球明星退役", "基金净值上涨"]
    with bfpf.Annotation(texts, **base) as work:
        work.wait()
        assert [work.status()[key] for key in ("base_features", "features", "failure")] == [6, 0, "no network"]
        assert {row["id"] for row in work.search(like=1, count=2)} == {3, 5}  # They share no character with it.
        work.answer(0, "甲")
        work.answer(1, "乙")
        assert {row["id"]: row["suggestion"] for row in work.next(4)} == {2: "甲", 3: "乙", 4: "甲", 5: "乙"}


def test_the_sample_sheet_is_labelled(run, tmp_path):
    assert run("train", "classifier", DATA / "feedback.xlsx", "--quick", "--out", tmp_path)[0] == 0
    assert run("predict", tmp_path, "-", stdin="快递太慢了".encode())[1][0]["label"] == "物流"


def test_the_bases_licence_and_credits_follow_it(tmp_path):
    model = bfpf.train_classifier(REVIEWS, tmp_path / "model", quick=True, max_steps=1)
    assert bfpf.export(model, tmp_path / "export")["agreement"] is None
    for folder in (model, tmp_path / "export"):
        card = (folder / "README.md").read_text(encoding="utf-8")
        assert "\nlicense: apache-2.0\n" in card and card.count("tatoeba.org") == 1 and "CC BY-SA" in card
