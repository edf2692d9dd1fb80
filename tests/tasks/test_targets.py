"""One model for several columns, through every way of using it."""

import csv
import json
import random

import numpy as np
import pytest
from fastapi.testclient import TestClient
from helpers import ROOT, in_node, leaves, python_without_package

import bfpf
from bfpf.serving.app import create_app

TARGETS = ["情感", "大类,小类:levels", "方面:several", "产品:entities", "品牌:entities"]
LEVELS = {"慢": ("物流", "太慢"), "没": ("物流", "丢失"), "坏": ("质量", "损坏"), "小": ("质量", "太小")}


def sheet(count, seed):
    generator, rows = random.Random(seed), []
    for _ in range(count):
        mood, word, brand = (generator.choice(options) for options in ("好差", "慢没坏小", ["北京", "上海"]))
        product, aspects = brand + generator.choice(["手机", "电子"]), generator.sample("价色", generator.randint(1, 2))
        pieces = [mood, word, product, *aspects, *generator.sample("今天的了是在", 2)]
        generator.shuffle(pieces)
        cells = [f"{mood}评", *LEVELS[word], "、".join(aspects), product, brand]
        rows.append(
            {"反馈": "".join(pieces), **dict(zip(["情感", "大类", "小类", "方面", "产品", "品牌"], cells, strict=True))}
        )
    return rows


TEST = sheet(60, 2)
TEXTS = [row["反馈"] for row in TEST]


@pytest.fixture(scope="module")
def model(bert, tmp_path_factory):
    """Some rows answer only some of the targets."""
    rows = [{**row, "情感": ""} if number % 5 == 0 else row for number, row in enumerate(sheet(200, 0))]
    pool, out = [row["反馈"] for row in sheet(100, 1)], tmp_path_factory.mktemp("targets") / "model"
    options = {"unlabeled": pool, "max_unlabeled": 100, "width": 32, "max_steps": 700, "eval": TEST}
    return bfpf.train_model(rows, out, targets=TARGETS, base=bert, **options)


@pytest.fixture(scope="module")
def exported(model):
    bfpf.export(model, out := model.with_name("export"), float32=True)
    return out


def test_every_column_is_learned_and_entities_of_two_columns_nest(model):
    scores = bfpf.evaluate(model, TEST)["targets"]
    headlines = {name: score.get("f1", score.get("accuracy")) for name, score in scores.items()}
    assert list(headlines) == ["情感", "大类", "小类", "方面", "产品", "品牌"] and min(headlines.values()) > 0.6, (
        headlines
    )
    parts = [result["targets"] for result in bfpf.load(model).predict(TEXTS)]
    starts = [[[entity["start"] for entity in part[name]["entities"]] for name in ("产品", "品牌")] for part in parts]
    assert np.mean([product == brand != [] for product, brand in starts]) > 0.7


def test_a_sub_label_belongs_to_its_label_which_a_threshold_keeps(model):
    loaded, texts = bfpf.load(model), ["慢没", "坏小", "慢坏", "没小今天", "好", *TEXTS]
    for result in loaded.predict(texts):
        assert (result["targets"]["大类"]["label"], result["targets"]["小类"]["label"]) in LEVELS.values()
    parts = loaded.predict(["慢没"])[0]["targets"]
    threshold = (parts["大类"]["score"] + parts["小类"]["score"]) / 2
    parts = loaded.predict(["慢没"], threshold=threshold)[0]["targets"]
    assert (parts["大类"]["label"], parts["小类"]["label"]) == ("物流", None)


def test_the_export_the_server_and_auto_model_agree(model, exported, tmp_path):
    expected = bfpf.load(model).predict(TEXTS)
    assert leaves(bfpf.load(exported).predict(TEXTS)) == pytest.approx(leaves(expected), abs=2e-3)
    with TestClient(create_app(bfpf.load(exported))) as client:
        served = client.post("http://localhost/", json={"inputs": TEXTS[:3]}).json()
    assert leaves(served) == pytest.approx(leaves(expected[:3]), abs=2e-3)
    code = """
import sys, json
from transformers import AutoModelForSequenceClassification, AutoTokenizer
model = AutoModelForSequenceClassification.from_pretrained(sys.argv[1], trust_remote_code=True)
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1], trust_remote_code=True)
print(json.dumps(model(**tokenizer(sys.argv[2:], padding=True, return_tensors="pt")).logits[:, 0].sigmoid().tolist()))
"""
    first = [result["targets"]["情感"]["scores"]["好评"] for result in expected]
    assert json.loads(python_without_package(code, model, *TEXTS, cwd=tmp_path)) == pytest.approx(first, abs=2e-3)


@pytest.mark.skipif(not (ROOT / "js/node_modules").is_dir(), reason="needs Node and `npm install` in js")
def test_javascript_agrees(exported):
    rows = [{"text": text} for text in [*TEXTS, "", "😀" + "今天北京手机" * 60]]
    done = in_node(exported, rows)
    assert done.returncode == 0, done.stderr[-2000:]
    assert leaves(json.loads(done.stdout)) == pytest.approx(leaves(bfpf.load(exported).predict(rows)), abs=1e-3)


def test_a_sheet_gets_the_users_columns_and_a_persons_cell_wins(model, run, tmp_path):
    rows = [{**TEST[0], "情感": "中评"}, {name: TEXTS[1] * (name == "反馈") for name in TEST[0]}]
    with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
    assert run("predict", model, tmp_path / "a.csv", "--final", "--out", tmp_path / "b.csv")[0] == 0
    first, second = csv.DictReader((tmp_path / "b.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (first["final_情感"], second["final_情感"], second["final_品牌"]) == (
        "中评",
        TEST[1]["情感"],
        TEST[1]["品牌"],
    )


def test_rules_explanations_and_review_work_on_it(model):
    rules = [{"target": "情感", "label": "差评", "word": "退货"}]
    [result] = bfpf.load(model).predict(["好退货慢北京手机"], rules=rules, explain=True)
    assert (result["targets"]["情感"]["label"], result["targets"]["情感"]["rule"]) == ("差评", "退货")
    assert "慢" in result["targets"]["大类"]["evidence"][0]["text"]
    wrong = {**TEST[0], "情感": "好评" if TEST[0]["情感"] == "差评" else "差评"}
    assert TEXTS[0] in [row["text"] for row in bfpf.review(model, [wrong, *TEST[1:], *sheet(100, 3)])[:5]]


def test_the_teacher_answers_the_share_that_it_is_asked(model, exported, tmp_path):
    results = bfpf.load(model).predict(TEXTS, ask_teacher=0.2)
    assert [result["source"] for result in results].count("teacher") == 12
    taught = json.loads((model / "metrics.json").read_text(encoding="utf-8"))["targets"]
    for name, scores in bfpf.evaluate(model, TEST, ask_teacher=1.0)["targets"].items():
        assert scores["per_label"] == taught[name]["teacher"]["per_label"]
    assert not (exported / "teacher.zip").exists()
    with pytest.raises(bfpf.InputError, match="no teacher is saved"):
        bfpf.load(exported).predict(TEXTS, ask_teacher=0.2)


@pytest.mark.parametrize("target", ["情绪", "情感:many", "大类,小类", "反馈", "大类:levels", ["情感", "情感"]])
def test_a_bad_target_is_refused_with_the_headers_and_an_example(target, tmp_path):
    with pytest.raises(bfpf.InputError, match="(?s)'大类'.*--target "):
        bfpf.train_model(TEST, tmp_path / "model", targets=target, base="no/such-model")
