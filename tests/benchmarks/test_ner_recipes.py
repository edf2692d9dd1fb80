import importlib
import json
import shutil
import sys

import pytest
from helpers import ROOT
from transformers import AutoConfig, BertForPreTraining


@pytest.fixture
def data(tmp_path):
    """Two tiny sets. Like CLUENER, the source has a sentence with nested entities."""
    nested = {"text": "北京体育", "label": {"company": {"北京体育": [[0, 3]]}, "address": {"北京": [[0, 1]]}}}
    flat = {"text": "张三在北京", "label": {"name": {"张三": [[0, 1]]}, "address": {"北京": [[3, 4]]}}}
    files = {"cluener/train.json": "\n".join(map(json.dumps, [nested, *[flat] * 200]))}
    for part, verb in {"train": "在", "dev": "说", "test": "买"}.items():
        files[f"weibo/weiboNER_2nd_conll.{part}"] = f"张\tB-PER\n三\tI-PER\n{verb}\tO\n\n" * 4
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path


def test_a_tagger_is_first_trained_on_the_source_and_then_on_the_examples(bert, data, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    ner = importlib.import_module("ner")
    monkeypatch.setattr(ner, "isolated", lambda train, *args, **options: train(*args, **options, max_steps=2) and {})
    deep = shutil.copytree(bert, data / "deep")
    BertForPreTraining(AutoConfig.from_pretrained(bert, num_hidden_layers=12)).save_pretrained(deep)
    options = ["--base", str(deep), "--data", str(data), "--out", str(data)]
    monkeypatch.setattr(sys, "argv", ["ner.py", "bert-cluener", "weibo", *options])
    ner.main()

    assert [json.loads(line)["on"] for line in capsys.readouterr().out.splitlines()] == ["dev", "test"]
    names = ("cluener", "weibo-bert-cluener-250-0")
    source, target = (json.loads((data / "from-deep" / name / "config.json").read_text()) for name in names)
    assert {"B-name", "B-company"} <= source["label2id"].keys()
    assert "B-PER" in target["label2id"] and target["num_hidden_layers"] == 12
