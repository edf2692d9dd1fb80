import json
import shutil
import socket
import threading

import numpy as np
import pytest
from helpers import TEXTS, python, python_without_package, scores
from hub_server import Hub
from huggingface_hub import ModelCard

import bfpf

PUSH = """
import sys, bfpf, transformers as t
from peft import PeftModel
from bfpf.cli import app
model, adapter = sys.argv[1:]
app(["push", adapter, "me/model"], standalone_mode=False)
app(["push", model, "me/model"], standalone_mode=False)
app(["push", adapter, "adapter"], standalone_mode=False)
load = t.AutoModelForSequenceClassification.from_pretrained
for name, network in (("model", load(model)), ("adapter", PeftModel.from_pretrained(load("me/adapter-base"), adapter))):
    if name == "adapter":
        network.peft_config["default"].base_model_name_or_path = "me/adapter-base"
    tokenizer = t.AutoTokenizer.from_pretrained(model, trust_remote_code=True)
    network.push_to_hub(f"me/stock-{name}")
    tokenizer.push_to_hub(f"me/stock-{name}")
    arguments = t.TrainingArguments(f"trainer-{name}", hub_model_id=f"me/trainer-{name}", use_cpu=True)
    t.Trainer(network, arguments, processing_class=tokenizer).push_to_hub()
    assert bfpf.load(f"me/{name}").predict("好") == bfpf.load(locals()[name]).predict("好")
"""
PULL = """
import json, sys, transformers as t
for repo in sys.argv[2:]:
    classify = t.pipeline("text-classification", repo, trust_remote_code=True, top_k=None)
    rows = classify(json.loads(sys.argv[1]))
    print(json.dumps([[found["score"] for found in sorted(row, key=lambda found: found["label"])] for row in rows]))
"""


@pytest.fixture
def hub():
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def client_of(url):
    return {
        "HF_ENDPOINT": url,
        "HF_TOKEN": "dummy",
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_DISABLE_XET": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "NO_PROXY": "127.0.0.1",
    }


def test_push_and_pull(hub, classifier, adapters, tmp_path):
    model = shutil.copytree(classifier, tmp_path / "model")
    (model / "train.jsonl").write_text("private")
    client = client_of(hub.url)
    python(PUSH, model, adapters[0], cwd=tmp_path, HF_HOME=str(tmp_path / "pusher"), **client)

    assert not {"train.jsonl", ".parent", "adapter_config.json"} & set(hub.repos["me/model"])
    for repo in ("me/model", "me/adapter", "me/adapter-base"):
        assert not any(str(tmp_path.parent).encode() in content for content in hub.repos[repo].values())
    card = ModelCard(hub.repos["me/adapter"]["README.md"].decode())
    assert (card.data.base_model, card.data.library_name) == ("me/adapter-base", "peft")
    assert '"me/adapter"' in card.text

    repos = [f"me/{route}{kind}" for route in ("", "stock-", "trainer-") for kind in ("model", "adapter")]
    client["HF_HOME"] = str(tmp_path / "puller")
    lines = python_without_package(PULL, json.dumps(TEXTS), *repos, cwd=tmp_path, **client).splitlines()
    for repo, line, folder in zip(repos, lines, [classifier, adapters[0]] * 3, strict=True):
        np.testing.assert_allclose(json.loads(line), scores(folder), atol=1e-5, err_msg=repo)


TRY = """
import json, sys, bfpf
for call in json.loads(sys.argv[1]):
    try:
        eval(call)
        print("done")
    except bfpf.InputError as error:
        print(error)
"""


def outcomes(calls, url, folder):
    return python(TRY, json.dumps(calls), cwd=folder, HF_HOME=str(folder / "home"), **client_of(url)).splitlines()


def test_pushing_keeps_visibility_and_other_peoples_models(hub, classifier, tagger, adapters, tmp_path):
    hub.repos.update({"me/llm": {"config.json": b"{}", "model.safetensors": b"theirs"}, "me/open": {}})
    hub.repos.update({"me/secret": {}, "me/secret-base": {}})
    hub.private.update({"me/llm": True, "me/open": False, "me/secret": True, "me/secret-base": False})
    model = shutil.copytree(classifier, tmp_path / "model")
    (model / "export.json").write_text("[]")
    pushes = [(model, "me/model"), (tagger, "me/model"), (model, "me/llm"), (adapters[0], "me/adapter")]
    calls = [f"bfpf.push({str(folder)!r}, {repo!r})" for folder, repo in [*pushes, (adapters[0], "me/secret")]]
    found = outcomes([*calls, "bfpf.push('model', 'me/open')"], hub.url, tmp_path)
    expected = ["done", "another kind", "another kind", "done", "me/secret-base exists and is public", "is public"]
    assert [part for part, line in zip(expected, found, strict=True) if part not in line] == []
    assert hub.private["me/model"] and hub.private["me/adapter"] and hub.private["me/adapter-base"]
    assert hub.repos["me/llm"]["model.safetensors"] == b"theirs" and "export.json" not in hub.repos["me/model"]
    assert hub.repos["me/secret"] == hub.repos["me/secret-base"] == hub.repos["me/open"] == {}


def test_a_silent_hub_gives_the_cached_model_or_the_remedy(hub, classifier, tmp_path):
    bfpf.export(classifier, tmp_path / "export")
    hub.repos["me/model"] = hub.repos["me/gated"] = {file.name: file.read_bytes() for file in tmp_path.glob("export/*")}
    hub.gated.add("me/gated")
    calls = [f"bfpf.load('me/{name}')" for name in ("model", "gated", "absent")]
    loaded, gated, absent = outcomes(calls, hub.url, tmp_path)
    assert loaded == "done" and "gated. Accept its terms" in gated and "no such model" in absent
    with socket.create_server(("127.0.0.1", 0)) as silent:  # It accepts connections and never answers.
        loaded, absent = outcomes(calls[::2], f"http://127.0.0.1:{silent.getsockname()[1]}", tmp_path)
    assert loaded == "done" and "HF_ENDPOINT" in absent and "local folder" in absent


def test_only_public_makes_a_public_repository_and_rules_are_named_first(hub, classifier, tmp_path):
    bfpf.export(classifier, tmp_path / "export", rules=[{"label": "好评", "word": "内部代号"}])
    code = """
import sys
from bfpf.cli import app
sys.stderr = sys.stdout
for words in (["export", "me/closed"], ["export", "me/open", "--public"], ["bfpf", "me/base"]):
    app(["push", *words], standalone_mode=False)
"""
    printed = python(code, cwd=tmp_path, HF_HOME=str(tmp_path / "home"), **client_of(hub.url))
    assert printed.startswith("The upload includes rules.json")
    assert hub.private == {"me/closed": True, "me/open": False, "me/base": True}
    assert {"model.safetensors", "modeling_bfpf.py", "README.md"} <= hub.repos["me/base"].keys()
