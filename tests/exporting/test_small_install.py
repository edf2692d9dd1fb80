"""Runs the commands of an export's Dockerfile in a new environment. It needs a package index."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time

import pytest
from helpers import DATA, ROOT

import bfpf

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the Dockerfile's commands are for Linux")


@pytest.mark.long
def test_an_export_runs_in_a_small_environment(classifier, tmp_path):
    bfpf.export(classifier, model := tmp_path / "model")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "runs", "js", "*.egg-info"))
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    environment = {**os.environ, "PATH": f"{tmp_path}/venv/bin:{os.defpath}", "NO_PROXY": "127.0.0.1"}
    environment.pop("PYTHONPATH", None)

    def shell(command, code=0):
        done = subprocess.run(
            command, shell=isinstance(command, str), cwd=model, env=environment, capture_output=True, text=True
        )
        assert code in (None, done.returncode), done.stderr[-2000:]
        return done

    def size():
        return sum(file.lstat().st_size for file in (tmp_path / "venv").rglob("*"))

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    steps = (model / "Dockerfile").read_text().replace("8000", port).replace("0.0.0.0", "127.0.0.1")
    for command in re.findall(r"^RUN (?:--mount\S+ )?(.*)", steps, re.M):
        shell(command.replace(" /source", f" {source}"))
    assert size() < 250e6

    (tmp_path / "rules.csv").write_text("label,word\n差评,退货\n", encoding="utf-8")
    options = ["--explain", "--rules", tmp_path / "rules.csv", "--text-column", "反馈内容", "--final"]
    shell(["bfpf", "predict", ".", DATA / "feedback.xlsx", "--out", tmp_path / "a.xlsx", *options])
    scores = shell(["bfpf", "evaluate", ".", DATA / "reviews.jsonl", "--against", ".", "--html", tmp_path / "a.html"])
    assert json.loads(scores.stdout)["accuracy"] > 0.9
    assert "pip install" in shell(["bfpf", "train", "classifier", DATA / "reviews.jsonl", "--out", "m"], 2).stderr

    check, serve = (json.loads(line) for line in re.findall(r"CMD (.*)", steps))
    assert shell(check, None).returncode
    with subprocess.Popen(serve, cwd=model, env=environment) as server:
        while shell(check, None).returncode and server.poll() is None:
            time.sleep(0.2)
        assert server.poll() is None
        server.terminate()
