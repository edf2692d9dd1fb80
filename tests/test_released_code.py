"""Runs each release's own code, taken from git history, and has today's code open what it saved."""

import json

import pytest
from helpers import DATA, ENTITIES, REVIEWS, ROOT, leaves, python
from llm_server import Llm

import bfpf

pytestmark = pytest.mark.long
RELEASES = ["a5308f8", "e6bc023", "9eef3ad", "5b1e091"]
PROGRAM = (ROOT / "tests/released_program.py").read_text(encoding="utf-8")


@pytest.mark.parametrize("commit", RELEASES)
def test_what_a_release_saved_gives_the_same_answers(commit, released_code, bert, tmp_path):
    code, models, number = released_code(commit), tmp_path / "models", RELEASES.index(commit) + 1
    environment = {"PYTHONPATH": str(code), "HF_ASSETS_CACHE": str(tmp_path / "cache")}
    expected = json.loads(python(PROGRAM, bert, DATA, models, number, cwd=tmp_path, **environment))
    assert expected["code"] == str(code / "bfpf/__init__.py") and expected["answers"]["tagger"][3]["entities"]
    (today := tmp_path / "today").mkdir()
    opened = json.loads(python(PROGRAM, bert, DATA, models, cwd=today, HF_ASSETS_CACHE=str(tmp_path / "cache")))
    assert not opened["code"].startswith(str(code))
    for part in ("answers", "scores"):
        ours, theirs = leaves(opened[part]), leaves(expected[part])
        assert {path: ours.get(path) for path in theirs} == pytest.approx(theirs, abs=1e-4)
        assert {path for path in ours if {"entities", "people", "status"} & set(path)} <= theirs.keys()


@pytest.mark.parametrize("commit", RELEASES[1:])
def test_no_reply_that_a_release_paid_for_is_asked_again(commit, released_code, tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "cache"))
    several = [{"text": row["text"], "labels": [row["label"]]} for row in REVIEWS[:4]]
    questions = [
        {"labels": "好评,差评", "examples": REVIEWS, "descriptions": {"好评": "满意"}},
        {"labels": "好评,差评", "multi_label": True, "examples": several},
        {
            "types": sorted(
                {span["label"] for row in bfpf.inspect(ENTITIES, entities=True) for span in row["entities"]}
            ),
            "examples": ENTITIES,
        },
    ]
    program = """
import json, sys, bfpf
for number, options in enumerate(json.loads(sys.argv[2])):
    bfpf.label(["很好", "太差"], f"{number}.jsonl", model="m", base_url=sys.argv[1], **options)
"""
    with Llm() as server:
        server.answer = lambda request: request["messages"][2]["content"]
        environment = {"PYTHONPATH": str(released_code(commit)), "HF_ASSETS_CACHE": str(tmp_path / "cache")}
        python(program, server.url, json.dumps(questions), cwd=tmp_path, **environment)
        for options in questions:
            assert not bfpf.label(["很好", "太差"], tmp_path / "now.jsonl", model="m", base_url=server.url, **options)[
                "requests"
            ]
        server.shutdown()
