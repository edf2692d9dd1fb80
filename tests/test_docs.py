"""Runs the `sh` and `python` examples of the README and the manual, with a tiny BERT and a mock LLM."""

import io
import re
import shlex
import sys

import pytest
import uvicorn
from helpers import ROOT
from llm_server import Llm

from bfpf import cli
from bfpf.storage import download, folders

LOCAL_LLM = "http://localhost:11434/v1"
COMMANDS = {
    "annotate",
    "evaluate",
    "inspect",
    "label",
    "pretrain",
    "train",
    "predict",
    "report",
    "review",
    "prune",
    "export",
    "serve",
}
PAGES = [ROOT / "README.md", ROOT / "README.zh.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def llm(monkeypatch):
    """It answers with one of the two labels that the manual's example names."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with Llm() as server:
        server.answer = lambda request: ["好评", "差评"][len(request["messages"][-1]["content"]) % 2]
        yield server
        server.shutdown()


def test_examples_run(bert, llm, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(uvicorn.Server, "run", lambda *args: None)  # `bfpf serve` then starts and ends at once.
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(download, "_download", lambda name: {folders.DEFAULT_BASE: bert}[name])
    commands = set()
    for page in PAGES:
        for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(encoding="utf-8"), re.S):
            if language == "python":
                if code not in commands:
                    exec(code, {})
                commands.add(code)
                continue
            for line in code.replace("\\\n", " ").splitlines():
                if line in commands:
                    continue
                commands.add(line)
                echo, _, command = line.rpartition(" | ")
                monkeypatch.setattr(
                    sys, "stdin", io.TextIOWrapper(io.BytesIO(" ".join(shlex.split(echo)[1:]).encode()))
                )
                monkeypatch.setattr(
                    sys, "argv", [word.replace(LOCAL_LLM, llm.url) for word in shlex.split(command, comments=True)]
                )
                sys.argv += ["--port", "0"] * (sys.argv[1] in ("serve", "annotate"))
                with pytest.raises(SystemExit) as stop:
                    cli.main()
                printed = capsys.readouterr()
                assert (stop.value.code, bool(printed.out or re.search("Saved|Serving", printed.err))) == (0, True), (
                    f"{page.name}: {line}\n{printed.err}"
                )
    assert {line.rpartition("bfpf ")[2].split()[0] for line in commands if "\n" not in line} >= COMMANDS


@pytest.mark.parametrize("page", [*PAGES, ROOT / "model_card.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", re.sub("`[^`\n]+`", "", page.read_text(encoding="utf-8")))
    assert [link for link in links if not (page.parent / link).exists()] == []
