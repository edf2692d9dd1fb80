"""Runs the released code itself, taken from git history, and holds today's code to what it saved and offered."""

import json

import pytest
from helpers import DATA, ROOT, leaves, python

CHANGELOG = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
PROGRAMS = {"a5308f8": "released_program.py", "e6bc023": "released_program_2.py", "9eef3ad": "released_program_2.py"}


@pytest.fixture(scope="module", params=PROGRAMS)
def release(request, released_code):
    """A release's code, and the program that was written against it."""
    return released_code(request.param), (ROOT / "tests" / PROGRAMS[request.param]).read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def released(release, bert, tmp_path_factory):
    """The folder of models that the release saved, and what the program printed."""
    folder, (code, program) = tmp_path_factory.mktemp("released"), release
    environment = {"PYTHONPATH": str(code), "HF_ASSETS_CACHE": str(folder / "cache")}
    found = json.loads(python(program, bert, DATA, folder / "models", cwd=folder, **environment))
    assert found["code"] == str(code / "bfpf/__init__.py")
    assert len(found["answers"]) >= 9 and found["answers"]["tagger"][3]["entities"]
    return folder / "models", found


@pytest.fixture(scope="module")
def today(release, bert, tmp_path_factory):
    folder, (code, program) = tmp_path_factory.mktemp("today"), release
    found = json.loads(python(program, bert, DATA, folder / "models", cwd=folder))
    assert not found["code"].startswith(str(code))
    return folder / "models", found


def assert_same_answers(found, expected):
    for part in ("answers", "scores"):
        ours, theirs = leaves(found[part]), leaves(expected[part])
        assert {path: ours.get(path) for path in theirs} == pytest.approx(theirs, abs=1e-4)
        assert {path for path in ours if "entities" in path} <= theirs.keys()


def test_what_the_release_saved_gives_the_same_answers(release, released, bert, tmp_path):
    folder, expected = released
    assert_same_answers(json.loads(python(release[1], bert, DATA, folder, "open", cwd=tmp_path)), expected)


@pytest.mark.parametrize("part", ["answers", "scores", "metrics", "exports", "names", "flags"])
def test_the_same_program_finds_every_released_key(released, today, part):
    def keys(found):
        return {tuple(key for key in path if isinstance(key, str)) for path in leaves(found[part])}

    assert keys(released[1]) - keys(today[1]) == set()


def test_signatures_only_gain_optional_arguments(released, today):
    for name, before in released[1]["signatures"].items():
        now = {argument: (kind, default) for argument, kind, default in today[1]["signatures"][name]}
        positional = [argument for argument, kind, _ in before if kind == "POSITIONAL_OR_KEYWORD"]
        assert list(now)[: len(positional)] == positional, name
        for argument, kind, default in before:
            if kind == "VAR_KEYWORD":
                continue
            assert now[argument][0] == kind, (name, argument)
            is_upgraded = f"`{argument}" in CHANGELOG and argument in ("max_length", "base", "private")
            assert is_upgraded or default in (now[argument][1], "<class 'inspect._empty'>"), (name, argument)
        required = {argument for argument, (kind, default) in now.items() if "_empty" in default and "VAR" not in kind}
        assert required <= {argument for argument, _, _ in before}, name
