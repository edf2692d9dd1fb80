import os
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    """Requests go straight to the loopback address."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)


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
