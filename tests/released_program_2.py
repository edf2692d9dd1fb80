"""A program written against release e6bc023. It is a record: it must run unchanged on every later release.

python released_program_2.py BERT DATA OUT      trains tiny models into OUT, and prints their answers and the interface
python released_program_2.py BERT DATA OUT open prints the same for the models that are in OUT already
"""

import inspect
import json
import sys
from pathlib import Path

import typer
from fastapi.testclient import TestClient

import bfpf
import configuration_bfpf
import modeling_bfpf
import tokenization_bfpf
from bfpf.cli import app
from bfpf.serving.app import create_app

bert, data, out = map(Path, sys.argv[1:4])
reviews, test, entities = (data / f"{name}.jsonl" for name in ("reviews", "reviews_test", "entities"))
corpus, pool = data / "corpus.txt", data / "unlabeled.txt"
texts = ["物流很[MASK]，质量也好", "用了两天就坏了，客服也不理人。", "张伟在北京的清华大学教书。" * 12]
exports = {}

if len(sys.argv) == 4:
    base = bfpf.pretrain(corpus, out / "base", base=bert, max_steps=4)
    short = {"base": base, "max_steps": 25, "learning_rate": 5e-3}
    rows = [json.loads(line) for line in reviews.read_text(encoding="utf-8").splitlines()]
    tagged = [json.loads(line) for line in entities.read_text(encoding="utf-8").splitlines()]
    several = [{"text": row["text"], "labels": [row["label"], "甲"][: n % 3]} for n, row in enumerate(rows)]
    bfpf.train_classifier(None, out / "classifier", teacher=reviews, eval=test, **short)
    bfpf.train_classifier(several, out / "multi-label", unlabeled=pool, eval=several, **short)
    bfpf.train_ner(entities, out / "tagger", **short)
    bfpf.train_ner(entities, out / "tagger-adapter", adapter=True, **short)
    for name, own in (("classifier", rows), ("tagger", tagged)):
        joined = [first["text"] + second["text"] for first in own for second in own[:5]]
        exports[f"{name}-pruned"] = bfpf.prune(out / name, joined, out / f"{name}-pruned", width=24)
    for name in ("classifier-pruned", "tagger-pruned", "multi-label"):
        exports[f"{name}-int8"] = bfpf.export(out / name, out / f"{name}-int8")
    exports["review"] = bfpf.review(out / "classifier", [*rows, {"text": "还行"}])[-1]
    exports["predict"] = json.loads(bfpf.predict(out / "classifier", ["好"], out / "a.jsonl").read_text("utf-8"))


def parameters(function):
    return [
        [name, found.kind.name, repr(found.default)] for name, found in inspect.signature(function).parameters.items()
    ]


def flags(command):
    own = [flag for option in command.params for flag in option.opts if flag.startswith("-")]
    return {**dict.fromkeys(own, True), **{name: flags(sub) for name, sub in getattr(command, "commands", {}).items()}}


answers, scores, metrics, routes = {}, {}, {}, {}
for folder in sorted(path for path in out.iterdir() if path.is_dir()):
    model = bfpf.load(folder)
    answers[folder.name] = [model.predict(texts[0]), *model.predict(texts), *model.stream(pool, threshold=0.0)]
    first = answers[folder.name][0]
    gold = corpus if "masks" in first else test if "scores" in first else entities
    scores[folder.name] = model.evaluate(gold)
    if folder.name.endswith("int8"):
        with TestClient(create_app(model)) as client:
            replies = [client.post("/", json={"inputs": texts}), client.get("/health"), client.get("/info")]
        routes[folder.name] = [
            {**reply.json(), "version": ""} if reply is replies[2] else reply.json() for reply in replies
        ]
    if (folder / "metrics.json").exists():
        metrics[folder.name] = json.loads((folder / "metrics.json").read_text(encoding="utf-8"))

functions = {name: getattr(bfpf, name) for name in bfpf.__all__ if inspect.isfunction(getattr(bfpf, name))}
functions.update({name: getattr(model, name) for name in ("predict", "stream", "evaluate")})
functions["BfpfClassifier"] = bfpf.BfpfClassifier
packages = (bfpf, configuration_bfpf, modeling_bfpf, tokenization_bfpf)
found = {
    "code": bfpf.__file__,
    "answers": {**answers, "routes": routes},
    "scores": scores,
    "metrics": metrics,
    "exports": exports,
    "names": {package.__name__: dict.fromkeys(package.__all__, True) for package in packages},
    "signatures": {name: parameters(function) for name, function in functions.items()},
    "flags": flags(typer.main.get_command(app)),
}
print(json.dumps(found))
