import os
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest
from fastapi import FastAPI

from bfpf.serving.app import create_app
from bfpf.serving.web import configured


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    """Requests go straight to the loopback address."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)


@pytest.fixture
def serve():
    """Serves a loaded model, or an app, from a thread, and gives its address."""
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


@pytest.fixture
def command():
    """Runs `bfpf serve` in a process that cannot import torch."""

    @contextmanager
    def start(*arguments):
        code = "import sys; sys.modules.update(torch=None, transformers=None); from bfpf.cli import main; main()"
        line = [sys.executable, "-c", code, "serve", *map(str, arguments), "--port", "0"]
        with subprocess.Popen(
            line, stderr=subprocess.PIPE, text=True, env={**os.environ, "BFPF_API_KEY": ""}
        ) as process:
            try:
                yield process, re.search(r"http://\S+", process.stderr.readline())[0]
            finally:
                process.kill()

    return start
