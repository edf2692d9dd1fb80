"""Runs every example of the README and the manual as a reader would: in the order shown, each in a new process.

A tiny BERT on a mock Hub stands for the real ones, and a mock LLM for Ollama.
"""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest
from helpers import ROOT
from hub_server import Hub
from llm_server import Llm
from playwright.sync_api import expect

import bfpf
from bfpf.storage.folders import DEFAULT_BASE

BIN = Path(sys.executable).parent
LINKED = re.findall(
    r"\]\((docs/[\w.-]+\.md)", (ROOT / "README.md").read_text(encoding="utf-8").partition("## Manual")[2]
)
PAGES = [ROOT / name for name in dict.fromkeys(["README.md", "README.zh.md", *LINKED])]
RUNNERS = {"sh": ["bash", "-c"], "python": [sys.executable, "-c"], "js": ["node", "--input-type=module", "--eval"]}
# Nothing is installed, and the tests do not run themselves.
INSTEAD = {
    'uv run --with-editable ".[dev]" pytest --numprocesses auto': f"pytest --collect-only {ROOT}/tests/test_docs.py",
    "make demo": f"make --file {ROOT}/Makefile --old-file install demo BIN={BIN}",
    "make test": f"make --directory {ROOT} --dry-run test",
    "pip install --no-deps .": f"pip install --no-build-isolation --no-deps {ROOT}",
    "pip install": "pip install --dry-run",
}


def examples_of(page):
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M):
        for example in code.replace("\\\n", " ").splitlines() if language == "sh" else [code]:
            yield language, example.partition("   # ")[0] if language == "sh" else example


def test_every_page_is_in_the_manual_and_every_example_says_what_runs_it():
    assert set(PAGES) >= set((ROOT / "docs").glob("*.md"))
    examples = [example for page in PAGES for example in examples_of(page)]
    assert {language for language, _ in examples} == RUNNERS.keys()
    shown = {command for _, example in examples for command in re.findall(r"\bbfpf (\w+)", example)}
    assert shown >= {name.partition("_")[0] for name in bfpf.__all__ if name.islower()} - {"base", "load"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


@pytest.fixture
def reader(bert, tmp_path):
    """The environment of a reader's shell, and the addresses that stand for those in the examples."""
    for name in ("examples", "js"):
        (tmp_path / name).symlink_to(ROOT / name)
    with Hub() as hub, Llm() as llm:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        for name in (DEFAULT_BASE, "google-bert/bert-base-uncased"):
            hub.repos[name] = {file.name: file.read_bytes() for file in bert.iterdir()}
        llm.answer = lambda request: ["好评", "差评"][len(request["messages"][-1]["content"]) % 2]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {"PATH": f"{BIN}:{os.environ['PATH']}", "NO_PROXY": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
        environment |= {"HF_HOME": str(tmp_path / "home"), "HF_ENDPOINT": hub.url, "HF_TOKEN": "none"}
        environment |= {"HF_HUB_DISABLE_XET": "1", "SPARK_LOCAL_IP": "127.0.0.1"}
        yield environment, {"http://localhost:11434/v1": llm.url, "8000": free_port()}
        hub.shutdown()
        llm.shutdown()


def open_at_once(page, process):
    """The page must show its sheet or its model with no error, from the moment that its address is printed."""
    printed = ""
    while not (address := re.search(r"Serving .*(http://\S+?)\.?(\s|$)", printed)):
        assert (line := process.stderr.readline()), printed
        printed += line
    threading.Thread(target=process.stderr.read, daemon=True).start()
    page.goto("about:blank")
    page.goto(address[1])
    expect(page.locator("#progress, #about, #limit").first).not_to_be_empty(timeout=120_000)
    expect(page.locator("#error")).to_be_empty()


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="the examples are for a Unix shell")
def test_examples_run(reader, page, tmp_path):
    (environment, addresses), done = reader, set()
    settings = {"cwd": tmp_path, "env": environment, "stdin": subprocess.DEVNULL, "encoding": "utf-8"}
    for manual_page in PAGES:
        with ExitStack() as servers:  # A model's server stays up for the rest of its page.
            for language, example in examples_of(manual_page):
                lacks = "examples/spark" in example and not find_spec("pyspark")
                lacks |= language == "js" and not (shutil.which("node") and (ROOT / "js/node_modules").exists())
                if lacks or (example in done and not example.startswith("bfpf serve")):
                    continue
                done.add(example)
                example = example.removeprefix('uv run --with-editable ".[onnx,serve]" ')
                example += " --port 8000" * (
                    example.startswith(("bfpf serve", "bfpf annotate")) and "--port" not in example
                )
                for shown, used in (INSTEAD | addresses).items():
                    example = example.replace(shown, used)
                if not example.startswith(("bfpf serve", "bfpf annotate")):
                    run = subprocess.run([*RUNNERS[language], example], capture_output=True, **settings)
                    assert run.returncode == 0, f"{manual_page.name}: {example}\n{run.stderr[-3000:]}"
                    assert run.stdout or "Saved" in run.stderr or not example.startswith("bfpf"), example
                    continue
                process = subprocess.Popen(["bash", "-c", f"exec {example}"], stderr=subprocess.PIPE, **settings)
                servers.callback(process.wait)
                servers.callback(process.kill)
                open_at_once(page, process)
                if example.startswith("bfpf annotate"):
                    page.goto("about:blank")
                    process.send_signal(signal.SIGTERM)
                    assert process.wait(120) == 0, example


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.M)
    return {"", *(re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings)}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "model_card.md", ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub("`[^`\n]+`", "", page.read_text(encoding="utf-8"))
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", text):
        assert (file := page.parent / (name or page.name)).exists(), name
        assert not anchor or anchor in anchors_of(file), f"{name}#{anchor}"


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/*.zh.md")), ids=lambda page: page.name)
def test_a_chinese_guide_has_the_commands_of_the_english_one(page):
    chinese, english = (
        [example for language, example in examples_of(own) if language == "sh"]
        for own in (page, page.with_name(page.name.replace(".zh", "")))
    )
    assert chinese == english
