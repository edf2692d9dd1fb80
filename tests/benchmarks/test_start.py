import runpy

import pytest
from helpers import ROOT

SCRIPTS = [file for file in sorted(ROOT.glob("benchmarks/**/*.py")) if "__main__" in file.read_text(encoding="utf-8")]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_its_imports_are_there(script, monkeypatch):
    if script.parent.name == "paper":
        pytest.importorskip("gensim", reason="gensim has no build for this Python")
    monkeypatch.syspath_prepend(script.parent)
    assert runpy.run_path(str(script))["__doc__"]
