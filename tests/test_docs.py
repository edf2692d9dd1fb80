"""Runs the `sh` and `python` examples of the README and the manual, with a tiny BERT in place of the default."""

import io
import re
import shlex
import sys

import pytest
from helpers import ROOT

from bfpf import cli
from bfpf.storage import download, folders

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_examples_run(bert, tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(download, "_download", lambda name: {folders.DEFAULT_BASE: bert}[name])
    commands = set()
    for page in PAGES:
        for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(encoding="utf-8"), re.S):
            if language == "python":
                exec(code, {})
                continue
            for line in code.replace("\\\n", " ").splitlines():
                if line in commands:
                    continue
                commands.add(line)
                echo, _, command = line.rpartition(" | ")
                monkeypatch.setattr(
                    sys, "stdin", io.TextIOWrapper(io.BytesIO(" ".join(shlex.split(echo)[1:]).encode()))
                )
                monkeypatch.setattr(sys, "argv", shlex.split(command))
                with pytest.raises(SystemExit) as stop:
                    cli.main()
                printed = capsys.readouterr()
                assert (stop.value.code, bool(printed.out)) == (0, True), f"{page.name}: {line}\n{printed.err}"
    assert {line.rpartition("bfpf ")[2].split()[0] for line in commands} >= {"pretrain", "train", "predict", "export"}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "model_card.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
