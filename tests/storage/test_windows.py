"""What Windows does otherwise, on any system."""

import os
import shutil

import pytest
from helpers import python

import bfpf
from bfpf.storage.saving import new_file, new_folder
from bfpf.teaching.llm.labelling import _fields


def refuse(monkeypatch, name, held):
    usual = getattr(os, name)

    def call(*paths):
        if held in paths:
            raise PermissionError(13, "The process cannot access the file")
        return usual(*paths)

    monkeypatch.setattr(os, name, call)


def test_a_file_that_is_open_keeps_the_work(tmp_path, monkeypatch):
    refuse(monkeypatch, "replace", tmp_path / "a.csv")
    with pytest.raises(bfpf.InputError, match="Close it, and try again"), new_file(tmp_path / "a.csv") as file:
        file.write_text("new")
    assert [(own.name, own.read_text()) for own in tmp_path.iterdir()] == [("a-2.csv", "new")]


def test_a_folder_that_is_open_keeps_the_model(classifier, tagger, tmp_path, monkeypatch):
    out = shutil.copytree(classifier, tmp_path / "model")
    refuse(monkeypatch, "rename", out)
    monkeypatch.setattr("bfpf.storage.swap._exchange", lambda first, second: False)
    with pytest.raises(bfpf.InputError, match="Close it, and try again"), new_folder(out, "model") as target:
        target.save(lambda folder: shutil.copytree(tagger, folder, dirs_exist_ok=True))
    assert [bfpf.load(own).id for own in (out, tmp_path / "model-2")] == [
        bfpf.load(classifier).id,
        bfpf.load(tagger).id,
    ]


def test_a_swap_that_was_refused_half_way_is_finished_later(classifier, tagger, tmp_path, monkeypatch):
    out = shutil.copytree(classifier, tmp_path / "model")
    (out / "notes.txt").write_text("mine")
    with monkeypatch.context() as patch:
        refuse(patch, "rename", tmp_path / "model.partial/result")
        patch.setattr("bfpf.storage.swap._exchange", lambda first, second: False)
        with pytest.raises(bfpf.InputError, match="finishes the saving"), new_folder(out, "model") as target:
            target.save(lambda folder: shutil.copytree(tagger, folder, dirs_exist_ok=True))
    assert bfpf.load(out).id == bfpf.load(tagger).id and (out / "notes.txt").read_text() == "mine"


def test_piped_messages_are_chinese_under_any_code_page(tmp_path):
    code = "import subprocess, sys; print(subprocess.run([sys.executable, *sys.argv[1:]], capture_output=True).stderr)"
    printed = python(code, "-m", "bfpf", "inspect", "反馈.csv", cwd=tmp_path, PYTHONIOENCODING="cp1252")
    assert "反馈.csv" in eval(printed).decode()


def test_a_field_can_be_typed_with_no_quotation_marks():
    assert _fields("enable_thinking=false") == {"enable_thinking": False}
    assert _fields("thinking.type=disabled") == {"thinking": {"type": "disabled"}}
    with pytest.raises(bfpf.InputError, match="--extra-body"):
        _fields("model=other")
