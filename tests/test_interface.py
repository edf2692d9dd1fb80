"""What a user's editor, type checker and logging set-up see of the package."""

import ast
import inspect
import re

import pytest
from helpers import ROOT, python

import bfpf

FUNCTIONS = [name for name in bfpf.__all__ if name.islower()]


def test_dir_lists_the_public_names():
    assert [name for name in dir(bfpf) if not name.startswith("_")] == sorted(bfpf.__all__)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_argument_is_documented(name):
    function = getattr(bfpf, name)
    documented = re.findall(r"^    (\w+): ", inspect.getdoc(function), re.M)
    assert documented == list(inspect.signature(function).parameters)


def test_no_folder_imports_another_folders_private_name():
    for file in (ROOT / "bfpf").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert not [alias.name for alias in node.names if re.match("_[^_]", alias.name)], file


def test_a_type_checker_sees_what_predict_returns(tmp_path):
    program = """
import bfpf
model = bfpf.load("folder")
reveal_type(model.predict("好")["label"])
reveal_type(model.predict(["好"])[0]["entities"][0]["start"])
reveal_type(bfpf.evaluate(model, "test.csv")["accuracy"])
model.predict("好")["lable"]
"""
    (tmp_path / "program.py").write_text(program, encoding="utf-8")
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nmypy_path = {ROOT}\nno_site_packages = True\nfollow_imports = silent")
    printed = python("from mypy import api; print(api.run(['program.py'])[0])", cwd=tmp_path)
    assert re.findall(r'Revealed type is "(.*)"', printed.replace("builtins.", "")) == ["str | None", "int", "float"]
    assert 'has no key "lable"' in printed


@pytest.mark.parametrize("setup", ["", "logging.basicConfig()", "logging.basicConfig(stream=sys.stdout)"])
def test_a_message_is_printed_once(tmp_path, setup):
    code = f"import logging, sys, bfpf\nsys.stderr = sys.stdout\n{setup}\nlogging.getLogger('bfpf').info('hello')"
    assert python(code, cwd=tmp_path).count("hello") == 1
