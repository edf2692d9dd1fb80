"""A message names its cause, and advises only what can be done."""

import ast
import re
import sys
import zipfile

import pytest
from helpers import DATA, REVIEWS, ROOT, write_rows

import bfpf
from bfpf import cli
from bfpf.cli.advice import OPTION, options_by_command
from bfpf.fitting.ridge import Linear

OPTIONS = options_by_command(cli.app)
BAD_FILES = {
    "no-header.csv": "甲,乙,丙,丁,戊\n一,二,三,四,五\n",
    "two-texts.csv": "内容,评论,label\n很好,不错,好评\n",
    "two-labels.csv": "text,类别,情感\n很好,物流,好评\n",
    "two-pairs.csv": "text,text2,text_b,label\n很好,不错,还行,好评\n",
    "joined.csv": "text,label\n很好,好评\n一般,好评、差评\n很差,差评\n",
    "title.csv": "标题,内容,label\n很好,,好评\n",
    "marks.csv": "text,价格,物流\n很好,1,0\n很差,0,1\n",
    "doccano.jsonl": '{"id": 1, "text": "好", "label": ["好评", "差评"]}\n{"id": 2, "text": "差", "label": []}\n',
    "offsets.jsonl": '{"text": "😀😀好", "entities": [{"start": 4, "end": 5, "label": "人名"}]}\n',
}


def test_every_option_that_the_code_names_exists():
    """But for those of other programs, in the Dockerfile of an export."""
    files = [file for file in (ROOT / "bfpf").rglob("*.py") if file.name != "deployment.py"]
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
    strings = (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    named = {name for string in strings if "<" not in string for name in OPTION.findall(string)}
    assert named <= set().union(*OPTIONS.values()) and len(named) > 50


@pytest.mark.parametrize("name", BAD_FILES)
def test_each_command_advises_only_its_own_options(run, base, classifier, tagger, tmp_path, name):
    (file := tmp_path / name).write_text(BAD_FILES[name], encoding="utf-8")
    training = [file, "--base", base, "--max-steps", 1, "--out", tmp_path / "model"]
    commands = [
        ("inspect", file),
        ("predict", classifier, file, "--final", "--out", tmp_path / "a.csv"),
        ("report", classifier, file),
        ("review", classifier, file),
        ("evaluate", classifier, file),
        ("evaluate", tagger, file),
        ("prune", classifier, file, "--out", tmp_path / "pruned"),
        ("train", "classifier", *training, "--quick"),
        ("train", "model", *training, "--quick", "--target", "label"),
        ("train", "ner", *training),
    ]
    refusals = 0
    for command in commands:
        code, _, printed = run(*command)
        own = OPTIONS.get(command[:2]) or OPTIONS[command[:1]]
        sentences = (sentence for sentence in re.split(r"\. |\n", printed) if "`bfpf " not in sentence)
        assert {name for sentence in sentences for name in OPTION.findall(sentence)} <= own, (command[0], printed)
        refusals += code == 2
    assert refusals


@pytest.mark.skipif(sys.platform != "linux", reason="writes into /sys, which nobody may")
def test_a_folder_that_cannot_be_written(run, classifier):
    code, _, printed = run("predict", classifier, DATA / "unlabeled.txt", "--out", "/sys/bfpf/a.csv")
    assert code == 2 and "/sys/bfpf" in printed


def test_a_cache_that_cannot_be_used(run, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "file"))
    code, _, printed = run("cache")
    assert code == 2 and str(tmp_path / "file") in printed


@pytest.mark.parametrize("content", ["not JSON", "[]", '{"format_version": 4, "members": [{"kind": "heads"}]}'])
def test_a_foreign_teacher(run, base, tmp_path, content):
    model = bfpf.train_classifier(REVIEWS, tmp_path / "model", base=base, quick=True, max_steps=1)
    with zipfile.ZipFile(model / "teacher.zip", "w") as archive:
        archive.writestr("teacher.json", content)
    code, _, printed = run("predict", model, DATA / "unlabeled.txt", "--ask-teacher", 1)
    assert code == 2 and "teacher.zip: damaged, or not this model's" in printed


@pytest.mark.parametrize("option", [["--quick"], ["--small"], []])
def test_english_texts_are_not_given_to_a_chinese_base(run, tmp_path, option):
    code, _, printed = run("train", "classifier", DATA / "english.jsonl", *option, "--out", tmp_path)
    assert code == 2 and "--base google-bert/bert-base-uncased" in printed


def test_a_student_that_is_behind_tfidf_gets_advice_that_can_be_followed(run, base, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "bfpf.fitting.fit.side_by_side", lambda heads: Linear(*(0 * part for part in heads[0]))
    )  # so that the student knows nothing
    rows = [{"text": f"{'好差'[number % 2]}{number}", "label": "甲乙"[number % 2]} for number in range(120)]
    files = [write_rows(tmp_path / "a.jsonl", rows[:40]), "--eval", write_rows(tmp_path / "b.jsonl", rows[40:])]
    options = ["--base", base, "--quick", "--max-steps", 1, "--out", tmp_path / "model"]
    _, [metrics], printed = run("train", "classifier", *files, *options)
    assert (metrics["ship"], metrics["clearly_better"]) == ("student", ["tfidf"]) and "label more rows" in printed
