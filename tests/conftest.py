"""Tiny models, built once. Nothing is downloaded."""

import os
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
_ASSETS = tempfile.TemporaryDirectory()
os.environ["HF_ASSETS_CACHE"] = _ASSETS.name

import functools
import gc
import io
import json
import shutil
import string
import subprocess
import sys
import tarfile
import threading
import time
from urllib.parse import urlsplit

import pytest
import torch
from helpers import DATA, ENTITIES, REVIEWS, ROOT, TOPICS
from transformers import BertConfig, BertForPreTraining, BertTokenizer

import bfpf
from bfpf import cli

torch.set_num_threads(1)  # tiny models run faster so


@pytest.fixture(scope="module", autouse=True)
def short_collections():
    """Trainer collects garbage at each start, which takes half a second if it must look through the libraries."""
    import bfpf.tasks.fronts  # noqa: F401

    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def short_narrowing():
    """A tiny model has little to learn."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bfpf.narrowing.narrow._POOL_TOKENS", 30_000)
        patch.setattr("bfpf.tuning.plans._NARROW_TOKENS", 200_000)
        yield


@pytest.fixture(scope="module", autouse=True)
def cache_of_its_own(tmp_path_factory):
    """A text's features differ in their last digit with its batch, so no file may find those that another cached."""
    folder = str(tmp_path_factory.mktemp("cache"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_ASSETS_CACHE", folder)
        patch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", folder)
        yield


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    """A random 4-layer BERT. Like bert-base-chinese, it lacks capitals, curly quotes, … and —."""
    files = [file for file in sorted(DATA.iterdir()) if file.suffix in (".txt", ".jsonl") or file.stem == "rules"]
    text = "".join(file.read_text(encoding="utf-8") for file in files)
    text += str(TOPICS) + "这是方面的内容真太了「」和意思同我买他说张三在北京上海田体育检电子竞技"
    chinese = sorted({character for character in text if not character.isascii()} - set("“”…—"))
    letters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", *(f"[unused{n}]" for n in range(1, 100)), "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens += [*letters, *(f"##{letter}" for letter in letters), *string.punctuation, "⋯", "─", "iphone", *chinese]
    folder = tmp_path_factory.mktemp("bert")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_attention_heads": 4, "intermediate_size": 64, "num_hidden_layers": 4}
    BertForPreTraining(BertConfig(vocab_size=len(tokens), initializer_range=0.1, **sizes)).save_pretrained(folder)
    BertTokenizer({token: index for index, token in enumerate(tokens)}, do_lower_case=False).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def base(bert, tmp_path_factory):
    return bfpf.pretrain(DATA / "corpus.txt", tmp_path_factory.mktemp("base"), base=bert, max_steps=4)


@pytest.fixture(scope="session")
def classifier(base, tmp_path_factory):
    out = tmp_path_factory.mktemp("classifier")
    return bfpf.train_classifier(REVIEWS, out, base=base, quick=True, max_steps=100, learning_rate=1e-3)


@pytest.fixture(scope="session")
def adapters(base, tmp_path_factory):
    """Two tasks on one backbone: 2 labels with LoRA, and 3 labels with the prompt alone and its own template."""
    options = {"base": base, "adapter": True, "quick": True, "max_steps": 10, "learning_rate": 1e-3}
    template = "[unused3]{text}是[MASK][MASK][unused1]"
    return [
        bfpf.train_classifier(REVIEWS, tmp_path_factory.mktemp("lora"), **options),
        bfpf.train_classifier(TOPICS, tmp_path_factory.mktemp("prompt"), lora_rank=0, template=template, **options),
    ]


@pytest.fixture(scope="session")
def tagger(base, tmp_path_factory):
    return bfpf.train_ner(ENTITIES, tmp_path_factory.mktemp("tagger"), base=base, learning_rate=3e-3)


@pytest.fixture
def run(monkeypatch, capsys):
    def call(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["bfpf", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stop:
            cli.main()
        printed = capsys.readouterr()
        return stop.value.code, [json.loads(line) for line in printed.out.splitlines()], printed.err

    return call


@pytest.fixture(scope="session")
def released_code(tmp_path_factory):
    """Gives a folder with a release's code, for PYTHONPATH."""

    @functools.cache
    def unpacked(commit):
        if not shutil.which("git"):
            pytest.skip("git is not installed, so the released code cannot be taken from the history")
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
        if archive.returncode:
            pytest.skip(f"commit {commit} is not in this copy's history; a full clone has it")
        folder = tmp_path_factory.mktemp("code")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        (folder / "tokenization").rename(folder / "tokenization_bfpf")
        return folder

    return unpacked


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if not (found := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        pytest.skip("needs Chromium or Chrome on PATH")
    expect.set_options(timeout=15_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=found) as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A real browser at a phone's width. No page may be wider, fail, call another host, or show a user's markup."""
    with browser.new_page(viewport={"width": 360, "height": 700}, locale="en") as opened:
        hosts, errors = set(), []
        opened.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
        assert opened.evaluate("document.documentElement.scrollWidth") <= 360
        assert (hosts - {"127.0.0.1", None}, errors, opened.locator("img").count()) == (set(), [], 0)


@pytest.fixture
def serve():
    """Serves a loaded model, or an app, from a thread, and gives its address."""
    from fastapi import FastAPI

    from bfpf.serving.app import create_app
    from bfpf.serving.web import configured

    running = []

    def start(model, key=None, **options):
        server = configured(model if isinstance(model, FastAPI) else create_app(model, key, **options), port=0)
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        running.append((server, thread))
        while not server.started and thread.is_alive():
            time.sleep(0.01)
        return f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"

    yield start
    for server, thread in running:
        server.should_exit = True
        thread.join(60)
