import importlib.metadata
import inspect
import shutil
import subprocess
import sys

import pytest
from helpers import DATA, ROOT, python

import bfpf
from bfpf.cli.commands import COMMANDS
from bfpf.cli.declaring import as_command


def test_the_main_job(run, bert, tmp_path):
    base, model, test = tmp_path / "base", tmp_path / "model", DATA / "reviews_test.jsonl"
    code, [metrics], _ = run("pretrain", DATA / "corpus.txt", "--out", base, "--base", bert, "--max-steps", 2)
    assert (code, metrics["steps"]) == (0, 2)
    options = ["--base", base, "--out", model, "--quick", "--eval", test]
    code, [report], messages = run("train", "classifier", DATA / "reviews.jsonl", *options)
    assert code == 0 and "tfidf" in messages
    assert run("evaluate", model, test)[1][0]["accuracy"] == report["student"]["accuracy"]
    texts = ["物流很快", "", "甲\u2028乙"]
    assert run("predict", model, "-", stdin="\r\n".join(texts).encode("gb18030"))[1] == bfpf.load(model).predict(texts)


def test_bad_input_exits_2_with_the_file_and_row(run, tmp_path):
    (tmp_path / "a.csv").write_text("text,label\n好,1\n差,0,0\n", encoding="utf-8")
    code, printed, messages = run("train", "classifier", tmp_path / "a.csv", "--out", tmp_path / "out")
    assert (code, printed) == (2, [])
    assert messages.startswith(f"error: {tmp_path / 'a.csv'}, row 3: 3 cells")


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.function)
def test_commands_and_their_twins_have_the_same_options(command):
    theirs = inspect.signature(getattr(bfpf, command.function)).parameters
    ours = inspect.signature(as_command(command)).parameters
    further = {own.name for own in command.further}
    assert ours.keys() == (theirs.keys() | further) - {"browser"}
    # An option that is left out is not passed, and so has its twin's default.
    assert all(ours[name].default in (None, theirs[name].default) for name in ours.keys() - further)


def test_a_misspelt_option_of_a_function_is_refused(tmp_path):
    with pytest.raises(TypeError, match="quik"):
        bfpf.train_classifier(DATA / "reviews.jsonl", tmp_path, quik=True)


def test_help_imports_no_heavy_library(tmp_path):
    code = "import sys, bfpf.cli; print(sorted({'torch', 'numpy', 'transformers'} & set(sys.modules)))"
    assert python(code, cwd=tmp_path) == "[]\n"


@pytest.mark.long
def test_a_wheel_holds_all_the_code(classifier, tmp_path):
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "runs", "build", "*-info"))
    install = ["install", "--no-deps", "--no-index", "--no-build-isolation", "--target", tmp_path / "site", source]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    for package, installed in (("bfpf", "bfpf"), ("modeling_bfpf",) * 2, ("tokenization", "tokenization_bfpf")):
        ours, theirs = (
            {file.relative_to(folder) for file in folder.rglob("*") if file.suffix in (".py", ".html")}
            for folder in (ROOT / package, tmp_path / "site" / installed)
        )
        assert ours == theirs
    code = "import sys, bfpf, configuration_bfpf as c; print(c.__file__, bfpf.load(sys.argv[1]).labels)"
    printed = python(code, classifier, cwd=tmp_path, PYTHONPATH=str(tmp_path / "site"))
    assert printed == f"{tmp_path / 'site/configuration_bfpf.py'} ['好评', '差评']\n"


def test_version(tmp_path):
    printed = python("from bfpf.cli import main; main()", "--version", cwd=tmp_path)
    assert printed == f"bfpf {importlib.metadata.version('bfpf')}\n"
